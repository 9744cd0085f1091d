"""Handing pending steps to Snakemake, which runs them as cores and GPUs allow."""

import contextlib
import re
import shutil
import sys
import uuid
from collections.abc import Sequence
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.machine import Machine, visible_gpus
from rsl_fairseq.experiment.execution import one_step
from rsl_fairseq.experiment.execution.interruption import interruptible, stop_children
from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.execution.slurm import check_requests
from rsl_fairseq.experiment.execution.slurm_jobs import open_queue
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.shell import command
from rsl_fairseq.storage import write_json

SNAKEFILE = Path(__file__).with_name("Snakefile")


def check_machine(machine: Machine, steps: Sequence[Step]) -> None:
    """Raise `UserError` if the jobs of `steps` could never start on this machine or cluster."""
    if machine.slurm:
        check_requests(machine.slurm, steps)
    elif machine.gpus and machine.gpus > (visible := len(visible_gpus())):
        raise UserError(
            f"The machine file asks for {machine.gpus} GPUs, but {visible} are visible."
            " Lower `gpus`, or check CUDA_VISIBLE_DEVICES and nvidia-smi."
        )


def schedule(run: RunFolder, steps: Sequence[Step], machine: Machine) -> None:
    """Run all of `steps` that do not depend on one that fails.

    Snakemake starts each time in an empty folder. So it has no lock to clear and no dates to
    compare, and the run folder alone decides what is done.
    """
    starts = run.path / layout.STATE / "snakemake"
    shutil.rmtree(starts, ignore_errors=True)
    work = starts / uuid.uuid4().hex[:12]
    flags = {step.name: f"flags/{index}" for index, step in enumerate(steps)}
    program = sys.executable, "-m", one_step.__name__, "--share", machine.jobs_per_gpu
    place = ["--allocated", "."] if machine.slurm else ["../../.."]
    jobs = [
        {
            "rule": re.sub(r"\W", "_", f"step_{index}_{step.name}"),
            "step": step.name,
            "flag": flags[step.name],
            "after": [flags[name] for name in step.after if name in flags],
            "command": command(*program, *place, step.name, step.version),
            "threads": 1 if machine.slurm else step.threads,
            "gpus": step.gpus,
        }
        for index, step in enumerate(steps)
    ]
    write_json(work / "jobs.json", {"run": str(run.path), "jobs": jobs})
    if machine.slurm:
        with open_queue(run, machine.slurm) as queue, interruptible(queue.stop):
            _snakemake(run, work, machine.slurm.jobs, machine.gpus)
    else:
        with interruptible(stop_children):
            _snakemake(run, work, machine.cores, machine.gpus * machine.jobs_per_gpu)


def _snakemake(run: RunFolder, work: Path, cores: int, gpus: int) -> None:
    """In this process, so that a killed controller leaves no scheduler behind."""
    from snakemake.cli import args_to_api, parse_args

    arguments = [
        *("--snakefile", str(SNAKEFILE), "--directory", str(work), "--config", "jobs=jobs.json"),
        *("--cores", str(cores), "--resources", f"gpus_held={gpus}", "--force-use-threads"),
        *("--scheduler", "greedy", "--keep-going", "--nolock", "--nocolor", "--drop-metadata"),
    ]
    log = run.path / layout.log_file("snakemake")
    log.parent.mkdir(exist_ok=True)
    with log.open("a", encoding="utf-8") as file, contextlib.redirect_stderr(file):
        parser, parsed = parse_args(arguments)
        args_to_api(parsed, parser)
