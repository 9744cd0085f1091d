"""Leaving out of the training text what is empty, repeated, or in dev and test."""

import hashlib
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from rsl_fairseq.storage import published
from rsl_fairseq.text.language.comparison import comparable
from rsl_fairseq.text.segmented import packed

__all__ = ["HeldOut", "Overlap", "clean", "comparable"]

Row = Sequence[str]


class HeldOut:
    """The sentences of dev and test sets, to be found again in training text by `comparable`."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self._sides: tuple[set[str], set[str]] = set(), set()
        for source, *references in rows:
            self._sides[0].add(comparable(source))
            self._sides[1].update(map(comparable, references))

    def fate(self, row: Row, sides: Sequence[int]) -> str:
        """Return `empty`, `held_out` or `kept` for a row of training text.

        `row` has a line for each of `sides`, where 0 is the source and 1 the target.
        """
        if not all(row):
            return "empty"
        for line, side in zip(row, sides, strict=True):
            if self._sides[side] and comparable(line) in self._sides[side]:
                return "held_out"
        return "kept"


class Overlap:
    """Finds the rows of a test set that share a sentence with the training text."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self.found: set[int] = set()  # row numbers, from 1
        self._numbers: dict[tuple[int, str], list[int]] = {}
        for number, row in enumerate(rows, 1):
            for place, line in enumerate(row):
                self._numbers.setdefault((min(place, 1), comparable(line)), []).append(number)

    def see(self, row: Row, sides: Sequence[int]) -> None:
        """Add to `found` the rows that share a sentence with this row of training text."""
        for line, side in zip(row, sides, strict=True):
            self.found.update(self._numbers.pop((side, comparable(line)), ()))


def clean(
    read: Callable[[], Iterator[Row]],
    sides: Sequence[int],
    held_out: HeldOut,
    deduplicate: bool,
    outputs: Sequence[Path],
) -> Counter[str]:
    """Write the rows that training may use, a file for each side, and count each row's fate.

    `read` is called twice when duplicates are removed, so that no text is held in memory. Lines
    are written `packed`.
    """
    first = iter(_first_occurrences(read())) if deduplicate else None
    counts = Counter(kept=0, empty=0, held_out=0, duplicate=0)
    with ExitStack() as stack:
        drafts = [stack.enter_context(published(path)) for path in outputs]
        files = [stack.enter_context(d.open("w", encoding="utf-8", newline="\n")) for d in drafts]
        for row in read():
            fate, new = held_out.fate(row, sides), first is None or next(first)
            counts[fate := "duplicate" if fate == "kept" and not new else fate] += 1
            if fate == "kept":
                for file, line in zip(files, row, strict=True):
                    file.write(packed(line) + "\n")
    return counts


def _first_occurrences(rows: Iterable[Row]) -> np.ndarray:
    """By 64-bit hashes, since a set of the lines would take hundreds of bytes for each."""
    hashes = array("Q")
    for row in rows:
        hashes.frombytes(hashlib.blake2b("\t".join(row).encode(), digest_size=8).digest())
    first = np.zeros(len(hashes), bool)
    first[np.unique(np.frombuffer(hashes, np.uint64), return_index=True)[1]] = True
    return first
