"""The count of steps and the time left, of runs whose records and logs are written by hand."""

import re
import sys
import time

import pytest

from rsl_fairseq.experiment.execution.events import note_event
from rsl_fairseq.experiment.execution.locks import try_lock
from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.experiment.reporting import watching
from rsl_fairseq.experiment.reporting.progress import Progress

SHARDS = [Step(f"data/shard_{n}", "prepare", "", []) for n in range(3)]
TRAININGS = [
    Step(f"base/{x}/train", "base", "", [], phases={f"{x}1": 1000, f"{x}2": 2000}) for x in "ab"
]


@pytest.fixture
def run(tmp_path):
    (run := RunFolder(tmp_path)).save_plan([*SHARDS, *TRAININGS, Step("results", "", "", [])])
    return run


def finish(run, step, seconds):
    note_event(run, f"started  {step.name}")
    run.mark_done(step, run.survey([step])[step.name], seconds=seconds)
    note_event(run, f"finished {step.name} in {seconds} s")


def log_updates(folder, updates):
    folder.mkdir(exist_ok=True)
    (folder / "train.log").write_text(f"wps=9, ups=2.0, num_updates={updates}, lr=1\n")


def test_the_time_left_follows_the_pace_since_this_start(run, monkeypatch):
    def at(seconds):
        monkeypatch.setattr(time, "monotonic", lambda: seconds)
        return Progress(run)

    finish(run, SHARDS[0], 100)  # An earlier start did this, so it says nothing of the pace.
    start = at(0)
    finish(run, SHARDS[1], 100)
    assert at(100).time_left(start) == ""  # No training has been timed.
    log_updates(run.path / "a1", 1000)
    log_updates(run.path / "a2", 200)
    # 700 s of work took 350 s. A shard and 4,800 updates are 2,500 s more.
    assert at(350).summary(start) == (
        "2 of 6 steps are done, about 21 min left in the run, and 1 not yet timed"
    )
    # A long step that has not finished would otherwise make hours of those 2,500 s.
    assert at(7000).time_left(start).startswith("about 42 min left")


def test_the_time_left_is_never_less_than_a_training_needs_alone(run, monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: 0)
    start = Progress(run)
    log_updates(run.path / "a2", 2000)
    log_updates(run.path / "b2", 800)  # The two ran side by side, but now one is left.
    monkeypatch.setattr(time, "monotonic", lambda: 1500)
    assert Progress(run).time_left(start).startswith("about 10 min left")


def test_piped_lines_count_the_steps_and_pass_other_lines_on(run, capsys):
    finish(run, SHARDS[0], 5)
    log_updates(run.path / "a1", 10)
    with watching.watching(run):
        finish(run, SHARDS[1], 5)
        finish(run, SHARDS[2], 5)
        note_event(run, "FAILED   results, and ends:\n    finished nothing\n")
    output = capsys.readouterr().out
    found = re.findall(r"finished (\S+) in 5 s \(step (\d) of 6, about \d+ \w+ left", output)
    assert found == [("data/shard_1", "2"), ("data/shard_2", "3")]
    assert output.endswith("and ends:\n    finished nothing\n\n")


@pytest.mark.parametrize(
    ("terminal", "wanted"),
    [
        (False, r"running  base/a/train at update 1,200 of 3,000 \(0 of 6 steps are done\)"),
        (True, r"base a +base: train +1,200 of 3,000 +15 min"),
    ],
)
def test_a_long_training_shows_its_updates(run, capsys, monkeypatch, terminal, wanted):
    monkeypatch.setattr(watching, "_MAX_SILENCE", 0)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    monkeypatch.setenv("COLUMNS", "100")
    log_updates(run.path / "a2", 200)
    with try_lock(run.lock_file("steps/base/a/train")), watching.watching(run):
        pass
    assert re.search(wanted, re.sub("\x1b.*?m", "", capsys.readouterr().out))
