"""Taking a checkpoint that was trained outside a run: of ours, or fairseq's own Transformer."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import torch

from rsl_fairseq.errors import UserError
from rsl_fairseq.inference.architecture import model_settings, stored_settings
from rsl_fairseq.inference.checkpoints import read_checkpoint
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.inference.loading import (
    architecture_flags,
    load_model,
    load_task,
    own_architecture,
)
from rsl_fairseq.storage import published

# Settings that change the function but no weight's shape, with the values that ours has.
_REQUIRED = {
    "activation_fn": "relu",
    "no_scale_embedding": False,
    "no_token_positional_embeddings": False,
    "cross_self_attention": False,
    "encoder_learned_pos": False,
    "decoder_learned_pos": False,
    "layernorm_embedding": False,
}


def import_model(checkpoint: Path, text_folder: Path, output: Path) -> list[str]:
    """Write a checkpoint as ours, without its optimizer, and return the flags that rebuild it."""
    task = load_task(text_folder)
    from rsl_fairseq.inference.conversion.stock import save_checkpoint

    model, sizes = convert(checkpoint, task)
    if _is_ours(checkpoint):
        family, settings = own_architecture(checkpoint, state := read_checkpoint(checkpoint))
        args = Namespace(**settings, arch=family, task="translation", data="")
        with published(output) as draft:
            save_checkpoint(draft, state["model"], args)
        return architecture_flags(output)
    args = Namespace(**sizes, arch="rsl_transformer", task="translation", data="")
    with published(output) as draft:
        save_checkpoint(draft, model.state_dict(), args)
    words = ((f"--{name.replace('_', '-')}", value) for name, value in sizes.items() if value)
    return [flag if value is True else f"{flag}={value}" for flag, value in words]


@torch.no_grad()
def convert(checkpoint: Path, task: Any) -> tuple[Any, dict[str, Any]]:
    """Return our model with a checkpoint's weights, and a stock Transformer's size settings.

    Only numbers are taken from the file's settings, so it cannot make fairseq run its text.
    """
    from rsl_fairseq.inference.conversion.stock import SHARED, stock_model, transformer_weights
    from rsl_fairseq.models.config import ModelConfig
    from rsl_fairseq.models.transformer import Transformer

    if _is_ours(checkpoint):
        return load_model(checkpoint, task, Hardware()), {}
    state = read_checkpoint(checkpoint)
    settings = model_settings(state)
    if not str(name := settings.get("arch") or settings.get("_name")).startswith("transformer"):
        raise UserError(
            f"{checkpoint} is a {name}. Only fairseq's own Transformer can be imported, and the"
            " architectures of rsl_fairseq."
        )
    for key, wanted in _REQUIRED.items():
        if (settings.get(key) or wanted) != wanted:
            raise UserError(f"{checkpoint} has {key} = {settings[key]}, which ours does not offer.")
    sizes = {key: kind(settings[key]) for key, kind in SHARED.items() if settings.get(key)}
    sizes = dict.fromkeys((key for key in SHARED if SHARED[key] is bool), False) | sizes
    try:
        model = Transformer.build_model(ModelConfig(**sizes), task)
        twin, _ = stock_model(model)
        twin.load_state_dict(state["model"])
    except (RuntimeError, ValueError) as error:
        raise UserError(
            f"{checkpoint} does not fit a plain Transformer with the dictionaries of text.existing:"
            f" {str(error)[:500]}"
        ) from None
    for ours, theirs in transformer_weights(model, twin):
        ours.copy_(theirs)
    return model.eval(), sizes


def _is_ours(checkpoint: Path) -> bool:
    settings = stored_settings(checkpoint)
    return str(settings.get("_name") or settings.get("arch")).startswith("rsl_")
