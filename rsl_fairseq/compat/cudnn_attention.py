"""Keep fused attention off cuDNN.

Upstream fault: on recent GPUs torch prefers cuDNN's attention, which builds a plan for each new
shape. Batches of sentences, and the steps of a search, nearly always have a new shape.
"""

import torch
from torch import Tensor, nn


def fused_attention(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor, dropout: float
) -> Tensor:
    """Return `scaled_dot_product_attention` by any other back end, and leave torch's setting be."""
    backends = torch.backends.cuda
    enabled = hasattr(backends, "cudnn_sdp_enabled") and backends.cudnn_sdp_enabled()
    if enabled:
        backends.enable_cudnn_sdp(False)
    try:
        return nn.functional.scaled_dot_product_attention(queries, keys, values, mask, dropout)
    finally:
        if enabled:
            backends.enable_cudnn_sdp(True)
