"""Finding the stretches of a bitext in which one side is shifted against the other."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.readers.lines import Row

_WINDOW = 200  # pairs. By chance, the lengths of so many have a correlation of about 0.07.
_FURTHEST = 10  # lines
_LEAST_CORRELATION = 0.45
_LEAST_LEAD = 0.3  # over the correlation of the pairs as they stand
_MOST_SHIFTED = 0.1  # of a corpus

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

    def watch(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Yield the rows as they are, and look for shifts on the way."""
        window: list[tuple[int, int]] = []
        for row in rows:
            window.append((len(row[0]), len(row[1])))
            if len(window) == _WINDOW:
                self._examine(np.sqrt(window))
                window = []
            yield row
        if window:
            self._examine(np.sqrt(window))

    def warnings(self) -> list[str]:
        """Return a warning if a small part is shifted. A large part raises a `UserError`."""
        if not self.first:
            return []
        start, lines = self.first
        found = (
            f"{self.name}: the sides are out of step from about pair {start:,} on. There a source's"
            f" translation seems to be {abs(lines)} line{'s' * (abs(lines) > 1)} further"
            f" {'down' if lines > 0 else 'up'}. About {self.shifted:,} of the {self.pairs:,} pairs"
            " are shifted. Look for a missing line, or a line break inside a sentence."
        )
        if self.shifted > _MOST_SHIFTED * self.pairs:
            raise UserError(found)
        return [f"Warning: {found}"]

    def _examine(self, window: Lengths) -> None:
        if len(window) >= _WINDOW // 2 and (lines := _offset(window)):
            self.shifted += len(window)
            if not self.first:
                place = _first_shifted(np.concatenate([self._before, window]), lines)
                self.first = Shift(self.pairs - len(self._before) + place + 1, lines)
        self.pairs, self._before = self.pairs + len(window), window


def _offset(window: Lengths) -> int:
    """By how many lines the targets are clearly shifted, or 0."""
    sources = window[_FURTHEST:-_FURTHEST, 0]
    targets = sliding_window_view(window[:, 1], len(sources))
    correlations = _standardized(targets) @ _standardized(sources) / len(sources)
    best = int(correlations.argmax())
    needed = max(_LEAST_CORRELATION, correlations[_FURTHEST] + _LEAST_LEAD)
    return best - _FURTHEST if correlations[best] >= needed else 0


def _first_shifted(lengths: Lengths, lines: int) -> int:
    """The index before which the pairs fit best as they stand, and from which they do shifted."""
    sources, targets = _standardized(lengths.T)
    gain = np.abs(sources - np.roll(targets, -lines)) - np.abs(sources - targets)
    return int(np.cumsum([0, *gain[:-_FURTHEST]]).argmax())


def _standardized(values: Lengths) -> Lengths:
    centred = values - values.mean(-1, keepdims=True)
    return np.asarray(centred / (centred.std(-1, keepdims=True) + 1e-6))
