"""How good a selector's labels are on dev, which is known before any student is trained."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rsl_fairseq.labels.candidates import Pool
from rsl_fairseq.labels.selectors.judge import Judge
from rsl_fairseq.labels.selectors.selector import Selector
from rsl_fairseq.labels.shards import read_hypotheses

FOLDS = 5


def first_choices(shard: Path) -> list[str]:
    """Return a teacher's best translation of each source in a shard, or an empty string."""
    return [row[0].text if row else "" for row in read_hypotheses(shard)]


def cross_validated_labels(kind: type[Selector], pools: Sequence[Pool], judge: Judge) -> list[str]:
    """Return a label for each source of dev, drawn as training would draw it, or an empty string.

    A fitted selector labels each fifth of dev with weights that were fitted on the rest.
    """
    labels, draws = [""] * len(pools), np.random.default_rng(0)
    for fold in range(FOLDS):
        others = [pool for line, pool in enumerate(pools) if pool and line % FOLDS != fold]
        selector = kind(kind.fit(others, judge))
        for line in range(fold, len(pools), FOLDS):
            if found := pools[line] and selector.select(pools[line]):
                logits = [logit + np.log(each.count) for each, logit in found]
                labels[line] = found[np.argmax(logits + draws.gumbel(size=len(found)))][0].text
    return labels
