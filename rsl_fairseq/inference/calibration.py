"""Choosing a length penalty on dev.

The penalty only ranks the hypotheses that a beam search has finished. So one search, with all
of them kept, gives the output of every penalty.
"""

from collections.abc import Sequence
from typing import NamedTuple

from rsl_fairseq.inference.metrics import Scorer

PENALTIES = (1.0, 1.2, 0.8, 1.4, 0.6, 1.7, 2.0, 2.5, 3.0)  # A tie goes to the earlier.


class Hypothesis(NamedTuple):
    text: str
    log_prob: float  # nats
    length: int  # subwords, with EOS

    def score(self, penalty: float) -> float:
        return float(self.log_prob / self.length**penalty)


def rank(row: Sequence[Hypothesis], penalty: float) -> list[Hypothesis]:
    return sorted(row, key=lambda hypothesis: -hypothesis.score(penalty))


def best_texts(hypotheses: Sequence[Sequence[Hypothesis]], penalty: float) -> list[str]:
    return [rank(row, penalty)[0].text for row in hypotheses]


def choose_penalty(hypotheses: Sequence[Sequence[Hypothesis]], scorer: Scorer) -> float:
    return max(PENALTIES, key=lambda penalty: scorer.bleu(best_texts(hypotheses, penalty)))
