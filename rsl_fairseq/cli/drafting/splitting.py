"""Taking dev and test sets from a bitext."""

import hashlib
import heapq
from collections.abc import Sequence

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.readers.corpus import Corpus

_LEAST_PAIRS = 200


def hold_out(corpus: Corpus, pairs: int, names: Sequence[str]) -> dict[str, list[tuple[str, ...]]]:
    """Random pairs for each name: a twentieth, at most 1,000, with no sentence in two of them.

    They stay in the bitext's file. Cleaning removes them from training, and with them every other
    pair that shares a sentence.
    """
    if pairs < _LEAST_PAIRS:
        raise UserError(f"{pairs} pairs are too few to split. Give --dev and --test.")
    size, seen, chosen = min(pairs // 20, 1000), set[str](), []
    rows = (row[:2] for row in corpus.rows() if all(row[:2]))
    for row in heapq.nsmallest(5 * size * len(names), rows, key=_lot):
        if seen.isdisjoint(sides := {line.casefold() for line in row}):
            chosen.append(row)
            seen |= sides
    if len(chosen) < size * len(names):
        raise UserError(
            f"{corpus.files[0]} repeats itself too much to split. Give --dev and --test."
        )
    return {name: chosen[at * size : (at + 1) * size] for at, name in enumerate(names)}


def _lot(row: Sequence[str]) -> bytes:
    return hashlib.blake2b("\t".join(row).encode(), digest_size=8).digest()
