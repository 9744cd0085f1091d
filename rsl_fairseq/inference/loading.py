"""Loading a checkpoint for inference."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from rsl_fairseq.compat.quick_import import import_fairseq
from rsl_fairseq.compat.user_dir import load_plugin
from rsl_fairseq.errors import UserError

_TYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


@dataclass(frozen=True)
class Hardware:
    device: str = "cpu"
    precision: str = "fp32"
    batch_tokens: int = 3000

    @property
    def dtype(self) -> torch.dtype:
        return _TYPES[self.precision]


def load_model(
    checkpoint: Path, dictionaries: Path, source: str, target: str, hardware: Hardware
) -> tuple[Any, Any]:
    """The model, and a task that can build its generator."""
    import_fairseq()
    load_plugin()
    from fairseq import checkpoint_utils
    from fairseq.tasks.translation import TranslationConfig, TranslationTask

    files = (str(dictionaries / f"dict.{language}.txt") for language in (source, target))
    task = TranslationTask(TranslationConfig(), *map(TranslationTask.load_dictionary, files))
    try:
        (model,), cfg = checkpoint_utils.load_model_ensemble([str(checkpoint)], task=task)
    except (OSError, RuntimeError, ValueError) as error:
        raise UserError(f"{checkpoint} cannot be loaded: {error}") from error
    model.prepare_for_inference_(cfg)
    return model.to(hardware.device, hardware.dtype), task
