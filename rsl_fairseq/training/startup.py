"""What the plugin does as `fairseq-train` starts, if the model or the task is ours.

fairseq shows a plugin neither its trainer nor its whole config. The one call that has both is the
one that loads the last checkpoint, so that is wrapped. Other trainings go straight through.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

from fairseq import checkpoint_utils

from rsl_fairseq.compat import ema, resuming
from rsl_fairseq.compat.batching import LosslessBatches
from rsl_fairseq.compat.idle_flags import TRAINING, refuse_flags
from rsl_fairseq.compat.log_file import open_log_once
from rsl_fairseq.compat.out_of_memory import OutOfMemoryGuard
from rsl_fairseq.training.muon import prepare_for_muon


def install_startup() -> None:
    """Wrap `checkpoint_utils.load_checkpoint`, which every training calls once."""
    load = checkpoint_utils.load_checkpoint

    @wraps(load)
    def load_checkpoint(cfg: Any, trainer: Any, **options: Any) -> Any:
        if not isinstance(trainer.task.get_batch_iterator, LosslessBatches):
            return load(cfg, trainer, **options)
        return _start(trainer, lambda: load(cfg, trainer, **options))

    checkpoint_utils.load_checkpoint = load_checkpoint


def _start(trainer: Any, load: Callable[[], Any]) -> Any:
    cfg, read = trainer.cfg, checkpoint_utils.load_checkpoint_to_cpu
    refuse_flags(cfg, TRAINING)
    open_log_once(cfg.common)
    if getattr(cfg.optimizer, "_name", None) == "rsl_muon":
        prepare_for_muon(trainer)
    ranks = cfg.distributed_training.distributed_world_size
    trainer.task.train_step = OutOfMemoryGuard(trainer.task, ranks)
    # Sending it from the first rank fails under torch 2.6 and later.
    cfg.checkpoint.load_checkpoint_on_all_dp_ranks = True

    def read_for_this_training(path: str, *args: Any, **options: Any) -> dict[str, Any]:
        state = read(path, *args, **options)
        if cfg.ema.store_ema:
            ema.start_average(state)
        if path != cfg.checkpoint.finetune_from_model:
            if not cfg.checkpoint.reset_optimizer:
                resuming.convert_optimizer_state(state, trainer)
            if not cfg.checkpoint.reset_dataloader:
                resuming.convert_place_in_epoch(state, cfg)
        return state

    checkpoint_utils.load_checkpoint_to_cpu = read_for_this_training
    try:
        extra_state, batches = load()
    finally:
        checkpoint_utils.load_checkpoint_to_cpu = read
    if extra_state is not None:
        resuming.seek_place_in_epoch(extra_state["train_iterator"], batches, cfg)
    if cfg.ema.store_ema:
        ema.skip_integer_buffers(trainer)
    return extra_state, batches
