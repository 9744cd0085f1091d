"""Running one step: alone, on its own GPUs, with its output in its log."""

import contextlib
import os
import subprocess
import sysconfig
import time
from collections import deque

from rsl_fairseq.experiment.config.machine import visible_gpus
from rsl_fairseq.experiment.execution.locks import lock_some
from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.step import Step

# By default glibc returns each large tensor to the kernel, and faults it in again a step later.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**29)}


def run_step(run: RunFolder, step: Step, allocated: bool = False) -> bool:
    """Whether the step is done afterwards. With `allocated`, a cluster has chosen its GPUs."""
    if run.is_running(step):
        _say(run, f"waiting  {step.name} is still running from an earlier start")
    with lock_some([run.lock_file(f"steps/{step.name}")], 1) as own:
        if run.is_done(step):
            return True
        gpus = visible_gpus() if step.gpus else []
        choice = [] if allocated else [run.lock_file(f"gpus/{gpu}") for gpu in gpus]
        with lock_some(choice, 0 if allocated else step.gpus) as held:
            # The commands inherit the locks, which so outlive this process if it is killed.
            locks = [file.fileno() for file in (*own.values(), *held.values())]
            try:
                return _execute(run, step, gpus if allocated else [gpus[at] for at in held], locks)
            except OSError as error:
                _say(run, f"FAILED   {step.name}: {error}")
                return False


def environment(step: Step) -> dict[str, str]:
    threads = str(1 if step.gpus else step.threads)
    names = "OMP_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"
    return dict.fromkeys(names, threads) | {"PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1"}


def _execute(run: RunFolder, step: Step, gpus: list[str], locks: list[int]) -> bool:
    run.mark_undone(step)
    log = run.path / layout.log_file(step.name)
    log.parent.mkdir(parents=True, exist_ok=True)
    ours = environment(step) | {
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")]),
        "CUDA_VISIBLE_DEVICES": ",".join(gpus),
    }
    # fairseq takes Slurm's variables to mean that Slurm starts each of its ranks.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("SLURM_")}
    _say(run, f"started  {step.name}")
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
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode == 0 and all((run.path / path).exists() for path in step.outputs):
        seconds = round(time.monotonic() - start, 1)
        run.mark_done(
            step,
            seconds=seconds,
            core_seconds=round(usage.ru_utime + usage.ru_stime, 1),
            gpu_seconds=seconds * len(gpus),
            peak_mb=usage.ru_maxrss // 1024,
        )
        _say(run, f"finished {step.name} in {seconds:,.0f} s")
        return True
    with log.open(encoding="utf-8", errors="replace") as written:
        ending = "".join(f"\n    {line.rstrip()[:400]}" for line in deque(written, 4))
    status = process.returncode
    _say(run, f"FAILED   {step.name}, with status {status}. Its log is {log}, and ends:{ending}")
    return False


def _say(run: RunFolder, message: str) -> None:
    """In a file, which the controller shows, since a job may be on another node or outlive it."""
    path = run.path / layout.EVENTS
    with contextlib.suppress(OSError):  # A full disk is reported by the controller.
        path.parent.mkdir(exist_ok=True)
        with path.open("a", encoding="utf-8") as file:
            file.write(f"{time.strftime('%H:%M:%S')} {message}\n")
