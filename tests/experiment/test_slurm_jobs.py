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
POLICY = "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"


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
    ("settings", "precision"), [({}, "fp32"), ({"slurm": {}}, "fp32"), ({"gpus": 2}, "fp16")]
)
def test_precision_auto_is_never_bf16(settings, precision):
    assert Machine(precision="auto", **settings).precision == precision


class Cluster:
    """Gives each `sbatch` the next of `outcomes`: an error message, or a job's states in turn."""

    def __init__(self, run, outcomes):
        self.run, self.outcomes, self.jobs, self.cancelled, self.polls = (
            run,
            list(outcomes),
            {},
            [],
            0,
        )

    def __call__(self, program, *words):
        status, output, error = getattr(self, program)(*words)
        return subprocess.CompletedProcess([], status, output, error)

    def sbatch(self, *words):
        if isinstance(outcome := self.outcomes.pop(0), str):
            return 1, "", f"sbatch: error: {outcome}\n"
        number = str(len(self.jobs) + 1)
        self.jobs[number] = words[words.index("--job-name") + 1], list(outcome)
        if outcome[0] == "unanswered":
            return 1, "", "Socket timed out on send/recv operation"
        return 0, f"Hello\n{number};here\n", ""

    def squeue(self, *_):
        self.polls += 1
        assert self.polls < 1000, "The job is waited for for ever."
        if self.polls % 2:  # Every other call gets no answer.
            return 1, "", ""
        rows = ""
        for number, (name, states) in self.jobs.items():
            state, _, reason = (states.pop(0) if states[1:] else states[0]).partition(" ")
            if state == "COMPLETED":
                run_step(self.run, [STEP])
            if state != "forgotten":
                rows += f"{number} {state} {name} {reason or None}\n"
        return 0, rows, ""

    def scancel(self, number):
        self.cancelled.append(number)
        self.jobs[number][1][:] = ["CANCELLED"]
        return 0, "", ""


def play(folder, outcomes, retries):
    """Returns whether the step got done, the cancelled jobs, and the run's events."""
    (run := RunFolder(folder)).save_plan([STEP])
    queue = slurm_jobs.Queue(run, Slurm(retries=retries).model_copy(update={"poll_seconds": 0}))
    with mock.patch.object(slurm_jobs, "ask_slurm", cluster := Cluster(run, outcomes)):
        try:
            queue.complete("out", "")
        except UserError:
            done = False
        else:
            done = True
    assert not cluster.outcomes and done == (not run.pending([STEP]))
    return done, cluster.cancelled, (folder / "logs/events.log").read_text()


@pytest.mark.parametrize(
    ("outcomes", "done"),
    [
        ([["PREEMPTED"]] * 3 + [["FAILED"], ["COMPLETED"]], True),
        ([["forgotten"], ["COMPLETED"]], True),
        (["Invalid account", ["COMPLETED"]], True),
        ([["TIMEOUT"], ["CANCELLED"]], False),
        ([f"QOSMaxWallDurationPerJobLimit\n{POLICY}"] * 2, False),
    ],
)
def test_each_failure_but_preemption_costs_a_retry(tmp_path, outcomes, done):
    assert play(tmp_path, outcomes, retries=1)[0] == done


@pytest.mark.parametrize(
    "refusal",
    [
        f"QOSMaxSubmitJobPerUserLimit\n{POLICY}",
        "AssocMaxSubmitJobLimit",
        "AssocGrpSubmitJobsLimit",
        "MaxSubmitJobsPerAccount",
        "Unable to contact slurm controller (connect failure)",
        "Resource temporarily unavailable",
    ],
)
def test_a_full_queue_is_waited_out_with_one_message_and_no_retry(tmp_path, refusal):
    done, _, events = play(tmp_path, [refusal] * 20 + [["COMPLETED"]], retries=0)
    assert done and events.count(refusal.split()[0]) == 1 and "FAILED" not in events


def test_a_job_whose_submission_got_no_answer_is_not_submitted_twice(tmp_path):
    assert play(tmp_path, [["unanswered", "RUNNING", "COMPLETED"]], retries=0)[0]


@pytest.mark.parametrize(
    "reason", ["launch failed requeued held", "launch_failed_requeued_held", "JobHoldMaxRequeue"]
)
def test_a_job_that_slurm_holds_after_a_failure_is_replaced(tmp_path, reason):
    held = ["RUNNING", f"PENDING {reason}"]
    done, cancelled, events = play(tmp_path / "once", [held, ["COMPLETED"]], retries=1)
    assert done and cancelled == ["1"] and reason in events
    assert play(tmp_path / "always", [held, held], retries=1)[:2] == (False, ["1", "2"])


@pytest.mark.parametrize(
    "reason",
    [
        *("QOSNotAllowed", "AccountNotAllowed", "InvalidQOS", "PartitionTimeLimit", "QOSMinGRES"),
        *("AssocGrpCPUMinutesLimit", "QOSGrpBillingMinutes", "QOSMaxWallDurationPerJobLimit"),
    ],
)
def test_a_job_that_would_wait_for_ever_is_cancelled_and_says_why(tmp_path, reason):
    done, cancelled, events = play(tmp_path / "stays", [[f"PENDING {reason}"]], retries=5)
    assert not done and cancelled == ["1"] and f"Slurm will not start it: {reason}" in events
    brief = [f"PENDING {reason}"] * 5 + ["COMPLETED"]
    assert play(tmp_path / "passes", [brief], retries=0)[:2] == (True, [])


@pytest.mark.parametrize(
    ("reason", "messages"),
    [("Priority", 0), ("JobHeldUser", 1), ("AssocGrpCPURunMinutesLimit", 1), ("SomethingNew", 1)],
)
def test_any_other_wait_is_named_once_unless_it_is_ordinary(tmp_path, reason, messages):
    states = [f"PENDING {reason}"] * 50 + ["PENDING Resources", f"PENDING {reason}", "COMPLETED"]
    done, cancelled, events = play(tmp_path, [states], retries=0)
    assert done and not cancelled and events.count("cannot start") == messages


def test_a_job_that_lacks_its_gpus_fails(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    step = Step("out", "base", "touch out", ["out"], gpus=2)
    assert not run_step(RunFolder(tmp_path), [step], allocated=True)
    assert "needs 2 GPUs, but 1 are visible" in (tmp_path / "logs/events.log").read_text()
