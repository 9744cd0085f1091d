"""Whether one system is better than another, given the luck of both sentences and seeds."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rsl_fairseq.inference.metrics import Scorer

SAMPLES = 1000


def p_value(
    scorer: Scorer, metric: Any, system: Sequence[Sequence[str]], control: Sequence[Sequence[str]]
) -> float:
    """Return the p of the difference between two mean scores. Each system is a list by seed.

    With one seed it is sacreBLEU's paired bootstrap. With more it is a two-sided one, in which each
    sample also gets the noise of a mean over seeds: Student's t, with the seeds' own spread.
    """
    if not (freedom := len(system) + len(control) - 2):
        return scorer.p_value(system[0], control[0], metric)
    tables = [[scorer.statistics(lines, metric) for lines in side] for side in (system, control)]
    draws, count = np.random.default_rng(0), len(system[0])

    def scores(weights: np.ndarray) -> list[np.ndarray]:
        return [np.array([scorer.from_statistics(weights @ x, metric) for x in y]) for y in tables]

    found = scores(np.ones(count))
    gain = found[0].mean() - found[1].mean()
    resampled = (
        scores(draws.multinomial(count, [1 / count] * count) * 1.0) for _ in range(SAMPLES)
    )
    noise = np.array([ours.mean() - theirs.mean() for ours, theirs in resampled])
    variance = sum(side.var() * len(side) for side in found) / freedom
    error = np.sqrt(variance * sum(1 / len(side) for side in found if len(side) > 1))
    noise += error * draws.standard_t(freedom, SAMPLES) - noise.mean()
    return float((np.sum(np.abs(noise) >= abs(gain)) + 1) / (SAMPLES + 1))
