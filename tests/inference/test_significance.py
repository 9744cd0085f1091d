"""The false positives and the power of the significance test, on simulated systems."""

import numpy as np
import pytest
from sacrebleu import BLEU
from sacrebleu.significance import PairedTest

from rsl_fairseq.inference.metrics import Scorer
from rsl_fairseq.inference.significance import p_value, p_value_from_counts

SEEDS = [(2, 1), (3, 1), (1, 3), (2, 2), (3, 2), (3, 3), (5, 5)]
TRIALS = 200
# A test whose true rate is 5% stays below this in 39 of 40 such simulations.
ABOUT_5_PERCENT = 0.05 + 2 * (0.05 * 0.95 / TRIALS) ** 0.5


def accuracy(sums):
    return sums[:, 0] / sums[:, 1]


def share_significant(seeds, seed_noise, gain=0.0, sentences=60, trials=TRIALS):
    """Each word is right with a chance that varies by sentence, by system and by seed.

    `seed_noise` is each side's standard deviation between seeds. A single seed's accuracy has one
    of about 0.017 from the sentences.
    """
    random, found = np.random.default_rng(seeds), 0
    for _ in range(trials):
        words, ease = random.integers(5, 30, sentences), random.uniform(0.3, 0.7, sentences)
        sides = []
        for count, noise, shift in zip(seeds, seed_noise, (gain, 0), strict=True):
            chance = ease + random.normal(shift, 0.05, sentences)
            right = random.binomial(
                words, (chance + random.normal(0, noise, (count, 1))).clip(0, 1)
            )
            sides.append(np.stack(np.broadcast_arrays(right, words), axis=-1))
        found += p_value_from_counts(*sides, accuracy) < 0.05
    return found / trials


@pytest.mark.parametrize("sentences", [8, 60])
def test_two_equally_good_models_rarely_differ(sentences):
    assert share_significant((1, 1), (0, 0), sentences=sentences) < ABOUT_5_PERCENT


@pytest.mark.parametrize("seeds", SEEDS)
def test_two_equally_good_methods_rarely_differ(seeds):
    assert share_significant(seeds, (0.05, 0.05)) < ABOUT_5_PERCENT


def test_a_control_with_fewer_and_noisier_seeds_rarely_differs():
    assert share_significant((5, 2), (0.005, 0.03)) < ABOUT_5_PERCENT


@pytest.mark.parametrize(
    ("seeds", "gain"), [((1, 1), 0.08), ((3, 1), 0.15), ((2, 2), 0.25), ((3, 3), 0.08)]
)
def test_a_real_gain_is_found(seeds, gain):
    assert share_significant(seeds, (0.01, 0.01), gain, trials=40) >= 0.8


@pytest.fixture(scope="module")
def texts():
    """References, and four systems that each lose a fifth of their words."""
    random = np.random.default_rng(3)
    words = random.integers(1000, size=(60, 12)).astype(str)
    outputs = (np.where(random.random(words.shape) < 0.2, "x", words) for _ in range(4))
    return [[" ".join(row) for row in each] for each in (words, *outputs)]


def test_with_one_seed_each_it_agrees_with_sacrebleus_approximate_randomization(texts):
    references, first, second, *_ = texts
    systems = [("first", first), ("second", second)]
    test = PairedTest(systems, {"BLEU": BLEU()}, [references], test_type="ar", n_samples=2000)
    found = p_value(Scorer([[x] for x in references], "en"), "bleu", [first], [second])
    assert found == pytest.approx(test()[1]["BLEU"][1].p_value, abs=0.05)


def test_p_does_not_depend_on_the_order_and_is_1_for_the_same_outputs(texts):
    scorer, three, one = Scorer([[x] for x in texts[0]], "en"), texts[1:4], texts[4:]
    assert p_value(scorer, "bleu", three, one) == pytest.approx(p_value(scorer, "bleu", one, three))
    assert p_value(scorer, "bleu", three, three) == p_value(scorer, "bleu", one * 3, one) == 1


@pytest.mark.parametrize("metric", ["bleu", "chrf"])
def test_a_gain_counts_only_if_many_sentences_and_all_seeds_show_it(texts, metric):
    references = texts[0]
    scorer = Scorer([[line] for line in references], "en")

    def seeds(*right):
        return [references[:count] + texts[1][count:] for count in right]

    def p(system, control):
        return p_value(scorer, metric, system, control)

    assert p(seeds(60), seeds(30)) < 0.01 and p(seeds(33), seeds(30)) > 0.1
    assert p(seeds(39, 40, 41), seeds(19, 20, 21)) < 0.01
    assert p(seeds(15, 45, 60), seeds(19, 20, 21)) > 0.1
