"""Selecting, among many samples, the one with the best expected chrF: minimum Bayes risk."""

from fastchrf import aggregate_chrf

from rsl_fairseq.labels.candidates import Pool
from rsl_fairseq.labels.selectors.selector import Label, Selector


class MinimumBayesRisk(Selector):
    """The pool's mean n-gram counts are the reference (Vamvas and Sennrich 2024).

    Its labels are a little too long, which makes up for a weak student's beam search.
    """

    sharpness = 10  # So the best is drawn, unless another is within about 0.1 chrF.

    def select(self, pool: Pool) -> list[Label]:
        scores = expected_chrf(pool, pool, recall_weight=2)
        return [Label(x, self.sharpness * score) for x, score in zip(pool, scores, strict=True)]


def expected_chrf(pool: Pool, references: Pool, recall_weight: float) -> list[float]:
    """Return each candidate's chrF against the mean n-gram counts of `references`."""
    texts = list(dict.fromkeys(each.text for each in pool))
    votes = [each.text for each in references for _ in range(each.count)]
    chrf = dict(zip(texts, aggregate_chrf([texts], [votes], beta=recall_weight)[0], strict=True))
    return [chrf[each.text] for each in pool]
