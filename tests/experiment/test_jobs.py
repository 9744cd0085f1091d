"""Scheduling, with shell commands in place of real steps."""

import importlib
import logging
import os
import re
import signal
import subprocess
import sys
import time

import pytest
from experiments import call, environment, write_config

from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.job import run_step
from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.execution.scheduling import schedule
from rsl_fairseq.experiment.planning.step import Step


@pytest.fixture
def run(tmp_path, monkeypatch):
    # Snakemake takes over the root logger.
    monkeypatch.setattr(logging.root, "handlers", [])
    # And it remembers the standard output of its import, which may have been another test's.
    monkeypatch.setattr(importlib.import_module("snakemake.shell"), "STDOUT", sys.__stdout__)
    monkeypatch.setattr(logging.root, "level", logging.root.level)

    def run(steps, machine):
        folder = RunFolder(tmp_path)
        folder.save_plan(steps)
        schedule(folder, folder.pending(steps), machine)
        return [step.name for step in folder.pending(steps)]

    return run


def step(name, script, after=(), gpus=0, key="key", keep=False):
    names = [each.name for each in after]
    return Step(name, "base", script, [name], [key], names, names, gpus=gpus, keep=keep)


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_failure_stops_only_what_needs_it_and_deletes_nothing(run, tmp_path):
    broken = step("broken", "touch broken; echo no space left; false")
    steps = [broken, step("later", "touch later", [broken]), step("other", "touch other")]
    assert run(steps, Machine(cores=1)) == ["broken", "later"]
    assert (tmp_path / "broken").exists()
    assert not run_step(RunFolder(tmp_path), [broken])
    message = (tmp_path / "logs/events.log").read_text()
    assert str(tmp_path / "logs/broken.log") in message and "no space left" in message


@pytest.mark.slow
def test_jobs_can_share_a_gpu(run, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4")
    script = (
        "echo $CUDA_VISIBLE_DEVICES >{}; timeout 60 sh -c 'until [ -s {} ]; do sleep 0.1; done'"
    )
    steps = [step(name, script.format(name, other), gpus=1) for name, other in ("ab", "ba")]
    assert run(steps, Machine(cores=2, gpus=1, jobs_per_gpu=2)) == []
    assert [(tmp_path / name).read_text() for name in "ab"] == ["4\n"] * 2


@pytest.mark.slow
def test_a_step_waits_for_one_behind_a_step_that_need_not_run(run, tmp_path):
    first = step("first", "echo same >first")
    second = step("second", "echo x >>count; cp first second", [first])
    assert run([first, second], Machine()) == []
    first = step("first", "sleep 1; echo same >first; echo new >side", key="other")
    assert run([first, second, step("third", "cp side third", [second])], Machine(cores=2)) == []
    assert [(tmp_path / name).read_text() for name in ("third", "count")] == ["new\n", "x\n"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "whole_group"), [(signal.SIGINT, True), (signal.SIGTERM, False)]
)
def test_a_signal_stops_a_run_and_its_steps_at_once_and_is_no_failure(
    tmp_path, number, whole_group
):
    (tmp_path / "hang").write_text("rsl() { echo $$ >hanging; exec sleep 500; }")
    out, variables = tmp_path / "run", environment() | {"BASH_ENV": str(tmp_path / "hang")}
    words = "rsl", "run", write_config(tmp_path), "--out", out, "--until", "prepare"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    process = subprocess.Popen(words, env=variables, start_new_session=True, **pipes)
    while not ((out / "hanging").exists() and (out / "hanging").read_text()):
        assert process.poll() is None
        time.sleep(0.05)
    (os.killpg if whole_group else os.kill)(process.pid, number)
    output = process.communicate(timeout=100)[0]
    assert process.returncode == 128 + number
    assert "Stopped." in output and not re.search("FAILED|did not finish|Traceback", output)
    assert not any(RunFolder(out).is_running(each) for each in RunFolder(out).plan())


def test_a_process_that_starts_during_a_stop_is_stopped_too():
    """Each `sleep` holds the pipe open, so one that escaped would get to print."""
    program = """
import subprocess, time
from rsl_fairseq.experiment.execution.interruption import stop_children
subprocess.Popen(["bash", "-c", "for _ in {1..300}; do (sleep 20 && echo escaped) & done"])
time.sleep(0.02)
stop_children()
"""
    assert call(sys.executable, "-c", program) == ""


@pytest.mark.slow
def test_a_write_that_fails_names_its_step_and_the_same_command_resumes(tmp_path, quickly):
    """A limit on the size of files stands in for a full disk."""
    config, out = write_config(tmp_path), tmp_path / "run"
    (tmp_path / "synthetic.mono.en").write_text("".join(f"{'dog ' * 99}{n}\n" for n in range(600)))
    words = "rsl", "run", config, "--out", out, "--until", "prepare"
    output = call("bash", "-c", 'ulimit -f 200; exec "$@"', "-", *words, check=False)
    assert f"data/text/mono_source did not finish; see {out}/logs/data/text/mono_source" in output
    assert not list(out.glob("data/text/*mono_source*"))
    assert call(*quickly, *words).startswith("2 of")
