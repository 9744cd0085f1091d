"""Leaving out of the training text what is empty, repeated, or in dev and test."""

import hashlib
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from rsl_fairseq.storage import published

Row = Sequence[str]


class HeldOut:
    """The sentences of dev and test, for each side. Case and Romanian's diacritics are ignored."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self._sides: tuple[set[str], set[str]] = set(), set()
        for source, *references in rows:
            self._sides[0].add(_folded(source))
            self._sides[1].update(map(_folded, references))

    def fate(self, row: Row, sides: Sequence[int]) -> str:
        """`row` has a line for each of `sides`, where 0 is the source and 1 the target."""
        if not all(row):
            return "empty"
        leaks = (_folded(line) in self._sides[side] for line, side in zip(row, sides, strict=True))
        return "held_out" if any(leaks) else "kept"


def clean(
    read: Callable[[], Iterator[Row]],
    sides: Sequence[int],
    held_out: HeldOut,
    deduplicate: bool,
    outputs: Sequence[Path],
) -> Counter[str]:
    """Write what is kept, a file for each side, and count each row's fate."""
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
                    file.write(line + "\n")
    return counts


def _first_occurrences(rows: Iterable[Row]) -> np.ndarray:
    """By 64-bit hashes, since a set of the lines would take hundreds of bytes for each."""
    hashes = array("Q")
    for row in rows:
        hashes.frombytes(hashlib.blake2b("\t".join(row).encode(), digest_size=8).digest())
    first = np.zeros(len(hashes), bool)
    first[np.unique(np.frombuffer(hashes, np.uint64), return_index=True)[1]] = True
    return first


def _folded(line: str) -> str:
    return line.casefold().replace("ş", "ș").replace("ţ", "ț")
