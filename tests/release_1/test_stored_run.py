"""A finished run folder of release 1 reports, and is migrated without redoing its work."""

import json
import re
import shutil

import pytest
from experiments import results_of, rsl

from rsl_fairseq.experiment.execution.migration.upgrading import read_settings, upgrade
from rsl_fairseq.experiment.execution.run_folder import RunFolder

NEW = re.compile(r"data/shards/dev|.*/dev_0|.*/@labels|results")  # Release 1 scored no labels.


@pytest.fixture
def copy(release_1, tmp_path):
    return shutil.copytree(release_1, tmp_path / "copy")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_it_reports_the_scores_that_it_did(release_1):
    before, report = contents(release_1), rsl("report", release_1 / "run")
    rows = [x for x in (release_1 / "report.txt").read_text().splitlines() if x.startswith("|")]
    assert [line for line in report.splitlines() if line.startswith("|")] == rows
    assert "On held_out it has 10.27 BLEU and 49.76 chrF." in report
    assert rsl("status", release_1 / "run").endswith("29 of 29 steps are done.\n")
    assert contents(release_1) == before


@pytest.mark.slow
def test_a_dry_run_would_redo_none_of_its_work_and_changes_nothing(copy):
    before = contents(copy)
    planned = rsl("run", copy / "run.yaml", "--out", copy / "run", "--dry-run")
    assert not [x for x in re.findall(r"(.*?): (?:will|may) run", planned) if not NEW.fullmatch(x)]
    assert "results: will run" in planned and contents(copy) == before


@pytest.mark.slow
def test_migrated_it_keeps_its_models_and_its_translations_serve_a_new_method(copy, run_here):
    run, scores = copy / "run", results_of(copy / "run")["scores"]
    assert all(map(NEW.fullmatch, run_here(copy / "run.yaml", run)))
    for old, new in zip(scores, results_of(run)["scores"], strict=True):
        assert old.items() - {(x, old[x]) for x in old if "signature" in x} <= new.items()
    with (copy / "run.yaml").open("a") as file:
        file.write("  self_training: {models: [one]}\n")
    assert run_here(copy / "run.yaml", run, "e_step") == ["self_training/round_1/pseudo/one"]
    labels = (run / x / "round_1/pseudo/one.bin" for x in ("rsl", "self_training"))
    assert len({path.read_bytes() for path in labels}) == 1


@pytest.mark.slow
def test_an_e_step_that_it_had_begun_translates_only_the_rest(copy, run_here):
    """It had translated 180 of 360 lines, and the new shards have 250 and 110."""
    run = copy / "run"
    for name in ("base/two/e_step/33de0e8a/shard_1", "rsl/round_1/pseudo/two"):
        (run / f".rsl/done/{name}.json").unlink()
    run_here(copy / "run.yaml", run, "e_step")
    logs = "".join(path.read_text() for path in sorted(run.glob("logs/base/two/e_step/*/unl*.log")))
    assert re.findall(r"^\+ lines=(\d+)", logs, re.MULTILINE) == ["70", "110"]


@pytest.mark.slow
def test_a_training_that_it_had_begun_resumes(copy, run_here):
    run = copy / "run"
    (run / ".rsl/done/base/one/train.json").unlink()
    assert "base/one/train" in run_here(copy / "run.yaml", run, "base")
    assert "+ updates=900" in (run / "logs/base/one/train.log").read_text()


@pytest.mark.slow
def test_a_step_of_other_settings_than_the_stored_configs_is_not_taken_as_done(copy):
    config = copy / "run/config.yaml"
    config.write_text(config.read_text().replace("max_updates: 20", "max_updates: 30"))
    upgrade(folder := RunFolder(copy / "run"), read_settings(config, folder)[1])
    statuses = folder.survey(folder.plan())
    assert statuses["base/one/train"].done and not statuses["rsl/round_1/one/train"].done
    assert json.loads((copy / "run/.rsl/plan.json").read_text())["format"] == 3
