"""The command lines of fairseq-train and fairseq-generate.

Flags that decide the result are kept apart from those of the hardware, since only the former
belong in a step's key.
"""

import math
import shlex
from collections.abc import Sequence

from rsl_fairseq.experiment.config.experiment import Phase, PlannedModel
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.config.training import EDITS
from rsl_fairseq.labels.jobs import HardwareFlags
from rsl_fairseq.shell import flags

_NEVER = 10**6  # epochs


def training_flags(
    model: PlannedModel, phase: Phase, joint: bool, seed: int, data: Sequence[str] = ()
) -> list[str]:
    """Return the flags of one phase of a model's training. `data` may name a criterion."""
    schedule, term = phase.schedule, phase.schedule.consistency
    linear = schedule.schedule == "linear"
    ours = flags(
        arch=model.architecture.family if model.checkpoint else model.architecture.name,
        direction=model.direction,
        share_all_embeddings=joint and not model.sized_by,
        share_decoder_input_output_embed=not joint and not model.sized_by,
        dropout=schedule.dropout,
        label_smoothing=schedule.label_smoothing,
        optimizer=f"rsl_{schedule.optimizer}",
        adam_betas="0.9,0.98",
        weight_decay=schedule.weight_decay,
        clip_norm=schedule.clip_norm,
        lr=schedule.learning_rate,
        lr_scheduler="polynomial_decay" if linear else "inverse_sqrt",
        warmup_updates=max(schedule.warmup_updates, 0 if linear else 1),
        total_num_update=schedule.max_updates if linear else None,
        max_update=phase.updates,
        seed=seed,
        save_interval_updates=schedule.checkpoint_every,
        keep_interval_updates=schedule.average + 1,
        save_interval=_NEVER,
        validate_interval=_NEVER,
        no_epoch_checkpoints=True,
    )
    ours += flags(**{name: getattr(schedule, name) or None for name in EDITS})
    ours += flags(other_pairs=",".join(map(":".join, phase.other_pairs)) or None)
    if term.enabled and not term.supervised:
        rest = round(1 - term.ce_weight, 12)
        ours += flags(
            criterion="consistency",
            ce_weight=term.ce_weight,
            kl_weight=rest if term.kl_weight is None else term.kl_weight,
            symmetric_kl=term.is_symmetric,
        )
    elif "--criterion" not in data:
        ours += flags(criterion="reciprocal")
    return [*ours, *data, *shlex.split(model.flags), *shlex.split(schedule.flags)]


def training_ranks(machine: Machine, tokens_per_update: int) -> int:
    """Return a training's number of GPUs: no more than can each take the longest sentence."""
    return max(1, min(machine.gpus_per_training, tokens_per_update // 512))


def training_hardware(machine: Machine, tokens_per_update: int) -> list[str]:
    """Return the flags that spread one update of `tokens_per_update` over the machine."""
    ranks = training_ranks(machine, tokens_per_update)
    update_freq = math.ceil(tokens_per_update / (ranks * machine.train_batch_tokens))
    return flags(
        max_tokens=tokens_per_update // (ranks * update_freq),
        update_freq=update_freq,
        distributed_world_size=ranks,
        ddp_backend="legacy_ddp" if ranks > 1 else None,
        bf16_autocast=machine.precision == "bf16",
    ) + _device(machine)


def decoding_hardware(machine: Machine) -> HardwareFlags:
    """Return the device, precision and batch size of the commands that run a trained model."""
    overrides = "{'search_bf16': True}" if machine.precision == "bf16" else None
    tokens, device = machine.decode_batch_tokens, "cuda" if machine.gpus else "cpu"
    return HardwareFlags(
        flags(max_tokens=tokens, model_overrides=overrides) + _device(machine),
        flags(device=device, precision=machine.precision, batch_tokens=tokens),
    )


def _device(machine: Machine) -> list[str]:
    if machine.gpus:
        return flags(fp16=machine.precision == "fp16", require_gpu=True)
    # On a CPU, a loader process or thread would only take time from the model.
    return flags(cpu=True, num_workers=0, data_buffer_size=0)
