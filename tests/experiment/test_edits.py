"""What a finished run does again after an edit or damage, with the real tools."""

import json
import shutil

import pytest
from experiments import pair, results_of, rsl, tuning_config

from rsl_fairseq import Translator, UserError
from rsl_fairseq.text.readers.lines import read_lines

pytestmark = pytest.mark.slow
SETTINGS = {"rounds__shard_lines": 200, "decoding__length_penalty": 1.0, "data__test": {}}


@pytest.fixture(scope="module")
def finished(small_run, tmp_path_factory, run_here):
    folder = tmp_path_factory.mktemp("edits")
    run_here(tuning_config(small_run, folder, **SETTINGS), folder / "run")
    return folder


@pytest.fixture
def rerun(finished, small_run, tmp_path, run_here):
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)

    def rerun(until="evaluate", **changes):
        config = tuning_config(small_run, tmp_path, **SETTINGS | changes)
        return run_here(config, tmp_path / "run", until)

    return rerun


def append(path, line):
    path.write_text(f"{path.read_text()}{line}\n")


def translated_lines(run):
    """The number of sources that one teacher was given, in each start of each shard."""
    logs = sorted(run.glob("logs/base/one/e_step/*/unlabelled_*.log"))
    lines = (x for log in logs for x in log.read_text().splitlines() if x.startswith("+ lines="))
    return [int(line.partition("=")[2]) for line in lines]


def test_a_model_folder_is_a_base_model_that_translates_as_it_did(finished, small_run):
    lines = list(read_lines(small_run / "synthetic.dev.en"))
    for name in ("one", "two"):
        ours, stored = (x / "run/base" / name for x in (finished, small_run))
        found = [Translator(x).nbest(lines, 5) for x in (ours, stored)]
        assert [{x.text for x in row} for row in found[0]] == [
            {x.text for x in row} for row in found[1]
        ]
    assert not list(finished.glob("run/base/*/checkpoints"))
    assert {score["method"] for score in results_of(finished / "run")["scores"]} == {"base", "rsl"}


def test_edits_that_change_no_prepared_line_run_no_model(rerun, tmp_path):
    for language in ("en", "de"):
        path = tmp_path / f"synthetic.train.{language}"
        append(path, next(read_lines(path)))
    started = rerun(text__max_length=200)
    assert "data/train" in started
    assert not [
        name for name in started if name.endswith(("/train", "/calibrate")) and "data" not in name
    ]
    assert not [name for name in started if "e_step" in name]


def test_only_new_lines_are_translated_and_undoing_an_edit_translates_none(rerun, tmp_path):
    mono, run = tmp_path / "synthetic.mono.en", tmp_path / "run"
    text, labels = mono.read_text(), list(read_lines(run / "rsl/round_1/pseudo/two.txt"))
    assert translated_lines(run) == [200, 160]
    mono.write_text(text.partition("\n")[2] + "The dog sees a new cat.\nThe cat sees a new dog.\n")
    rerun("e_step")
    assert translated_lines(run) == [200, 160, 2]
    assert list(read_lines(run / "rsl/round_1/pseudo/two.txt"))[:-2] == labels[:300] + labels[301:]
    mono.write_text(text)
    assert not [name for name in rerun() if "e_step" in name or name.endswith("one/train")]
    assert list(read_lines(run / "rsl/round_1/pseudo/two.txt")) == labels


def test_a_corrected_dev_line_leaves_the_e_step_and_the_students_alone(rerun, tmp_path):
    dev = tmp_path / "synthetic.dev.de"
    dev.write_text(f"Nun {dev.read_text()}")
    started = rerun()
    assert "base/one/calibrate" in started
    assert not [name for name in started if "unlabelled" in name or name.endswith("one/train")]


def test_damage_is_mended_and_the_users_files_in_best_stay(rerun, tmp_path):
    run = tmp_path / "run"
    files = [
        run / x for x in ("data/train.en-de.en.bin", "rsl/round_1/one/model.pt", "best/model.pt")
    ]
    whole = [path.read_bytes() for path in files]
    files[0].write_bytes(whole[0][:1000])
    files[1].write_bytes(whole[1][:9000] + bytes(4096) + whole[1][9000 + 4096 :])
    files[2].write_bytes(whole[2][:-9])
    (run / "best/export").mkdir()
    (run / "best/export/README.md").write_text("mine")
    assert "model.pt has been changed or damaged" in rsl(
        "run", run / "config.yaml", "--out", run, "--dry-run"
    )
    assert rerun() == ["data/train", "rsl/round_1/one/train", "results"]
    assert [path.read_bytes() for path in files] == whole
    assert (run / "best/export/README.md").read_text() == "mine"


def test_redoing_long_students_or_labels_needs_a_flag_once(rerun, small_run, tmp_path, run_here):
    run = tmp_path / "run"
    stored = json.loads((path := run / ".rsl/records/rsl/round_1/one/train.json").read_text())
    stored["records"][0]["usage"]["seconds"] = 5400
    path.write_text(json.dumps(stored))
    append(tmp_path / "synthetic.mono.en", "The dog sees a new cat.")
    for until in ("evaluate", "start"):  # The script of `rsl plan` begins with the second.
        with pytest.raises(UserError, match=r"(?s)rsl/round_1/one/train, 1.50 .*--retrain"):
            rerun(until)
    assert translated_lines(run) == [200, 160]
    run_here(tmp_path / "experiment.yaml", run, "start", retrain=True)
    assert "rsl/round_1/one/train" in rerun("rounds")


@pytest.mark.thorough
def test_costly_retraining_needs_a_flag_and_a_late_test_set_need_not_cause_it(
    small_run, tmp_path, run_here
):
    def config(**changes):
        models = {"one": {"arch": "rsl_convs2s_micro", "flags": "--encoder-layers 1"}}
        settings = {"models": models, "training__max_updates": 2, "rounds__count": 0}
        settings["decoding"] = {"beam": 1, "length_penalty": 1.0}
        return tuning_config(small_run, tmp_path, **settings | changes)

    run_here(config(), run := tmp_path / "run", "base")
    stored = json.loads((path := run / ".rsl/records/base/one/train.json").read_text())
    stored["records"][0]["usage"]["seconds"] = 5400
    path.write_text(json.dumps(stored))
    for language, own in {"en": "A cat.", "de": "Eine Katze."}.items():
        shared = next(read_lines(tmp_path / f"synthetic.train.{language}"))
        (tmp_path / f"synthetic.late.{language}").write_text(f"{shared}\n{own}\n")
    before = {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}
    refusal = (
        r"(?s)base/one/train, 1.50 device-hours: data/.* has changed.*drop_from_test.*--retrain"
    )
    with pytest.raises(UserError, match=refusal):
        run_here(config(data__test__late=pair("late")), run, "base")
    with pytest.raises(UserError, match=r"it has --max-update 3"):
        run_here(config(training__max_updates=3), run, "base")
    assert {path: path.read_bytes() for path in before} == before
    late = pair("late") | {"overlap": "drop_from_test"}
    assert "base/one/train" not in run_here(
        config(data__test__late=late, text__max_length=99), run, "base"
    )
    assert (run / "data/sets/late.tsv").read_text() == "A cat.\tEine Katze.\n"
    assert "base/one/train" in run_here(config(training__max_updates=3), run, "base", retrain=True)
