"""What Snakemake's Slurm executor is told."""

import shutil
from importlib.util import find_spec

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.machine import Machine, Slurm
from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.shell import flags


def check_available() -> None:
    if not find_spec("snakemake_executor_plugin_slurm"):
        raise UserError("Slurm needs the extra `slurm`. In the checkout: pip install '.[slurm]'")
    if not shutil.which("sbatch"):
        raise UserError("The machine file names Slurm, but there is no sbatch. Use a login node.")


def arguments(settings: Slurm) -> list[str]:
    return flags(
        executor="slurm",
        jobs=settings.jobs,
        retries=settings.retries,
        latency_wait=120,
        # Without accounting, the executor's default would wait in silence.
        slurm_status_command="squeue",
        slurm_init_seconds_before_status_checks=settings.poll_seconds,
        slurm_no_account=settings.account is None,
    )


def resources(machine: Machine, step: Step) -> dict[str, object]:
    if not (settings := machine.slurm):
        return {}
    gres = ":".join(filter(None, ["gpu", settings.gpu_model, str(step.gpus)]))
    wanted = {
        "runtime": settings.minutes,
        "mem_mb": settings.memory_mb,
        "slurm_partition": settings.partition,
        "slurm_account": settings.account,
        "slurm_extra": settings.extra,
        "gres": step.gpus and gres,
    }
    return {name: value for name, value in wanted.items() if value}
