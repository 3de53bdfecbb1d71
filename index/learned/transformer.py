"""DINOv2-small as an ONNX graph, built from its published weights."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

from graphs.arrays import Floats

LAYERS = 12
HEADS = 6
EPSILON = 1e-6
LARGEST_WEIGHT = 63  # 7 bits: AVX2's 8-bit multiply-add saturates on more
SMOOTHING = 0.5  # power of a layer norm's gain that is moved into the next weights


class _Builder:
    def __init__(self, weights: dict[str, Floats], quantised: bool) -> None:
        self.weights, self.quantised = weights, quantised
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def node(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self.constants.append(
                    numpy_helper.from_array(value, f"constant{len(self.constants)}")
                )
            names.append(value if isinstance(value, str) else self.constants[-1].name)
        self.nodes.append(helper.make_node(kind, names, [f"value{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def dense(self, value: str, weight: Floats, bias: Floats, exact: bool = False) -> str:
        """`weight` is (inputs, outputs)."""
        if exact or not self.quantised:
            return self.node("Add", self.node("MatMul", value, weight), bias)
        scale = np.abs(weight).max(axis=0) / np.float32(LARGEST_WEIGHT) + np.float32(1e-12)
        steps = np.rint(weight / scale).astype(np.int8)
        return self.node(
            "DynamicQuantizeMatMul", value, steps, scale, "", bias, domain="com.microsoft"
        )

    def normed_dense(self, normed: str, norm: str, name: str) -> str:
        """A dense layer with the gain and bias of the layer norm before it folded in."""
        weight, bias = self.weights[f"{name}.weight"].T, self.weights[f"{name}.bias"]
        gain, shift = self.weights[f"{norm}.weight"], self.weights[f"{norm}.bias"]
        return self.dense(
            normed, weight * (gain / self.kept_gain(norm))[:, None], bias + shift @ weight
        )

    def kept_gain(self, norm: str) -> Floats:
        return np.maximum(np.abs(self.weights[f"{norm}.weight"]), np.float32(1e-3)) ** np.float32(
            SMOOTHING
        )

    def normalise(self, value: str, norm: str) -> str:
        return self.node("LayerNormalization", value, self.kept_gain(norm), epsilon=EPSILON)

    def scaled_dense(self, value: str, name: str, scale: str, exact: bool = False) -> str:
        factor = self.weights[f"{scale}.lambda1"]
        return self.dense(
            value,
            self.weights[f"{name}.weight"].T * factor,
            self.weights[f"{name}.bias"] * factor,
            exact,
        )

    def class_token(self, tokens: str) -> str:
        return self.node("Slice", tokens, np.array([0]), np.array([1]), np.array([1]))

    def layer(self, tokens: str, name: str, last: bool) -> str:
        """Only the class token leaves the last layer, so only it is computed there."""
        normed = self.normalise(tokens, f"{name}.norm1")
        sources = {
            "query": self.class_token(normed) if last else normed,
            "key": normed,
            "value": normed,
        }
        parts = [
            self.normed_dense(value, f"{name}.norm1", f"{name}.attention.attention.{part}")
            for part, value in sources.items()
        ]
        attended = self.node("MultiHeadAttention", *parts, num_heads=HEADS, domain="com.microsoft")
        attended = self.scaled_dense(
            attended, f"{name}.attention.output.dense", f"{name}.layer_scale1"
        )
        tokens = self.node("Add", self.class_token(tokens) if last else tokens, attended)
        hidden = self.normed_dense(
            self.normalise(tokens, f"{name}.norm2"), f"{name}.norm2", f"{name}.mlp.fc1"
        )
        hidden = self.node("Gelu", hidden, domain="com.microsoft")
        return self.node(
            "Add", tokens, self.scaled_dense(hidden, f"{name}.mlp.fc2", f"{name}.layer_scale2")
        )


def build_graph(path: Path, quantised: bool) -> bytes:
    """Inputs are flattened patches and their position embeddings; the output is the class token."""
    weights = {name: array.astype(np.float32) for name, array in load_file(path).items()}
    first = weights["embeddings.cls_token"] + weights["embeddings.position_embeddings"][:, :1]
    builder = _Builder(weights, quantised)
    projection = "embeddings.patch_embeddings.projection"
    weight = weights[f"{projection}.weight"].reshape(first.size, -1).T
    tokens = builder.dense("patches", weight, weights[f"{projection}.bias"], exact=True)
    tokens = builder.node("Concat", first, builder.node("Add", tokens, "positions"), axis=1)
    for layer in range(LAYERS):
        tokens = builder.layer(tokens, f"encoder.layer.{layer}", last=layer == LAYERS - 1)
    output = builder.node(
        "LayerNormalization",
        tokens,
        weights["layernorm.weight"],
        weights["layernorm.bias"],
        epsilon=EPSILON,
    )
    shapes: dict[str, list[int | str]] = {
        "patches": [1, "count", len(weight)],
        "positions": [1, "count", first.size],
        output: [1, 1, first.size],
    }
    ends = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
        for name, shape in shapes.items()
    ]
    graph = helper.make_graph(builder.nodes, "dinov2-small", ends[:2], ends[2:], builder.constants)
    operators = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    serialised: bytes = helper.make_model(
        graph, opset_imports=operators, ir_version=8
    ).SerializeToString()
    return serialised
