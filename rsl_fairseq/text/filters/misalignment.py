"""Finding pairs whose sides do not translate each other.

A lexicon of which words come together is counted from a sample of the corpus. A logistic regression
on the lexicon's matches and on lengths then learns to tell the sample's pairs from random ones.
"""

import unicodedata
from collections.abc import Sequence
from copy import copy
from itertools import count

import numpy as np
import regex
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.sparse import csr_array

from rsl_fairseq.text.filters.words import Bags, Mask, Scores, incidence

_FOLDS = 4  # A pair is judged by a lexicon that was counted without it.
_AFFIX = 4  # letters
_MIN_SIGNIFICANCE = 4.0  # a log-likelihood ratio, in nats
_MIN_CORRELATION = 0.05
_MAX_GOOD_REMOVED = 0.005  # of the corpus, as far as that can be estimated
_MAX_LOG_ODDS = -1.0  # A pair stays unless its own evidence is against it.
_STRETCH = 14  # pairs before and after a pair
_DOUBTFUL = 2.0  # log-odds
_WITHOUT_SPACES = regex.compile(r"\p{LineBreak=SA}")

Rows = Sequence[Sequence[str]]


class Lexicon:
    """How strongly each word part of the source goes with each of the target."""

    def __init__(self, sources: csr_array, targets: csr_array) -> None:
        pairs, counts = max(sources.shape[0], 1), (sources.sum(0), targets.sum(0))
        together = (sources.T @ targets).tocoo()
        repeated = together.data > 1
        seen, row, column = (x[repeated] for x in (together.data, together.row, together.col))
        expected = counts[0][row] * counts[1][column] / pairs
        significance = seen * np.log(seen / expected) - seen + expected
        correlation = (seen - expected) / np.sqrt((counts[0][row] + 1) * (counts[1][column] + 1))
        kept = (significance > _MIN_SIGNIFICANCE) & (correlation > _MIN_CORRELATION)
        table = csr_array((correlation[kept], (row[kept], column[kept])), together.shape)
        # By the side whose words are looked for. A sum of fourth powers stands for the maximum.
        self._powers = csr_array(table.T.power(4)), table.power(4)
        self._rarities = [np.log((pairs + 1) / (each + 1)) for each in counts]
        self._best = table.max(1).toarray().ravel(), table.max(0).toarray().ravel()

    def matches(self, sources: csr_array, targets: csr_array) -> Scores:
        """Return two columns: how well each pair's words match, and how well they could."""
        found = np.zeros((sources.shape[0], 2))
        for side, (words, others) in enumerate([(sources, targets), (targets, sources)]):
            matched = (others @ self._powers[side]).multiply(words).power(1 / 4)
            found[:, 0] += matched @ self._rarities[side]
            found[:, 1] += words @ (self._best[side] * self._rarities[side])
        return found


