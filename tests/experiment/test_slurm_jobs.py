"""Slurm's settings, and the life of a job, with scripted answers in place of a cluster."""

import subprocess
from unittest import mock

import pytest
from pydantic import ValidationError

from rsl_fairseq import UserError
from rsl_fairseq.experiment.config.machine import Machine, Slurm
from rsl_fairseq.experiment.execution import slurm_jobs
from rsl_fairseq.experiment.execution.job import run_step
from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.execution.slurm import request
from rsl_fairseq.experiment.planning.step import Step

STEP = Step("out", "base", "touch out", ["out"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"extra": "--exclusive --constraint=a100"}, "set by slurm.constraint"),
        ({"extra": "--qos high"}, "set by slurm.qos"),
        ({"cpu": {"extra": "-t5"}}, "set by slurm.minutes"),
        ({"extra": "--job-name x"}, "set by the run itself"),
        ({"extra": "--comment 'open"}, "quotation"),
        ({"gpu_model": "a100:2"}, "gpu_model"),
        ({"gpu_model": "a100"}, "needs gpus"),
    ],
)
def test_a_setting_that_could_not_act_is_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        Machine(slurm=settings)


def test_cpu_jobs_have_their_own_settings_and_inherit_the_rest():
    cpu = {"partition": "small", "minutes": 9, "constraint": ""}
    shared = {"partition": "big", "qos": "low", "constraint": "a|b", "extra": "--mail-type=FAIL"}
    settings = Slurm(gpu_model="a100-80gb", cpu=cpu, **shared)
    one_node = "--mem 32000M --nodes 1 --ntasks 1 --cpus-per-task 1"
    assert [" ".join(request(settings, Step("", "", "", [], gpus=n))) for n in (2, 0)] == [
        f"--partition big --qos low --constraint a|b --time 1440 {one_node}"
        " --gres gpu:a100-80gb:2 --mail-type=FAIL",
        f"--partition small --qos low --time 9 {one_node} --mail-type=FAIL",
    ]


@pytest.mark.parametrize(
    ("endings", "done"),
    [
        (["PREEMPTED"] * 3 + ["FAILED", "COMPLETED"], True),
        (["forgotten", "COMPLETED"], True),
        (["refused", "COMPLETED"], True),
        (["TIMEOUT", "CANCELLED"], False),
    ],
)
def test_only_preemption_costs_no_retry_and_no_ending_is_waited_for_for_ever(
    tmp_path, endings, done
):
    (run := RunFolder(tmp_path)).save_plan([STEP])
    left, jobs, calls = list(endings), [], []

    def slurm(program, *words):
        if program == "squeue":
            calls.append(program)  # Every other call gets no answer.
            return subprocess.CompletedProcess(
                [], len(calls) % 2, "" if len(calls) % 2 else "".join(jobs)
            )
        if (ending := left.pop(0)) == "COMPLETED":
            run_step(run, [STEP])
        if ending.isupper():
            jobs.append(f"{len(left)} {ending} {words[words.index('--job-name') + 1]} None\n")
        return subprocess.CompletedProcess(
            [], ending == "refused", f"Hello\n{len(left)};here\n", ""
        )

    queue = slurm_jobs.Queue(run, Slurm(retries=1).model_copy(update={"poll_seconds": 0}))
    with mock.patch.object(slurm_jobs, "ask_slurm", slurm):
        if done:
            queue.complete("out", "")
        else:
            with pytest.raises(UserError, match="did not finish"):
                queue.complete("out", "")
    assert not left


def test_a_job_that_lacks_its_gpus_fails(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    step = Step("out", "base", "touch out", ["out"], gpus=2)
    assert not run_step(RunFolder(tmp_path), [step], allocated=True)
    assert "needs 2 GPUs, but 1 are visible" in (tmp_path / "logs/events.log").read_text()
