"""The graphs of DINOv2 and of SigLIP's two towers."""

from pathlib import Path

import numpy as np
from safetensors import safe_open

from index.learned.transformer import Builder, Design

_DINOV2 = Design(
    ("norm1", "norm2"),
    (
        "attention.attention.query",
        "attention.attention.key",
        "attention.attention.value",
        "attention.output.dense",
    ),
    "Gelu",
    0.5,
    ("layer_scale1.lambda1", "layer_scale2.lambda1"),
)
_SIGLIP = Design(
    ("layer_norm1", "layer_norm2"),
    ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "self_attn.out_proj"),
    "FastGelu",
    0.75,
    by_token=True,
)


def _start(path: Path, design: Design, quantised: bool, stem: str) -> tuple[Builder, int]:
    """A builder that reads each tensor as it is needed, and how many layers there are."""
    tensors = safe_open(path, "numpy")
    names = tensors.keys()
    count = sum(name.startswith(stem) and name.endswith(".mlp.fc1.bias") for name in names)
    return Builder(
        lambda name: tensors.get_tensor(name).astype(np.float32), design, quantised
    ), count


def dinov2(path: Path, quantised: bool) -> bytes:
    """From flattened patches and their position embeddings to the class token."""
    builder, count = _start(path, _DINOV2, quantised, stem := "encoder.layer")
    first = builder.tensor("embeddings.cls_token")
    first = first + builder.tensor("embeddings.position_embeddings")[:, :1]
    projection = builder.weights("embeddings.patch_embeddings.projection")
    tokens = builder.node("Add", builder.exact("patches", projection), "positions")
    tokens = builder.layers(builder.node("Concat", first, tokens, axis=1), stem, count, only=0)
    widths = {"patches": len(projection[0]), "positions": first.size}
    return builder.finish(widths, builder.norm(tokens, "layernorm"))


def siglip_pictures(path: Path, quantised: bool) -> bytes:
    """From flattened patches to what a learned probe gathers from their tokens, as the first row.

    Each further row is what it would gather from one token alone.
    """
    builder, count = _start(path, _SIGLIP, quantised, stem := "vision_model.encoder.layers")
    projection = builder.weights("vision_model.embeddings.patch_embedding")
    positions = builder.tensor("vision_model.embeddings.position_embedding.weight")
    tokens = builder.exact("patches", (projection[0], projection[1] + positions))
    tokens, folded = builder.normed(
        builder.layers(tokens, stem, count), "vision_model.post_layernorm"
    )
    head = "vision_model.head"
    query, key, value = zip(
        np.split(builder.tensor(f"{head}.attention.in_proj_weight").T, 3, axis=1),
        np.split(builder.tensor(f"{head}.attention.in_proj_bias"), 3),
        strict=True,
    )
    probe = builder.tensor(f"{head}.probe") @ query[0] + query[1]
    keys, values = (builder.dense(tokens, folded(part)) for part in (key, value))
    gathered = builder.attend(probe, keys, values, probe.size)
    outward = builder.weights(f"{head}.attention.out_proj")
    rows = (
        builder.perceptron(one, f"{head}.layernorm", f"{head}.mlp")
        for one in (builder.exact(gathered, outward), builder.dense(values, outward))
    )
    output = builder.node("Concat", *rows, axis=1)
    return builder.finish({"patches": len(projection[0])}, output)


def siglip_words(path: Path, quantised: bool) -> bytes:
    """From rows of the vocabulary table to the last token."""
    builder, count = _start(path, _SIGLIP, quantised, stem := "text_model.encoder.layers")
    positions = builder.tensor("text_model.embeddings.position_embedding.weight")
    tokens = builder.layers(builder.node("Add", "tokens", positions), stem, count, only=-1)
    last = builder.norm(tokens, "text_model.final_layer_norm")
    output = builder.exact(last, builder.weights("text_model.head"))
    return builder.finish({"tokens": positions.shape[1]}, output)
