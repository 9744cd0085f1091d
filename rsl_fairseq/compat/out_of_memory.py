"""Stop a training whose batches do not fit in memory.

Upstream fault: fairseq skips a batch that exhausts the GPU's memory, however often that happens.
If none fits, it goes through the data for ever without one update. On several ranks, the one that
skips a batch falls out of step with the others, and the training fails or hangs.
"""

from typing import Any

# A training on one rank stops once this many batches, and this share of all, have been skipped.
MAX_SKIPPED = 5
MAX_SKIPPED_SHARE = 0.01


class OutOfMemoryGuard:
    """Replaces one task's `train_step`, and counts the batches that run out of memory."""

    def __init__(self, task: Any, ranks: int) -> None:
        self._train_step, self._ranks = task.train_step, ranks
        self._tried = self._skipped = 0

    def __call__(self, *args: Any, **options: Any) -> Any:
        self._tried += 1
        try:
            return self._train_step(*args, **options)
        except RuntimeError as error:
            if "out of memory" not in str(error):
                raise
            self._skipped += 1
            is_rare = self._skipped < max(MAX_SKIPPED, MAX_SKIPPED_SHARE * self._tried)
            if is_rare and self._ranks == 1:
                raise
            # Not in the words that fairseq looks for, or it would skip this batch too.
            raise RuntimeError(
                f"{self._skipped:,} of {self._tried:,} batches did not fit in the GPU's memory."
                " Halve --max-tokens and double --update-freq; for `rsl run`, halve"
                " train_batch_tokens in the machine file. The training then resumes from its"
                " last checkpoint."
            ) from error
