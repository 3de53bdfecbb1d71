import csv
import json
import os
import shutil
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from PIL import Image

from graphs.matching.photo.relation import miniature_outlines, miniature_vectors, turned_miniatures
from retrieval import InputError
from retrieval.links import judging, linking
from tests.tools import clutter, exif_for, lines, names, panorama, seeds


@pytest.fixture
def wall(empty, tmp_path):
    (folder := tmp_path.resolve() / "wall").mkdir()
    for number, view in enumerate(views := panorama()):
        view.save(
            folder / f"{number}.jpg", quality=90, exif=exif_for("2020:01:02 03:04:05", (1.5, 2.5))
        )
    views[0].reduce(2).save(folder / "0-small.jpg", quality=90)
    views[0].crop((0, 40, 250, 340)).save(folder / "0-crop.jpg", quality=90)
    shutil.copy(folder / "0.jpg", folder / "0-same.jpg")
    clutter(9).save(folder / "alone.jpg")
    empty.index(folder)
    return folder


def brief(rows, *keys):
    return [(os.path.basename(row["path"]), *(row[key] for key in keys)) for row in rows]


def test_related_gives_copies_edits_and_views_and_goes_further_by_hops(wall, cli):
    near = lines(cli("related", wall / "0.jpg", "--json"))
    assert brief(near, "kind", "hops") == [
        ("0-same.jpg", "duplicate", 1),
        ("0-small.jpg", "duplicate", 1),
        ("0-crop.jpg", "edit", 1),
        ("1.jpg", "scene", 1),
    ]
    assert (near[2]["shown"], near[2]["shows"]) == pytest.approx((1, 0.38), abs=0.03)
    far = lines(cli("related", wall / "0.jpg", "--hops", "3", "--json"))[4:]
    assert brief(far, "hops", "via") == [
        ("2.jpg", 2, str(wall / "1.jpg")),
        ("3.jpg", 3, str(wall / "2.jpg")),
    ]
    assert (
        cli("related", wall / "alone.jpg").stdout,
        cli("related", wall / "no.jpg").returncode,
    ) == ("", 2)


def test_a_link_holds_its_transform_and_shares(wall, empty):
    empty.groups()
    ids = dict(brief(empty.list(), "id"))
    for name, wanted in {
        "0-crop.jpg": [[1, 0, 0], [0, 1, 40]],
        "0-small.jpg": [[2, 0, 0], [0, 2, 0]],
    }.items():
        pair = sorted([ids[name], ids["0.jpg"]])
        (link,) = empty.sql("SELECT * FROM links WHERE a = ? AND b = ?", pair)
        matrix = np.array([*json.loads(link["transform"]), [0, 0, 1]])
        matrix = matrix if link["a"] == ids[name] else np.linalg.inv(matrix)
        assert matrix[:2] @ (200, 150, 1) == pytest.approx(np.dot(wanted, (200, 150, 1)), abs=1.5)
        assert link["a_shown" if link["a"] == ids[name] else "b_shown"] > 0.98


def test_a_route_runs_through_the_overlaps_either_way(wall, empty, cli):
    steps = [f"{number}.jpg" for number in range(6)]
    found = lines(cli("route", wall / "0.jpg", wall / "5.jpg", "--json"))
    assert [name for (name,) in brief(found)] == steps
    assert [row["shows"] for row in found[1:]] == pytest.approx([0.5] * 5, abs=0.05)
    assert [name for (name,) in brief(empty.route(wall / "5.jpg", wall / "0.jpg"))] == steps[::-1]
    assert brief(empty.route(wall / "0.jpg", wall / "0-same.jpg"), "kind")[1:] == [
        ("0-same.jpg", "duplicate")
    ]
    assert len(empty.route(wall / "3.jpg", wall / "3.jpg")) == 1
    run = cli("route", wall / "0.jpg", wall / "alone.jpg")
    assert (run.returncode, run.stdout, "No chain" in run.stderr) == (1, "", True)
    (wall / "3.jpg").unlink()
    assert empty.route(wall / "0.jpg", wall / "5.jpg")[3]["status"] == "missing"
    empty.index()
    assert empty.route(wall / "0.jpg", wall / "5.jpg") == []


