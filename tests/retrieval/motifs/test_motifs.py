import json
import random
import shutil
from pathlib import Path

import networkx as nx
import pytest
from PIL import Image
from playwright.sync_api import expect

from benchmarks import made
from index.store.motifs import Part
from retrieval import Collection
from retrieval.collection import searcher_of
from retrieval.motifs import panes
from retrieval.motifs.joining import joined
from tests.pages import assert_sound, first_hit
from tests.tools import badge, clutter, lines, overlap

DEVICES = {"badge": badge(), "cut": clutter(40).crop((100, 60, 400, 360))}
# By page: each device's box. One page has both.
STAMPED = {
    "a": {"badge": (20, 30, 180, 190)},
    "b": {"badge": (170, 300, 320, 450)},
    "c": {"badge": (100, 150, 270, 320)},
    "<both>": {"badge": (15, 20, 165, 170), "cut": (170, 310, 340, 480)},
    "d": {"cut": (30, 200, 190, 360)},
    "e": {"cut": (160, 40, 340, 220)},
    "plain": {},
    "text": {},
}


def draw(name, boxes):
    page = made.text_page(random.Random(name), 40).resize((362, 512), Image.Resampling.LANCZOS)
    for device, (x0, y0, x1, y1) in boxes.items():
        page.paste(DEVICES[device].resize((x1 - x0, y1 - y0)), (x0, y0))
    return page


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """A collection whose motifs have been found. Besides the pages it has copies and views."""
    (folder := tmp_path_factory.mktemp("motifs").resolve() / "pages").mkdir()
    for name, boxes in STAMPED.items():
        draw(name, boxes).save(folder / f"{name}.png")
    draw("plain", {}).save(folder / "plain again.jpg")
    clutter(0).save(folder / "scene.png")
    clutter(0).rotate(12).crop((60, 50, 450, 330)).save(folder / "view.png")
    with Collection(folder.parent / "db") as collection:
        collection.index(folder)
        assert (collection.related(folder / "a.png"), collection.motifs(update=False)) == ([], [])
        collection.motifs()
    return folder


@pytest.fixture
def pages(found, tmp_path):
    with Collection(shutil.copytree(found.parent / "db", tmp_path / "default.contourdb")) as copy:
        yield copy


def stems(rows):
    return sorted(Path(row["path"]).stem for row in rows)


def test_each_device_is_one_motif_and_text_copies_and_views_are_none(pages):
    motifs = pages.motifs()
    assert [stems(one.finds) for one in motifs] == [["<both>", "a", "b", "c"], ["<both>", "d", "e"]]
    for motif, device in zip(motifs, DEVICES, strict=True):
        true = [STAMPED[Path(find["path"]).stem][device] for find in motif.finds]
        assert min(map(overlap, (find["box"] for find in motif.finds), true, strict=True)) > 0.6


def test_motifs_are_in_sql_related_and_the_network(pages, found):
    counts = pages.sql("SELECT motif, count(*) finds FROM motifs GROUP BY motif")
    assert counts == [{"motif": 1, "finds": 4}, {"motif": 2, "finds": 3}]
    rows = pages.related(found / "d.png", hops=3)
    assert (stems(rows), {(row["kind"], row["motif"]) for row in rows}) == (
        ["<both>", "e"],
        {("motif", 2)},
    )
    assert sorted(Path(node).stem for node in pages.network()["#motif=2"]) == ["<both>", "d", "e"]
    assert "#motif=2" not in pages.network(kind="scene")


def test_a_filter_leaves_out_finds_and_a_motif_of_one_picture(pages, found):
    motifs = pages.motifs(exclude=[found / "<both>.png", found / "d.png"])
    assert [(one.number, stems(one.finds)) for one in motifs] == [(1, ["a", "b", "c"])]


def test_motifs_follow_the_collection_and_resume_after_a_stop(pages, found):
    def stop(stage, *_):
        if stage == "Matching parts":
            raise KeyboardInterrupt

    pages.add(draw("new", {"cut": (90, 250, 260, 420)}), "new")
    pages.remove(found / "a.png", found / "b.png")
    with pytest.raises(KeyboardInterrupt):
        pages.motifs(progress=stop)
    stages = set()
    motifs = pages.motifs(progress=lambda stage, done, _: done and stages.add(stage))
    assert [stems(one.finds) for one in motifs] == [["<both>", "d", "e", "new"], ["<both>", "c"]]
    assert ("Matching parts" in stages, pages.check()) == (False, [])


