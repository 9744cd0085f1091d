"""The interface of selectors, and the simplest one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from rsl_fairseq.labels.candidates import Candidate, Pool
from rsl_fairseq.labels.selectors.judge import Judge


class Label(NamedTuple):
    """A pseudo-label. Each epoch draws one for each source, by the softmax of their logits."""

    candidate: Candidate
    logit: float


@dataclass
class Selector:
    """All students share one selection, and `own_outputs: drop` then hides a student's own labels.

    So a student's candidates vote without teaching it, if the runners-up are labels too.
    """

    uses_scores: ClassVar[bool] = False  # whether candidates need the scorers' numbers
    is_fitted: ClassVar[bool] = False  # whether `fit` must run on dev first
    sharpness: ClassVar[float] = 1  # a label's logit, over the score that users are shown
    weights: dict[str, float] = field(default_factory=dict)  # what `fit` has returned

    @classmethod
    def fit(cls, pools: Sequence[Pool], judge: Judge) -> dict[str, float]:
        """Return the weights that select best from dev's pools, none of which is empty."""
        return {}

    def select(self, pool: Pool) -> list[Label]:
        """Return the labels of one source, given at least one candidate. None drops the source."""
        raise NotImplementedError

    def logits(self, pools: Iterable[Pool], columns: int) -> np.ndarray:
        """Return a shard's logits [sources, columns], with -inf for what is no label."""
        rows = []
        for pool in pools:
            rows.append(np.full(columns, -np.inf, np.float32))
            for candidate, logit in self.select(pool) if pool else ():
                rows[-1][candidate.columns] = logit
        return np.array(rows, np.float32).reshape(-1, columns)


class RandomTeacher(Selector):
    """Every candidate is as likely as any other: the paper's Eq. 3."""

    def select(self, pool: Pool) -> list[Label]:
        return [Label(candidate, 0.0) for candidate in pool]
