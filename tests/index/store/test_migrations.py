import json
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from graphs.contours.boundaries import boundary_probability
from graphs.packing import pack
from index.learned import models
from index.learned.models import identified, load_encoder
from index.parallel import threads
from index.store import database
from index.store.layout import DATABASE_FILE
from index.store.migrations import FORMAT_VERSION, MIGRATIONS
from retrieval import Collection, CollectionError, InputError, search_collections
from tests.conftest import ROOT
from tests.formats import write
from tests.tools import names, overlap, read_only

RELEASED = sorted(path.parent for path in ROOT.glob("tests/formats/*/expected.json"))
OLDER = [path for path in RELEASED if int(path.name) < FORMAT_VERSION]

KILLED_AT_STEP = """
import os, sys
from retrieval import Collection
def progress(stage, done, total):
    if "Upgrading" in stage and done == int(sys.argv[2]):
        os.kill(os.getpid(), 9)
Collection(sys.argv[1]).rebuild(progress)
"""


@pytest.fixture(params=OLDER, ids=lambda path: f"format {path.name}")
def released(request):
    return request.param


@pytest.fixture
def old(released, tmp_path):
    return shutil.copytree(released / "collection", tmp_path / "old")


@pytest.fixture
def expected(released):
    return json.loads((released / "expected.json").read_text())


@pytest.fixture
def no_model(monkeypatch):
    monkeypatch.setattr(models, "_loaded", {})
    monkeypatch.setitem(sys.modules, "safetensors", None)


def assert_hits(found, wanted):
    """Those that show the query, and their boxes. Scores are no part of the format."""
    for name, hits in wanted.items():
        firm, showing = (3, 4) if name == "key" else (1, 1)  # four pictures show a key
        boxes = {(path, page): box for path, page, _, box in found[name][:showing]}
        for path, page, _, box in hits[:firm]:
            assert overlap(boxes[path, page], box) > 0.85


def schema(folder):
    with closing(sqlite3.connect(folder / DATABASE_FILE)) as db:
        rows = db.execute("SELECT name, sql FROM sqlite_master WHERE sql NOT NULL").fetchall()
    return {name: re.sub(r'[\s"]', "", sql) for name, sql in rows}


@pytest.mark.parametrize("released", RELEASED[-1:])
def test_the_latest_release_is_read_whole(old, expected, empty, no_model):
    with Collection(old) as collection:
        assert (write.contents(collection), collection.check()) == (expected["contents"], [])
        assert_hits(write.hits(collection, 4), expected["without the model"])
        collection.index()
    assert schema(old) == schema(empty.path)


def test_it_is_read_unchanged_and_the_first_write_migrates_it(old, expected, empty, no_model):
    before = (old / DATABASE_FILE).read_bytes()
    with Collection(old) as collection, Collection(old) as reader:
        for migrated in (False, True):
            assert (reader.info()["format"] == FORMAT_VERSION) == migrated
            stored = (path.read_bytes() for path in old.glob("*.sqlite*") if "shm" not in path.name)
            assert (b"".join(stored) != before) == migrated
            assert (write.contents(reader), reader.check()) == (expected["contents"], [])
            assert_hits(write.hits(reader, 4), expected["without the model"])
            assert "data:image/jpeg" in reader.search(write.queries()["page"])[0]._repr_html_()
            assert collection.index().offline == ["/pictures"]
    assert schema(old) == schema(empty.path)


@pytest.mark.parametrize("released", RELEASED[:1])
def test_its_links_are_made_again_and_no_old_duplicate_is_trusted(old, expected):
    with Collection(old) as collection:
        assert collection.sql("SELECT * FROM links WHERE kind = 'duplicate'") == []
        assert (collection.groups(update=False).waiting, collection.groups().waiting) == (6, 0)
        assert len(collection.sql("SELECT * FROM links")) == expected["contents"]["links"]


@pytest.mark.parametrize("released", RELEASED[1:2])
def test_duplicates_that_were_judged_by_their_pixels_alone_are_not_trusted(old):
    kinds = "SELECT kind FROM links ORDER BY 1"
    with closing(sqlite3.connect(old / DATABASE_FILE)) as db:
        assert db.execute(kinds).fetchone() == ("duplicate",)
    with Collection(old) as collection:
        before = collection.sql(kinds)
        collection.index()
        assert (before[0], collection.sql(kinds)) == ({"kind": "edit"}, before)
        assert not collection._store.links.are_current()


