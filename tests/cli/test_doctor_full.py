"""`rsl doctor --full`"""

import errno
import fcntl
import re
import subprocess

import pytest
from experiments import ROOT, rsl

from rsl_fairseq import UserError
from rsl_fairseq.cli.checks.trial import running, steps, tools
from rsl_fairseq.cli.main import app
from rsl_fairseq.experiment.config.loading import load
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.models.families import FAMILIES


def failing_doctor(folder, capfd):
    """The table's verdict and detail for each check."""
    (folder / "machine.yaml").write_text("cores: 1")
    words = "doctor", "--full", "--machine", folder / "machine.yaml", "--out", folder
    assert app(list(map(str, words)), standalone_mode=False) == 1
    output = capfd.readouterr().out
    assert f"The logs are in {folder}/rsl-doctor-" in output
    rows = re.findall(r"(?m)^\| (\S+) +\| (ok|FAULT|skipped) +\| (.*?) *\|", output)
    return {name: f"{verdict}: {detail}" for name, verdict, detail in rows}


@pytest.mark.slow
@pytest.mark.thorough
def test_a_sound_model_passes_and_a_broken_one_shows_its_cause(
    tmp_path, quickly, monkeypatch, capfd
):
    from toys import NARROW

    monkeypatch.setattr(steps, "UPDATES", 60)
    shallow = " ".join([*NARROW, "--encoder-layers=1", "--decoder-layers=1"])
    sound = steps.trial_model("rsl_transformer", "r2l", shallow)
    broken = steps.trial_model("rsl_dynamicconv", "l2r", "--encoder-attention-heads 7")
    monkeypatch.setattr(steps, "MODELS", [sound, broken])
    monkeypatch.setenv(*quickly[1].split("=", 1))
    rows = failing_doctor(tmp_path, capfd)
    wanted = {
        "installation": "ok: .* torch ",
        "flock": "ok: .* sees a held lock",
        "transformer_r2l/train": "ok: The dev loss",
        "transformer_r2l/resume": "ok: Killed, and resumed from update .0. The weights equal",
        "transformer_r2l/search": "ok: 64 of 64",
        "dynamicconv_l2r/train": "FAULT: .*heads.* See logs/dynamicconv_l2r/train.log",
        "dynamicconv_l2r/resume": "skipped",
        "dynamicconv_l2r/search": "skipped",
    }
    assert rows.keys() == wanted.keys()
    assert {name: row for name, row in rows.items() if not re.match(wanted[name], row)} == {}


def test_a_healthy_machine_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(running, "run_trial", lambda *_: [running.Result("a", "ok", "x | y\nz")])
    assert r"x \| y z" in rsl("doctor", "--full", "--out", tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_file_system_without_locks_is_a_fault(tmp_path, monkeypatch, capfd):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", refuse)
    assert re.match("FAULT: .*not implemented", failing_doctor(tmp_path, capfd)["flock"])


def test_a_lock_that_a_job_cannot_see_is_a_fault(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tools.HELD_LOCK.touch()
    with pytest.raises(UserError, match="a step could run twice"):
        tools.trial_flock()


def test_a_training_that_starts_again_or_does_not_learn_is_a_fault(tmp_path):
    lines = (f"num_updates={n},\nvalid on x nll_loss 5.0 | num_updates {n}\n" for n in (1, 1, 2))
    (tmp_path / "train.log").write_text("".join(lines))
    with pytest.raises(UserError, match="does not learn"):
        tools.trial_learned(tmp_path)
    with pytest.raises(UserError, match="did not resume from update 1"):
        tools.trial_resumed(tmp_path, tmp_path, 1)


def test_a_training_that_hangs_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr(tools, "_PATIENCE", 0)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as training:
        with pytest.raises(UserError, match="hung"):
            tools.trial_watch(tmp_path, training.pid)
        assert training.wait() == -9


def test_searches_that_disagree_are_a_fault(tmp_path):
    for name, step in {"ours": 1, "fairseq": 8}.items():
        lines = (f"H-{n}\t-1\t{name * (n % step == 1)}\n" for n in range(steps.DEV_LINES))
        (tmp_path / name).write_text("".join(lines))
    with pytest.raises(UserError, match="Only 56 of 64"):
        tools.trial_searched([tmp_path / "ours", tmp_path / "fairseq"], exact=True)


def test_every_architecture_trains_with_the_machines_ranks_and_precision():
    machine = load(Machine, ROOT / "configs/machines/slurm.yaml")
    planned = steps.trial_steps(machine.model_copy(update={"gpus_per_training": 4}))
    trainings = [step for step in planned if "fairseq-train" in step.script]
    assert {re.search(r"--arch (\w+)_micro", x.script)[1] for x in trainings} == set(FAMILIES)
    for step in trainings:
        assert step.gpus == 4 and "--distributed-world-size 4" in step.script
        assert "--fp16 --require-gpu" in step.script


def test_what_cannot_act_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    words = "--machine", ROOT / "configs/machines/gpu8.yaml", "--out", tmp_path / "new"
    with pytest.raises(UserError, match="need --full"):
        rsl("doctor", *words)
    with pytest.raises(UserError, match="asks for 8 GPUs, but 1 are visible"):
        rsl("doctor", "--full", *words)
    assert not (tmp_path / "new").exists()
