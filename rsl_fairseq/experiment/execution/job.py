"""Running one step: alone, on its own GPUs, with its output in its log."""

import os
import re
import signal
import subprocess
import sysconfig
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.execution.events import note_event
from rsl_fairseq.experiment.execution.locks import lock_some
from rsl_fairseq.experiment.execution.run_folder import RunFolder, Status
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.step import Step, with_ancestors
from rsl_fairseq.privacy import as_private_as

# By default glibc returns each large tensor to the kernel, and faults it in again a step later.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**29)}

# fairseq takes these variables to mean that Slurm or torchrun starts each of its ranks.
_LAUNCHERS = re.compile("SLURM_.*|MASTER_ADDR|MASTER_PORT|WORLD_SIZE|RANK|LOCAL_RANK")
_STOPPED = [code for x in (signal.SIGINT, signal.SIGTERM) for code in (-x, 128 + x)]
Say = Callable[[RunFolder, str], None]


def find_step(run: RunFolder, name: str, version: str) -> list[Step]:
    """Return a step of the run's plan, as the last of all the steps that it needs."""
    plan = run.plan()
    if not any(step.name == name and step.version == version for step in plan):
        raise UserError(f"The plan of {run.path} has changed, and {name} is no longer wanted so.")
    return needed_steps(plan, name)


def needed_steps(plan: Sequence[Step], name: str) -> list[Step]:
    """Return the steps that the step `name` needs, and then that step."""
    needed = with_ancestors(plan, [name])
    return [step for step in plan if step.name in needed]


def step_statuses(run: RunFolder, steps: list[Step], check: bool = False) -> dict[str, Status]:
    """Return the statuses that decide whether the last of `steps` must and can run.

    With `check`, kept outputs are put back, and if it must run, each file that it reads is reread.
    """
    step, statuses = steps[-1], run.survey(steps, restore=check)
    if statuses[step.name].freed:  # Only later steps can tell whether it is wanted again.
        statuses = run.survey(steps := run.plan())
    if check and not statuses[step.name].done:
        statuses = run.survey(steps, reread=set(step.inputs))
    return statuses


def blocker(step: Step, statuses: Mapping[str, Status]) -> str:
    """Return why a step cannot run yet, or an empty string if it can."""
    waiting = (name for name in step.after if not statuses[name].done)
    return next((f"{x} must run first, since {statuses[x].reason}." for x in waiting), "")


def run_step(
    run: RunFolder,
    steps: list[Step],
    allocated: bool = False,
    share: int = 1,
    say: Say = note_event,
) -> bool:
    """Run the last of `steps` unless it is done, and return whether it is done afterwards.

    With `allocated`, a cluster has chosen its GPUs. Otherwise up to `share` jobs hold one GPU.
    """
    step = steps[-1]
    if run.is_running(step):
        say(run, f"waiting  {step.name} is still running from an earlier start")
    with (
        as_private_as([run.path], run.path),
        lock_some([run.lock_file(f"steps/{step.name}")], 1) as own,
    ):
        try:
            statuses = step_statuses(run, steps, check=True)
            if (status := statuses[step.name]).done:
                return True
            if reason := blocker(step, statuses):
                say(run, f"put off  {step.name}: {reason}")
                return False
            if len(gpus := _visible_gpus() if step.gpus else []) < step.gpus:
                raise UserError(
                    f"it needs {step.gpus} GPUs, but {len(gpus)} are visible on"
                    f" {os.uname().nodename}. Check CUDA_VISIBLE_DEVICES and nvidia-smi there."
                )
            seats = [(gpu, seat) for seat in range(0 if allocated else share) for gpu in gpus]
            choice = [run.lock_file(f"gpus/{gpu}.{seat}") for gpu, seat in seats]
            with lock_some(choice, 0 if allocated else step.gpus) as held:
                # The commands inherit the locks, which so outlive this process if it is killed.
                locks = [file.fileno() for file in (*own.values(), *held.values())]
                gpus = gpus if allocated else [seats[at][0] for at in held]
                return _execute(run, step, status, gpus, locks, say)
        except (OSError, UserError) as error:
            say(run, f"FAILED   {step.name}: {error}")
            return False


def environment(step: Step) -> dict[str, str]:
    """Return the variables that a step's commands need, besides its keys and its GPUs."""
    threads = str(1 if step.gpus else step.threads)
    names = "OMP_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"
    return dict.fromkeys(names, threads) | {"PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1"}


def search_path() -> str:
    """Return a `PATH` on which this installation's `rsl` and fairseq commands come first."""
    return os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])


def log_ending(run: RunFolder, step: Step, count: int = 4) -> list[str]:
    """Return the last lines of a step's log."""
    with (run.path / layout.log_file(step.name)).open(encoding="utf-8", errors="replace") as file:
        return [line.rstrip()[:400] for line in deque(file, count)]


def _visible_gpus() -> list[str]:
    from rsl_fairseq.experiment.config.machine import visible_gpus  # It is slow to import.

    return visible_gpus()


def _execute(
    run: RunFolder, step: Step, status: Status, gpus: list[str], locks: list[int], say: Say
) -> bool:
    log = run.path / layout.log_file(step.name)
    log.parent.mkdir(parents=True, exist_ok=True)
    ours = environment(step) | {
        "PATH": search_path(),
        "CUDA_VISIBLE_DEVICES": ",".join(gpus),
        "RSL_KEY": step.key(status.inputs),
        "RSL_SETUP": step.setup_key(status.inputs),
    }
    inherited = {x: y for x, y in os.environ.items() if not _LAUNCHERS.fullmatch(x)}
    say(run, f"started  {step.name}")
    start = time.monotonic()
    with log.open("a", encoding="utf-8") as output:
        # On standard input, since the kernel limits the length of an argument.
        process = subprocess.Popen(
            ["bash", "-euxo", "pipefail"],
            cwd=run.path,
            env=KEEP_MEMORY | inherited | ours,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            pass_fds=locks,
        )
        assert process.stdin is not None
        with process.stdin as script:
            script.write(os.fsencode(f"{{\n{step.script}\n}} </dev/null\n"))
        _, ending, usage = os.wait4(process.pid, 0)
        code = process.returncode = os.waitstatus_to_exitcode(ending)
    if code == 0 and all((run.path / path).exists() for path in step.outputs):
        seconds = round(time.monotonic() - start, 1)
        run.mark_done(
            step,
            status,
            seconds=seconds,
            core_seconds=round(usage.ru_utime + usage.ru_stime, 2),
            gpu_seconds=seconds * len(gpus),
            peak_mb=usage.ru_maxrss // 1024,
        )
        say(run, f"finished {step.name} in {seconds:,.0f} s")
        return True
    if code in _STOPPED:
        say(run, f"stopped  {step.name}")
        return False
    lines = "".join(f"\n    {line}" for line in log_ending(run, step))
    say(run, f"FAILED   {step.name}, with status {code}. Its log is {log}, and ends:{lines}")
    return False
