"""What the report says of given results."""

import base64
import re

import pytest

from rsl_fairseq.experiment.reporting.figures import bleu_by_round
from rsl_fairseq.experiment.reporting.verdict import verdict


def results(best, gains):
    """`gains` maps a method and its control to the gain and its p."""

    def system(method):
        return {"method": method, "round": int(method != "base"), "model": "m"}

    methods = dict.fromkeys(["base", *(method for method, _ in gains)])
    score = {"role": "model", "bleu": 20.0, "chrf": 50.0}
    return {
        "best": system(best),
        "scores": [system(x) | score | {"set": name} for x in methods for name in ("dev", "news")],
        "comparisons": [
            system(method) | {"set": "news", "control": control, "gain": gain, "p_value": p}
            for (method, control), (gain, p) in gains.items()
        ],
    }


CONTROLLED = {("continued", "base"): (1.0, 0.01), ("rsl", "continued"): (-0.25, 0.2)}


@pytest.mark.parametrize(
    ("best", "gains", "ending"),
    [
        ("base", CONTROLLED, "On news it has 20.00 BLEU and 50.00 chrF."),
        ("rsl", CONTROLLED, "That is 0.25 below continued: not significant (p = 0.200)."),
        ("continued", CONTROLLED, "It is a control, and rsl did not beat it on dev."),
        ("rsl", {("rsl", "base"): (2.0, 0.01)}, "the gain may be from more updates alone."),
    ],
)
def test_the_verdict_claims_no_more_than_was_shown(best, gains, ending):
    assert verdict(results(best, gains))[-1].endswith(ending)


@pytest.mark.parametrize(("gains", "ticks"), [({}, ["0"]), (CONTROLLED, ["0", "1"])])
def test_rounds_are_whole_numbers(gains, ticks):
    picture = base64.b64decode(bleu_by_round(results("base", gains)).split(",")[1]).decode()
    assert re.findall(r'id="xtick_.*?<!-- (.*?) -->', picture, re.DOTALL) == ticks
