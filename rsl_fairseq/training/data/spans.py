"""The edits that teach a model to carry placeholders and names into its translation."""

from collections.abc import Sequence
from random import Random
from typing import Any, NamedTuple

import numpy as np
import torch
from fairseq.data import Dictionary
from torch import Tensor

from rsl_fairseq.text.placeholders import PAIRED, PLACEHOLDERS, STANDALONE
from rsl_fairseq.training.data.collater import Row
from rsl_fairseq.training.data.edit_plan import MAX_NAME_LENGTH
from rsl_fairseq.training.data.names import NameMaker
from rsl_fairseq.training.data.word_links import WordLinker
from rsl_fairseq.training.data.words import Word, WordEditor

_STANDALONE_SHARE = 1 / 3
_MAX_WORDS = 3  # between a pair of symbols
_SHORTEST_REPLACED = 4  # letters. A shorter word is seldom one in whose place a name could stand.
# Links are learned from a sample of the bitext, and from the first words of a long line.
_SAMPLE_PAIRS, _SAMPLE_WORDS = 20_000, 50

Span = tuple[range, range]  # the places of some source words, and of their translations


class Change(NamedTuple):
    """The ids that one side's span gets. Without `closing`, `opening` replaces its words."""

    places: range
    opening: list[int]
    closing: list[int] | None = None


class SpanMarker:
    """Puts the same placeholders or names on both sides, at words that translate each other."""

    def __init__(self, source: Dictionary, target: Dictionary, sources: Any, targets: Any) -> None:
        self._sides = _Side(source), _Side(target)
        count = min(len(sources), _SAMPLE_PAIRS)
        lines = np.linspace(0, len(sources) - 1, count, dtype=int).tolist()
        words, pieces = [], []
        for side, every in zip(self._sides, (sources, targets), strict=True):
            words.append([side.sample(every[line]) for line in lines])
            pieces.append({x for line in lines for x in side.editor.pieces(every[line])})
        self._linker, self._names = WordLinker(zip(*words, strict=True)), NameMaker(*pieces)

    def __call__(self, row: Row, spans: int, names: int, draws: Random) -> Row:
        """Return `row` with so many spans and names, or fewer if it has few linked words."""
        lines = row.source, row.target
        source, target = (x.editor.find(line) for x, line in zip(self._sides, lines, strict=True))
        links = self._linker.links([x.text for x in source], [x.text for x in target])
        free, changes = dict(links), list[list[Change]]()
        for number in [*draws.sample(range(len(PAIRED)), spans), *[None] * names]:
            if number is None:
                free = {x: y for x, y in free.items() if _could_be_a_name(x, source[x])}
            if not free:
                break
            # Tags, terms and names are mostly content words, which are the longer ones.
            (first,) = draws.choices(list(free), [len(source[at].text) for at in free])
            encloses = number is not None and draws.random() >= _STANDALONE_SHARE
            span = _widest_span(first, draws.randint(1, _MAX_WORDS) if encloses else 1, links, free)
            free = {x: y for x, y in free.items() if x not in span[0]}
            sides = zip(self._sides, span, strict=True)
            if number is None:
                name = self._names(draws)
                changes.append([x for side, places in sides if (x := side.named(places, name))])
            else:
                symbols = PAIRED[number] if encloses else (STANDALONE[number],)
                changes.append([side.marked(places, symbols) for side, places in sides])
        if not (changes := [both for both in changes if len(both) == 2]):
            return row
        return row._replace(
            source=_changed(row.source, source, [x for x, _ in changes]),
            target=_changed(row.target, target, [x for _, x in changes]),
            paraphrases=(None,) * len(row.paraphrases),  # They lack the changes.
        )


def require_placeholders(dictionary: Dictionary) -> None:
    """Raise `ValueError` unless a dictionary has the symbols that `--span-share` needs."""
    if missing := [symbol for symbol in PLACEHOLDERS if symbol not in dictionary]:
        raise ValueError(
            f"--span-share needs placeholder symbols in both dictionaries, and {missing[0]} is"
            " missing. For a new model, append a line `SYMBOL 1` to each dict.*.txt for each"
            f" of: {' '.join(PLACEHOLDERS)}"
        )


def _could_be_a_name(place: int, word: Word) -> bool:
    """A name at the start would teach a model to copy any rare word that opens a sentence."""
    return place > 0 and len(word.text) >= _SHORTEST_REPLACED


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


def _changed(line: Tensor, words: list[Word], changes: list[Change]) -> Tensor:
    ids = line.tolist()
    for places, opening, closing in sorted(changes, key=lambda change: -change.places.start):
        subwords = slice(words[places[0]].start, words[places[-1]].stop)
        ids[subwords] = [*opening, *ids[subwords], *closing] if closing else opening
    return torch.tensor(ids)


class _Side:
    """One language's words and symbols."""

    def __init__(self, dictionary: Dictionary) -> None:
        self.editor, self._dictionary = WordEditor(dictionary.symbols), dictionary

    def sample(self, line: Tensor) -> list[str]:
        return [word.text for word in self.editor.find(line)[:_SAMPLE_WORDS]]

    def marked(self, places: range, symbols: Sequence[str]) -> Change:
        return Change(places, *([self._dictionary.index(symbol)] for symbol in symbols))

    def named(self, places: range, name: str) -> Change | None:
        ids = self.editor.spell(name)
        return Change(places, ids) if ids and len(ids) <= MAX_NAME_LENGTH else None
