import random

import numpy as np
import pytest
import sacrebleu

from rsl_fairseq.cli.demo_corpus.grammar import Grammar
from rsl_fairseq.inference.metrics import Scorer
from rsl_fairseq.labels.candidates import Candidate
from rsl_fairseq.labels.judging import cross_validated_labels
from rsl_fairseq.labels.selectors import SELECTORS
from rsl_fairseq.labels.selectors.consensus import BETA, agreement
from rsl_fairseq.labels.selectors.judge import Judge
from rsl_fairseq.labels.selectors.reranker import Reranker
from rsl_fairseq.labels.selectors.selector import Label, Selector


def pool_of(texts, source=0):
    return [Candidate(source, x, list(x.split()), f"t{at}", [at]) for at, x in enumerate(texts)]


def test_consensus_is_the_mean_chrf_with_the_other_translations():
    row = ["Der Hund bellt laut.", "Der Hund bellt.", "Eine Katze schläft.", "Der Hund bellt."]
    chrf = sacrebleu.CHRF(beta=BETA)
    wanted = [
        np.mean([chrf.sentence_score(text, [x]).score for x in row[:at] + row[at + 1 :]])
        for at, text in enumerate(row)
    ]
    assert agreement(pool_of(row)) == pytest.approx(wanted, abs=0.01)
    sampled = pool_of(row[:3])
    sampled[1].columns.append(3)
    assert agreement(sampled) == pytest.approx(wanted[:3], abs=0.01)


def test_mbr_scores_by_the_chrf_against_all_samples():
    def scores(texts):
        return [logit / 10 for _, logit in SELECTORS["mbr"]().select(pool_of(texts))]

    assert scores(["Der Hund bellt."] * 3) == pytest.approx([100] * 3)
    # Each sample is wrong in another place, and the first is wrong in none.
    right = "Der alte Hund bellt im Garten"
    samples = [right, *(right.replace(word, "xyz") for word in right.split()), "Der alte Hund"]
    found = scores(samples)
    assert found.index(max(found)) == 0 and found[-1] == min(found)


@pytest.mark.parametrize("name", SELECTORS)
def test_only_candidates_get_a_logit_and_a_source_without_any_is_dropped(name):
    pools = [pool_of(["a b", "a c", "a b"])[1:], [], pool_of(["d"], source=2)]
    logits = SELECTORS[name]().logits(pools, 3)
    assert np.isfinite(logits).tolist() == [[0, 1, 1], [0, 0, 0], [1, 0, 0]]


@pytest.fixture(scope="module")
def dev():
    """One candidate of four is right. `good` knows which, and `bad` is noise on a larger scale."""
    grammar, draw, pools = Grammar(seed=1), random.Random(0), []
    references = [grammar.sentence().german for _ in range(60)]
    for line, reference in enumerate(references):
        texts = draw.sample([reference, *(grammar.sentence().german for _ in range(3))], 4)
        pools.append(pool_of(texts, line))
        for each in pools[-1]:
            each.scores = {"bad": -100 * draw.random(), "good": (each.text == reference) - 5.0}
    return references, pools, Judge(pools, Scorer([[x] for x in references], "de"), "bleu")


def test_the_reranker_learns_which_scorer_to_trust(dev):
    references, pools, judge = dev
    assert cross_validated_labels(Reranker, pools, judge) == references
    assert cross_validated_labels(SELECTORS["consensus"], pools, judge) != references


def test_a_fitted_selector_feels_the_brevity_penalty_of_a_fraction_of_a_word(dev):
    _, pools, judge = dev
    sums = sum(judge.statistics(pool)[0] for pool in pools).astype(float)
    sums[1] = sums[0] + 20.5  # the references' length
    assert judge.score(sums + 0.001 * (np.arange(len(sums)) == 1)) < judge.score(sums)


def test_a_selector_is_never_judged_on_lines_that_it_was_fitted_on(dev):
    class Memorizer(Selector):
        @classmethod
        def fit(cls, pools, judge):
            return {str(pool[0].source): 1.0 for pool in pools}

        def select(self, pool):
            assert len(self.weights) == 48
            return [Label(pool[0], 0)] * (str(pool[0].source) in self.weights)

    assert set(cross_validated_labels(Memorizer, *dev[1:])) == {""}


def test_the_reranker_learns_to_trust_an_outside_teacher_that_the_models_outvote(dev):
    """The outside teacher has the right translation, of two sources in three."""
    references, pools, _ = dev
    outvoted = []
    for line, (pool, reference) in enumerate(zip(pools, references, strict=True)):
        wrong = next(each.text for each in pool if each.text != reference)
        outvoted.append(
            pool_of([wrong, wrong, f"{wrong} Ja.", reference][: 3 + bool(line % 3)], line)
        )
        outvoted[-1][-1].outside = bool(line % 3)
    judge = Judge(outvoted, Scorer([[x] for x in references], "de"), "bleu")
    labels = cross_validated_labels(Reranker, outvoted, judge)
    assert sum(x == y for x, y in zip(labels, references, strict=True)) >= 36
    weights = Reranker.fit(outvoted, judge)
    assert weights["by t3"] > 0 and weights["chrF against t3"] > 0
