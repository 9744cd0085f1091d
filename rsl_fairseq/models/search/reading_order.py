"""Turn a right-to-left hypothesis into reading order. Its EOS stays last."""

from typing import Any

import torch
from torch import Tensor


def to_reading_order(hypothesis: dict[str, Any]) -> dict[str, Any]:
    """Return `hypothesis` with its tokens, their scores and their alignments reversed."""
    words = hypothesis["tokens"].numel() - 1
    order = torch.arange(words - 1, -2, -1, device=hypothesis["tokens"].device)
    turned = hypothesis | {
        name: hypothesis[name][order] for name in ("tokens", "positional_scores")
    }
    if hypothesis["attention"].numel():
        turned["attention"] = hypothesis["attention"][:, order]  # [source, target]
    alignment = hypothesis["alignment"]
    if not isinstance(alignment, Tensor) and alignment:
        if isinstance(alignment[0], tuple):  # --print-alignment hard: (source, target) pairs
            turned["alignment"] = [(at, words - 1 - word) for at, word in reversed(alignment)]
        else:  # soft: a row of weights for each token
            turned["alignment"] = [alignment[word] for word in order.tolist()]
    return turned
