"""Without its CUDA extension, fairseq's `--no-repeat-ngram-size` blocks nothing.

It takes the last tokens of each row of its buffer for the end of the hypothesis, and those are
padding. So it is given only what has been written.
"""

from typing import Any


def repair_ngram_blocking(generator: Any) -> None:
    """Make one of fairseq's generators block repeated n-grams, if it was asked to."""
    blocker = getattr(generator, "repeat_ngram_blocker", None)
    if blocker is not None and not blocker.use_extension:
        blocker.register_forward_pre_hook(_written_only)


def _written_only(_: Any, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    tokens, *others, step = arguments
    return tokens[:, : step + 1], *others, step
