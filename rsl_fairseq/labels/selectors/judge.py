"""Scoring any choice of candidates for dev, which is what a selector is fitted by."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rsl_fairseq.labels.candidates import Pool

if TYPE_CHECKING:
    from rsl_fairseq.inference.metrics import Scorer


class Judge:
    """`score(sum of the chosen candidates' statistics)` is their corpus-level score on dev.

    Where the run's metric is BLEU it is the mean of BLEU and chrF: fitted on BLEU alone, a selector
    prefers labels that are too short.
    """

    def __init__(self, pools: Sequence[Pool], scorer: "Scorer", metric: str) -> None:
        self._pools, self._scorer = pools, scorer
        self._metrics: list[Any] = ["bleu", "chrf"] if metric == "bleu" else [metric]

    def statistics(self, pool: Pool) -> np.ndarray:
        """Return the metric's counts [candidates, n] for one of dev's pools."""
        return np.hstack([table[pool[0].source, : len(pool)] for table in self._tables])

    def score(self, sums: np.ndarray) -> float:
        """Return the score of summed statistics, which may be expectations and so not whole."""
        sums = sums * 1e6  # sacreBLEU rounds lengths down, and scale changes neither metric.
        parts = np.split(sums, np.cumsum([table.shape[2] for table in self._tables])[:-1])
        return float(np.mean(list(map(self._scorer.from_statistics, parts, self._metrics))))

    @cached_property
    def _tables(self) -> list[np.ndarray]:
        """For each metric, [sources, candidates, n]."""
        width = max(map(len, self._pools))
        columns = [[x[at].text if at < len(x) else "" for x in self._pools] for at in range(width)]
        return [
            np.stack([self._scorer.statistics(column, metric) for column in columns], 1)
            for metric in self._metrics
        ]
