"""How likely a word is in a language: its frequency, backed off to a trigram model of spelling."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rsl_fairseq.text.filters.words import Scores

_TABLE_BITS = 17
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # of Fibonacci hashing
_BACKOFF = 5.0  # the weight of the shorter n-gram, in counts
_CHARACTERS = 5000  # about as many as any language uses
_UNSEEN_LETTER = 0.1  # the count of a letter that has not been seen
_SPACE = ord(" ")

Slots = NDArray[np.intp]


class Spellings:
    """The character n-grams of a vocabulary, as slots of hash tables. A space ends each word."""

    def __init__(self, vocabulary: Sequence[str]) -> None:
        self.vocabulary = vocabulary
        text = "  " + "".join(f"{word} " for word in vocabulary)
        codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32).astype("u8")
        current, previous = codes[2:], codes[1:-1]
        earlier = np.where(previous == _SPACE, previous, codes[:-2])
        self.word_numbers = np.cumsum(previous == _SPACE) - 1  # of each character
        self.is_ideograph = (current >= 0x3400) & (current <= 0xD7A3)  # or Korean syllable
        contexts = np.zeros_like(current), previous, earlier << 21 | previous
        self.contexts = [_slots(context) for context in contexts]
        self.ngrams = [_slots(context << 21 | current) for context in contexts]

    @cached_property
    def lengths(self) -> Scores:
        """The number of characters in each word, with its space."""
        return self.sum_by_word(np.ones(len(self.word_numbers)))

    def sum_by_word(self, values: Scores) -> Scores:
        """Return the sum of a value for each character, for each word."""
        return np.bincount(self.word_numbers, values, len(self.vocabulary)).astype(float)


class Counts:
    """How often each n-gram comes, less one: see `WordModel`."""

    def __init__(self, spellings: Spellings, slots: Slots, weights: Scores) -> None:
        """`slots` has the n-gram at each character. Each word counts as often as its weight."""
        weights = weights[spellings.word_numbers]
        used = weights > 0
        self._table = np.zeros(2**_TABLE_BITS, np.float32)
        np.add.at(self._table, slots[used], weights[used].astype(np.float32))
        self.total = float(weights.sum())

    def __getitem__(self, slots: Slots) -> Scores:
        return np.maximum(self._table[slots] - 1, 0, dtype=float)


class WordModel:
    """A model of the words that have `counts`.

    Every count is lowered by one, so that a line from which the model has learned is no likelier
    than a new line like it.
    """

    def __init__(self, spellings: Spellings, counts: Scores) -> None:
        seen, repeated = (counts > 0).astype(float), np.flatnonzero(counts > 1)
        self._types, self._tokens = max(seen.sum(), 1), counts.sum()
        self._counts = {spellings.vocabulary[at]: counts[at] - 1 for at in repeated.tolist()}
        self._ngrams = [Counts(spellings, slots, seen) for slots in spellings.ngrams]
        self._contexts = [Counts(spellings, slots, seen) for slots in spellings.contexts]

    def log_probabilities(self, spellings: Spellings) -> Scores:
        """Return the log-probability of each word, in nats."""
        probability = np.full(len(spellings.word_numbers), 1 / _CHARACTERS)
        for order, (ngrams, contexts) in enumerate(zip(self._ngrams, self._contexts, strict=True)):
            seen, total = ngrams[spellings.ngrams[order]], contexts[spellings.contexts[order]]
            probability = (seen + _BACKOFF * probability) / (np.maximum(seen, total) + _BACKOFF)
        spelled = spellings.sum_by_word(np.log(probability)) + np.log(self._types)
        counts = np.array([self._counts.get(word, 0) for word in spellings.vocabulary], float)
        with np.errstate(divide="ignore"):
            return np.logaddexp(np.log(counts), spelled) - np.log(self._tokens + self._types)


class LetterModel:
    """Letters in random order, as frequent as in the words with `counts`: no language at all."""

    def __init__(self, spellings: Spellings, counts: Scores) -> None:
        self._letters = Counts(spellings, spellings.ngrams[0], counts)
        self._has_ideographs = counts[spellings.word_numbers[spellings.is_ideograph]].any()

    def log_probabilities(self, spellings: Spellings) -> Scores:
        """Return the log-probability of each word, in nats.

        It is NaN for a new Chinese character in Chinese, since no sample has them all.
        """
        counts = self._letters[spellings.ngrams[0]]
        if self._has_ideographs:
            counts[spellings.is_ideograph & (counts == 0)] = np.nan
        return spellings.sum_by_word(np.log((counts + _UNSEEN_LETTER) / (self._letters.total + 1)))


def _slots(keys: NDArray[np.uint64]) -> Slots:
    return (keys * _MULTIPLIER >> np.uint64(64 - _TABLE_BITS)).astype(np.intp)
