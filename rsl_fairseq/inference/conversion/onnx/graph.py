"""Writing an ONNX graph, one operator at a time."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from torch import Tensor, nn

_OPSET, _IR_VERSION = 17, 8  # those of onnxruntime 1.13


class Graph:
    """A value is the name of an operator's output. Tensors, lists and numbers become constants."""

    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []

    def input(self, name: str, shape: Sequence[int | str], integers: bool = False) -> str:
        """Declare an input. An axis of varying size has a name in place of a number."""
        self._inputs.append(_declared(name, shape, integers))
        return name

    def output(self, name: str, value: str, axes: int, integers: bool = False) -> None:
        """Declare `value` as an output."""
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(_declared(name, [None] * axes, integers))

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        return self.several(operator, 1, *operands, **attributes)[0]

    def several(self, operator: str, count: int, *operands: Any, **attributes: Any) -> list[str]:
        """Add an operator that has `count` outputs."""
        names = [f"{operator}_{len(self._nodes)}_{at}" for at in range(count)]
        inputs = list(map(self._named, operands))
        self._nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return names

    def linear(self, layer: nn.Linear, x: str) -> str:
        """Add a linear layer."""
        x = self("MatMul", x, layer.weight.T)
        return x if layer.bias is None else self("Add", x, layer.bias)

    def norm(self, layer: Any, x: str) -> str:
        """Add a layer norm, unless `layer` is the identity."""
        if not isinstance(layer, nn.LayerNorm):
            return x
        return self("LayerNormalization", x, layer.weight, layer.bias, epsilon=layer.eps)

    def save(self, path: Path) -> None:
        """Write the graph, with its constants, as one file."""
        parts = self._inputs, self._outputs, self._constants
        graph = helper.make_graph(self._nodes, path.stem, *parts)
        opsets = [helper.make_opsetid("", _OPSET)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION), path)

    def _named(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value.detach() if isinstance(value, Tensor) else value)
        array = array.astype(np.int64 if array.dtype.kind == "i" else np.float32)
        self._constants.append(numpy_helper.from_array(array, f"constant_{len(self._constants)}"))
        return str(self._constants[-1].name)


def _declared(name: str, shape: Sequence[int | str | None], integers: bool) -> Any:
    kind = onnx.TensorProto.INT64 if integers else onnx.TensorProto.FLOAT
    return helper.make_tensor_value_info(name, kind, shape)
