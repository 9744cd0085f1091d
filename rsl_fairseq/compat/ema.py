"""Let `--store-ema` work with our models, and with `--finetune-from-model`.

Upstream faults: fairseq multiplies every tensor of a model by the decay, and so fails on integer
buffers. To start the average from a checkpoint without one, it reads weights that it has deleted.
"""

from typing import Any


def start_average(state: dict[str, Any]) -> None:
    """Give a checkpoint's `state` its own weights as their moving average, unless it has one."""
    state["extra_state"].setdefault("ema", state["model"])


def skip_integer_buffers(trainer: Any) -> None:
    """Have the trainer's moving average copy the model's integer buffers, and not decay them."""
    tensors = trainer.get_model().state_dict().items()
    trainer.ema.skip_keys |= {name for name, x in tensors if not x.is_floating_point()}
