"""Lines as sparse matrices of their words, in any script and with no tokenizer to choose."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
import regex
from numpy.typing import NDArray
from scipy.sparse import csr_array

Mask = NDArray[np.bool_]
Scores = NDArray[np.float64]

JUDGED_CHARACTERS = 1000  # of a line. Its start says enough, and no line can cost more.

# A Chinese character, a piece of text in another script without spaces, a word, a number or a sign.
_TOKEN = regex.compile(
    r"[[\p{L}\p{M}]--[\p{Han}\p{LineBreak=SA}]]+|\p{LineBreak=SA}{1,12}|\d+|\S", regex.VERSION1
)


def tokens(line: str) -> list[str]:
    """Return the words, numbers and signs at the start of a line."""
    return list(_TOKEN.findall(line[:JUDGED_CHARACTERS]))


def is_word(token: str) -> bool:
    """Return whether a token is made of letters."""
    return token[0].isalpha()


@dataclass(frozen=True)
class Bags:
    """Which lowercased tokens each line has. Each side is a 0/1 matrix of lines by `vocabulary`."""

    vocabulary: list[str]
    sides: list[csr_array]

    @classmethod
    def of(cls, rows: Sequence[Sequence[str]]) -> "Bags":
        """Return the bags of rows that all have the same number of sides."""
        # Splitting at spaces is quick, and leaves the pattern only the distinct pieces.
        pieces, vocabulary = _numbering(), _numbering()
        sides = [
            [list(map(pieces.__getitem__, x[:JUDGED_CHARACTERS].lower().split())) for x in lines]
            for lines in zip(*rows, strict=True)
        ]
        split = [list(map(vocabulary.__getitem__, tokens(piece))) for piece in pieces]
        in_pieces = incidence(split, len(vocabulary))
        matrices = [(incidence(side, len(pieces)) @ in_pieces).sign() for side in sides]
        return cls(list(vocabulary), matrices)

    def __len__(self) -> int:
        return int(self.sides[0].shape[0])

    def words(self) -> Mask:
        """Return which tokens of the vocabulary are words."""
        return np.fromiter(map(is_word, self.vocabulary), bool, len(self.vocabulary))

    def shared(self) -> csr_array:
        """Return the tokens that both sides of each pair have."""
        return self.sides[0].multiply(self.sides[1])


def incidence(rows: Iterable[Sequence[int]], columns: int) -> csr_array:
    """Return the matrix that has a 1 in each row's listed columns."""
    listed, ends = list[int](), [0]
    for row in rows:
        listed += row
        ends.append(len(listed))
    indices = np.array(listed, np.int32), np.array(ends, np.int32)
    matrix = csr_array((np.ones(len(listed), np.float32), *indices), (len(ends) - 1, columns))
    matrix.sum_duplicates()
    matrix.data[:] = 1
    return matrix


def _numbering() -> defaultdict[str, int]:
    """A dictionary that gives each new key the next number."""
    return defaultdict(count().__next__)
