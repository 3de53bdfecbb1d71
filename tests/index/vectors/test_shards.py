import os
import shutil
from dataclasses import replace

import faiss
import numpy as np
import pytest

from graphs.codebook import codebook
from graphs.regions.distance import index_form
from index.ingest import adding
from index.isolation import isolated
from index.vectors import inventory, shards
from index.vectors.codecs import REGIONS, STRUCTURES
from index.vectors.families import GRAPH
from retrieval import Collection
from retrieval.collection import searcher_of
from tests.tools import names, ranking


def test_shards_are_compacted_and_large_ones_are_left_alone(empty, demo, monkeypatch):
    monkeypatch.setattr(adding, "LONGEST_TAIL", 1)
    monkeypatch.setattr(shards, "SMALL_SHARDS", 2)
    for number in range(19):
        empty.add(demo.scene(number), f"{number:02}")
    sizes = [row["pictures"] for row in empty.sql("SELECT pictures FROM shards ORDER BY first")]
    assert sizes == [8, 8, 2, 1]
    assert [empty.search(demo.scene(number))[0].path for number in (0, 9, 18)] == ["00", "09", "18"]


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[-40] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("harm", [os.remove, flip_a_bit, lambda path: os.truncate(path, 0)])
@pytest.mark.parametrize("kind", [index.name for index in GRAPH.indexes])
def test_a_harmed_faiss_file_is_rebuilt_without_the_originals(small, folder, demo, harm, kind):
    expected = ranking(small.search(demo.scene(3)))
    small.close()
    shutil.rmtree(folder)
    harm(next(small.path.glob(f"faiss/*.{kind}.faiss")))
    with Collection(small.path) as again:
        assert "contourdb rebuild" in again.check()[0]
        assert ranking(again.search(demo.scene(3))) == expected
        assert again.check() == []


def test_stale_faiss_files_are_noticed(small, folder, demo, tmp_path):
    shutil.copytree(small.path / "faiss", tmp_path / "old")
    shutil.copy(demo.scene(9), folder / "new.jpg")
    small.index()
    shutil.rmtree(small.path / "faiss")
    (tmp_path / "old").rename(small.path / "faiss")
    assert names(small.search(demo.scene(9)))[0] == "new.jpg"


def test_damage_that_only_a_merge_notices_loses_no_picture(small, folder, demo, monkeypatch):
    monkeypatch.setattr(inventory, "SMALL", 0)
    status = (path := next(small.path.glob("faiss/*.turned.faiss"))).stat()
    flip_a_bit(path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    for number in (8, 9):
        shutil.copy(demo.scene(number), folder)
        small.index()
    assert (len(small.search(demo.scene(0), 20)), small.check()) == (8, [])


def test_a_new_index_is_derived_for_an_existing_collection(small, folder, demo, monkeypatch):
    expected = ranking(small.search(demo.scene(3)))
    shutil.rmtree(folder)
    GRAPH.indexes.append(replace(GRAPH.indexes[0], name="later"))
    monkeypatch.setitem(inventory.INDEXES, "graph", (*inventory.GRAPH_INDEXES, "later"))
    try:
        with Collection(small.path) as again:
            assert (ranking(again.search(demo.scene(3))), again.check()) == (expected, [])
            again.index()
            assert (len(list(again.path.glob("faiss/*.later.faiss"))), again.check()) == (1, [])
    finally:
        GRAPH.indexes.pop()


@pytest.mark.parametrize(("count", "lists"), [(3, 1), (40, 30), (5000, 2)])
def test_scanning_the_lists_gives_the_neighbours_that_faiss_does(scenes, count, lists):
    searcher, (index,) = searcher_of([scenes]), scenes._snapshots.snapshot().indexes["structures"]
    probes = np.random.default_rng(0).permutation(codebook("structure_centres"))[:50] * np.float32(
        0.98
    )
    exact, named = index.search(probes, 20_000, params=faiss.SearchParametersIVF(nprobe=lists))
    for barred in ([], [1, 2, 30]):
        distances, ids = searcher.without(np.array(barred, int)).nearest(
            "structures", probes, count, lists
        )
        for row in range(len(probes)):
            allowed = (named[row] >= 0) & ~np.isin(named[row] >> STRUCTURES.shift, barred)
            found = ids[row] >= 0
            assert distances[row, found] == pytest.approx(exact[row, allowed][:count], abs=2e-3)
            assert np.isin(ids[row, found], named[row, allowed]).all()


def test_a_narrow_search_gets_every_region_of_its_pictures_however_far_they_are(scenes):
    whole = searcher_of([scenes])
    first, second, *_ = pictures = whole.pictures().tolist()
    graphs = dict(whole.graphs([first, second]))
    narrow = whole.without(np.setdiff1d(pictures, [second]))
    count, lists = len(graphs[second].regions), len(codebook("region_centres"))
    _, ids = narrow.nearest("regions", index_form(graphs[first].regions), count, lists)
    assert count > 8
    assert (np.sort(ids) == (second << REGIONS.shift) + np.arange(count)).all()


def test_workers_derive_the_same_files_as_threads(empty, folder, monkeypatch):
    def files():
        return {
            path.name.partition(".")[2]: path.read_bytes() for path in empty.path.glob("faiss/*")
        }

    empty.index(folder)
    before, asked = files(), []
    monkeypatch.setattr("index.vectors.shards.MANY", 1)
    monkeypatch.setattr(
        "index.vectors.shards.isolated", lambda *given: asked.append(1) or isolated(*given)
    )
    empty.rebuild()
    assert asked
    assert files() == before
