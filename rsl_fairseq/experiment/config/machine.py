"""The schema of a machine file. Nothing in it makes a finished step run again."""

import os
import shutil
import subprocess
from typing import Literal

from pydantic import Field, model_validator

from rsl_fairseq.schema import Count, Section


class Slurm(Section):
    partition: str | None = None
    """The partition to submit to. By default the cluster's own."""
    account: str | None = None
    """The account to charge. By default the user's own."""
    minutes: Count = 1440
    """The time limit of a job."""
    retries: int = Field(10, ge=0, le=1000)
    """How often a job that ran out of time, or failed, is submitted again. It then resumes."""
    memory_mb: Count = 32_000
    """The memory that a job asks for."""
    gpu_model: str | None = None
    """The kind of GPU, as in `--gres=gpu:MODEL:N`."""
    jobs: Count = 100
    """The most jobs that are submitted at once."""
    poll_seconds: Count = 20
    """The first wait before asking `squeue` about a job."""
    extra: str = ""
    """More options for `sbatch`."""


class Machine(Section):
    cores: int = Field(default_factory=lambda: len(os.sched_getaffinity(0)), gt=0, le=10_000)
    """The cores to use; by default all. With Slurm, those of a job that prepares text."""
    gpus: int = Field(0, ge=0, le=10_000)
    """The GPUs to use. With Slurm, the most that are asked for at once."""
    gpus_per_training: Count = 1
    """The GPUs of one training. Fewer are used if each would get under 512 tokens an update."""
    jobs_per_gpu: int = Field(1, gt=0, le=64)
    """The jobs that share one GPU, without Slurm. One small model leaves a GPU mostly idle."""
    threads_per_job: int = Field(1, gt=0, le=10_000)
    """The cores of a job that runs a model."""
    precision: Literal["fp32", "fp16", "bf16"] = "fp32"
    """`fp16` needs a GPU. `bf16` trains by autocast, and needs an A100 or newer to be fast."""
    train_batch_tokens: int = Field(4096, ge=1024, le=10**7)
    """The most tokens that one device trains on at once. Halve it for the consistency term."""
    decode_batch_tokens: int = Field(3000, ge=512, le=10**7)
    """The source tokens in one batch of decoding."""
    slurm: Slurm | None = None
    """Submit each step as a Slurm job."""

    @model_validator(mode="after")
    def _consistent(self) -> "Machine":
        if self.gpus_per_training > max(self.gpus, 1):
            raise ValueError(f"gpus_per_training is above gpus ({self.gpus})")
        if self.jobs_per_gpu > 1 and (self.slurm or self.gpus_per_training > 1 or not self.gpus):
            raise ValueError("jobs_per_gpu needs gpus, one for each training, and no slurm")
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