class MisalignmentFilter:
    """Learns from a sample of pairs, of which most must be translations."""

    def __init__(self, rows: Rows, bags: Bags, usable: Mask) -> None:
        """`usable` are the pairs of the sample that no other filter removes."""
        known = dict.fromkeys(part for token in bags.vocabulary for part in _parts(token))
        self._numbers = dict(zip(known, count()))
        chosen = np.flatnonzero(usable)
        sides = [side[chosen] for side in self._word_parts(bags)]
        tokens = [side[chosen] for side in bags.sides]
        lengths = _lengths(rows)[chosen]
        folds = _folds(lengths)
        self._lexicons = [
            Lexicon(*(side[folds != fold] for side in sides)) for fold in range(_FOLDS)
        ]
        self._log_ratio = np.median(np.diff(np.log(lengths)))
        real = self._features(sides, tokens, lengths, folds)
        # Each source gets another target of its fold, so that its lexicon has seen neither.
        others = np.arange(len(folds))
        for fold in range(_FOLDS):
            others[folds == fold] = np.roll(others[folds == fold], 1)
        random = self._features(
            [sides[0], sides[1][others]],
            [tokens[0], tokens[1][others]],
            np.column_stack([lengths[:, 0], lengths[others, 1]]),
            folds,
        )
        believed = real
        for _ in range(2):  # The second fit is without the misaligned pairs that the first finds.
            self._weights = _logistic_regression(believed, random)
            self._threshold = _threshold(real @ self._weights, random @ self._weights)
            believed = real[real @ self._weights >= self._threshold]

    def judge(self, rows: Rows, bags: Bags) -> Mask:
        """Return which pairs are misaligned, of pairs that are in the order of their file.

        Where a document is out of step, its pairs share a topic and are hard to tell one by one.
        So a doubtful pair goes too if most pairs on both sides of it are doubtful.
        """
        scores = self._scores(rows, bags)
        around = sliding_window_view(np.pad(scores, _STRETCH, constant_values=np.inf), _STRETCH + 1)
        is_bad_stretch = np.median(around, 1) < 0
        in_bad_stretch = is_bad_stretch[:-_STRETCH] & is_bad_stretch[_STRETCH:]
        return (scores < self._threshold) | in_bad_stretch & (scores < _DOUBTFUL)

    def adapted_to(self, rows: Rows) -> "MisalignmentFilter":
        """Return a filter whose threshold suits these pairs, which may be of another domain."""
        others = [(row[0], rows[at - len(rows) // 2][1]) for at, row in enumerate(rows)]
        adapted = copy(self)
        adapted._threshold = _threshold(*(self._scores(x, Bags.of(x)) for x in (rows, others)))
        return adapted

    def _scores(self, rows: Rows, bags: Bags) -> Scores:
        lengths = _lengths(rows)
        features = self._features(self._word_parts(bags), bags.sides, lengths, _folds(lengths))
        return np.asarray(features @ self._weights)

    def _word_parts(self, bags: Bags) -> list[csr_array]:
        numbers = self._numbers
        known = ([numbers[x] for x in _parts(token) if x in numbers] for token in bags.vocabulary)
        parts = incidence(known, len(numbers))
        return [(side @ parts).sign() for side in bags.sides]

    def _features(
        self,
        parts: Sequence[csr_array],
        tokens: Sequence[csr_array],
        lengths: Scores,
        folds: NDArray[np.intp],
    ) -> Scores:
        matches = np.zeros((len(folds), 2))
        for fold, lexicon in enumerate(self._lexicons):
            matches[folds == fold] = lexicon.matches(*(side[folds == fold] for side in parts))
        matched, possible = matches.T
        shared = tokens[0].multiply(tokens[1]).sum(1)  # names, numbers and punctuation
        source, target = np.log(lengths).T
        imbalance, size = np.abs(target - source - self._log_ratio), (source + target) / 2
        columns = [np.sqrt(matched), np.sqrt(possible), matched / (possible + 2), np.sqrt(shared)]
        columns += [imbalance, imbalance * np.exp(size / 2), size, np.ones(len(folds))]
        return np.column_stack(columns)


def _parts(token: str) -> Sequence[str]:
    """A word's start and end stand for its stem and its inflection, whichever is where."""
    if not token.isascii():
        if _WITHOUT_SPACES.match(token):
            return [token[at : at + 3] for at in range(max(len(token) - 2, 1))]
        if "가" <= token[0] <= "힣":  # A Korean syllable is two or three letters.
            token = unicodedata.normalize("NFD", token)
    return (token[:_AFFIX], "-" + token[-_AFFIX:]) if len(token) > _AFFIX else (token,)


def _lengths(rows: Rows) -> Scores:
    """In characters, with a few added, since the ratio of very short lines says little."""
    return np.array([(len(source), len(target)) for source, target in rows], float) + 3


def _folds(lengths: Scores) -> NDArray[np.intp]:
    """They follow from the pair alone, so that it has the same fold in the sample and after it."""
    return np.asarray(lengths.sum(1) % _FOLDS, np.intp)


def _logistic_regression(real: Scores, random: Scores) -> Scores:
    """The weights of the log-odds that a row of features is real, by Newton's method."""
    features, labels = np.vstack([real, random]), np.repeat([1, 0], [len(real), len(random)])
    weights, ridge = np.zeros(features.shape[1]), np.eye(features.shape[1])
    for _ in range(15):
        predicted = (1 + np.tanh(features @ weights / 2)) / 2
        curvature = (features.T * (predicted * (1 - predicted))) @ features + ridge
        weights += np.linalg.solve(curvature, features.T @ (labels - predicted) - weights)
    return weights


def _threshold(real: Scores, random: Scores) -> float:
    """The score below which misaligned pairs outnumber good ones by the most.

    Few good pairs score as low as the lower random pairs, so the corpus's share of such scores
    tells how much of it is misaligned. A corpus with no misaligned pairs thus loses next to none.
    """
    real, random = np.sort(real), np.sort(random)
    found = {low: np.sum(real < np.quantile(random, low)) for low in (0.2, 0.5)}
    low_estimate = min(count / low for low, count in found.items())
    high_estimate = (found[0.5] + 2 * np.sqrt(found[0.5])) / 0.5  # with two standard errors
    # With each score as the threshold: the pairs that go, and the share of random ones that do.
    removed, recall = np.arange(len(real)), np.searchsorted(random, real) / len(random)
    allowed = removed - high_estimate * recall <= _MAX_GOOD_REMOVED * len(real)
    allowed &= real <= _MAX_LOG_ODDS
    gain = np.where(allowed, 2 * low_estimate * recall - removed, -1)
    return float(real[gain.argmax()]) if allowed.any() else -np.inf
