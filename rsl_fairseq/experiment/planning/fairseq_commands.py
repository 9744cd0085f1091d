"""The command lines of fairseq-train and fairseq-generate.

Flags that decide the result are kept apart from those of the hardware, since only the former
belong in a step's key.
"""

import math
import shlex
from collections.abc import Sequence
from pathlib import Path

from rsl_fairseq.experiment.config.experiment import Model
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.config.training import Schedule
from rsl_fairseq.experiment.planning.layout import DATA
from rsl_fairseq.shell import flags

USER_DIR = Path(__file__).parents[2]
EXTRA_LENGTH = 10  # A translation has at most max_length_ratio * source + this many subwords.
_NEVER = 10**6  # epochs


def fairseq(program: str, pair: tuple[str, str]) -> list[str]:
    common = flags(
        user_dir=USER_DIR,
        task="rsl_translation",
        source_lang=pair[0],
        target_lang=pair[1],
        log_format="simple",
    )
    return [program, str(DATA), *common]


def training_flags(
    model: Model, joint: bool, schedule: Schedule, seed: int, stop: int, data: Sequence[str] = ()
) -> list[str]:
    """Train `model` along `schedule` until update `stop`. `data` may name another criterion."""
    linear, term = schedule.schedule == "linear", schedule.consistency
    ours = flags(
        arch="rsl_transformer" if model.checkpoint else model.arch,
        direction=model.direction,
        share_all_embeddings=joint and not model.checkpoint,
        share_decoder_input_output_embed=not joint and not model.checkpoint,
        dropout=schedule.dropout,
        label_smoothing=schedule.label_smoothing,
        optimizer="rsl_adam",
        adam_betas="0.9,0.98",
        weight_decay=schedule.weight_decay,
        clip_norm=schedule.clip_norm,
        lr=schedule.learning_rate,
        lr_scheduler="polynomial_decay" if linear else "inverse_sqrt",
        warmup_updates=max(schedule.warmup_updates, 0 if linear else 1),
        total_num_update=schedule.max_updates if linear else None,
        max_update=stop,
        seed=seed,
        save_interval_updates=schedule.checkpoint_every,
        keep_interval_updates=schedule.average + 1,
        save_interval=_NEVER,
        validate_interval=_NEVER,
        no_epoch_checkpoints=True,
    )
    if term.enabled and not term.supervised:
        rest = round(1 - term.ce_weight, 12)
        ours += flags(
            criterion="consistency",
            ce_weight=term.ce_weight,
            kl_weight=rest if term.kl_weight is None else term.kl_weight,
            symmetric_kl=term.symmetric,
        )
    elif "--criterion" not in data:
        ours += flags(criterion="reciprocal")
    return [*ours, *data, *shlex.split(model.flags), *shlex.split(schedule.flags)]


def training_ranks(machine: Machine, tokens_per_update: int) -> int:
    """No more GPUs than can each be given a batch that holds the longest sentence."""
    return max(1, min(machine.gpus_per_training, tokens_per_update // 512))


def training_hardware(machine: Machine, tokens_per_update: int) -> list[str]:
    ranks = training_ranks(machine, tokens_per_update)
    update_freq = math.ceil(tokens_per_update / (ranks * machine.train_batch_tokens))
    return flags(
        max_tokens=tokens_per_update // (ranks * update_freq),
        update_freq=update_freq,
        distributed_world_size=ranks,
        ddp_backend="legacy_ddp" if ranks > 1 else None,
        load_checkpoint_on_all_dp_ranks=ranks > 1,
        bf16_autocast=machine.precision == "bf16",
    ) + _device(machine)


def decoding_hardware(machine: Machine) -> list[str]:
    overrides = "{'search_bf16': True}" if machine.precision == "bf16" else None
    return flags(max_tokens=machine.decode_batch_tokens, model_overrides=overrides) + _device(
        machine
    )


def tool_hardware(machine: Machine) -> list[str]:
    return flags(
        device="cuda" if machine.gpus else "cpu",
        precision=machine.precision,
        batch_tokens=machine.decode_batch_tokens,
    )


def _device(machine: Machine) -> list[str]:
    if machine.gpus:
        return flags(fp16=machine.precision == "fp16")
    # On a CPU, a loader process or thread would only take time from the model.
    return flags(cpu=True, num_workers=0, data_buffer_size=0)
