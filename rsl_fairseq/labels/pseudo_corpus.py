"""Joining the E-step's shards into the files that `fairseq-train --task rsl_translation` reads."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np

from rsl_fairseq.errors import UserError
from rsl_fairseq.labels.filters import may_teach
from rsl_fairseq.labels.shards import Hypothesis, read_hypotheses
from rsl_fairseq.storage import published
from rsl_fairseq.text.dictionary import EOS
from rsl_fairseq.text.indexed import indexed_writer

_NONE = Hypothesis("", [EOS], "empty")


def join_translations(
    shards: Sequence[Path],
    prefixes: Sequence[Path],
    lines: int,
    vocabulary: int,
    filtered: bool,
    max_length: int,
) -> Counter[str]:
    """Write a teacher's best translations at the first prefix, its second best at the next.

    Each prefix gets `.bin` and `.idx` for training and `.txt` for people, with `lines` lines. A
    flawed translation keeps its line, but empty. Returns how many were kept, or had each flaw.
    """
    counts = Counter(kept=0, empty=0, cut=0, looping=0, copied=0, too_long=0)
    with ExitStack() as stack:
        writers = [stack.enter_context(indexed_writer(x, vocabulary)) for x in prefixes]
        drafts = [stack.enter_context(published(Path(f"{x}.txt"))) for x in prefixes]
        files = [stack.enter_context(x.open("w", encoding="utf-8", newline="\n")) for x in drafts]
        for row in chain.from_iterable(map(read_hypotheses, shards)):
            for append, file, found in zip_longest(writers, files, row[: len(prefixes)]):
                text, ids, flaw = found or _NONE
                fate = "kept" if len(ids) - 1 <= max_length else "too_long"
                counts[fate := fate if may_teach(flaw, filtered) else flaw] += 1
                append(ids if fate == "kept" else _NONE.ids)
                file.write(text * (fate == "kept") + "\n")
        _check_lines(prefixes[0], counts.total() // len(prefixes), lines)
    return counts


def save_table(path: Path, table: np.ndarray) -> None:
    """Publish an array as a `.npy` file."""
    with published(path) as draft, draft.open("wb") as file:
        np.save(file, table)


def join_tables(parts: Iterable[np.ndarray], path: Path, lines: int) -> None:
    """Write the shards' arrays as one `.npy` file of `lines` rows, holding one shard at a time."""
    first, written = next(parts := iter(parts)), 0
    header = np.lib.format.header_data_from_array_1_0(np.ascontiguousarray(first))
    with published(path) as draft, draft.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header | {"shape": (lines, *first.shape[1:])})
        for part in chain([first], parts):
            if part.shape[1:] != first.shape[1:]:
                raise UserError(f"The shards of {path} differ in their number of columns.")
            file.write(part.astype(first.dtype).tobytes())
            written += len(part)
        _check_lines(path, written, lines)


def _check_lines(path: Path, found: int, wanted: int) -> None:
    if found != wanted:
        raise UserError(f"The shards of {path} have {found:,} lines, for {wanted:,} sources.")
