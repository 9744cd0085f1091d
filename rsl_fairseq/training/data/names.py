"""Made-up names and numbers, from which a model learns to copy those that it has never seen."""

from collections.abc import Collection
from itertools import accumulate
from random import Random

_NUMBER_SHARE, _MAX_DIGITS = 0.1, 4
_MAX_PIECES = 4  # after the capital


class NameMaker:
    """Strings the source's subwords together, but only those in letters that the target has too.

    So between two scripts, where names are not copied, it makes numbers alone.
    """

    def __init__(self, source_pieces: Collection[str], target_pieces: Collection[str]) -> None:
        letters = set("".join(target_pieces).lower())
        usable = (x for x in source_pieces if x.isalpha() and letters.issuperset(x.lower()))
        self._pieces = sorted({piece.lower() for piece in usable})
        # A word that the subwords have not seen is spelled in short ones.
        self._weights = list(accumulate(len(piece) ** -2 for piece in self._pieces))

    def __call__(self, draws: Random) -> str:
        """Return a capitalized word or a number."""
        if not self._pieces or draws.random() < _NUMBER_SHARE:
            return str(draws.randrange(10 ** draws.randint(1, _MAX_DIGITS)))
        count = 1 + draws.randint(1, _MAX_PIECES)
        first, *rest = draws.choices(self._pieces, cum_weights=self._weights, k=count)
        return first[0].upper() + "".join(rest)
