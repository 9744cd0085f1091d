"""Random changes to a sentence. A word may be text, or the ids of its subwords."""

from collections.abc import Sequence
from random import Random
from typing import TypeVar

Word = TypeVar("Word")


def drop_words(words: Sequence[Word], rate: float, draws: Random) -> list[Word]:
    """Return the words with each dropped at probability `rate`. One always stays."""
    kept = [word for word in words if draws.random() >= rate]
    return kept or draws.sample(words, min(len(words), 1))


def swap_words(words: Sequence[Word], draws: Random) -> list[Word]:
    """Return the words with a random one and the next swapped."""
    if len(words) < 2:
        return list(words)
    at = draws.randrange(len(words) - 1)
    return [*words[:at], words[at + 1], words[at], *words[at + 2 :]]


def noise_words(words: Sequence[Word], filler: Word, draws: Random) -> list[Word]:
    """Return the words with the noise of Edunov et al. 2018.

    A tenth are dropped, a tenth become `filler`, and none moves more than three places.
    """
    kept = [filler if draws.random() < 0.1 else word for word in drop_words(words, 0.1, draws)]
    places = [at + 4 * draws.random() for at in range(len(kept))]
    return [kept[at] for at in sorted(range(len(kept)), key=places.__getitem__)]
