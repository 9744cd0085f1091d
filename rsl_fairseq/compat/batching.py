"""Stop fairseq's batching from losing lines, and from stalling between epochs.

Upstream faults: fairseq drops the last batch unless its size is a multiple of 8. When decoding, it
also aborts on an over-long line, or leaves it out. And it asks for persistent loader workers even
where it builds a new loader for each epoch. Those are left to the garbage collector, which waits
for seconds on each.
"""

from typing import Any

from rsl_fairseq.compat.sharding import Shard


class LosslessBatches:
    """Replaces one task's `get_batch_iterator` with one that batches every line."""

    def __init__(self, task: Any) -> None:
        self._get_batch_iterator = task.get_batch_iterator
        self._reused_iterators = task.dataset_to_epoch_iter
        self.keep_long_lines = False
        self.shard: tuple[int, int] | None = None  # the index and the count

    @classmethod
    def install(cls, task: Any) -> "LosslessBatches":
        """Replace `task.get_batch_iterator`, unless that is done, and return the replacement."""
        if not isinstance(task.get_batch_iterator, cls):
            task.get_batch_iterator = cls(task)
        return task.get_batch_iterator

    def __deepcopy__(self, _: object) -> "LosslessBatches":
        """A copy of a model, as `--store-ema` makes, must not copy the task."""
        return self

    def __call__(self, dataset: Any, **options: Any) -> Any:
        options["required_batch_size_multiple"] = 1
        if self.keep_long_lines:
            options["max_positions"] = None
            if options.get("max_tokens") and len(dataset):
                options["max_tokens"] = max(options["max_tokens"], int(dataset.sizes.max()))
        if self.shard is not None:
            if "num_shards" not in options:  # Only commands that read a data set pass that.
                raise ValueError("Standard input cannot be sharded. Use fairseq-generate.")
            dataset = Shard(dataset, *self.shard)
        batches = self._get_batch_iterator(dataset, **options)
        if batches is not self._reused_iterators.get(dataset):
            batches.persistent_workers = False
        return batches
