"""Choosing a length penalty on dev, and a length limit from the bitext.

The penalty only ranks the hypotheses that a beam search has finished. So one search, with all
of them kept, gives the output of every penalty.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rsl_fairseq.inference.metrics import Scorer

PENALTIES = (1.0, 1.2, 0.8, 1.4, 0.6, 1.7, 2.0, 2.5, 3.0)  # from the mildest on
# Dev is nearly flat over the penalty, and a lead below this is often chance.
_NOISE = 0.3  # points


class Hypothesis(NamedTuple):
    text: str
    log_prob: float  # nats
    length: int  # subwords, with EOS

    def score(self, penalty: float) -> float:
        return float(self.log_prob / self.length**penalty)


def rank(row: Sequence[Hypothesis], penalty: float) -> list[Hypothesis]:
    """Return one source's hypotheses from the best on, under a length penalty."""
    return sorted(row, key=lambda hypothesis: -hypothesis.score(penalty))


def best_texts(hypotheses: Sequence[Sequence[Hypothesis]], penalty: float) -> list[str]:
    """Return each source's best translation under a length penalty."""
    return [rank(row, penalty)[0].text for row in hypotheses]


def choose_penalty(
    hypotheses: Sequence[Sequence[Hypothesis]], scorer: Scorer, metric: Any = "bleu"
) -> float:
    """Return the mildest length penalty whose dev score is within noise of the best one's."""
    counts = (scorer.statistics(best_texts(hypotheses, each), metric) for each in PENALTIES)
    scores = [scorer.from_statistics(each.sum(0), metric) for each in counts]
    return next(
        x for x, score in zip(PENALTIES, scores, strict=True) if score >= max(scores) - _NOISE
    )


def needed_length_ratio(sources: Sequence[int], targets: Sequence[int], extra: int) -> float:
    """Return the ratio r, from 2 to 10, for which 99.9% of the targets fit in r * source + extra.

    The lengths are in subwords, with EOS. It is rounded up to a half, so that few edits change it.
    """
    ratios = (np.asarray(targets) - extra) / np.asarray(sources)
    return float(np.clip(np.ceil(2 * np.quantile(ratios, 0.999)) / 2, 2, 10))
