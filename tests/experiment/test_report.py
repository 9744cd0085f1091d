"""What the report says of given results."""

import base64
import json
import re
import shutil

import pytest

from rsl_fairseq.experiment.reporting.comparison import runs_table
from rsl_fairseq.experiment.reporting.figures import score_by_round
from rsl_fairseq.experiment.reporting.samples import changed_translations
from rsl_fairseq.experiment.reporting.stored_results import read_results
from rsl_fairseq.experiment.reporting.tables import controls_table, scores_table
from rsl_fairseq.experiment.reporting.verdict import verdict

CONTROLS = {"base": "bitext", "continued": "bitext", "self_training": "one_model"}
ONE_EACH = (
    "which covers the sentences only: with one seed each, it compares two models, not methods"
)
SEVERAL = "which covers the sentences and the students' seeds"
ONE_ON_A_SIDE = f"{SEVERAL}, assuming that the side with one seed varies as much as the other"


def results(best, p=0.01, updates=None, **bleu):
    """`bleu` has each method's score, or a list of them by seed."""

    def system(method):
        return {"method": method, "round": int(method != "base"), "model": "m"}

    def scores(method, name):
        own = {"role": "model", "control": CONTROLS.get(method), "fault": None, "chrf": 50.0}
        own |= {"set": name, "updates": (updates or {}).get(method, 10 * (method != "base"))}
        values = bleu[method] if isinstance(bleu[method], list) else [bleu[method]]
        return [system(method) | own | {"bleu": x, "seed": at} for at, x in enumerate(values)]

    rivals = [
        dict(zip(("control", "control_round", "control_model"), system(x).values(), strict=True))
        for x in bleu
    ]
    return {
        "best": system(best) | {"seed": 0},
        "metric": "bleu",
        "significance_test": "randomization_with_seeds",
        "scores": [x for name in ("dev", "news") for method in bleu for x in scores(method, name)],
        "comparisons": [
            system(best) | x | {"set": "news", "gain": 1, "p_value": p} for x in rivals
        ],
        "costs": [],
        "copying": [],
        "unscored": {},
    }


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        (  # A control that is below its own base model is not the one to beat.
            results("rsl", base=29.71, continued=28.25, rsl=30.33, p=0.2),
            [
                "That is 0.62 BLEU above the strongest control, m of base:"
                f" not significant (p = 0.200, {ONE_EACH}).",
                "So news shows no clear gain from rsl.",
            ],
        ),
        (
            results("rsl", base=20, continued=21, self_training=22, rsl=[23, 24, 25]),
            [
                "The mean of its 3 seeds is 24.00 BLEU, with a standard deviation of 1.00.",
                "That is 2.00 BLEU above the strongest control, m of self_training:"
                f" significant (p = 0.010, {ONE_ON_A_SIDE}).",
                "That is 3.00 BLEU above the strongest control on the bitext alone, m of continued:"
                f" significant (p = 0.010, {ONE_ON_A_SIDE}).",
            ],
        ),
        (
            results("rsl", base=19, continued=21, rsl=20),
            [
                "That is 1.00 BLEU below the strongest control, m of continued:"
                f" significant (p = 0.010, {ONE_EACH}).",
                "So news shows no clear gain from rsl.",
            ],
        ),
        (
            results("rsl", base=19, continued=[20, 21], rsl=[23, 24]),
            [
                "That is 3.00 BLEU above the strongest control, m of continued:"
                f" significant (p = 0.010, {SEVERAL})."
            ],
        ),
        (
            results("base", base=20, continued=18, self_training=18, rsl=19),
            [
                "It is a control, and continued, self_training and rsl did not beat it on dev:"
                " no gain."
            ],
        ),
        (
            results("continued", base=18, continued=20, rsl=19),
            ["It is a control, and rsl did not beat it on dev: no gain."],
        ),
    ],
)
def test_the_verdict_is_against_the_strongest_control(given, wanted):
    assert verdict(given)[-len(wanted) :] == wanted


