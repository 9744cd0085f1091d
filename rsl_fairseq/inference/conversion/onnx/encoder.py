"""The graph `encoder.onnx`: from B sources to what the decoder's attention reads.

Inputs are `tokens` and `positions` [B, S]. Outputs are `mask` [B, 1, 1, S] and, for each layer that
attends to the source, `keys_I` [B, H, d, S] and `values_I` [B, H, S, d].
"""

from functools import partial
from typing import Any

from rsl_fairseq.inference.conversion.onnx import layers
from rsl_fairseq.inference.conversion.onnx.graph import Graph
from rsl_fairseq.models.layers.attention import SelfAttention
from rsl_fairseq.text.dictionary import PAD


def encoder_graph(model: Any) -> Graph:
    """Return the encoder of a Transformer, a DynamicConv or a hybrid."""
    graph, encoder = Graph(), model.encoder
    tokens, positions = (graph.input(x, ["B", "S"], integers=True) for x in ("tokens", "positions"))
    padding = graph("Equal", tokens, PAD)
    mask = graph("Unsqueeze", graph("Where", padding, -float("inf"), 0.0), [1, 2])
    x = layers.embedded(graph, encoder.input.tokens, tokens, positions)
    for layer in encoder.layers:
        if isinstance(layer.mixer, SelfAttention):
            mixer = partial(_self_attention, graph, layer.mixer, mask)
        else:
            mixer = partial(_convolution, graph, layer.mixer.conv, padding)
        x = layers.feed_forward(graph, layer, layers.around(graph, layer.around_mixer, x, mixer))
    x = graph.norm(encoder.norm, x)
    graph.output("mask", mask, 4)
    for at, attention in enumerate(model.decoder.cross_attentions()):
        keys, values = layers.projections(graph, attention.project, x, 2)
        graph.output(f"keys_{at}", layers.by_head(graph, keys, attention.heads, keys=True), 4)
        graph.output(f"values_{at}", layers.by_head(graph, values, attention.heads), 4)
    return graph


def _self_attention(graph: Graph, attention: Any, mask: str, x: str) -> str:
    scale, heads = layers.query_scale(attention), attention.heads
    queries, keys, values = layers.projections(graph, attention.project, x, 3, scale)
    keys, values = (
        layers.by_head(graph, keys, heads, keys=True),
        layers.by_head(graph, values, heads),
    )
    return layers.attended(graph, attention, queries, keys, values, mask)


def _convolution(graph: Graph, conv: Any, padding: str, x: str) -> str:
    values, kernels = layers.values_and_kernels(graph, conv, x)
    values = graph("Where", graph("Unsqueeze", padding, [2]), 0.0, values)
    padded = graph("Pad", values, [0, conv.left, 0, 0, conv.taps - 1 - conv.left, 0])
    starts = graph("Range", 0, graph("Gather", graph("Shape", x), 1), 1)
    places = graph("Add", graph("Unsqueeze", starts, [1]), list(range(conv.taps)))
    size = conv.output.in_features // conv.heads
    windows = graph(
        "Reshape", graph("Gather", padded, places, axis=1), [-1, conv.taps, conv.heads, size]
    )
    mixed = graph("MatMul", kernels, graph("Transpose", windows, perm=[0, 2, 1, 3]))
    return graph.linear(conv.output, graph("Reshape", mixed, graph("Shape", x)))