def test_no_way_leads_through_a_collage(empty):
    pictures = {"a": clutter(0), "b": clutter(1), "both": np.hstack([clutter(0), clutter(1)])}
    for key, picture in pictures.items():
        empty.add(picture, key)
    assert brief(empty.related("a", 5)) == [("both",)]
    assert (empty.route("a", "b"), len(empty.route("a", "both")), len(empty.related("both"))) == (
        [],
        2,
        2,
    )


def test_a_search_follows_links_to_a_view_that_shares_nothing_with_it(wall, empty, demo):
    empty.index(demo.pictures)
    query = panorama()[5].crop((270, 0, 512, 384))
    assert not any("links" in hit.sources for hit in empty.search(query))
    empty.groups()
    after = dict(zip(names(hits := empty.search(query)), hits, strict=True))
    assert [name for name in after if after[name].confident] == ["5.jpg"]
    assert "links" in after["4.jpg"].sources
    assert not [name for name in list(after)[: list(after).index("4.jpg")] if "scene" in name]
    assert "4.jpg" not in names(empty.search(query, exclude=wall / "4.jpg"))


def test_the_network_has_every_file_and_its_files_read_back(wall, empty, cli, tmp_path):
    shutil.copy(wall / "5.jpg", odd := wall / os.fsdecode(b'=\x01"<\xff>,.jpg'))
    empty.index()
    empty.add(clutter(9), "=key", data={"pose": [1, 2]})
    graph = empty.network()
    assert sorted(map(len, nx.connected_components(graph))) == [2, 10]
    assert graph.nodes[str(wall / "1.jpg")]["latitude"] == 1.5
    assert graph.edges[str(odd), str(wall / "5.jpg")]["kind"] == "duplicate"
    assert {kind for *_, kind in empty.network(kind="edit").edges(data="kind")} == {"edit"}
    assert "=key" not in empty.network(under=wall)
    for _ in range(2):  # it may write over its own files
        for suffix in ("graphml", "json", "csv"):
            assert cli("network", "--out", tmp_path / f"net.{suffix}").returncode == 0
    assert nx.is_isomorphic(nx.read_graphml(tmp_path / "net.graphml"), graph)
    again = nx.node_link_graph(json.loads((tmp_path / "net.json").read_text()), edges="edges")
    assert nx.utils.graphs_equal(again, graph)
    nodes, edges = (
        list(csv.DictReader((tmp_path / name).read_text().splitlines()))
        for name in ("net.nodes.csv", "net.csv")
    )
    assert {row[end] for row in edges for end in ("Source", "Target")} == {
        row["Id"] for row in nodes
    }
    assert (len(edges), "'=key" in {row["Id"] for row in nodes}) == (graph.size(), True)
    (tmp_path / "mine.nodes.csv").write_text("a,b\n")
    assert (
        cli("network", "--out", tmp_path / "mine.csv").returncode,
        (tmp_path / "mine.csv").exists(),
    ) == (2, False)
    with pytest.raises(InputError, match="duplicate, edit, scene"):
        empty.network(kind="copy")


def test_exported_names_stay_apart_and_suit_gephi_and_neo4j(empty, cli, tmp_path):
    for key in ("a\nb", "a\\nb", 'ends in \\"', "ends in \\"):
        empty.add(clutter(0), key)
    for suffix in ("graphml", "csv"):
        cli("network", "--out", tmp_path / f"net.{suffix}")
    graph = nx.read_graphml(tmp_path / "net.graphml")
    assert set(graph) == {"a\\nb (2)", "a\\nb", 'ends in \\"', "ends in \\"}
    for one, other, edge in graph.edges(data=True):
        assert ("b" in edge, {edge["a_node"], edge["b_node"]}) == (False, {one, other})
    with (tmp_path / "net.nodes.csv").open() as file:
        assert {row["Id"] for row in csv.DictReader(file, escapechar="\\")} == set(graph)


KILLED = """
import os, sys
from index.ingest import batches
from retrieval import Collection
batches.COMMIT_SECONDS = 0
def progress(stage, done, total):
    if stage == sys.argv[3] and done >= min(4, total):
        os.kill(os.getpid(), 9)
Collection(sys.argv[1]).related(sys.argv[2], progress=progress)
"""


