"""Let torch 2.6+ read fairseq checkpoints while `weights_only` stays on."""

import argparse

import numpy as np
import torch


def allow_checkpoint_types() -> None:
    """Allow the inert types in a checkpoint: old-style settings, and `--eval-bleu`'s counts."""
    if not hasattr(torch.serialization, "add_safe_globals"):
        return  # The plugin may be loaded beside an old torch, which restricts nothing.
    rebuild_array = np.empty(0).__reduce__()[0]
    dtypes = [type(np.dtype(name)) for name in ("int64", "float64")]
    allowed: list = [argparse.Namespace, np.ndarray, np.dtype, rebuild_array, *dtypes]
    torch.serialization.add_safe_globals(allowed)
