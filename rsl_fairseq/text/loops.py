"""The rule that keeps a search from looping. Our search and an ONNX export both run this file.

A translation may say anything twice. It may say a phrase more often only as far as its source
repeats too, which `allowed_repeats` decides. The search is denied any subword that would go beyond.
"""

import re
from array import array
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from rsl_fairseq.text.dictionary import PAD

# Lengths are in tenths of a character. The characters of a subword without letters count less, so
# that 10000000 and 1 000 000 000 can be written whatever the source.
_LETTER, _DIGIT_OR_SIGN, _SEPARATOR = 10, 6, 1
_PHRASE_LENGTH = 10 * _LETTER  # Shorter ones, such as "of the", may come any number of times.
_MIN_RUN_LENGTH = 4 * _LETTER  # of the copies after the first, so that "Schifffahrt" can be spelled
_LONG_NUMBER = 8  # characters: the shortest run of digits or signs that could be denied
_SHORT_WORD = 3  # letters
_NEVER = 1e9

_NON_LETTERS = re.compile(r"[\W\d_]+")
_SEPARATORS = re.compile(r"[\s.,]")
_THREE_IN_A_ROW = re.compile(r"(.{1,200}?)\1{2,}")
_THREE_IN_A_WORD = re.compile(r"(\S{1,200}?)\1{2,}")
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u2e80-\u9fff"  # Thai to Burmese, Khmer, Chinese, Japanese
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")  # There each character counts as a word.
_SPACED_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")


class Repeats(NamedTuple):
    """How often a translation may say one thing."""

    in_a_row: int  # of any letters, however few
    anywhere: int  # of a phrase


def allowed_repeats(source: str) -> Repeats:
    """Return how often the translation of `source` may repeat itself: twice, or as it does.

    A phrase may come as often as the source's most frequent pair of words, or word. Short words
    such as "the" do not count alone, since any long sentence has many. If the source has something
    three or more times in a row, case and punctuation aside, the translation may have one more.
    """
    words, source = _WORD.findall(source), f" {source.lower()} "
    content = [word.lower() for word in words if len(word) > _SHORT_WORD or not word.islower()]
    # Inflections of one word share its start, and compounds may share their end.
    stems = [word[:5] for word in content] + [f"-{word[-7:]}" for word in content]
    words = [word.lower() for word in words]
    anywhere = max(_top_count(stems), _top_count(pairwise(words)))
    # Looking for runs of whole words is slow, and there are none unless a word comes three times.
    pattern = _THREE_IN_A_ROW if _top_count(words) >= 3 else _THREE_IN_A_WORD
    runs = list(pattern.finditer(_NON_LETTERS.sub(" ", source)))
    for signs in _NON_LETTERS.findall(source):
        if len(signs) >= _LONG_NUMBER:  # Its translation may have other separators, or none.
            found = _THREE_IN_A_ROW.finditer(f"{signs}\n{_SEPARATORS.sub('', signs)}")
            runs += [run for run in found if len(run[0]) >= _LONG_NUMBER]
    in_a_row = max((len(run[0]) // len(run[1]) + 1 for run in runs), default=2)
    return Repeats(in_a_row, max(in_a_row, anywhere))


def is_looping(translation: str, references: Iterable[str]) -> bool:
    """Return whether a pair of words comes at least twice more than any does in the references.

    This judges finished translations (after Raunak et al. 2021), apart from the search's rule.
    """

    def repetitions(text: str) -> int:
        return max(_top_count(pairwise(_SPACED_WORD.findall(text.lower()))), 1)

    return repetitions(translation) >= max(map(repetitions, references)) + 2


def _top_count(items: Iterable[Hashable]) -> int:
    return max(Counter(items).values(), default=0)


class LoopRule:
    """The rule for one pair of dictionaries, given as their symbols."""

    def __init__(self, source_symbols: Sequence[str], target_symbols: Sequence[str]) -> None:
        self._source_texts = _texts(source_symbols)
        self.lengths = array("f", map(_length, _texts(target_symbols)))

    def repeats(self, sources: Iterable[Iterable[int]]) -> list[Repeats]:
        """Return the `allowed_repeats` of each source, which is ids and may be padded."""
        texts = self._source_texts
        return [allowed_repeats("".join(texts[x] for x in ids if x != PAD)) for ids in sources]


class LoopGuard:
    """Follows N hypotheses through a search, and tells which subwords would make them loop.

    `arrays` is the module numpy or torch, and no value is read on the host. `lengths` [V] and
    `repeats` [N, 2] are those of a `LoopRule`, in float32.
    """

    def __init__(self, arrays: Any, lengths: Any, repeats: Any) -> None:
        self._arrays, self._subword_lengths, self._repeats = arrays, lengths, repeats
        # All are [N, steps], with the newest subword first.
        nothing = repeats[:, :0]
        self._tokens = arrays.zeros_like(nothing, dtype=arrays.int64)
        self._lengths = nothing
        # If that subword were written again, the length of the repeated text that it would end.
        self._matches = nothing
        # The length of a phrase, if the one that ends with that subword may not come again.
        self._limits = nothing

    def advance(self, rows: Any, tokens: Any) -> Any:
        """Continue the hypotheses `rows` [N'] with `tokens` [N'].

        Returns the ids [N', steps] that each of them must not write next, among PADs.
        """
        arrays, new = self._arrays, tokens[:, None]
        self._repeats, earlier = self._repeats[rows], self._tokens[rows]
        in_a_row, anywhere = self._repeats[:, :1], self._repeats[:, 1:]
        matches = self._matches[rows] * (earlier == new)
        count = (matches >= _PHRASE_LENGTH).sum(1)[:, None] + 1
        limit = arrays.where(count >= anywhere, _PHRASE_LENGTH, _NEVER)

        self._tokens = arrays.hstack([new, earlier])
        self._lengths = arrays.hstack([self._subword_lengths[new], self._lengths[rows]])
        self._limits = arrays.hstack([limit, self._limits[rows]])
        self._matches = arrays.hstack([matches, arrays.zeros_like(anywhere)]) + self._lengths
        # A match that is n times as long as the text since that subword makes n + 1 copies of it.
        # The last copy counts even without its comma and space.
        run_limits = (self._lengths.cumsum(1) * in_a_row - 2 * _SEPARATOR).clip(_MIN_RUN_LENGTH)
        return arrays.where(
            self._matches >= arrays.minimum(run_limits, self._limits), self._tokens, PAD
        )


def _texts(symbols: Sequence[str]) -> list[str]:
    """Each subword's text, with its space. A byte or a reserved symbol is one non-letter."""
    is_sentencepiece = sum(x[:1] == "▁" for x in symbols) > sum(x[-2:] == "@@" for x in symbols)
    texts = []
    for symbol in symbols:
        if len(symbol) > 2 and symbol[0] == "<" and symbol[-1] == ">":
            texts.append("\ufffd")
        elif is_sentencepiece:
            texts.append(symbol.replace("▁", " "))
        else:
            texts.append(symbol[:-2] if len(symbol) > 2 and symbol[-2:] == "@@" else f"{symbol} ")
    return texts


def _length(text: str) -> int:
    if not _NON_LETTERS.fullmatch(text):
        return _LETTER * len(text)
    return sum(_SEPARATOR if _SEPARATORS.match(char) else _DIGIT_OR_SIGN for char in text)
