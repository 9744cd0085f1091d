"""Selecting by a weighted sum of the scorers' numbers, the length and the consensus."""

from collections.abc import Sequence

import numpy as np

from rsl_fairseq.labels.candidates import Pool
from rsl_fairseq.labels.selectors.consensus import BETA
from rsl_fairseq.labels.selectors.judge import Judge
from rsl_fairseq.labels.selectors.mbr import expected_chrf
from rsl_fairseq.labels.selectors.selector import Label, Selector

_DECAY = 0.01  # of the squared weights, for features of unit spread


class Reranker(Selector):
    """Reranking of pooled n-best lists (Setiawan 2023), fitted by minimum risk."""

    uses_scores = is_fitted = True
    sharpness = 100  # So the best is drawn, unless another is all but equal.

    @classmethod
    def fit(cls, pools: Sequence[Pool], judge: Judge) -> dict[str, float]:
        """Return the weights under whose softmax the expected counts get the best dev score."""
        from scipy.optimize import approx_fprime, minimize

        if not pools:
            return {}
        tables = list(map(features, pools))
        sizes = np.array(list(map(len, pools)))
        starts, owners = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(pools)), sizes)
        names = list(dict.fromkeys(name for table in tables for name in table))
        values = np.vstack([_centred(table, names) for table in tables])
        spread = np.where(values.std(0) > 0, values.std(0), 1)
        values, counts = values / spread, np.vstack(list(map(judge.statistics, pools)))

        def risk(weights: np.ndarray) -> tuple[float, np.ndarray]:
            logits = values @ weights
            odds = np.exp(logits - np.maximum.reduceat(logits, starts)[owners])
            chances = odds / np.add.reduceat(odds, starts)[owners]
            gains = counts @ approx_fprime(expected := chances @ counts, judge.score, 1e-3)
            slope = chances * (gains - np.add.reduceat(chances * gains, starts)[owners]) @ values
            return _DECAY * weights @ weights - judge.score(expected), 2 * _DECAY * weights - slope

        found = minimize(risk, np.zeros(len(spread)), jac=True, method="L-BFGS-B").x
        return dict(zip(names, (found / spread).tolist(), strict=True))

    def select(self, pool: Pool) -> list[Label]:
        totals = sum(self.weights.get(name, 0) * x for name, x in features(pool).items())
        return list(map(Label, pool, self.sharpness * np.asarray(totals)))


def features(pool: Pool) -> dict[str, np.ndarray]:
    """Return, by name, a number for each candidate."""
    # Stored weights have these names, also for a scorer that gives no probability.
    found = {f"log p by {name}": [each.scores[name] for each in pool] for name in pool[0].scores}
    found["subwords"] = [len(each.ids) for each in pool]
    found["characters"] = [len(each.text) for each in pool]
    found["consensus"] = expected_chrf(pool, pool, BETA)
    # The run's models undervalue a teacher that knows more than they do, and outvote it.
    for other in (each for each in pool if each.outside):
        found[f"chrF against {other.teacher}"] = expected_chrf(pool, [other], BETA)
        found[f"by {other.teacher}"] = [each.text == other.text for each in pool]
    return {name: np.array(values, float) for name, values in found.items()}


def _centred(table: dict[str, np.ndarray], names: Sequence[str]) -> np.ndarray:
    """[candidates, features]. One that a source lacks is equal for all its candidates."""
    values = np.stack([table.get(name, np.zeros_like(table["subwords"])) for name in names], 1)
    return np.asarray(values - values.mean(0))
