import shutil

import cv2
import numpy as np
import pytest

from graphs.arrays import unit_rows
from index.learned import models
from index.learned.encoder import Architecture
from retrieval import Collection, search_collections
from tests.tools import names

safetensors = pytest.importorskip("safetensors.numpy")


class Projection:
    """A model of any dimension: a linear map of a 4 x 4 copy of the picture."""

    name = "projection"

    def __init__(self, weights):
        self.map = safetensors.load_file(weights)["map"]

    def embed(self, rgb, alone=False):
        small = cv2.resize(rgb, (4, 4), interpolation=cv2.INTER_AREA).ravel() - np.float32(128)
        return unit_rows(small @ self.map)


@pytest.fixture
def weights(tmp_path, monkeypatch):
    added = Architecture("projection", "", "", "", lambda shapes: "map" in shapes, Projection)
    monkeypatch.setattr(models, "ARCHITECTURES", [*models.ARCHITECTURES, added])
    monkeypatch.setattr(models, "_loaded", {})
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def write(name, dimensions, seed=0):
        (folder := tmp_path / name).mkdir(exist_ok=True)
        values = np.random.default_rng(seed).normal(size=(48, dimensions)).astype(np.float32)
        safetensors.save_file({"map": values}, folder / "model.safetensors")
        return folder

    return write


@pytest.fixture
def other(tmp_path, demo):
    with Collection(tmp_path / "other") as collection:
        yield collection


@pytest.mark.parametrize("dimensions", [5, 768])
def test_a_model_may_have_any_dimension(small, demo, weights, dimensions):
    assert small.index(model=weights("one", dimensions)).embedded == 6
    hit = small.search(demo.scene(2))[0]
    assert (names([hit]), "model" in hit.sources, small.check()) == (["2.jpg"], True, [])


def test_another_model_replaces_the_embeddings_and_a_moved_one_keeps_them(small, demo, weights):
    small.index(model=weights("one", 8))
    assert small.index(model=weights("moved", 8)).embedded == 0
    assert small.index(model=weights("two", 12)).embedded == 6
    assert small.sql("SELECT DISTINCT length(vector) bytes FROM embeddings") == [{"bytes": 24}]
    assert (small.search(demo.scene(2)).notes, small.check()) == ([], [])


def test_weights_that_change_in_their_folder_are_not_mixed_in(small, folder, demo, weights):
    small.index(model=weights("one", 8))
    weights("one", 8, seed=1)
    models._loaded.clear()
    shutil.copy(demo.scene(9), folder)
    assert "has changed" in small.index().notes[0]
    assert "has changed" in small.search(demo.scene(2)).notes[0]
    assert small.info()["embeddings"] == 6


@pytest.mark.parametrize("same", [True, False])
def test_two_collections_share_embeddings_only_under_one_model(
    small, other, demo, weights, caplog, same
):
    small.index(model=weights("one", 8))
    other.index(demo.folder / "drawings", model=weights("two", 8, seed=int(not same)))
    (hits,) = search_collections([small, other], [demo.scene(2)])
    assert ("model" in hits[0].sources, "different" in "".join(hits.notes)) == (same, not same)
    small.merge(other)
    assert (small.info()["embeddings"], "different models" in caplog.text) == (
        6 + 8 * same,
        not same,
    )
    small.index()
    assert small.info()["embeddings"] == 14
