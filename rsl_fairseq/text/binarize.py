"""Text into the splits that fairseq reads."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.indexed import indexed_writer
from rsl_fairseq.text.parallel import parallel_map
from rsl_fairseq.text.text_pipeline import Codec


@dataclass(frozen=True)
class Limits:
    length: int  # subwords, without EOS
    ratio: float = math.inf  # of the longer side's subwords to the shorter's, with EOS

    def fate(self, lines: Sequence[Sequence[int]]) -> str:
        shortest, longest = min(map(len, lines)), max(map(len, lines))
        if shortest == 1:
            return "empty"
        if longest - 1 > self.length:
            return "too_long"
        return "ratio" if longest > self.ratio * shortest else "kept"


def binarize(
    rows: Iterable[Sequence[str]],
    sides: Sequence[tuple[Codec, Path]],
    limits: Limits,
    workers: int = 1,
    first: Iterable[Sequence[int]] = (),
) -> Counter[str]:
    """Write each side at its prefix, and count each row's fate. `first` opens the first side."""

    def encode(row: Sequence[str]) -> list[list[int]]:
        return [codec.encode(line) for (codec, _), line in zip(sides, row, strict=True)]

    counts, copied = Counter(kept=0, empty=0, too_long=0, ratio=0), 0
    with ExitStack() as stack:
        writers = [
            stack.enter_context(indexed_writer(prefix, len(codec.dictionary.symbols)))
            for codec, prefix in sides
        ]
        for ids in first:
            writers[0](ids)
            copied += 1
        for lines in parallel_map(encode, rows, workers):
            counts[fate := limits.fate(lines)] += 1
            if fate == "kept":
                for append, ids in zip(writers, lines, strict=True):
                    append(ids)
        if not counts["kept"] and not copied:
            raise UserError(
                f"Nothing is left for {sides[0][1]}: {counts['empty']:,} lines are empty,"
                f" {counts['too_long']:,} have over {limits.length} subwords (text.max_length),"
                f" and {counts['ratio']:,} have sides too unequal (cleaning.max_ratio)."
            )
    return counts
