"""Running one step: alone, on its own GPUs, with its output in its log."""

import contextlib
import os
import subprocess
import sysconfig
import time
from collections import deque

from rsl_fairseq.config.machine import visible_gpus
from rsl_fairseq.pipeline import layout
from rsl_fairseq.pipeline.locks import is_locked, lock_some
from rsl_fairseq.pipeline.run_folder import RunFolder
from rsl_fairseq.pipeline.step import Step

# By default glibc returns each large tensor to the kernel, and faults it in again a step later.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**29)}


def run_step(run: RunFolder, step: Step) -> bool:
    """Whether the step is done afterwards."""
    lock = run.lock_file(f"steps/{step.name}")
    if is_locked(lock):
        _say(f"waiting  {step.name} is still running from an earlier start")
    with lock_some([lock], 1) as own:
        if run.is_done(step):
            return True
        gpus = visible_gpus() if step.gpus else []
        with lock_some([run.lock_file(f"gpus/{gpu}") for gpu in gpus], step.gpus) as held:
            # The commands inherit the locks, which so outlive this process if it is killed.
            locks = [file.fileno() for file in (*own.values(), *held.values())]
            return _execute(run, step, [gpus[index] for index in held], locks)


def _execute(run: RunFolder, step: Step, gpus: list[str], locks: list[int]) -> bool:
    run.mark_undone(step)
    log = run.path / layout.log_file(step.name)
    log.parent.mkdir(parents=True, exist_ok=True)
    ours = {
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")]),
        "CUDA_VISIBLE_DEVICES": ",".join(gpus),
        "OMP_NUM_THREADS": str(1 if gpus else step.threads),
        "MKL_NUM_THREADS": str(1 if gpus else step.threads),
        "PYTHONUTF8": "1",
        "PYTHONUNBUFFERED": "1",
    }
    _say(f"started  {step.name}")
    start = time.monotonic()
    with log.open("a", encoding="utf-8") as output:
        status = subprocess.call(
            ["bash", "-euxo", "pipefail", "-c", step.script],
            cwd=run.path,
            env=_KEEP_MEMORY | dict(os.environ) | ours,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=locks,
        )
    if status == 0 and all((run.path / path).exists() for path in step.outputs):
        seconds = time.monotonic() - start
        run.mark_done(step, seconds)
        _say(f"finished {step.name} in {seconds:,.0f} s")
        return True
    with log.open(encoding="utf-8", errors="replace") as written:
        ending = "".join(f"\n    {line.rstrip()[:400]}" for line in deque(written, 4))
    _say(f"FAILED   {step.name}, with status {status}. Its log is {log}, and ends:{ending}")
    return False


def _say(message: str) -> None:
    # A job outlives a controller that was killed, and with it the pipe that it printed to.
    with contextlib.suppress(BrokenPipeError):
        os.write(1, f"{time.strftime('%H:%M:%S')} {message}\n".encode())
