"""Decode one part of a corpus, under the corpus's own line numbers.

Upstream fault: `fairseq-generate` accepts `--num-shards` and `--shard-id`, but translates every
line.
"""

from typing import Any

import numpy as np
from fairseq.data import BaseWrapperDataset


class Shard(BaseWrapperDataset):
    """A data set of which only part `index` of `count` nearly equal runs of lines is batched."""

    def __init__(self, dataset: Any, index: int, count: int) -> None:
        super().__init__(dataset)
        self.lines = np.arange(len(dataset) * index // count, len(dataset) * (index + 1) // count)
        if count > len(dataset):
            raise ValueError(f"{len(dataset):,} lines are too few for {count:,} shards.")

    def ordered_indices(self) -> np.ndarray:
        """Return the numbers of the shard's lines, shortest first."""
        return self.lines[self.dataset.num_tokens_vec(self.lines).argsort(kind="stable")]


def chosen_shard(shard_id: int, num_shards: int) -> tuple[int, int] | None:
    """Return the index and the count of shards that the flags give, or None for all lines."""
    if not 0 <= shard_id < num_shards:
        raise ValueError(f"There is no shard {shard_id} of {num_shards}. They are numbered from 0.")
    return (shard_id, num_shards) if num_shards > 1 else None
