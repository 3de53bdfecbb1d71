import random
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from benchmarks import made
from graphs.tiling import OVERLAP, tile_boxes
from retrieval import Collection, InputError
from retrieval.collection import searcher_of
from tests.tools import badge, clutter, names, overlap

STAMPS = [(120, 1600, 208, 1688), (1000, 20, 1088, 108)]  # each 5% of the page's height


@pytest.fixture
def pages(tmp_path):
    (folder := tmp_path / "pages").mkdir()
    page = made.text_page(random.Random(0))
    for box in STAMPS:
        page.paste(badge().resize((88, 88)), box)
    page.save(folder / "stamped.png")
    made.text_page(random.Random(1)).save(folder / "plain.png")
    clutter(0).save(folder / "small.png")
    return folder


def stamped(collection, **options):
    return names(collection.search(badge(), mode="scene", confident=True, **options))


@given(st.integers(1, 9000), st.integers(1, 9000))
def test_tiles_cover_a_picture_and_overlap(width, height):
    boxes = np.array(tile_boxes(width, height))
    for axis, side in enumerate((width, height)):
        starts, stops = np.unique(boxes[:, [axis, axis + 2]], axis=0).T
        assert (starts[0], stops[-1]) == (0, side)
        assert (stops[:-1] - starts[1:] >= OVERLAP - 1).all()
        assert (stops - starts).max() <= 512 + OVERLAP


def test_detail_is_suggested_added_and_finds_each_stamp_in_one_hit(empty, pages):
    empty.index(pages)
    hits = empty.search(badge(), mode="scene", confident=True)
    assert (hits, "--detail" in hits.notes[0]) == ([], True)
    assert (empty.index(detail=True).detailed, empty.index().detailed) == (2, 0)
    hits = empty.search(badge(), mode="scene")
    assert (names(hits)[0], len(set(names(hits))), hits.notes) == ("stamped.png", len(hits), [])
    boxes = sorted(match.box for match in hits[0].matches if match.confident)
    assert all(overlap(*pair) > 0.7 for pair in zip(boxes, STAMPS, strict=True))
    assert ("detail" in hits[0].sources, len(empty), empty.check()) == (True, 3, [])
    assert stamped(empty, under=pages / "plain.png") == []


def test_it_is_remembered_moved_merged_and_turned_off(empty, pages, tmp_path):
    (pages / "stamped.png").rename(tmp_path / "later.png")
    empty.index(pages, detail=True)
    empty.relocate(pages, moved := pages.rename(tmp_path / "moved"))
    (inner := moved / "inner").mkdir()
    shutil.copy(tmp_path / "later.png", inner)
    assert (empty.index().detailed, stamped(empty)) == (1, ["later.png"])
    with Collection(tmp_path / "other") as other:
        other.merge(empty)
        assert (stamped(other), other.info()["roots"][0]["detail"]) == (["later.png"], True)
    with pytest.raises(InputError, match="Turn it off there"):
        empty.index(inner, detail=False)
    empty.index(moved, detail=False)
    assert (empty.info()["tiles"], searcher_of([empty]).tiles().indexed) == (0, 0)


def test_removing_a_picture_removes_its_tiles(empty, pages):
    empty.index(pages, detail=True)
    tiles = empty.info()["tiles"]
    empty.remove(pages / "stamped.png")
    assert (stamped(empty), 2 * empty.info()["tiles"], empty.check()) == ([], tiles, [])
    assert searcher_of([empty]).tiles().indexed == tiles // 2
    assert len(list(empty.path.glob("faiss/*.tile-turned.faiss"))) == 1


def test_a_damaged_tile_is_named_and_mended(empty, pages):
    empty.index(pages, detail=True)
    with closing(sqlite3.connect(empty.path / "contourdb.sqlite")) as db, db:
        db.execute("UPDATE tiles SET data = x'00'")
    assert (stamped(empty), len(empty.check())) == ([], 2)
    assert (empty.index().mended, stamped(empty), empty.check()) == (2, ["stamped.png"], [])


def test_a_scanned_pdf_is_read_past_its_points(empty, pages, tmp_path):
    (folder := tmp_path / "scans").mkdir()
    Image.open(pages / "stamped.png").save(folder / "scan.pdf", resolution=200)
    empty.index(folder, detail=True)
    boxes = sorted(
        one.box for one in empty.search(badge(), mode="scene")[0].matches if one.confident
    )
    assert overlap(boxes[0], np.multiply(STAMPS[0], 72 / 200)) > 0.7


@pytest.mark.parametrize("boxed", [False, True])
def test_a_find_across_tiles_is_boxed_whole_and_once(empty, tmp_path, boxed):
    (folder := tmp_path / "wide").mkdir()
    page, band = Image.new("RGB", (1400, 1000), "white"), clutter(0).crop((0, 100, 512, 260))
    page.paste(band.resize((640, 200)), true := (330, 400, 970, 600))
    page.save(folder / "page.png")
    empty.index(folder, detail=True)
    query = {"query": clutter(0), "box": (0, 100, 512, 260)} if boxed else {"query": band}
    (find,) = empty.search(mode="scene", **query)[0].finds
    assert (find.confident, overlap(find.box, true) > 0.85) == (True, True)
