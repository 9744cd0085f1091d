"""Selecting the translation that agrees best with the others of its source, by chrF."""

import numpy as np
from fastchrf import pairwise_chrf

from rsl_fairseq.labels.candidates import Pool
from rsl_fairseq.labels.selectors.selector import Label, Selector

# The weight of recall. chrF's usual 2 chooses translations that are too long, and 1 too short.
BETA = 1.4


class Consensus(Selector):
    sharpness = 10  # So the best is drawn, unless another is within about 0.1 chrF.

    def select(self, pool: Pool) -> list[Label]:
        return list(map(Label, pool, self.sharpness * agreement(pool)))


def agreement(pool: Pool) -> np.ndarray:
    """Return each candidate's mean chrF, with each of the other candidates as the reference."""
    texts = list(dict.fromkeys(each.text for each in pool))
    places = [texts.index(each.text) for each in pool]
    chrf = np.array(pairwise_chrf([texts], [texts], beta=BETA)[0])[np.ix_(places, places)]
    votes = np.array([each.count for each in pool]) - np.eye(len(pool))
    return (chrf * votes).sum(1) / np.maximum(votes.sum(1), 1)
