"""The operators of the layers that encoders and decoders share. Values are [B, T, D]."""

import math
from collections.abc import Callable
from typing import Any

from rsl_fairseq.inference.conversion.onnx.graph import Graph
from rsl_fairseq.models.layers.embedding import FIRST_POSITION, sinusoid_rates


def embedded(graph: Graph, table: Any, tokens: str, positions: str | None = None) -> str:
    """Return the scaled embeddings of `tokens`, plus the sinusoids of `positions` [B, T]."""
    width = table.embedding_dim
    x = graph("Gather", table.weight * math.sqrt(width), tokens)
    if positions is None:
        return x
    places = graph("Cast", graph("Add", graph("Unsqueeze", positions, [2]), FIRST_POSITION), to=1)
    angles = graph("Mul", places, sinusoid_rates(width))
    waves = graph("Concat", graph("Sin", angles), graph("Cos", angles), axis=2)
    return graph("Add", x, graph("Pad", waves, [0, 0, 0, 0, 0, 1]) if width % 2 else waves)


def around(graph: Graph, residual: Any, x: str, sublayer: Callable[[str], str]) -> str:
    """Return `sublayer` of `x` with its residual sum and its norm."""
    if residual.norm_first:
        return graph("Add", x, sublayer(graph.norm(residual.norm, x)))
    return graph.norm(residual.norm, graph("Add", x, sublayer(x)))


def feed_forward(graph: Graph, layer: Any, x: str) -> str:
    """Return the feed-forward sublayer of an encoder's or a decoder's layer, with its residual."""

    def sublayer(x: str) -> str:
        hidden = graph("Relu", graph.linear(layer.feed_forward.expand, x))
        return graph.linear(layer.feed_forward.contract, hidden)

    return around(graph, layer.around_feed_forward, x, sublayer)


def projections(graph: Graph, layer: Any, x: str, parts: int, scale: float = 1) -> list[str]:
    """Return the parts of a fused linear layer's output, of which the first is scaled."""
    scales = scale, *[1] * (parts - 1)
    pieces = zip(layer.weight.chunk(parts), layer.bias.chunk(parts), scales, strict=True)
    return [graph("Add", graph("MatMul", x, w.T * by), b * by) for w, b, by in pieces]


def query_scale(attention: Any) -> float:
    """Return the factor of an attention layer's dot products."""
    return float((attention.output.in_features // attention.heads) ** -0.5)


def by_head(graph: Graph, x: str, heads: int, keys: bool = False) -> str:
    """Return [B, H, T, d], or for `keys` [B, H, d, T]."""
    order = [0, 2, 3, 1] if keys else [0, 2, 1, 3]
    return graph("Transpose", graph("Reshape", x, [0, 0, heads, -1]), perm=order)


def attended(graph: Graph, attention: Any, queries: str, keys: str, values: str, mask: str) -> str:
    """Return an attention layer's output. Its keys and values are `by_head` already."""
    scores = graph("MatMul", by_head(graph, queries, attention.heads), keys)
    mixed = graph("MatMul", graph("Softmax", graph("Add", scores, mask)), values)
    joined = graph("Reshape", graph("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, -1])
    return graph.linear(attention.output, joined)


def values_and_kernels(graph: Graph, conv: Any, x: str) -> tuple[str, str]:
    """Return a dynamic convolution's values [B, T, D] and its kernels [B * T, H, 1, W]."""
    values, *gates = projections(graph, conv.project, x, 2 if conv.glu else 1)
    if gates:
        values = graph("Mul", values, graph("Sigmoid", gates[0]))
    logits = graph("Reshape", graph.linear(conv.kernel, values), [-1, conv.heads, 1, conv.taps])
    return values, graph("Softmax", logits)
