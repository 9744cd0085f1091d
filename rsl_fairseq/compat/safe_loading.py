"""Let torch 2.6+ read fairseq checkpoints while `weights_only` stays on.

Upstream fault: fairseq stores settings and counts as objects that torch no longer opens by default.
"""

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
    if torch.__version__ >= "2.6":  # It takes names too. numpy 2 moved that function.
        allowed += [
            (rebuild_array, f"numpy.{x}.multiarray._reconstruct") for x in ("core", "_core")
        ]
    torch.serialization.add_safe_globals(allowed)
