"""The graph `decoder.onnx`: one step of a search, for B sources of K beams each.

It takes the encoder's outputs; each beam's newest token, `tokens` [B, K]; the step's `position`
[1, 1]; each earlier `state_I`; and `rows` [B * K], the row of those that each beam continues.
It gives the `count` best `candidates` [B, K, count] with their `scores`, the score of `ending`
[B, K], and each `next_state_I`. Scores are log-probabilities, in nats.
"""

from functools import partial
from typing import Any

from rsl_fairseq.inference.conversion.onnx import layers
from rsl_fairseq.inference.conversion.onnx.graph import Graph
from rsl_fairseq.models.hybrid_rnmt import RecurrentDecoder
from rsl_fairseq.models.transformer import CausalAttention
from rsl_fairseq.text.dictionary import EOS


def decoder_graph(model: Any, temperature: float = 1.0) -> Graph:
    """Return the decoder's step of a Transformer, a DynamicConv or a hybrid."""
    step, decoder = _Step(graph := Graph()), model.decoder
    features = (step.recurrent if isinstance(decoder, RecurrentDecoder) else step.stack)(decoder)
    logits = graph("MatMul", features, decoder.output_projection.weight.T / temperature)
    log_probs = graph("LogSoftmax", logits)
    scores, tokens = graph.several("TopK", 2, log_probs, graph.input("count", [1], True), sorted=0)
    graph.output("scores", scores, 3)
    graph.output("candidates", tokens, 3, integers=True)
    graph.output("ending", graph("Gather", log_probs, EOS, axis=2), 2)
    return graph


class _Step:
    def __init__(self, graph: Graph) -> None:
        self.graph, self._states = graph, 0
        self._tokens = graph.input("tokens", ["B", "K"], integers=True)
        self._position = graph.input("position", [1, 1], integers=True)
        self._rows = graph.input("rows", ["R"], integers=True)
        self._mask = graph.input("mask", ["B", 1, 1, "S"])

    def stack(self, decoder: Any) -> str:
        graph = self.graph
        x = layers.embedded(graph, decoder.input.tokens, self._tokens, self._position)
        for at, layer in enumerate(decoder.layers):
            if isinstance(layer.mixer, CausalAttention):
                mixer = partial(self._self_attention, layer.mixer.attention)
            else:
                mixer = partial(self._convolution, layer.mixer.conv)
            x = layers.around(graph, layer.around_mixer, x, mixer)
            attention = partial(self._cross_attention, layer.attention, at)
            x = layers.around(graph, layer.around_attention, x, attention)
            x = layers.feed_forward(graph, layer, x)
        return graph.norm(decoder.norm, x)

    def recurrent(self, decoder: Any) -> str:
        graph = self.graph
        first, *others = zip(decoder.layers, decoder.norms, strict=True)
        x = self._lstm(*first, layers.embedded(graph, decoder.tokens, self._tokens))
        context = self._cross_attention(decoder.attention, 0, x)
        for layer in others:
            x = graph("Add", x, self._lstm(*layer, graph("Concat", x, context, axis=2)))
        return graph.norm(
            decoder.norm, graph.linear(decoder.combine, graph("Concat", x, context, axis=2))
        )

    def _state(self, *shape: int | str) -> tuple[str, str]:
        """A new state as this step's beams find it, and the name of its next value."""
        name, self._states = f"state_{self._states}", self._states + 1
        earlier = self.graph.input(name, ["rows", *shape])
        return self.graph("Gather", earlier, self._rows), f"next_{name}"

    def _history(self, newest: str, heads: int, size: int, length: int | str) -> tuple[str, str]:
        """[B * K, H, length + 1, d], which ends in `newest` [B, K, D]; and its next name."""
        earlier, name = self._state(heads, length, size)
        newest = self.graph("Reshape", newest, [-1, heads, 1, size])
        return self.graph("Concat", earlier, newest, axis=2), name

    def _self_attention(self, attention: Any, x: str) -> str:
        graph, heads = self.graph, attention.heads
        size, scale = attention.output.in_features // heads, layers.query_scale(attention)
        queries, *newest = layers.projections(graph, attention.project, x, 3, scale)
        keys, values = histories = [self._history(each, heads, size, "steps") for each in newest]
        for history, name in histories:
            graph.output(name, history, 4)
        scores = graph("MatMul", keys[0], graph("Reshape", queries, [-1, heads, size, 1]))
        weights = graph("Softmax", graph("Reshape", scores, [0, 0, 1, -1]))
        mixed = graph("Reshape", graph("MatMul", weights, values[0]), graph("Shape", x))
        return graph.linear(attention.output, mixed)

    def _convolution(self, conv: Any, x: str) -> str:
        graph, size = self.graph, conv.output.in_features // conv.heads
        values, kernels = layers.values_and_kernels(graph, conv, x)
        window, name = self._history(values, conv.heads, size, conv.taps - 1)
        graph.output(name, graph("Slice", window, [1], [conv.taps], [2]), 4)
        mixed = graph("Reshape", graph("MatMul", kernels, window), graph("Shape", x))
        return graph.linear(conv.output, mixed)

    def _cross_attention(self, attention: Any, at: int, x: str) -> str:
        graph, heads = self.graph, attention.heads
        size = attention.output.in_features // heads
        keys = graph.input(f"keys_{at}", ["B", heads, size, "S"])
        values = graph.input(f"values_{at}", ["B", heads, "S", size])
        (queries,) = layers.projections(graph, attention.query, x, 1, layers.query_scale(attention))
        return layers.attended(graph, attention, queries, keys, values, self._mask)

    def _lstm(self, layer: Any, norm: Any, x: str) -> str:
        graph, width = self.graph, layer.lstm.hidden_size
        input_weight, hidden_weight, input_bias, hidden_bias = layer.lstm.parameters()
        (hidden, next_hidden), (cell, next_cell) = self._state(width), self._state(width)
        flat = graph("Reshape", x, [-1, layer.lstm.input_size])
        gates = graph("Gemm", flat, input_weight.T, input_bias + hidden_bias)
        gates = graph("Gemm", hidden, hidden_weight.T, gates)
        admit, keep, candidate, emit = graph.several("Split", 4, gates, axis=1)
        admitted = graph("Mul", graph("Sigmoid", admit), graph("Tanh", candidate))
        cell = graph("Add", graph("Mul", graph("Sigmoid", keep), cell), admitted)
        hidden = graph("Mul", graph("Sigmoid", emit), graph("Tanh", cell))
        graph.output(next_hidden, hidden, 2)
        graph.output(next_cell, cell, 2)
        shape = graph("Concat", graph("Shape", self._tokens), [width], axis=0)
        return graph.norm(norm, graph("Reshape", hidden, shape))
