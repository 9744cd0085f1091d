"""Taking dev and test sets from a bitext."""

import hashlib
import heapq
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.storage import published
from rsl_fairseq.text.cleaning import HeldOut, comparable
from rsl_fairseq.text.readers.corpus import Corpus
from rsl_fairseq.text.readers.lines import Row

_LEAST_PAIRS = 200


def hold_out(
    corpus: Corpus, pairs: int, names: Sequence[str], given: HeldOut
) -> dict[str, list[Row]]:
    """Return random pairs for each name: a twentieth of the bitext's `pairs`, at most 1,000.

    No sentence is in two of them, or in the sets that the user has `given`, in any spelling.
    They stay in the bitext's file. Cleaning removes them from training, and with them every other
    pair that shares a sentence.
    """
    if pairs < _LEAST_PAIRS:
        raise UserError(f"{pairs} pairs are too few to split. Give --dev and --test.")
    size, seen, chosen = min(pairs // 20, 1000), set[str](), []
    rows = (row[:2] for row in corpus.rows() if given.fate(row[:2], (0, 1)) == "kept")
    for row in heapq.nsmallest(5 * size * len(names), rows, key=_lot):
        if seen.isdisjoint(sides := set(map(comparable, row))):
            chosen.append(row)
            seen |= sides
    if len(chosen) < size * len(names):
        raise UserError(
            f"{corpus.files[0]} repeats itself too much to split. Give --dev and --test."
        )
    return {name: chosen[at * size : (at + 1) * size] for at, name in enumerate(names)}


def write_part(path: Path, lines: Iterable[str], sources: Sequence[Path]) -> None:
    """Write lines that were taken from `sources`, for no more readers than those all have."""
    with published(path) as draft:
        draft.touch()
        status = draft.stat()  # Its mode is the user's default.
        mode = status.st_mode
        for source in map(os.stat, sources):
            mode &= source.st_mode if source.st_gid == status.st_gid else _any_group(source.st_mode)
        draft.unlink()
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode & 0o066 | 0o600)
        with open(descriptor, "w", encoding="utf-8", newline="\n") as file:
            file.writelines(f"{line}\n" for line in lines)


def _any_group(mode: int) -> int:
    """A file of another group may give that group only what the source gives everyone."""
    everyone = mode & mode >> 3 & 0o007
    return everyone << 3 | everyone


def _lot(row: Sequence[str]) -> bytes:
    return hashlib.blake2b("\t".join(row).encode(), digest_size=8).digest()
