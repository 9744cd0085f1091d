"""Joining the E-step's shards into the files that `fairseq-train --task rsl_translation` reads."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np

from rsl_fairseq.errors import UserError
from rsl_fairseq.labels.filters import is_usable
from rsl_fairseq.labels.shards import Hypothesis, read_hypotheses
from rsl_fairseq.storage import published
from rsl_fairseq.text.dictionary import EOS
from rsl_fairseq.text.indexed import indexed_writer, read_indexed

NO_LABELS_ADVICE = (
    "A model that has collapsed or diverged gives only empty, looping or cut translations: train it"
    " for more updates, on more pairs or with a lower learning rate, or use other teachers. A file"
    " teaches only the sources that it has."
)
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
    rejected translation keeps its line, but empty. Returns the count of each outcome.
    """
    counts = Counter(kept=0, empty=0, cut=0, looping=0, copied=0, too_long=0)
    with ExitStack() as stack:
        writers = [stack.enter_context(indexed_writer(x, vocabulary)) for x in prefixes]
        drafts = [stack.enter_context(published(Path(f"{x}.txt"))) for x in prefixes]
        files = [stack.enter_context(x.open("w", encoding="utf-8", newline="\n")) for x in drafts]
        for row in chain.from_iterable(map(read_hypotheses, shards)):
            for append, file, found in zip_longest(writers, files, row[: len(prefixes)]):
                outcome = _outcome(found or _NONE, filtered, max_length)
                counts[outcome] += 1
                label = found if outcome == "kept" else _NONE
                append(label.ids)
                file.write(f"{label.text}\n")
        _check_lines(prefixes[0], counts.total() // len(prefixes), lines)
    return counts


def write_best_labels(
    columns: Sequence[Path], logits: Path | None, output: Path, vocabulary: int
) -> None:
    """Write each source's label with the highest logit, or without logits its first, at `output`.

    A source that has no usable label keeps its line, but empty.
    """
    table = np.load(logits, mmap_mode="r") if logits else None
    with indexed_writer(output, vocabulary) as append:
        for line, row in enumerate(zip(*map(read_indexed, columns), strict=True)):
            scores = np.zeros(len(row)) if table is None else table[line]
            usable = [at for at, ids in enumerate(row) if len(ids) > 1 and scores[at] > -np.inf]
            append(row[max(usable, key=scores.__getitem__)] if usable else _NONE.ids)


def describe_counts(counts: Mapping[str, int]) -> str:
    """Return counts of outcomes in words, such as `1,200 kept, 3 too long`."""
    shown = {name: count for name, count in counts.items() if count or name == "kept"}
    return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in shown.items())


def require_labels(
    teachers: Mapping[str, Mapping[str, int]],
    student: str = "A student",
    causes: Iterable[str] = (),
) -> None:
    """Raise a `UserError` unless some translation was kept, given each teacher's counts."""
    if not any(counts["kept"] for counts in teachers.values()):
        told = [f"  {name}: {describe_counts(counts)}" for name, counts in teachers.items()]
        lack = f"{student} would have no pseudo-label to learn from. The translations are:"
        raise UserError("\n".join([lack, *told, *causes, NO_LABELS_ADVICE]))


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


def _outcome(translation: Hypothesis, filtered: bool, max_length: int) -> str:
    if not is_usable(translation.rejection, filtered):
        return translation.rejection
    return "kept" if len(translation.ids) - 1 <= max_length else "too_long"


def _check_lines(path: Path, found: int, wanted: int) -> None:
    if found != wanted:
        raise UserError(f"The shards of {path} have {found:,} lines, for {wanted:,} sources.")
