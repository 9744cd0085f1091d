"""Seeing steps through Slurm's queue: submitting, waiting, submitting again, and cancelling.

Snakemake's own Slurm executor waits for ever for a job that was preempted or that Slurm has
forgotten, refuses usual names of GPUs, and has each job read the rules of all steps.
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
from rsl_fairseq.experiment.execution.slurm import ask_slurm, request
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.step import Step, make_key
from rsl_fairseq.shell import flags

_ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL"),
    *("OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT", "FORGOTTEN"),
}
# Reasons for pending that no other job's end takes away.
_STUCK = re.compile("PerJob|^Partition|^Invalid|BadConstraints|Held")
_LATENCY = 120  # seconds until a network file system shows what another node has written

SUBMITTERS: dict[str, Callable[[str, str], None]] = {}
"""The `Queue.complete` of each run folder that is at work, which is how the Snakefile finds it."""


class _Job(NamedTuple):
    name: str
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
        steps, failures = needed_steps(self._plan, name), 0
        # A controller that was killed has left its jobs in the queue.
        for number, job in self._poll().items():
            if job.name == name + self._suffix and job.state not in _ENDED:
                note_event(self._run, f"waiting  {name} is job {number}, from an earlier start")
                self._wait(number)
        while not (statuses := step_statuses(self._run, steps))[name].done:
            if self._stopped.is_set() or failures > self._settings.retries:
                raise UserError(f"{name} did not finish.")
            if reason := blocker(steps[-1], statuses):
                raise UserError(reason)
            failures += self._attempt(steps, command) != "PREEMPTED"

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

    def _attempt(self, steps: list[Step], command: str) -> str:
        """Submit the last of `steps`, and return the state in which its job ends."""
        step, run = steps[-1], self._run
        (log := run.path / layout.log_file(step.name)).parent.mkdir(parents=True, exist_ok=True)
        options = flags(
            parsable=True,
            job_name=step.name + self._suffix,
            chdir=run.path,
            output=layout.log_file(step.name),
            open_mode="append",
            export="ALL",
            wrap=f"exec {command}",
        )
        answer = ask_slurm("sbatch", *request(self._settings, step), *options)
        # Some clusters print a banner first, and some put their name after the number.
        number = answer.stdout.strip().rpartition("\n")[2].partition(";")[0]
        if answer.returncode or not number.isdecimal():
            with log.open("a", encoding="utf-8") as file:
                file.write(answer.stdout + answer.stderr)
            note_event(run, f"FAILED   {step.name}: {' '.join(answer.stderr.split())}")
            self._stopped.wait(self._settings.poll_seconds)
            return "FAILED"
        note_event(run, f"queued   {step.name} as job {number}")
        if (state := self._wait(number)) == "COMPLETED":
            self._await_record(steps)
        elif not self._stopped.is_set():
            note_event(run, f"ended    {step.name}: job {number} is {state}")
        return state

    def _wait(self, number: str) -> str:
        start, told = time.monotonic(), ""
        while not self._stopped.wait(min(self._settings.poll_seconds, 2)):
            job = self._poll(since=start).get(number, _Job("", "FORGOTTEN", ""))
            if job.state in _ENDED:
                return job.state
            if job.reason != told and _STUCK.search(told := job.reason):
                note_event(self._run, f"waiting  job {number}, {job.name}, cannot start: {told}")
        return "CANCELLED"

    def _await_record(self, steps: list[Step]) -> None:
        for _ in range(_LATENCY // 5):
            if step_statuses(self._run, steps)[steps[-1].name].done or self._stopped.wait(5):
                return

    def _poll(self, since: float = -float("inf")) -> dict[str, _Job]:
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
        """The run's jobs by number, or None if Slurm does not answer."""
        options = flags(
            all=True, noheader=True, user=os.getuid(), states="all", format="%i %T %j %r"
        )
        if (answer := ask_slurm("squeue", *options)).returncode:
            return None
        pattern = rf"^(\d+) (\w+) (\S+{self._suffix}) (.*)"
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
