"""Seeing steps through Slurm's queue: submitting, waiting, submitting again, and cancelling.

Snakemake's Slurm executor waits for ever for a job that was preempted or that Slurm has forgotten,
and refuses usual names of GPUs. submitit learns a job's state from `sacct` alone, so it is blind on
a cluster without accounting, and never sees why a job is pending. Nor can it find the jobs of a
killed controller by name. It would replace only the one call of `sbatch`.
"""

import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.machine import Slurm
from rsl_fairseq.experiment.execution.events import note_event
from rsl_fairseq.experiment.execution.job import blocker, needed_steps, step_statuses
from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.execution.slurm import CLUSTER_IS_BUSY, ask_slurm, request
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.step import Step, make_key
from rsl_fairseq.shell import flags

_ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL"),
    *("OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT", "FORGOTTEN"),
}
_NO_ANSWER = re.compile("Unable to contact|timed out|temporarily unavailable|Zero Bytes")  # sbatch
# Reasons for which a job is pending. All but the ordinary ones are shown to the user.
_ORDINARY = {"None", "Priority", "Resources", "BeginTime", "Cleaning", "Prolog"}
_HELD_AFTER_FAILURE = re.compile("requeued.held|JobHoldMaxRequeue")
_NEEDS_OTHER_SETTINGS = re.compile(
    "PerJob|PerNode|NotAllowed|^Invalid|^QOSMin|BadConstraints|PartitionTimeLimit|PartitionConfig"
    "|NeverSatisfied|Grp.*(?<!Run)Minutes|GrpWall"  # The last two are budgets that are used up.
)
_POLLS_BEFORE_GIVING_UP = 30  # Slurm can show such a reason for a while, and then start the job.
_LATENCY = 120  # Seconds until a network file system shows what another node has written.

SUBMITTERS: dict[str, Callable[[str, str], None]] = {}
"""The `Queue.complete` of each run folder that is at work, which is how the Snakefile finds it."""


class _Job(NamedTuple):
    name: str  # of its step
    state: str
    reason: str  # for which it is pending


