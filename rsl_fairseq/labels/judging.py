"""How good a selector's labels are on dev, which is known before any student is trained."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rsl_fairseq.inference.metrics import Scorer
from rsl_fairseq.labels.candidates import NBestFile, Pool
from rsl_fairseq.labels.selectors import SELECTORS
from rsl_fairseq.labels.selectors.judge import Judge
from rsl_fairseq.labels.selectors.selector import Selector
from rsl_fairseq.labels.shards import read_hypotheses

FOLDS = 5


def first_choices(shard: Path) -> list[str]:
    """Return a teacher's best translation of each source in a shard, or an empty string."""
    return [row[0].text if row else "" for row in read_hypotheses(shard)]


def fit_selector(kind: type[Selector], pools: Sequence[Pool], judge: Judge) -> dict[str, float]:
    """Return the weights with which a selector does best on all of dev."""
    return kind.fit([pool for pool in pools if pool], judge)


def judge_selector(
    name: str,
    files: Sequence[NBestFile],
    pools: Sequence[Pool],
    scorer: Scorer,
    metric: str,
) -> tuple[dict[str, Any], dict[str, float]]:
    """Return the dev scores of a selector's labels and of each teacher, and its fitted weights."""
    kind, judge = SELECTORS[name], Judge(pools, scorer, metric)
    labels = scorer.score(cross_validated_labels(kind, pools, judge))._asdict()
    teachers = {file.teacher: scorer.score(first_choices(file.path))._asdict() for file in files}
    scores = {"selector": name, "labels": labels, "teachers": teachers}
    return scores, fit_selector(kind, pools, judge)


def cross_validated_labels(kind: type[Selector], pools: Sequence[Pool], judge: Judge) -> list[str]:
    """Return a label for each source of dev, drawn as training would draw it, or an empty string.

    A fitted selector labels each fifth of dev with weights that were fitted on the rest.
    """
    labels, draws = [""] * len(pools), np.random.default_rng(0)
    for fold in range(FOLDS):
        others = [pool for line, pool in enumerate(pools) if pool and line % FOLDS != fold]
        selector = kind(kind.fit(others, judge))
        for line in range(fold, len(pools), FOLDS):
            if pools[line] and (found := selector.select(pools[line])):
                logits = [logit + np.log(each.count) for each, logit in found]
                drawn = np.argmax(logits + draws.gumbel(size=len(found)))
                labels[line] = found[drawn].candidate.text
    return labels
