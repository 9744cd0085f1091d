"""Multi-head attention. Masks are additive: 0 where a key may be seen, -inf where not."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from rsl_fairseq.compat.cpu_matmul import multiply
from rsl_fairseq.compat.cudnn_attention import fused_attention
from rsl_fairseq.models.layers.dropout import Dropout
from rsl_fairseq.models.layers.linear import linear

# On a CPU, the fused kernel only wins over two batched products beyond this many keys.
_FUSED_FROM_KEYS = 128

Remember = Callable[[str, Tensor], Tensor]
"""Appends one step's [B, H, K, d] tensor to a named history, and returns all of that history."""


class Memory(NamedTuple):
    """The source, projected once for one cross-attention layer."""

    keys: Tensor  # [B, H, S, d]
    values: Tensor  # [B, H, S, d]
    mask: Tensor  # [B, 1, 1, S]


def additive_mask(hidden: Tensor, dtype: torch.dtype) -> Tensor:
    """Return a mask that is -inf where the boolean `hidden` is true, and 0 elsewhere."""
    return torch.zeros_like(hidden, dtype=dtype).masked_fill_(hidden, -torch.inf)


def causal_mask(length: int, like: Tensor) -> Tensor:
    """Return the mask [T, T] that hides later positions, of the type and device of `like`."""
    return like.new_full((length, length), -torch.inf).triu_(1)


def split_heads(x: Tensor, heads: int) -> Tensor:
    """Split the last axis among the heads: [B, T, H * d] -> [B, H, T, d]."""
    return x.unflatten(-1, (heads, -1)).transpose(1, 2)


def merge_heads(x: Tensor) -> Tensor:
    """Join the heads again: [B, H, T, d] -> [B, T, H * d]."""
    return x.transpose(1, 2).flatten(2)


def attention_weights(queries: Tensor, keys: Tensor, mask: Tensor) -> Tensor:
    """Return the softmax [B, H, T, S] of the scaled dot products of queries and keys."""
    scores = multiply(queries, keys.transpose(2, 3))
    return torch.add(mask, scores, alpha=queries.size(-1) ** -0.5).softmax(-1)


class _Attention(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.dropout = Dropout(dropout)
        self.output = linear(width, width)

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
        if queries.device.type == "cpu" and keys.size(2) < _FUSED_FROM_KEYS:
            mixed = multiply(self.dropout(attention_weights(queries, keys, mask)), values)
        else:
            rate = self.dropout.rate if self.training or self.dropout.retained else 0.0
            mixed = fused_attention(queries, keys, values, mask.to(queries.dtype), rate)
        return self.output(merge_heads(mixed))


class SelfAttention(_Attention):
    """Attention of a sequence to itself, with one projection for queries, keys and values."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__(width, heads, dropout)
        self.project = linear(width, width, parts=3)

    def forward(self, x: Tensor, mask: Tensor, remember: Remember | None = None) -> Tensor:
        """Return the attention's output [B, T, D] for `x` [B, T, D].

        With `remember`, this is a step of a search: T is the beams, and the keys are the history.
        """
        projected = self.project(x).unflatten(-1, (3, self.heads, -1))
        queries, keys, values = (part.transpose(1, 2) for part in projected.unbind(2))
        if remember is not None:
            keys, values = remember("keys", keys), remember("values", values)
        return self.attend(queries, keys, values, mask)


class CrossAttention(_Attention):
    """Attention to the source. Consecutive rows of `x` may share one source."""

    def __init__(self, width: int, source_width: int, heads: int, dropout: float) -> None:
        super().__init__(width, heads, dropout)
        self.query = linear(width, width)
        self.project = linear(source_width, width, parts=2)
        with torch.no_grad():
            self.query.weight.mul_(2**-0.5)

    def memorize(self, source: Tensor, mask: Tensor) -> Memory:
        """Project the encoder's states [B, S, D] to keys and values, once for all steps."""
        projected = self.project(source).unflatten(-1, (2, self.heads, -1))
        keys, values = (part.transpose(1, 2).contiguous() for part in projected.unbind(2))
        return Memory(keys, values, mask)

    def forward(self, x: Tensor, memory: Memory) -> Tensor:
        """Return the attention's output [B * N, T, D] for `x` [B * N, T, D]."""
        return self.attend(self._queries(x, memory), *memory).view(x.shape)

    def alignment(self, x: Tensor, memory: Memory) -> Tensor:
        """Return the attention weights [B * N, T, S], averaged over the heads."""
        weights = attention_weights(self._queries(x, memory), memory.keys, memory.mask)
        return weights.mean(1).view(*x.shape[:2], -1)

    def _queries(self, x: Tensor, memory: Memory) -> Tensor:
        return split_heads(self.query(x).view(len(memory.keys), -1, x.size(-1)), self.heads)
