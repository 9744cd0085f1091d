"""The schema of a machine file. Nothing in it makes a finished step run again."""

import os
import shutil
import subprocess
from typing import Literal

from pydantic import Field, model_validator

from rsl_fairseq.config.fields import Count, Section


class Machine(Section):
    cores: Count = Field(default_factory=lambda: len(os.sched_getaffinity(0)))
    gpus: int = Field(0, ge=0)
    gpus_per_training: Count = 1
    threads_per_job: Count = 1
    precision: Literal["fp32", "fp16", "bf16"] = "fp32"
    train_batch_tokens: int = Field(4096, ge=1024)
    decode_batch_tokens: int = Field(3000, ge=512)

    @model_validator(mode="after")
    def _consistent(self) -> "Machine":
        if self.gpus_per_training > max(self.gpus, 1):
            raise ValueError(f"gpus_per_training is above gpus ({self.gpus})")
        if self.precision == "fp16" and not self.gpus:
            raise ValueError("precision fp16 needs gpus; on a CPU use fp32 or bf16")
        return self


def visible_gpus() -> list[str]:
    """The devices in the inherited `CUDA_VISIBLE_DEVICES`, or else all that the driver lists."""
    if (inherited := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name.strip() for name in inherited.split(",") if name.strip() not in ("", "-1")]
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    return answer.stdout.split() if answer.returncode == 0 else []


def this_machine() -> Machine:
    """All of its GPUs in fp16, one for each job, or else all of its cores."""
    if gpus := len(visible_gpus()):
        return Machine(gpus=gpus, precision="fp16", decode_batch_tokens=8000)
    return Machine()