def test_the_command_prints_and_writes_them(pages, cli, tmp_path):
    files = {"--report": "motifs.html", "--coco": "boxes.json", "--crops": "crops"}
    run = cli("motifs", "--json", *(f"{flag}={tmp_path / name}" for flag, name in files.items()))
    assert [(row["motif"], len(row["finds"])) for row in lines(run)] == [(1, 4), (2, 3)]
    x0, y0, x1, y1 = lines(run)[0]["finds"][0]["box"]
    coco = json.loads((tmp_path / "boxes.json").read_text())
    assert (len(coco["images"]), coco["annotations"][0]["bbox"]) == (6, [x0, y0, x1 - x0, y1 - y0])
    crops = sorted((tmp_path / "crops").iterdir())
    assert (len(crops), Image.open(crops[0]).size) == (7, (x1 - x0, y1 - y0))
    report = (tmp_path / "motifs.html").read_text()
    assert (report.count("<image"), "<both>" in report) == (7, False)
    assert len(cli("motifs", "--csv").stdout.splitlines()) == 1 + 7
    assert len(cli("motifs", "--paths").stdout.splitlines()) == 6
    assert "2 motifs" in cli("network", "--out", tmp_path / "all.graphml").stderr
    assert nx.read_graphml(tmp_path / "all.graphml").degree("#motif=1") == 4


def test_a_large_collection_notices_a_motif_in_a_pool_and_finds_it_everywhere(empty, monkeypatch):
    monkeypatch.setattr(panes, "POOL", 4)
    monkeypatch.setattr(panes, "BLOCK", 2)
    for name in ("d", "e", "plain", "text", "a", "<both>"):
        empty.add(draw(name, STAMPED[name]), name)
    assert panes.Panes(searcher_of([empty])).pool(1)[0].count <= 4
    assert ["<both>", "d", "e"] in [stems(one.finds) for one in empty.motifs()]


def test_one_weak_link_does_not_join_two_motifs():
    parts = [Part(number, number, 0, 0, 50, 50) for number in range(5)]
    links = [(0, 1, 5.0), (2, 3, 5.0), (1, 2, 2.5), (3, 4, 2.0)]
    rows = joined(parts, links, dict.fromkeys(range(5), (512, 512)))
    assert sorted(row[:2] for row in rows) == [(1, 2), (1, 3), (1, 4), (2, 0), (2, 1)]


def test_detail_is_suggested_for_large_pictures_without_it(empty, tmp_path):
    (folder := tmp_path / "large").mkdir()
    clutter(0).resize((900, 675)).save(folder / "scan.jpg")
    empty.index(folder)
    assert "--detail" in empty.motifs().notes[0]
    empty.index(detail=True)
    assert empty.motifs().notes == []


def test_a_piece_of_a_motif_joins_it_and_a_neighbour_on_one_page_does_not():
    whole, piece, beside = (0, 0, 100, 100), (10, 10, 60, 60), (50, 50, 150, 150)
    places = [(1, whole), (2, whole), (3, whole), (1, piece), (2, piece), (3, beside), (4, beside)]
    parts = [Part(number, picture, *box) for number, (picture, box) in enumerate(places)]
    links = [(0, 1, 5.0), (1, 2, 5.0), (3, 4, 2.0), (5, 6, 5.0)]
    rows = joined(parts, links, dict.fromkeys(range(5), (512, 512)))
    assert sorted(row[:3] for row in rows) == [
        (1, 1, 0),
        (1, 2, 0),
        (1, 3, 0),
        (2, 3, 50),
        (2, 4, 50),
    ]


def test_the_page_shows_each_motifs_finds_to_open_or_to_search_from(pages, serve, open_page):
    page = open_page(serve(pages).address + "#motifs")
    expect(page.locator(".group h2")).to_contain_text(["in 4 pictures", "in 3 pictures"])
    assert_sound(page)
    page.locator(".group").first.get_by_title("/a.png").click()
    x, y, width, height = (
        float(page.get_attribute("#pair .find", name)) for name in ("x", "y", "width", "height")
    )
    assert overlap((x, y, x + width, y + height), next(iter(STAMPED["a"].values()))) > 0.6
    page.click("#again")
    first_hit(page)
    verified = page.locator("#hits .verified > span:first-of-type").all_inner_texts()
    assert sorted(verified) == ["<both>.png", "b.png", "c.png"]
