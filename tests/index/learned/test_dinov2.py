import os
import subprocess
import sys

import numpy as np
import pytest

from index.decoding.reading import read_picture
from index.ingest import batches
from index.learned import models
from index.learned.dinov2 import model_input
from index.learned.models import identified, load_encoder
from retrieval import InputError
from tests.tools import names, ranking

hub = pytest.importorskip("huggingface_hub")


@pytest.fixture(scope="module")
def weights():
    try:
        return models.weights_file("dinov2-small", download=True)
    except InputError as error:
        pytest.skip(str(error))


def reference(path, pixels, positions):
    """DINOv2's forward pass, written plainly from its weights."""
    from safetensors.numpy import load_file
    from scipy.special import erf, softmax

    held = load_file(path)

    def dense(values, name):
        return (
            values @ held[f"{name}.weight"].reshape(len(held[f"{name}.bias"]), -1).T
            + held[f"{name}.bias"]
        )

    def norm(values, name):
        values = (values - values.mean(-1, keepdims=True)) / np.sqrt(
            values.var(-1, keepdims=True) + 1e-6
        )
        return values * held[f"{name}.weight"] + held[f"{name}.bias"]

    patches = [
        pixels[y : y + 14, x : x + 14].transpose(2, 0, 1).ravel()
        for y in range(0, len(pixels), 14)
        for x in range(0, pixels.shape[1], 14)
    ]
    first = held["embeddings.cls_token"][0] + held["embeddings.position_embeddings"][0, :1]
    tokens = np.vstack(
        [first, dense(np.array(patches), "embeddings.patch_embeddings.projection") + positions]
    )
    for name in (f"encoder.layer.{layer}" for layer in range(12)):
        query, key, value = (
            dense(norm(tokens, f"{name}.norm1"), f"{name}.attention.attention.{part}")
            .reshape(-1, 6, 64)
            .swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        mixed = (
            (softmax(query @ key.swapaxes(1, 2) / 8, axis=-1) @ value)
            .swapaxes(0, 1)
            .reshape(-1, 384)
        )
        tokens = (
            tokens
            + dense(mixed, f"{name}.attention.output.dense") * held[f"{name}.layer_scale1.lambda1"]
        )
        hidden = dense(norm(tokens, f"{name}.norm2"), f"{name}.mlp.fc1")
        tokens = (
            tokens
            + dense(hidden * (1 + erf(hidden * 0.5**0.5)) / 2, f"{name}.mlp.fc2")
            * held[f"{name}.layer_scale2.lambda1"]
        )
    return norm(tokens[0], "layernorm")


def test_the_quantised_graph_agrees_with_a_plain_forward_pass(weights, demo):
    rgb, loaded = read_picture(demo.scene(0)).rgb, load_encoder(identified("dinov2-small"))
    pixels = model_input(rgb)
    exact = reference(
        weights, pixels, loaded._grid_positions(len(pixels) // 14, pixels.shape[1] // 14)[0]
    )
    assert loaded.embed(rgb) @ exact / np.linalg.norm(exact) > 0.97


def test_adding_a_model_only_embeds_resumes_and_is_remembered(weights, small, demo, monkeypatch):
    monkeypatch.setattr(batches, "COMMIT_SECONDS", 0)

    def interrupt(stage, done, total):
        if stage == "Embedding" and done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        small.index(model=weights.parent, progress=interrupt)
    report = small.index()
    assert (report.added, report.embedded, small.check()) == (0, 4, [])
    small.add(demo.scene(7), "frame")
    hit = small.search(demo.folder / "snapshot.jpg")[0]
    assert (hit.path, "model" in hit.sources, hit.confident) == ("frame", True, True)
    assert set(names(small.search(demo.drawing("key"), 4))) == {"0.jpg", "3.jpg", "4.jpg", "frame"}


@pytest.mark.parametrize("lacking", ["onnxruntime", "huggingface_hub", "safetensors"])
def test_without_the_extra_such_a_collection_is_searched_with_a_note(
    weights, small, demo, monkeypatch, lacking
):
    plain = ranking(small.search(demo.scene(0)))
    small.index(model="dinov2-small")
    monkeypatch.setattr(models, "_loaded", {})
    monkeypatch.setitem(sys.modules, lacking, None)
    hits = small.search(demo.scene(0))
    assert (ranking(hits), "learned extra" in hits.notes[0]) == (plain, True)
    assert small.index(demo.folder / "drawings").notes


def test_a_failed_download_says_so_and_changes_nothing(small, monkeypatch):
    def fail(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(models, "_loaded", {})
    monkeypatch.setattr(hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(hub, "hf_hub_download", fail)
    before = small.info()
    with pytest.raises(InputError, match="Could not download"):
        small.index(model="dinov2-small")
    assert small.info() == before


def test_a_folder_of_other_weights_is_refused(small, tmp_path):
    (tmp_path / "model.safetensors").write_text("rubbish")
    with pytest.raises(InputError, match="does not hold the weights"):
        small.index(model=tmp_path)


WATCHING = """
import os, sys
from index.learned.models import identified, load_encoder
told = []
def watch(event, details):
    if event == "import" and details[0] == "onnxruntime":
        told.append(os.environ.get("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(watch)
load_encoder(identified("dinov2-small"))
from huggingface_hub.utils import build_hf_headers
assert (told, "agent/" in build_hf_headers()["user-agent"]) == (["1"], False)
assert sys.modules["huggingface_hub.constants"].HF_HUB_DISABLE_TELEMETRY
"""


def test_the_libraries_telemetry_is_off_before_they_start(weights):
    plain = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    subprocess.run([sys.executable, "-c", WATCHING], env=plain, check=True)
