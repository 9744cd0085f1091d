"""What release 2 stored opens whole, and its run finishes without redoing finished work."""

import json
import re
import shutil

import pytest
import yaml
from experiments import allowing_loops, call, results_of, rsl

from rsl_fairseq import Translator, UserError


@pytest.fixture
def copy(release_2, tmp_path):
    return shutil.copytree(release_2, tmp_path / "copy")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def pending(config, run):
    planned = rsl("run", config, "--out", run, "--dry-run")
    return re.findall(r"(.*?): (?:will|may) run", planned)


@pytest.mark.parametrize("version", [2, 3])
def test_a_model_folder_translates_as_it_did(release_2, version, tmp_path):
    folder = release_2 / f"models/format_{version}"
    assert json.loads((folder / "text.json").read_text())["format"] == version
    sources = (release_2 / "synthetic.test.en").read_text().splitlines()
    stored = [x.split("\t") for x in folder.with_suffix(".translated").read_text().splitlines()]
    found = [
        row[0] for row in Translator(allowing_loops(folder, tmp_path), "cpu").nbest(sources, 1)
    ]
    assert [each.text for each in found] == [text for text, _ in stored]
    assert [each.score for each in found] == pytest.approx([float(x) for _, x in stored], abs=2e-4)


def test_its_onnx_export_translates_as_its_model_did(release_2):
    sources = (release_2 / "synthetic.test.en").read_text()
    stored = (release_2 / "models/format_2.translated").read_text().splitlines()
    found = call("python", release_2 / "onnx/translate.py", stdin=sources)
    assert found.splitlines() == [line.partition("\t")[0] for line in stored]


def test_it_reports_the_scores_that_it_did_and_nothing_is_changed(release_2, tmp_path):
    before, run = contents(release_2), release_2 / "run"
    rows = [x for x in (release_2 / "report.txt").read_text().splitlines() if x.startswith("|")]
    assert [x for x in rsl("report", run).splitlines() if x.startswith("|")] == rows
    assert re.search(r"(\d+) of \1 steps are done", rsl("status", run))
    assert pending(release_2 / "run.yaml", run) == ["reverse/test", "results"]
    assert "rsl/round_1" in rsl("export-labels", run, "--out", tmp_path / "labels.tsv")
    assert contents(release_2) == before


@pytest.mark.slow
def test_only_its_results_are_made_anew_and_it_keeps_its_defaults(copy, run_here):
    run, old = copy / "run", results_of(copy / "run")
    assert run_here(copy / "run.yaml", run) == ["reverse/test", "results"]
    new = results_of(run)
    assert all(0 <= score.pop("looping_share") <= 1 for score in new["scores"])
    assert (new["scores"], new["best"]) == (old["scores"], old["best"])
    assert pending(copy / "run.yaml", run) == pending(run / "config.yaml", run) == []


@pytest.mark.slow
def test_a_training_that_it_had_begun_resumes(copy, run_here):
    (record,) = copy.glob("run/.rsl/records/continued/round_1/*/train.json")
    record.unlink()
    name = f"continued/round_1/{record.parent.name}/train"
    assert run_here(copy / "run.yaml", copy / "run") == [name, "reverse/test", "results"]
    assert "fairseq-train" not in (copy / f"run/logs/{name}.log").read_text()


def test_the_key_consensus_in_its_stored_config_becomes_a_selector(copy):
    """In a config of the user's own it is refused, as the changelog says."""
    config = copy / "run/config.yaml"
    settings = yaml.safe_load(config.read_text())
    settings["methods"]["continued"]["consensus"] = True
    for path in (config, copy / "own.yaml"):
        path.write_text(
            yaml.safe_dump(settings, sort_keys=False).replace("/tmp/release_2", str(copy))
        )
    with pytest.raises(UserError, match="consensus: unknown key"):
        pending(copy / "own.yaml", copy / "run")
    rsl("run", config, "--out", copy / "run", "--until", "start")
    assert yaml.safe_load(config.read_text())["methods"]["continued"]["selector"] == "consensus"
    assert pending(config, copy / "run") == ["reverse/test", "results"]
