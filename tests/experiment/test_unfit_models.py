"""A model that has diverged or collapsed neither teaches nor is kept."""

import shutil

import pytest
import torch
from experiments import results_of, rsl, tuning_config

from rsl_fairseq import UserError
from rsl_fairseq.inference.health import fault
from rsl_fairseq.text.readers.lines import read_lines

REFERENCES = [f"Satz {letter}" for letter in "bcdefghijklm"]


@pytest.mark.parametrize(
    ("loss", "translations", "wanted"),
    [
        (3.0, REFERENCES[::-1], ""),
        (411.7, REFERENCES, "diverged: its loss on dev is 594 bits"),
        (float("nan"), REFERENCES, "diverged"),
        (3.0, ["Ein Mann."] * 12, "collapsed"),
        (3.0, ["der " * count for count in range(12)], "collapsed"),
    ],
)
def test_faults(loss, translations, wanted):
    found = fault(loss, 2000, translations, REFERENCES)
    assert found.startswith(wanted) and bool(found) == bool(wanted)


@pytest.mark.slow
def test_a_diverged_teacher_gives_no_label_and_is_not_kept(release_1, tmp_path, run_here):
    """Its logits are only sharpened, so it still has the best dev BLEU."""
    for model, folder in {"two": "best", "three": "base/one"}.items():
        wild = shutil.copytree(release_1 / "run" / folder, tmp_path / model)
        state = torch.load(wild / "model.pt")
        for name in ("weight", "bias"):
            state["model"][f"decoder.norm.{name}"] *= 1000
        torch.save(state, wild / "model.pt")
    methods = {"rsl": {}, "together": {"kind": "rsl", "ensemble_teachers": True}}
    methods = {
        name: settings
        | {"models": "one", "top_k": 1, "selector": "consensus", "own_outputs": "imitate"}
        for name, settings in methods.items()
    }
    methods["rsl_paper"] = {"models": "one"}  # It has nobody to learn from.
    changes = {f"models__{name}": {"from": name} for name in ("two", "three")}
    changes["rounds__training__learning_rate"] = 1e-7  # So no student overtakes it.
    config = tuning_config(release_1, tmp_path, **changes, data__test={}, methods=methods)
    run_here(config, run := tmp_path / "run")
    assert set(read_lines(run / "rsl/round_1/pseudo/two.txt")) == {""}
    assert any(sound := list(read_lines(run / "rsl/round_1/pseudo/one.txt")))
    assert list(read_lines(run / "together/round_1/pseudo/l2r_ensemble.txt")) == sound
    assert "one has no result in round 1 of rsl_paper" in rsl("report", run)
    results = results_of(run)
    assert max(results["scores"], key=lambda score: score["bleu"])["model"] == "two"
    assert results["best"]["model"] == "one"
    assert "base/two has diverged" in rsl("report", run)


@pytest.mark.slow
def test_a_training_that_diverges_is_not_said_to_resume(small_run, tmp_path, run_here):
    wild = {"continued": {"models": "one", "training": {"learning_rate": 1e30}}}
    config, run = tuning_config(small_run, tmp_path, methods=wild), tmp_path / "run"
    with pytest.raises(UserError, match="Lower its `learning_rate`") as failure:
        run_here(config, run, "rounds")
    assert f"one/train did not finish; see {run}/logs/continued/round_1" in str(failure.value)
    assert "resumes" not in str(failure.value)
    assert rsl("run", config, "--out", run, "--until", "base", "--dry-run").startswith("0 of")
