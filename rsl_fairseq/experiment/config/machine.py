"""The schema of a machine file. Nothing in it makes a finished step run again."""

import os
import shlex
import shutil
import subprocess
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from rsl_fairseq.schema import Count, Section

# The options of sbatch that a run sets, each with the key that decides it, if any does.
_MANAGED = {
    option: key
    for key, options in {
        "slurm.partition": "--partition -p",
        "slurm.account": "--account -A",
        "slurm.qos": "--qos -q",
        "slurm.constraint": "--constraint -C",
        "slurm.minutes": "--time -t",
        "slurm.memory_mb": "--mem --mem-per-cpu --mem-per-gpu",
        "gpus_per_training and slurm.gpu_model": "--gres --gpus --gpus-per-node --gpus-per-task -G",
        "cores and threads_per_job": "--cpus-per-task --cpus-per-gpu -c",
        "": "--job-name -J --output -o --error -e --chdir -D --export --wrap --wait -W --test-only"
        " --array -a --nodes -N --ntasks -n --clusters -M",
    }.items()
    for option in options.split()
}


def _refuse_managed_options(extra: str) -> str:
    for word in shlex.split(extra):
        option = word.partition("=")[0] if word.startswith("--") else word[:2]
        if option in _MANAGED:
            key = _MANAGED[option]
            raise ValueError(f"{option} is set by {key or 'the run itself'}, and not here")
    return extra


_Extra = Annotated[str, AfterValidator(_refuse_managed_options)]


class CpuJobs(Section):
    partition: str | None = None
    """The partition of jobs without a GPU. This and each key below is by default `slurm`'s, and
    `""` stands for the cluster's default."""
    account: str | None = None
    """The account that they charge."""
    qos: str | None = None
    """Their quality of service."""
    constraint: str | None = None
    """The features that their nodes must have."""
    minutes: Count | None = None
    """Their time limit. Such a job starts its step anew if it runs out of time."""
    memory_mb: Count | None = None
    """The memory that each asks for."""
    extra: _Extra | None = None
    """More options for their `sbatch`."""


class Slurm(Section):
    partition: str | None = None
    """The partition to submit to. By default the cluster's own."""
    account: str | None = None
    """The account to charge. By default the user's own."""
    qos: str | None = None
    """The quality of service, as in `--qos`."""
    constraint: str | None = None
    """The features that a node must have, as in `--constraint`, such as `volta32gb|a100`."""
    minutes: Count = 1440
    """The time limit of a job."""
    retries: int = Field(10, ge=0, le=1000)
    """How often a job that ran out of time, failed or was cancelled is submitted again. It then
    resumes. Preemption and a full queue cost no retry."""
    memory_mb: Count = 32_000
    """The memory that a job asks for."""
    gpu_model: str | None = Field(None, pattern=r"^[A-Za-z0-9_.+-]+$")
    """The kind of GPU, as in `--gres=gpu:MODEL:N`, such as `v100` or `a100-80gb`."""
    jobs: Count = 100
    """The maximum number of jobs that are submitted at once."""
    poll_seconds: Count = 20
    """The time between two calls of `squeue`."""
    extra: _Extra = ""
    """More options for `sbatch`, other than those that have a key."""
    cpu: CpuJobs = CpuJobs()
    """What differs for jobs without a GPU, which prepare text, join shards and select labels."""


class Machine(Section):
    cores: int = Field(default_factory=lambda: len(os.sched_getaffinity(0)), gt=0, le=10_000)
    """The cores to use; by default all. With Slurm, those of a job that prepares text."""
    gpus: int = Field(0, ge=0, le=10_000)
    """The GPUs to use. With Slurm, the maximum that is asked for at once."""
    gpus_per_training: Count = 1
    """The GPUs of one training. Fewer are used if each would get under 512 tokens an update."""
    jobs_per_gpu: int = Field(1, gt=0, le=64)
    """The jobs that share one GPU, without Slurm. One small model leaves a GPU mostly idle."""
    threads_per_job: int = Field(1, gt=0, le=10_000)
    """The cores of a job that runs a model."""
    slurm: Slurm | None = None
    """Submit each step as a Slurm job."""
    precision: Literal["auto", "fp32", "fp16", "bf16"] = "fp32"
    """`auto` is `fp16` on GPUs, and otherwise `fp32`. `fp16` needs a GPU. `bf16` is fast only on an
    A100 or newer, or [on some CPUs](performance.md#bf16-on-a-cpu), and may train worse models."""
    train_batch_tokens: int = Field(4096, ge=1024, le=10**7)
    """The maximum number of tokens that one device trains on at once. Halve it for the
    consistency term."""
    decode_batch_tokens: int = Field(3000, ge=512, le=10**7)
    """The source tokens in one batch of decoding."""

    @field_validator("precision")
    @classmethod
    def _resolve_auto(cls, precision: str, info: ValidationInfo) -> str:
        if precision != "auto":
            return precision
        return "fp16" if info.data.get("gpus") else "fp32"

    @model_validator(mode="after")
    def _consistent(self) -> "Machine":
        if self.gpus_per_training > max(self.gpus, 1):
            raise ValueError(f"gpus_per_training is above gpus ({self.gpus})")
        if self.jobs_per_gpu > 1 and (self.slurm or self.gpus_per_training > 1 or not self.gpus):
            raise ValueError("jobs_per_gpu needs gpus, one for each training, and no slurm")
        if self.slurm and self.slurm.gpu_model and not self.gpus:
            raise ValueError("slurm.gpu_model needs gpus")
        if self.precision == "fp16" and not self.gpus:
            raise ValueError("precision fp16 needs gpus; on a CPU use fp32 or bf16")
        return self


def visible_gpus() -> list[str]:
    """Return the devices in `CUDA_VISIBLE_DEVICES`, or else all that the driver lists."""
    if (inherited := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name.strip() for name in inherited.split(",") if name.strip() not in ("", "-1")]
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    return answer.stdout.split() if answer.returncode == 0 else []


def this_machine() -> Machine:
    """Return the default machine: all GPUs in fp16, one for each job, or else all cores."""
    if gpus := len(visible_gpus()):
        return Machine(gpus=gpus, precision="fp16", decode_batch_tokens=8000)
    return Machine()
