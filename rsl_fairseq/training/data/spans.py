"""The edit that teaches a model to carry placeholders to the right place of its translation."""

from random import Random
from typing import Any

import numpy as np
import torch
from fairseq.data import Dictionary
from torch import Tensor

from rsl_fairseq.text.placeholders import PAIRED, PLACEHOLDERS, STANDALONE
from rsl_fairseq.training.data.collater import Row
from rsl_fairseq.training.data.word_links import WordLinker
from rsl_fairseq.training.data.words import Word, WordEditor

_STANDALONE_SHARE = 1 / 3
_MAX_WORDS = 3  # between a pair of symbols
# Links are learned from a sample of the bitext, and from the first words of a long line.
_SAMPLE_PAIRS, _SAMPLE_WORDS = 20_000, 50

Span = tuple[range, range]  # the places of some source words, and of their translations
Symbols = tuple[str, ...]  # one that replaces a span's words, or two that enclose them


class SpanMarker:
    """Puts the same placeholders on both sides of a pair, at words that translate each other."""

    def __init__(self, source: Dictionary, target: Dictionary, sources: Any, targets: Any) -> None:
        self._source, self._target = _Side(source), _Side(target)
        count = min(len(sources), _SAMPLE_PAIRS)
        self._linker = WordLinker(
            (self._source.sample(sources[line]), self._target.sample(targets[line]))
            for line in np.linspace(0, len(sources) - 1, count, dtype=int).tolist()
        )

    def __call__(self, row: Row, count: int, draws: Random) -> Row:
        """Return `row` with up to `count` spans marked. It has fewer if it has few linked words."""
        source, target = self._source.editor.find(row.source), self._target.editor.find(row.target)
        links = self._linker.links([x.text for x in source], [x.text for x in target])
        in_source: list[tuple[range, Symbols]] = []
        in_target: list[tuple[range, Symbols]] = []
        free = dict(links)
        for number in draws.sample(range(len(PAIRED)), count):
            if not free:
                break
            # Tags and terms are mostly on content words, which are the longer ones.
            (first,) = draws.choices(list(free), [len(source[at].text) for at in free])
            symbols: Symbols = (STANDALONE[number],)
            width = 1
            if draws.random() >= _STANDALONE_SHARE:
                symbols, width = PAIRED[number], draws.randint(1, _MAX_WORDS)
            left, right = _widest_span(first, width, links, free)
            free = {x: y for x, y in free.items() if x not in left}
            in_source.append((left, symbols))
            in_target.append((right, symbols))
        if not in_source:
            return row
        return row._replace(
            source=self._source.marked(row.source, source, in_source),
            target=self._target.marked(row.target, target, in_target),
            paraphrases=(None,) * len(row.paraphrases),  # They lack the placeholders.
        )


def _widest_span(first: int, width: int, links: dict[int, int], free: dict[int, int]) -> Span:
    """Up to `width` source words from `first` on, such that no link leaves the span on either side.

    Only the `free` links may be inside it.
    """
    for last in range(first + width - 1, first, -1):
        left = range(first, last + 1)
        inside = [links[at] for at in left if at in links]
        right = range(min(inside), max(inside) + 1)
        is_closed = all((x in left) == (y in right) for x, y in links.items())
        is_free = all(at in free for at in left if at in links)
        if last in links and len(right) <= _MAX_WORDS and is_closed and is_free:
            return left, right
    return range(first, first + 1), range(links[first], links[first] + 1)


class _Side:
    """One language's words and placeholders."""

    def __init__(self, dictionary: Dictionary) -> None:
        if missing := [symbol for symbol in PLACEHOLDERS if symbol not in dictionary]:
            raise ValueError(
                f"--span-share needs placeholder symbols in both dictionaries, and {missing[0]} is"
                " missing. For a new model, append a line `SYMBOL 1` to each dict.*.txt for each"
                f" of: {' '.join(PLACEHOLDERS)}"
            )
        self.editor = WordEditor(dictionary.symbols)
        self._ids = {symbol: dictionary.index(symbol) for symbol in PLACEHOLDERS}

    def sample(self, line: Tensor) -> list[str]:
        return [word.text for word in self.editor.find(line)[:_SAMPLE_WORDS]]

    def marked(self, line: Tensor, words: list[Word], spans: list[tuple[range, Symbols]]) -> Tensor:
        ids = line.tolist()
        for places, symbols in sorted(spans, key=lambda span: -span[0].start):
            subwords = slice(words[places[0]].start, words[places[-1]].stop)
            opening, *closing = (self._ids[symbol] for symbol in symbols)
            ids[subwords] = [opening, *ids[subwords], *closing] if closing else [opening]
        return torch.tensor(ids)