@pytest.mark.parametrize(("stage", "left"), [("Matching", 5), ("Reading", None)])
def test_linking_resumes_after_a_kill(wall, empty, stage, left):
    run = subprocess.run([sys.executable, "-c", KILLED, empty.path, wall / "0.jpg", stage])
    totals = {}
    found = empty.related(
        wall / "0.jpg", 9, progress=lambda name, _, total: totals.update({name: total})
    )
    assert (run.returncode, totals.get("Matching"), len(found)) == (-9, left, 8)
    assert [row["kind"] for row in found[:2]] == ["duplicate"] * 2


def test_workers_find_the_links_that_threads_do(wall, empty, monkeypatch):
    monkeypatch.setattr("retrieval.links.linking.MANY", 1)
    assert len(empty.related(wall / "0.jpg", 9)) == 8


@given(seeds)
def test_a_miniatures_outline_ignores_symmetry_and_never_overstates_a_distance(random):
    one, other = random.integers(0, 256, (2, 12, 12), np.uint8)
    outlines = miniature_outlines(np.array([*turned_miniatures(one), other]))
    assert np.ptp(outlines[:8], axis=0).max() < 1e-5
    gaps = miniature_vectors(turned_miniatures(one)) - miniature_vectors(other[None])
    assert np.linalg.norm(outlines[0] - outlines[8]) <= np.linalg.norm(gaps, axis=1).min()


def test_a_pictures_structures_are_sql(small, folder):
    rows = small.sql("SELECT * FROM structures", picture=folder / "0.jpg")
    kinds = dict(small.graph(folder / "0.jpg").nodes(data="kind"))
    assert len(rows) == list(kinds.values()).count("structure") > 100
    for row in rows[::50]:
        sizes = [len(json.loads(row[name])) for name in ("segments", "descriptor")]
        assert sizes == [row["k"], 4 * row["k"] - 2]


def test_pairs_name_each_pictures_overlaps_relative_to_the_folder(empty, cli, tmp_path):
    (folder := tmp_path.resolve() / "site" / "north").mkdir(parents=True)
    for number, view in enumerate(panorama()):
        view.save(folder / f"{number}.jpg", quality=90)
    empty.index(folder.parent)
    asked = ["network", "--out", out := tmp_path / "pairs.txt", "--nearest"]
    assert cli(*asked, "5").returncode == cli(*asked, "2").returncode == 0
    pairs = out.read_text().splitlines()
    assert {f"north/{i}.jpg north/{i + 1}.jpg" for i in range(5)} <= set(pairs)
    assert len(pairs) <= 7
    (folder / "5.jpg").rename(folder / "a b.jpg")
    empty.index()
    assert "Left out 1 picture, such as north/a b.jpg" in cli(*asked, "2").stderr
    assert {len(line.split()) for line in out.read_text().splitlines()} == {2}
    out.write_text("my notes\n")
    assert (cli(*asked, "2").returncode, out.read_text()) == (2, "my notes\n")
    assert cli("network", "--out", tmp_path / "more.txt").returncode == 2


def _seen(wall, start, slant):
    """From another viewpoint, so that it is no edit."""
    view = Image.fromarray(wall[:, start:][:, :512])
    coefficients = 1, slant, 0, 0, 1, 0, slant / 90, 0
    return view.transform(view.size, Image.Transform.PERSPECTIVE, coefficients)


@pytest.mark.parametrize(
    ("crowd", "gap", "fewest", "most"),
    [(16, 0, 36, 36), (3, 0, 14, 27), (3, 0.07, 17, 36)],
    ids=["a few are all linked", "a crowd needs few links", "two crowds are still joined"],
)
def test_the_links_among_nine_views(empty, monkeypatch, crowd, gap, fewest, most):
    for test in ("is_edit", "look_alike"):
        monkeypatch.setattr(judging, test, lambda *_: False)
    monkeypatch.setattr(linking, "MOST_JOINED", crowd)
    wall = np.asarray(clutter(0))
    for step in range(9):
        empty.add(_seen(wall, 0, 0.008 * (step - 4) + gap * (step > 4)), str(step))
    graph = empty.network()
    assert (len(graph), nx.is_connected(graph)) == (9, True)
    assert fewest <= graph.number_of_edges() <= most


def test_links_reach_past_a_pictures_neighbours_in_time_to_another_walk(empty):
    wall = np.hstack([clutter(seed) for seed in range(3)])
    for walk, start in (("left", 0), ("right", 330)):
        for step in range(8):
            empty.add(_seen(wall, start + 6 * step, 0.012 * (step - 4)), f"{walk}{step}")
    assert nx.is_connected(empty.network())