class Queue:
    """A run's jobs. Each has a thread that waits for it, and all share one call of `squeue`."""

    def __init__(self, run: RunFolder, settings: Slurm) -> None:
        self._run, self._settings, self._plan = run, settings, run.plan()
        self._suffix = f"@{make_key(run.path)[:8]}"  # of its jobs' names
        self._stopped, self._polling = threading.Event(), threading.Lock()
        self._jobs: dict[str, _Job] = {}
        self._asked = self._polled = -float("inf")  # when `squeue` was last asked, and answered

    def complete(self, name: str, command: str) -> None:
        """Have a step done by as many jobs as `slurm.retries` allows, or raise `UserError`."""
        steps, failures, refused = needed_steps(self._plan, name), 0, False
        self._wait_for_earlier_jobs(name)
        while not (statuses := step_statuses(self._run, steps))[name].done:
            if self._stopped.is_set() or failures > self._settings.retries:
                raise UserError(f"{name} did not finish.")
            if reason := blocker(steps[-1], statuses):
                raise UserError(reason)
            number, error = self._submit(steps[-1], command)
            if number:
                note_event(self._run, f"queued   {name} as job {number}")
                state, refused = self._wait(number), False
                if state == "COMPLETED":
                    self._await_record(steps)
                elif not self._stopped.is_set():
                    note_event(self._run, f"ended    {name}: job {number} is {state}")
                if state == "UNABLE_TO_START":
                    raise UserError(f"The job of {name} cannot start.")
                if state != "PREEMPTED":
                    failures += 1
                continue
            if not (CLUSTER_IS_BUSY.search(error) or _NO_ANSWER.search(error)):
                self._note_failure(name, error)
                failures += 1
            elif not refused:
                note_event(self._run, f"waiting  {name}, until Slurm accepts more jobs: {error}")
                refused = True
            # An `sbatch` that timed out may have submitted the job all the same.
            self._wait_for_earlier_jobs(name, since=time.monotonic())

    def stop(self) -> None:
        """End all waiting, and submit nothing more."""
        self._stopped.set()

    def cancel(self) -> None:
        """Cancel those of the run's jobs that are queued or running."""
        if (jobs := self._squeue()) is None:
            advice = f"Cancel the jobs whose names end in {self._suffix}."
            note_event(self._run, f"FAILED   Slurm does not answer. {advice}")
        elif numbers := [number for number, job in jobs.items() if job.state not in _ENDED]:
            ask_slurm("scancel", *numbers)

    def _submit(self, step: Step, command: str) -> tuple[str | None, str]:
        """Return the number of the step's new job, or else None and what `sbatch` said."""
        log = layout.log_file(step.name)
        (self._run.path / log).parent.mkdir(parents=True, exist_ok=True)
        options = flags(parsable=True, job_name=step.name + self._suffix, chdir=self._run.path)
        options += flags(output=log, open_mode="append", export="ALL", wrap=f"exec {command}")
        answer = ask_slurm("sbatch", *request(self._settings, step), *options)
        # Some clusters print a banner first, and some put their name after the number.
        number = answer.stdout.strip().rpartition("\n")[2].partition(";")[0]
        if answer.returncode or not number.isdecimal():
            return None, " ".join(f"{answer.stdout} {answer.stderr}".split())
        return number, ""

    def _note_failure(self, name: str, cause: str) -> None:
        note_event(self._run, f"FAILED   {name}: {cause}")
        with (self._run.path / layout.log_file(name)).open("a", encoding="utf-8") as log:
            log.write(f"{cause}\n")

    def _wait_for_earlier_jobs(self, name: str, since: float = -float("inf")) -> None:
        """Wait for any job of this step that is in the queue, as a killed controller leaves it."""
        for number, job in self._poll(since).items():
            if job.name == name and job.state not in _ENDED:
                note_event(self._run, f"waiting  {name} is job {number}, from an earlier start")
                self._wait(number)

    def _wait(self, number: str) -> str:
        """Return the state in which a job ends. One that would wait for ever is cancelled."""
        shown, stuck_polls = set(_ORDINARY), 0
        while True:
            job = self._poll(since=time.monotonic()).get(number, _Job("", "FORGOTTEN", ""))
            if job.state in _ENDED:
                return job.state
            if job.reason not in shown:
                shown.add(job.reason)
                note_event(
                    self._run, f"waiting  job {number}, {job.name}, cannot start: {job.reason}"
                )
            if _HELD_AFTER_FAILURE.search(job.reason):
                ask_slurm("scancel", number)
                return "HELD"
            stuck_polls = stuck_polls + 1 if _NEEDS_OTHER_SETTINGS.search(job.reason) else 0
            if stuck_polls > _POLLS_BEFORE_GIVING_UP:
                ask_slurm("scancel", number)
                advice = "Change `slurm` in the machine file, or ask the cluster's administrators."
                self._note_failure(job.name, f"Slurm will not start it: {job.reason}. {advice}")
                return "UNABLE_TO_START"

    def _await_record(self, steps: list[Step]) -> None:
        for _ in range(_LATENCY // 5):
            if step_statuses(self._run, steps)[steps[-1].name].done or self._stopped.wait(5):
                return

    def _poll(self, since: float) -> dict[str, _Job]:
        """Wait for a list of the run's jobs that was asked for after `since`."""
        while not self._stopped.is_set():
            with self._polling:
                if (now := time.monotonic()) >= self._asked + self._settings.poll_seconds:
                    answered, self._asked = self._polled == self._asked, now
                    if (jobs := self._squeue()) is not None:
                        self._jobs, self._polled = jobs, now
                    elif answered:
                        note_event(self._run, "waiting  squeue fails, and is asked again")
                if self._polled > since:
                    return self._jobs
            self._stopped.wait(min(self._settings.poll_seconds, 1))
        return {}

    def _squeue(self) -> dict[str, _Job] | None:
        """Return the run's jobs by number, or None if Slurm does not answer."""
        options = flags(
            all=True, noheader=True, user=os.getuid(), states="all", format="%i %T %j %r"
        )
        if (answer := ask_slurm("squeue", *options)).returncode:
            return None
        pattern = rf"^(\d+) (\w+) (\S+){self._suffix} (.*)"
        rows = re.findall(pattern, answer.stdout, re.MULTILINE)
        return {number: _Job(name, state, reason) for number, state, name, reason in rows}


@contextmanager
def open_queue(run: RunFolder, settings: Slurm) -> Iterator[Queue]:
    """Yield the run's queue. If the block ends in an exception, its jobs are cancelled."""
    SUBMITTERS[str(run.path)] = (queue := Queue(run, settings)).complete
    try:
        yield queue
    except BaseException:
        queue.stop()
        queue.cancel()
        raise
    finally:
        del SUBMITTERS[str(run.path)]
