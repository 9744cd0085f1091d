"""A random sample of a stream of rows, which depends on neither their order nor their repeats."""

import hashlib
from collections.abc import Iterable, Sequence

LEARNING_ROWS = 20_000  # from which the filters learn
_MIN_ROWS = 200  # of each corpus


def lot(row: Sequence[str]) -> bytes:
    """Return a 64-bit hash of a row."""
    return hashlib.blake2b("\t".join(row).encode(), digest_size=8).digest()


class Sample:
    """Keeps the `size` distinct rows that have the lowest `lot`."""

    def __init__(self, size: int = LEARNING_ROWS, rows: Iterable[Sequence[str]] = ()) -> None:
        self._size, self._limit = size, b"\xff" * 8
        self._rows: dict[bytes, Sequence[str]] = {}
        for row in rows:
            self.add(row)

    @classmethod
    def for_each(cls, corpora: int) -> list["Sample"]:
        """Return an empty sample for each corpus, so that a small one is learned from too."""
        return [cls(max(LEARNING_ROWS // corpora, _MIN_ROWS)) for _ in range(corpora)]

    def add(self, row: Sequence[str]) -> None:
        """Offer a row to the sample."""
        if (key := lot(row)) <= self._limit:
            self._rows[key] = row
            if len(self._rows) > 2 * self._size:
                self._rows = dict(sorted(self._rows.items())[: self._size])
                self._limit = max(self._rows)

    def rows(self) -> list[Sequence[str]]:
        """Return the sample, in random order."""
        return [self._rows[key] for key in sorted(self._rows)[: self._size]]