@pytest.mark.parametrize("control", [{}, {"continued": 19, "updates": {"continued": 9}}])
def test_the_verdict_says_when_no_control_trained_as_long(control):
    ending = verdict(results("rsl", base=18, rsl=20, **control))[-1]
    assert ending.endswith("any gain may be from more updates alone.")


@pytest.mark.parametrize(("copied", "said"), [(19.9, False), (20, True)])
def test_the_verdict_says_when_copying_the_source_is_as_good(copied, said):
    copying = [{"set": "dev", "bleu": 50}, {"set": "news", "bleu": copied}]
    text = " ".join(verdict(results("rsl", base=18, rsl=20) | {"copying": copying}))
    assert ("It does not beat copying the source, which gets 20.00 BLEU." in text) == said
    assert text.count("copying") == said


@pytest.mark.parametrize(("share", "said"), [(0.004, False), (0.031, True)])
def test_the_verdict_says_when_the_kept_model_loops(share, said):
    stored = results("rsl", base=18, rsl=20)
    for score in stored["scores"]:
        score["looping_share"] = share if score["method"] == "rsl" else 0.5
    text = " ".join(verdict(stored))
    assert ("repeats itself" in text, "in 3.1% of those lines" in text) == (said, said)


def test_a_p_that_an_earlier_release_stored_is_marked_and_makes_no_verdict():
    stored = results("rsl", base=18, continued=19, rsl=20)
    assert "earlier release" not in controls_table(stored).render("markdown")
    del stored["significance_test"]
    text, table = " ".join(verdict(stored)), controls_table(stored).render("markdown")
    assert "m of continued: significance unknown." in text and "p = " not in text
    assert "0.010" in table and "earlier release" in table and "randomization" not in table


def test_the_verdict_ends_with_the_runs_notes():
    assert verdict(results("base", base=20) | {"notes": ["A note."]})[-1] == "A note."


def test_runs_with_the_same_weights_are_said_to_differ_in_their_search_alone(release_1, tmp_path):
    first, second = release_1 / "run", shutil.copytree(release_1 / "run", tmp_path / "run")
    decoding = second / "base/two/decoding.json"
    decoding.write_text(json.dumps(json.loads(decoding.read_text()) | {"beam": 9}))
    runs = [(run, read_results(run)) for run in (first, second)]
    table = runs_table(runs)
    assert ["beam 9," in row[1] for row in table.rows] == [False, True]
    assert (
        table.notes[0] == f"{second} has the same weights as {first}: only the search can differ."
    )
    shutil.copyfile(second / "base/one/model.pt", second / "base/two/model.pt")
    assert "same weights" not in runs_table(runs).render("markdown")


def test_a_kept_student_without_a_base_model_is_set_against_the_best_base_model(release_1):
    run, found = release_1 / "run", read_results(release_1 / "run")
    for score in found["scores"]:
        if score["method"] == "rsl":
            score["model"] = "new"
    found["best"] = {"method": "rsl", "round": 1, "model": "new", "seed": None}
    before = (run / "base/two/translations/held_out.txt").read_text().splitlines()
    samples = changed_translations(run, found)
    assert samples and all(sample.before in before for sample in samples)


def test_seeds_are_one_row_with_their_mean_and_spread():
    rows = scores_table(results("rsl", base=20, rsl=[23, 24, 25])).rows
    assert [row[:4] for row in rows] == [
        ["base", "0", "m", "20.00"],
        ["rsl", "1", "m *", "24.00 ± 1.00"],
    ]


@pytest.mark.parametrize(("more", "ticks"), [({}, ["0"]), ({"rsl": 21}, ["0", "1"])])
def test_rounds_are_whole_numbers(more, ticks):
    address = score_by_round(results("base", base=20, **more))
    picture = base64.b64decode(address.split(",")[1]).decode()
    assert re.findall(r'id="xtick_.*?<!-- (.*?) -->', picture, re.DOTALL) == ticks
