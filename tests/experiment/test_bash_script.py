"""The script that `rsl plan` prints, with shell commands in place of real steps."""

import signal
import subprocess
import time

import pytest
from experiments import ROOT, environment, rsl, write_config

from rsl_fairseq import UserError
from rsl_fairseq.experiment.config.loading import load
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.bash_script import bash_script
from rsl_fairseq.experiment.execution.cleaning import clean_run
from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.planning.step import Step

pytestmark = pytest.mark.slow


def step(name, script, after=(), **more):
    return Step(name, "base", script, [name], [], [*after], [*after], **more)


def start(folder, steps, machine, done=0):
    """The first `done` steps are left out of the script."""
    (run := RunFolder(folder)).save_plan(steps)
    run.lock_file("controller").parent.mkdir(exist_ok=True)
    script = bash_script(run, steps[done:], machine, "true", "echo touch replanned", True)
    (folder / "plan.sh").write_text(script)
    variables = environment() | {"CUDA_VISIBLE_DEVICES": "0,1,2,3,4,5,6,7"}
    return subprocess.Popen(["bash", folder / "plan.sh"], env=variables)


def test_it_uses_all_gpus_and_cores_at_once(tmp_path):
    machine = load(Machine, ROOT / "configs/machines/gpu8.yaml").model_copy(update={"cores": 2})
    together = "timeout 99 sh -c 'until [ $(ls job? | wc -l) = 5 ]; do sleep 0.3; done'"
    steps = [
        step(f"job{at}", f"echo $CUDA_VISIBLE_DEVICES >job{at}; {together}", gpus=gpus)
        for at, gpus in enumerate([1, 3, 4, 0, 0])
    ]
    steps.append(step("last", "test $(ls job? | wc -l) = 5; cat >last <<END\nx\nEND", threads=9))
    assert start(tmp_path, steps, machine).wait() == 0
    held = [path.read_text().strip() for path in sorted(tmp_path.glob("job?"))]
    assert sorted("".join(held).replace(",", "")) == list("01234567") and held[3:] == ["", ""]
    assert (tmp_path / "last").read_text() == "x\n" and not (tmp_path / "replanned").exists()


def test_a_failure_stops_it_and_it_resumes_when_run_again(tmp_path):
    steps = [
        step("a", "echo x >>a"),
        step("b", "cat mended | tee b", ["a"]),
        step("c", "touch c"),
    ]
    assert start(tmp_path, steps, Machine(cores=1)).wait() == 1
    assert not (tmp_path / "c").exists() and "mended" in (tmp_path / "logs/b.log").read_text()
    (tmp_path / "mended").touch()
    assert start(tmp_path, steps, Machine(cores=1)).wait() == 0
    assert (tmp_path / "a").read_text() == "x\n" and not RunFolder(tmp_path).pending(steps)


def test_it_plans_anew_if_a_step_that_it_lacks_must_run(tmp_path):
    steps = [step("a", "touch a"), step("b", "touch b", ["a"])]
    assert start(tmp_path, steps, Machine(), done=1).wait() == 0
    assert (tmp_path / "replanned").exists() and not (tmp_path / "b").exists()


def test_it_keeps_clean_out_and_a_signal_ends_its_steps(tmp_path):
    process = start(tmp_path, [step("a", "touch began; sleep 500")], Machine())
    while not (tmp_path / "began").exists():
        assert process.poll() is None
        time.sleep(0.05)
    with pytest.raises(UserError, match="at work"):
        clean_run(RunFolder(tmp_path))
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 143
    assert (
        subprocess.call(["flock", "-w", "99", RunFolder(tmp_path).lock_file("steps/a"), "true"])
        == 0
    )


def test_a_slurm_machine_is_refused(tmp_path):
    machine = ROOT / "configs/machines/slurm.yaml"
    with pytest.raises(UserError, match="runs on one machine"):
        rsl("plan", write_config(tmp_path), "--out", tmp_path / "run", "--machine", machine)
