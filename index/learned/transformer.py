"""Building a transformer's ONNX graph from its published weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from graphs.arrays import Floats
from index.learned.encoder import HEAD_WIDTH

EPSILON = 1e-6
LARGEST_WEIGHT = 63  # 7 bits: AVX2's 8-bit multiply-add saturates on more

Dense = tuple[Floats, Floats]  # (inputs, outputs), and the bias


@dataclass(frozen=True, slots=True)
class Design:
    """What a model calls the parts of a layer, and how it differs from others."""

    norms: tuple[str, str]
    attention: tuple[str, str, str, str]  # query, key, value and output
    activation: str
    smoothing: float  # the power of a layer norm's gain that is applied before quantising
    gains: tuple[str, str] | None = None  # on what attention and the perceptron add
    by_token: bool = False  # a few tokens are far larger than the rest, so each gets its own scale


class Builder:
    def __init__(self, tensor: Callable[[str], Floats], design: Design, quantised: bool) -> None:
        self.tensor, self._design, self._quantised = tensor, design, quantised
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def node(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                name = f"constant{len(self._constants)}"
                self._constants.append(numpy_helper.from_array(value, name))
            names.append(value if isinstance(value, str) else name)
        output = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def weights(self, name: str, gain: str | None = None) -> Dense:
        weight, bias = self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")
        factor = self.tensor(gain) if gain else np.float32(1)
        return weight.reshape(len(bias), -1).T * factor, bias * factor

    def exact(self, value: str, dense: Dense) -> str:
        return self.node("Add", self.node("MatMul", value, dense[0]), dense[1])

    def dense(self, value: str, dense: Dense, by_token: bool = False) -> str:
        if not self._quantised:
            return self.exact(value, dense)
        weight, bias = dense
        scale = np.abs(weight).max(axis=0) / np.float32(LARGEST_WEIGHT) + np.float32(1e-12)
        steps = np.rint(weight / scale).astype(np.int8)
        product = partial(self.node, "DynamicQuantizeMatMul", domain="com.microsoft")
        if not by_token:
            return product(value, steps, scale, "", bias)
        top = self.node("Max", self.node("ReduceMax", value, axes=[-1]), np.array(0.2, np.float32))
        scaled = product(self.node("Div", value, top), steps, scale)
        return self.node("Add", self.node("Mul", scaled, top), bias)

    def norm(self, value: str, name: str) -> str:
        gain, shift = self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")
        return self.node("LayerNormalization", value, gain, shift, epsilon=EPSILON)

    def normed(self, value: str, name: str) -> tuple[str, Callable[[Dense], Dense]]:
        """A layer norm that leaves its bias and part of its gain to the dense layers after it."""
        gain, shift = self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")
        kept = np.maximum(np.abs(gain), np.float32(1e-3)) ** np.float32(self._design.smoothing)
        return (
            self.node("LayerNormalization", value, kept, epsilon=EPSILON),
            lambda dense: (dense[0] * (gain / kept)[:, None], dense[1] + shift @ dense[0]),
        )

    def token(self, tokens: str, place: int | None) -> str:
        if place is None:
            return tokens
        return self.node("Gather", tokens, np.array([place]), axis=1)

    def attend(self, query: str | Floats, key: str, value: str, width: int) -> str:
        heads = max(width // HEAD_WIDTH, 1)
        return self.node(
            "MultiHeadAttention", query, key, value, num_heads=heads, domain="com.microsoft"
        )

    def perceptron(self, tokens: str, norm: str, name: str, gain: str | None = None) -> str:
        """A layer's MLP block, with its residual connection."""
        normed, folded = self.normed(tokens, norm)
        hidden = self.dense(normed, folded(self.weights(f"{name}.fc1")))
        hidden = self.node(self._design.activation, hidden, domain="com.microsoft")
        added = self.dense(hidden, self.weights(f"{name}.fc2", gain), self._design.by_token)
        return self.node("Add", tokens, added)

    def layers(self, tokens: str, stem: str, count: int, only: int | None = None) -> str:
        """Add `count` layers. If `only` names a token, the last layer computes just that one."""
        for number in range(count):
            tokens = self._layer(tokens, f"{stem}.{number}", only if number == count - 1 else None)
        return tokens

    def _layer(self, tokens: str, name: str, only: int | None) -> str:
        design = self._design
        gains = [f"{name}.{gain}" for gain in design.gains] if design.gains else [None, None]
        normed, folded = self.normed(tokens, f"{name}.{design.norms[0]}")
        query, key, value = (
            self.dense(self.token(normed, place), folded(self.weights(f"{name}.{part}")))
            for part, place in zip(design.attention, (only, None, None), strict=False)
        )
        output = self.weights(f"{name}.{design.attention[3]}", gains[0])
        attended = self.dense(self.attend(query, key, value, len(output[1])), output)
        tokens = self.node("Add", self.token(tokens, only), attended)
        return self.perceptron(tokens, f"{name}.{design.norms[1]}", f"{name}.mlp", gains[1])

    def finish(self, widths: dict[str, int], output: str) -> bytes:
        """The serialised ONNX model. Each input is (1, any number of tokens, its width)."""
        inputs = [
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, "count", width])
            for name, width in widths.items()
        ]
        outputs = [helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)]
        graph = helper.make_graph(self._nodes, "tower", inputs, outputs, self._constants)
        operators = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=operators, ir_version=8)
        return bytes(model.SerializeToString())
