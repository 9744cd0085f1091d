"""Finding the stretches of a bitext in which one side is shifted against the other."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from rsl_fairseq.text.findings import Finding

_WINDOW = 200  # pairs. By chance, the lengths of so many have a correlation of about 0.07.
_FURTHEST = 10  # lines
_MIN_CORRELATION = 0.45
_MIN_LEAD = 0.3  # over the correlation at every other offset
_LARGE_SHARE = 0.1  # of a corpus

Lengths = NDArray[np.float64]  # a row for each pair, and a column for each side


class Shift(NamedTuple):
    """From about pair `start` on, a source's translation is `lines` further down."""

    start: int
    lines: int


class ShiftFinder:
    """Compares the lengths of sources with those of the targets a few lines up and down.

    A long sentence has a long translation, in any language. Memory does not grow with the corpus.
    """

    def __init__(self, name: str) -> None:
        self.name, self.pairs, self.shifted = name, 0, 0
        self.first: Shift | None = None
        self._before: Lengths = np.empty((0, 2))
        self._window: list[tuple[int, int]] = []

    def see(self, row: Sequence[str]) -> None:
        """Take the next pair."""
        self._window.append((len(row[0]), len(row[1])))
        if len(self._window) == _WINDOW:
            self._examine()

    def finding(self) -> Finding | None:
        """Return what has been found, once all pairs are seen. A large shifted part is serious."""
        self._examine()
        if not self.first:
            return None
        start, lines = self.first
        distance = "1 line" if abs(lines) == 1 else f"{abs(lines)} lines"
        message = (
            f"{self.name}: the sides are out of step from about pair {start:,} on. There a source's"
            f" translation seems to be {distance} further {'down' if lines > 0 else 'up'}. About"
            f" {self.shifted:,} of the {self.pairs:,} pairs are shifted. Look for a missing line,"
            " or a line break inside a sentence."
        )
        return Finding(message, is_serious=self.shifted > _LARGE_SHARE * self.pairs)

    def _examine(self) -> None:
        window, self._window = np.sqrt(self._window), []
        if len(window) >= _WINDOW // 2 and (lines := _offset(window)):
            self.shifted += len(window)
            if not self.first:
                place = _first_shifted(np.concatenate([self._before, window]), lines)
                self.first = Shift(self.pairs - len(self._before) + place + 1, lines)
        self.pairs, self._before = self.pairs + len(window), window


def _offset(window: Lengths) -> int:
    """By how many lines the targets are clearly shifted, or 0.

    One offset must stand out from all others, since sorting makes all neighbours alike. The
    correlation is of ranks, so that a few very long lines cannot make it.
    """
    sources = _ranks(window[:, 0])[_FURTHEST:-_FURTHEST]
    targets = sliding_window_view(_ranks(window[:, 1]), len(sources))
    correlations = _standardized(targets) @ _standardized(sources) / len(sources)
    second, best = np.argsort(correlations)[-2:]
    needed = max(_MIN_CORRELATION, correlations[second] + _MIN_LEAD)
    return int(best) - _FURTHEST if correlations[best] >= needed else 0


def _ranks(values: Lengths) -> Lengths:
    """Equal values get the same rank."""
    return np.searchsorted(np.sort(values), values).astype(float)


def _first_shifted(lengths: Lengths, lines: int) -> int:
    """The index before which the pairs fit best as they stand, and from which they do shifted."""
    sources, targets = _standardized(lengths.T)
    gain = np.abs(sources - np.roll(targets, -lines)) - np.abs(sources - targets)
    return int(np.cumsum([0, *gain[:-_FURTHEST]]).argmax())


def _standardized(values: Lengths) -> Lengths:
    centred = values - values.mean(-1, keepdims=True)
    return np.asarray(centred / (centred.std(-1, keepdims=True) + 1e-6))
