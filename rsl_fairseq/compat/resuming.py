"""Resume a training in another precision, or on another number of GPUs.

Upstream faults: fairseq refuses an optimizer's state from another precision, since the class that
wraps the optimizer differs and `--fp16` joins all weights into one tensor. And it stores the place
in the epoch as a number of batches for each rank, whatever their size and however many ranks.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

_PRECISION = "fp16", "memory_efficient_fp16", "fp16_no_flatten_grads", "amp"
_MOVED = "iterations_on_this_hardware"


def convert_optimizer_state(state: dict[str, Any], trainer: Any) -> None:
    """Rewrite the optimizer's moments in a checkpoint's `state` for the trainer's precision.

    The state of another optimizer, or one without a value for each weight, is left for fairseq
    to refuse.
    """
    old, new, saved = state["cfg"], trainer.cfg, state.get("last_optimizer_state")
    if not saved or all(old.common.get(name) == new.common.get(name) for name in _PRECISION):
        return
    if _name(old.optimizer) != _name(new.optimizer):
        return
    if _name(new.optimizer) == "rsl_muon":  # Its state is the same in every precision.
        state["optimizer_history"][-1]["optimizer_name"] = type(trainer.optimizer).__name__
    if len(saved.get("param_groups", ())) != 1:
        return
    (old_group,), (group,) = saved["param_groups"], trainer.optimizer.optimizer.param_groups
    sizes = [x.numel() for x in trainer.get_model().parameters() if x.requires_grad]
    entries = [saved["state"].get(index, {}) for index in old_group["params"]]
    moments = _regrouped(entries, [sum(sizes)] if len(entries) == 1 else sizes, group["params"])
    if moments is None:
        return
    settings = {name: old_group.get(name, value) for name, value in group.items()}
    saved["param_groups"] = [settings | {"params": list(range(len(moments)))}]
    saved["state"] = dict(enumerate(moments))
    state["optimizer_history"][-1]["optimizer_name"] = type(trainer.optimizer).__name__


def _regrouped(
    entries: Sequence[dict[str, Any]], sizes: Sequence[int], weights: Sequence[Tensor]
) -> list[dict[str, Any]] | None:
    """The `entries` of tensors of `sizes`, as one entry for each of `weights`."""
    if len(entries) != len(sizes):
        return None
    result: list[dict[str, Any]] = [{} for _ in weights]
    for name, example in max(entries, key=len).items():
        if name == "step":  # torch's optimizers store a tensor, but accept fairseq's integer.
            values = [int(example)] * len(weights)
        elif isinstance(example, Tensor):
            # A weight that never had a gradient has no entry.
            pairs = zip(entries, sizes, strict=True)
            flat = torch.cat([x[name].flatten() if x else torch.zeros(size) for x, size in pairs])
            if len(flat) != sum(sizes):
                return None
            parts = flat.split([weight.numel() for weight in weights])
            values = [x.view(y.shape).clone() for x, y in zip(parts, weights, strict=True)]
        else:
            return None
        for entry, value in zip(result, values, strict=True):
            entry[name] = value
    return result


def convert_place_in_epoch(state: dict[str, Any], cfg: Any) -> None:
    """Note in a checkpoint's `state` after how many of `cfg`'s batches as much has been read.

    fairseq then starts the epoch, and `seek_place_in_epoch` goes on to that place.
    """
    place = state["extra_state"]["train_iterator"]
    if _batching(state["cfg"]) == _batching(cfg) or not place.get("iterations_in_epoch"):
        return
    (old_ranks, _, *old_limits), (ranks, _, *limits) = _batching(state["cfg"]), _batching(cfg)
    ratios = (old / new for old, new in zip(old_limits, limits, strict=True) if old and new)
    place[_MOVED] = place["iterations_in_epoch"] * old_ranks / ranks * next(ratios, 1)
    place["iterations_in_epoch"] = 0


def seek_place_in_epoch(place: dict[str, Any], batches: Any, cfg: Any) -> None:
    """Move the epoch's iterator `batches` to the update that is nearest to the noted place."""
    if _MOVED in place:
        schedule = cfg.optimization.update_freq
        update_freq = schedule[min(place["epoch"], len(schedule)) - 1]
        updates = min(round(place[_MOVED] / update_freq), math.ceil(len(batches) / update_freq) - 1)
        batches.load_state_dict(place | {"iterations_in_epoch": updates * update_freq})


def _batching(cfg: Any) -> tuple[Any, ...]:
    ranks, update_freq = (
        cfg.distributed_training.distributed_world_size,
        cfg.optimization.update_freq,
    )
    return ranks, list(update_freq), cfg.dataset.max_tokens, cfg.dataset.batch_size


def _name(cfg: Any) -> Any:
    return getattr(cfg, "_name", None)
