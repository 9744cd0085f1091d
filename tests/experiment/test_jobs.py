"""Scheduling, with shell commands in place of real steps."""

import logging

import pytest
from experiments import call, write_config

from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.job import run_step
from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.execution.scheduling import schedule
from rsl_fairseq.experiment.planning.step import Step


@pytest.fixture
def run(tmp_path, monkeypatch):
    # Snakemake takes over the root logger.
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging.root, "level", logging.root.level)

    def run(steps, machine):
        folder = RunFolder(tmp_path)
        folder.save_plan(steps)
        schedule(folder, folder.pending(steps), machine)
        return [step.name for step in folder.pending(steps)]

    return run


def step(name, script, after=(), gpus=0, key="key"):
    return Step(name, "base", script, [name], [key], after=[each.name for each in after], gpus=gpus)


def test_jobs_hold_gpus_of_their_own_among_the_inherited(run, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6,7")
    # Each waits for the other, so both hold their GPUs at once.
    script = (
        "echo $CUDA_VISIBLE_DEVICES >{}; timeout 60 sh -c 'until [ -s {} ]; do sleep 0.1; done'"
    )
    steps = [step("a", script.format("a", "b"), gpus=2), step("b", script.format("b", "a"), gpus=1)]
    assert run(steps, Machine(cores=2, gpus=3)) == []
    first, second = ((tmp_path / name).read_text().strip().split(",") for name in "ab")
    assert (len(first), sorted(first + second)) == (2, ["4", "6", "7"])


def test_a_failure_stops_only_what_needs_it_and_deletes_nothing(run, tmp_path):
    broken = step("broken", "touch broken; echo no space left; false")
    steps = [broken, step("later", "touch later", [broken]), step("other", "touch other")]
    assert run(steps, Machine(cores=1)) == ["broken", "later"]
    assert (tmp_path / "broken").exists()
    assert not run_step(RunFolder(tmp_path), broken)
    message = (tmp_path / "logs/events.log").read_text()
    assert str(tmp_path / "logs/broken.log") in message and "no space left" in message


def test_a_step_runs_again_for_a_new_key_or_a_missing_output_alone(run, tmp_path):
    for key in ("old", "old", "new", "new"):
        assert run([step("a", "echo x >>count; touch a", key=key)], Machine()) == []
    (tmp_path / "a").unlink()
    assert run([step("a", "echo x >>count; touch a", key="new")], Machine()) == []
    assert (tmp_path / "count").read_text() == "x\n" * 3


def test_a_step_waits_for_one_behind_a_finished_step(run, tmp_path):
    first = step("first", "sleep 2; echo new >first")
    second = step("second", "touch second", [first])
    (tmp_path / "first").write_text("stale")
    (tmp_path / "second").touch()
    RunFolder(tmp_path).mark_done(second)
    assert run([first, second, step("third", "cp first third", [second])], Machine(cores=2)) == []
    assert (tmp_path / "third").read_text() == "new\n"


def test_a_write_that_fails_names_its_step_and_the_same_command_resumes(tmp_path):
    """A limit on the size of files stands in for a full disk."""
    config, out = write_config(tmp_path), tmp_path / "run"
    (tmp_path / "synthetic.mono.en").write_text("".join(f"{'dog ' * 99}{n}\n" for n in range(2000)))
    words = "rsl", "run", config, "--out", out, "--until", "prepare"
    output = call("bash", "-c", 'ulimit -f 500; exec "$@"', "-", *words, check=False)
    assert f"data/text/mono_source did not finish; see {out}/logs/data/text/mono_source" in output
    assert not list(out.glob("data/text/*mono_source*"))
    assert call(*words).startswith("2 of")