def test_other_boundary_networks_are_not_mixed_in(small, demo, tmp_path, monkeypatch, caplog):
    pictures = small._store.pictures
    right = pictures.graph(1)
    pictures.repack(1, pack(replace(right, boundary=right.boundary / 2)))
    monkeypatch.setattr(database, "boundaries_identity", lambda: "refitted")
    with Collection(small.path) as stale, Collection(tmp_path / "new") as new:
        assert "contourdb rebuild" in caplog.text
        for mix in (lambda: stale.add(demo.scene(9), "key"), lambda: new.merge(stale)):
            with pytest.raises(CollectionError, match="other boundary networks"):
                mix()
        stale.rebuild()
        assert np.allclose(pictures.graph(1).boundary, right.boundary, atol=0.02)
        assert new.merge(stale) == 6


def test_its_embeddings_still_serve(old, expected):
    try:
        load_encoder(identified("dinov2-small"))
    except InputError as error:
        pytest.skip(str(error))
    with Collection(old) as collection:
        assert collection.index().notes == []
        assert write.contents(collection) == expected["contents"]
        for name, query in write.queries().items():  # a model's scores are no part of the format
            first, (path, page, _, box) = (
                collection.search(query)[0],
                expected["with the model"][name][0],
            )
            assert (first.path, first.page) == (path, page)
            assert "model" in first.sources or first.mode == "shape"  # which scans so few
            assert first.matches[0].box == pytest.approx(box, abs=4)


def test_on_read_only_media_it_is_searched_and_backed_up(old, demo, tmp_path):
    before = {path: path.is_file() and path.read_bytes() for path in old.rglob("*")}
    with read_only(old) as run:
        assert run("search", demo.scene(3), "--db", old, "--paths").stdout.startswith("camera/1\n")
        assert run("backup", tmp_path / "copy", "--db", old).returncode == 0
        assert "read-only" in run("index", "--db", old).stderr
    assert {path: path.is_file() and path.read_bytes() for path in old.rglob("*")} == before
    with Collection(tmp_path / "copy") as copy:
        assert (len(copy), copy.check()) == (6, [])


def test_it_can_be_merged_and_searched_beside_a_new_one(old, small, demo, no_model):
    before = (old / DATABASE_FILE).read_bytes()
    with Collection(old) as collection:
        (hits,) = search_collections([small, collection], [demo.scene(3)], 2)
    assert set(names(hits)) == {"3.jpg", "1"}
    assert (small.merge(old), small.info()["embeddings"], small.check()) == (6, 6, [])
    assert (old / DATABASE_FILE).read_bytes() == before


@pytest.mark.parametrize("late", [False, True])
def test_a_kill_during_a_migration_leaves_the_old_format_whole(old, released, expected, late):
    step = len(MIGRATIONS[int(released.name) - 1].statements) + 1 if late else 2
    run = subprocess.run([sys.executable, "-c", KILLED_AT_STEP, old, str(step)])
    with Collection(old) as collection:
        assert (run.returncode, schema(old)) == (-9, schema(released / "collection"))
        collection.rebuild()
        assert (write.contents(collection), collection.check()) == (expected["contents"], [])


def test_another_codebook_is_refused(old, empty, monkeypatch):
    monkeypatch.setattr(database, "codebook_identity", lambda: "refitted")
    for folder in (old, empty.path):
        with pytest.raises(CollectionError, match="another codebook"):
            Collection(folder)


def test_rebuild_stores_the_boundaries_that_old_graphs_lack(old, no_model):
    with Collection(old) as collection:
        pictures = collection._store.pictures
        before = list(map(pictures.graph, pictures.held()))
        collection.rebuild()
        assert collection.check() == []
        for was, now in zip(before, map(pictures.graph, pictures.held()), strict=True):
            with threads():  # as it is stored: on several threads BLAS rounds differently
                assert np.array_equal(now.boundary, boundary_probability(was))
            assert pack(replace(now, boundary=was.boundary)) == pack(was)
