"""What a step's job asks of Slurm, and whether the cluster would grant it."""

import os
import re
import shlex
import shutil
import subprocess
import textwrap
from collections.abc import Sequence

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.machine import Slurm
from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.shell import command, flags

# What sbatch says if it refuses a job only for now, such as QOSMaxSubmitJobPerUserLimit.
CLUSTER_IS_BUSY = re.compile("SubmitJob|down, drained or reserved|nodes are busy|inactive or drain")


def request(slurm: Slurm, step: Step) -> list[str]:
    """Return the options of `sbatch` that ask for a step's place, time, memory, cores and GPUs."""
    settings = _settings(slurm, step)
    gres = ":".join(filter(None, ["gpu", slurm.gpu_model, str(step.gpus)]))
    return flags(
        partition=settings.partition or None,
        account=settings.account or None,
        qos=settings.qos or None,
        constraint=settings.constraint or None,
        time=settings.minutes,
        mem=f"{settings.memory_mb}M",
        nodes=1,
        ntasks=1,
        cpus_per_task=step.threads,
        gres=gres if step.gpus else None,
    ) + shlex.split(settings.extra)


def check_requests(slurm: Slurm, steps: Sequence[Step]) -> None:
    """Raise `UserError` if Slurm would refuse the job of one of `steps`. Nothing is submitted."""
    for name in ("sbatch", "squeue", "scancel", "sinfo"):
        if not shutil.which(name):
            raise UserError(
                f"The machine file names Slurm, but there is no {name}. Use a login node."
            )
    refusals = []
    one_of_each_size = {(step.gpus, step.threads): step for step in reversed(steps)}
    for step in one_of_each_size.values():
        words = "sbatch", "--test-only", *request(slurm, step), "--wrap", "true"
        answer = ask_slurm(*words)
        if not answer.returncode:
            cause = _beyond_time_limit(_settings(slurm, step), answer.stderr)
        else:
            cause = "" if CLUSTER_IS_BUSY.search(answer.stderr) else answer.stderr.strip()
        if cause:
            keys = "slurm" if step.gpus else "slurm.cpu, or else slurm"
            refusals.append(
                f"Slurm would not run the job of {step.name}. See the machine file's {keys}.\n"
                + textwrap.indent(f"{command(*words)}\n{cause}", "  ")
            )
    if refusals:
        raise UserError("\n".join([*refusals, "Nothing has been submitted."]))


def ask_slurm(*words: object) -> subprocess.CompletedProcess[str]:
    """Run one of Slurm's commands to its end, which Ctrl-C does not cut short."""
    # These variables would hide some jobs or partitions.
    kept = {
        x: y for x, y in os.environ.items() if not x.startswith(("SQUEUE_", "SCANCEL_", "SINFO_"))
    }
    return subprocess.run(
        list(map(str, words)),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        env=kept,
        start_new_session=True,
    )


def _settings(slurm: Slurm, step: Step) -> Slurm:
    return slurm if step.gpus else slurm.model_copy(update=slurm.cpu.given())


def _beyond_time_limit(settings: Slurm, accepted: str) -> str:
    """Return a complaint if `minutes` is above the partition's limit, which `sbatch` lets pass."""
    partition = settings.partition or "".join(re.findall(r"in partition (\S+)", accepted)[:1])
    if settings.qos or not partition:  # A quality of service may lift the limit.
        return ""
    options = flags(noheader=True, partition=partition, format="%l")
    limits = ask_slurm("sinfo", *options).stdout.split()
    parts = [re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):\d+", limit) for limit in limits]
    minutes = [int(x[1] or 0) * 1440 + int(x[2] or 0) * 60 + int(x[3]) for x in parts if x]
    if not minutes or len(minutes) < len(limits) or settings.minutes <= max(minutes):
        return ""  # A limit that does not match is `infinite`.
    return f"`minutes` is {settings.minutes}, but the partition {partition} allows {max(minutes)}."
