"""How well each teacher's translation agrees with the others' of the same source."""

from collections.abc import Sequence

import numpy as np
from fastchrf import pairwise_chrf

# The weight of recall. chrF's usual 2 chooses translations that are too long, and 1 too short.
BETA = 1.4
_SHARPNESS = 10  # So the best is drawn, unless another is within about 0.1 chrF.


def consensus_logits(rows: Sequence[Sequence[str]]) -> np.ndarray:
    return _SHARPNESS * agreement(rows)


def agreement(rows: Sequence[Sequence[str]]) -> np.ndarray:
    """[M, k]: each translation's mean chrF, with each other one that is not empty as reference."""
    scores = np.array(pairwise_chrf(rows, rows, beta=BETA))  # [M, translation, reference]
    present = np.array([list(map(bool, row)) for row in rows])
    counted = present[:, None] & ~np.eye(present.shape[1], dtype=bool)
    return (scores * counted).sum(2) / np.maximum(counted.sum(2), 1)
