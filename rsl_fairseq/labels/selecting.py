"""Selecting a shard's pseudo-labels, and joining the shards' logits."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from rsl_fairseq.errors import UserError
from rsl_fairseq.labels.candidates import NBestFile, count_columns, read_pools
from rsl_fairseq.labels.pseudo_corpus import NO_LABELS_ADVICE, join_tables, save_table
from rsl_fairseq.labels.selectors.selector import Selector


def select_shard(
    selector: Selector,
    files: Sequence[NBestFile],
    filtered: bool,
    scores: Mapping[str, Path],
    output: Path,
) -> None:
    """Write the logits [sources, columns] of the teachers' `files`, given each scorer's table."""
    pools = read_pools(files, filtered, scores)
    save_table(output, selector.logits(pools, count_columns(files)))


def join_logits(shards: Sequence[Path], output: Path, lines: int) -> None:
    """Write the file for `--teacher-logits`. It is an error if no source has a label."""
    if not any(np.isfinite(np.load(shard)).any() for shard in shards):
        raise UserError(
            f"None of the {lines:,} sources has a label in {output}: no teacher gave a usable"
            f" translation, or the selector chose none. {NO_LABELS_ADVICE}"
        )
    join_tables(map(np.load, shards), output, lines)
