"""Text into the splits that fairseq reads."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.storage import published
from rsl_fairseq.text.indexed import indexed_writer
from rsl_fairseq.text.parallel import parallel_map
from rsl_fairseq.text.removals import removed_list
from rsl_fairseq.text.text_pipeline import Codec


@dataclass(frozen=True)
class Limits:
    """How long a training line may be, and how unequal the sides of a pair."""

    length: int  # subwords, without EOS
    ratio: float = math.inf  # of the longer side's subwords to the shorter's, with EOS

    def outcome(self, lines: Sequence[Sequence[int]]) -> str:
        """Return `kept`, or why a row of these ids is left out."""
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
    raw_files: Sequence[Path] = (),
    first_raw: Iterable[str] = (),
    removed: Path | None = None,
) -> Counter[str]:
    """Write each side's ids at its prefix, and return how many rows were kept or left out.

    `raw_files`, one for each side, get the text of the kept rows, line for line with the ids.
    The first side begins with the ids `first`, whose text is `first_raw`. The rows that are left
    out are listed in the file `removed`.
    """

    def encode(row: Sequence[str]) -> tuple[Sequence[str], list[list[int]]]:
        return row, [codec.encode(line) for (codec, _), line in zip(sides, row, strict=True)]

    counts, copied = Counter(kept=0, empty=0, too_long=0, ratio=0), 0
    with ExitStack() as stack:
        writers = [
            stack.enter_context(indexed_writer(prefix, len(codec.dictionary.symbols)))
            for codec, prefix in sides
        ]
        drafts = [stack.enter_context(published(path)) for path in raw_files]
        texts = [stack.enter_context(d.open("w", encoding="utf-8", newline="\n")) for d in drafts]
        list_removed = stack.enter_context(removed_list(removed))
        for ids in first:
            writers[0](ids)
            copied += 1
        if texts and copied != sum(1 for line in first_raw if texts[0].write(f"{line}\n")):
            raise UserError(f"{raw_files[0]} would not be line for line with {sides[0][1]}.")
        for row, lines in parallel_map(encode, rows, workers):
            counts[outcome := limits.outcome(lines)] += 1
            if outcome == "kept":
                for append, ids in zip(writers, lines, strict=True):
                    append(ids)
                for file, line in zip(texts, row, strict=False):
                    file.write(f"{line}\n")
            else:
                list_removed(outcome, row)
        if not counts["kept"] and not copied:
            raise UserError(
                f"Nothing is left for {sides[0][1]}: {counts['empty']:,} lines are empty,"
                f" {counts['too_long']:,} have over {limits.length} subwords (text.max_length),"
                f" and {counts['ratio']:,} have sides too unequal (cleaning.max_ratio)."
            )
    return counts
