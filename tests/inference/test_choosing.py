"""Choosing a length penalty and a length limit."""

import pytest

from rsl_fairseq.inference.calibration import (
    Calibrated,
    Hypothesis,
    best_texts,
    choose_min_length,
    choose_penalty,
    needed_length_ratio,
    usual_length_ratio,
)
from rsl_fairseq.inference.metrics import Scorer

# The longer wins when (9 / 5) ** penalty > 2.5, which is from 1.56 on.
SHORT_OR_LONG = [Hypothesis("a b c d", -2.0, 5), Hypothesis("a b c d e f g h", -5.0, 9)]


@pytest.mark.parametrize("metric", ["bleu", "chrf", "chrf++"])
@pytest.mark.parametrize(("reference", "penalty"), [("a b c d e f g h", 1.7), ("a b c d", 1.0)])
def test_calibration_takes_the_mildest_penalty_that_scores_best(reference, penalty, metric):
    assert choose_penalty([SHORT_OR_LONG], Scorer([[reference]], "de"), metric) == penalty
    assert best_texts([SHORT_OR_LONG], penalty) == [reference]


def test_a_lead_within_noise_does_not_buy_a_harsher_penalty():
    others = [[Hypothesis("u v w x y z", -1.0, 7)]] * 300
    scorer = Scorer([["a b c d e f g h"], *[["u v w x y z"]] * 300], "de")
    hypotheses = [SHORT_OR_LONG, *others]
    assert (
        0 < scorer.bleu(best_texts(hypotheses, 1.7)) - scorer.bleu(best_texts(hypotheses, 1)) < 0.3
    )
    assert choose_penalty(hypotheses, scorer) == 1.0


@pytest.mark.parametrize(
    ("words", "searches", "ratio"),
    [
        ({0: 9}, 1, 0),  # Long enough, so nothing more is tried.
        ({0: 5, 1.2: 6, 1.6: 10, 2: 10}, 4, 1.6),
        ({0: 5, 1.2: 5, 1.6: 5, 2: 5}, 4, 0),
    ],
)
def test_a_least_length_is_chosen_only_where_output_is_short_and_it_helps(words, searches, ratio):
    reference, tried = "a b c d e f g h i j", []

    def translate(least):
        tried.append(least)
        return Calibrated(least, 1.0, [" ".join(reference.split()[: words[least]])])

    found = choose_min_length(translate, [reference], 2.0, Scorer([[reference]], "de"))
    assert (found.min_length_ratio, len(tried)) == (ratio, searches)


def test_the_usual_length_ratio_leaves_out_eos_and_outliers():
    assert usual_length_ratio(["ab.", "abcd.", "."], ["abc.", "abcdef.", "a" * 99]) == 1.5


@pytest.mark.parametrize(("long_lines", "ratio"), [(0, 2.0), (1, 2.0), (20, 3.0)])
def test_the_length_limit_is_wide_enough_for_the_bitext_but_for_an_outlier(long_lines, ratio):
    targets = [50] * (5000 - long_lines) + [145] * long_lines
    assert needed_length_ratio([50] * 5000, targets, 10) == ratio
