"""Whether a difference between two systems is more than the luck of test sentences and seeds."""

from collections.abc import Callable, Sequence
from statistics import mean, variance

import numpy as np
from scipy.special import stdtr

from rsl_fairseq.inference.metrics import Metric, Scorer

_BATCHES, _BATCH_SIZE = 10, 100  # of random swaps. Batches bound the memory on a large test set.
_ROUNDING = 1e-9  # Differences that are this close count as equal.


def p_value(
    scorer: Scorer,
    metric: Metric,
    system: Sequence[Sequence[str]],
    control: Sequence[Sequence[str]],
) -> float:
    """Return the two-sided p of the difference between two systems' mean scores.

    Each system is a list with the translations of each of its seeds. See `p_value_from_counts`.
    """
    ours = np.array([scorer.statistics(lines, metric) for lines in system])
    theirs = np.array([scorer.statistics(lines, metric) for lines in control])

    def score(sums: np.ndarray) -> np.ndarray:
        return np.array([scorer.from_statistics(row, metric) for row in sums])

    return p_value_from_counts(ours, theirs, score)


def p_value_from_counts(
    system: np.ndarray, control: np.ndarray, score: Callable[[np.ndarray], np.ndarray]
) -> float:
    """Return the probability that chance alone gives as large a difference as the observed one.

    `system` and `control` have the shape [seeds, sentences, counts], and `score` turns summed
    counts of shape [n, counts] into n corpus scores. Chance is the sum of two terms:

    - The sentences: the difference after swapping a random half of them between the systems. This
      is paired approximate randomization (Riezler and Maxwell 2005).
    - The seeds: Welch's t distribution for the difference of two means. With one seed on each
      side, nothing shows how seeds vary, so p is about these two models, not about their methods.

    Seeds also differ sentence by sentence, which both terms count. So p errs on the high side.
    """
    ours, theirs = score(system.sum(1)).tolist(), score(control.sum(1)).tolist()
    observed = abs(mean(ours) - mean(theirs)) - _ROUNDING
    swapped = _differences_after_swaps(system.mean(0), control.mean(0), score)
    error, freedom = _seed_error(ours, theirs)
    if error:
        above = stdtr(freedom, (swapped - observed) / error)
        below = stdtr(freedom, (-swapped - observed) / error)
        as_large = np.minimum(above + below, 1)
    else:
        as_large = np.abs(swapped) >= observed
    return float((as_large.sum() + 1) / (len(swapped) + 1))


def _differences_after_swaps(
    system: np.ndarray, control: np.ndarray, score: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    random, change = np.random.default_rng(0), control - system
    swaps = (random.random((_BATCH_SIZE, len(system))) < 0.5 for _ in range(_BATCHES))
    moved = np.concatenate([batch.astype(float) @ change for batch in swaps])
    return score(system.sum(0) + moved) - score(control.sum(0) - moved)


def _seed_error(ours: list[float], theirs: list[float]) -> tuple[float, float]:
    """Return the standard error of the difference of two means, and its degrees of freedom.

    A side with one seed is taken to vary as much as the other.
    """
    fewer, more = sorted((ours, theirs), key=len)
    if len(set(fewer)) == len(set(more)) == 1:
        return 0, 0
    if len(fewer) == 1:
        return (variance(more) * (1 + 1 / len(more))) ** 0.5, len(more) - 1
    first, second = variance(fewer) / len(fewer), variance(more) / len(more)
    freedom = (first + second) ** 2 / (first**2 / (len(fewer) - 1) + second**2 / (len(more) - 1))
    return (first + second) ** 0.5, freedom
