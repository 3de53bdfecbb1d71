import json
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image

from index import adding, shards
from retrieval import Collection, InputError, search_collections
from tests.tools import clutter, listed, names, ranking


def test_remove_forgets_pictures_and_leaves_the_files(small, folder, demo):
    assert small.remove(folder / "0.jpg") == 1
    assert "0.jpg" not in names(small.search(demo.scene(0)))
    with pytest.raises(InputError, match="Nothing was removed"):
        small.remove(folder / "1.jpg", folder / "typo.jpg")
    assert small.remove(folder) == 5
    assert (small.info()["graphs"], small.info()["roots"], small.check()) == (0, [], [])
    assert (len(list(folder.iterdir())), list(small.path.rglob("*.jpg"))) == (6, [])


def test_relocate_follows_a_moved_root(small, folder, demo):
    folder.rename(moved := folder.with_name("moved"))
    assert small.relocate(folder, moved) == 6
    hit = small.search(demo.scene(0))[0]
    assert (hit.path, hit.offline, small.index().added) == (str(moved / "0.jpg"), False, 0)


def test_rebuild_and_backup_keep_the_hits(small, demo, tmp_path):
    expected = ranking(small.search(demo.drawing("key")))
    small.rebuild()
    small.backup(tmp_path / "copy")
    with Collection(tmp_path / "copy") as copy:
        assert (
            ranking(copy.search(demo.drawing("key")))
            == ranking(small.search(demo.drawing("key")))
            == expected
        )
    with pytest.raises(InputError, match="already exists"):
        small.backup(tmp_path / "copy")


def test_two_collections_searched_as_one_rank_as_their_merger_does(small, demo, tmp_path):
    (more := tmp_path / "more").mkdir()
    for number in range(6, 12):
        shutil.copy(demo.scene(number), more)
    with Collection(tmp_path / "other") as other:
        other.index(more)
        together = ranking(next(search_collections([small, other], [demo.scene(5)], 20)))
        shutil.rmtree(more)
        assert (small.merge(other), small.merge(other), len(small)) == (6, 0, 12)
    assert ranking(small.search(demo.scene(5), 20)) == together
    assert small.check() == []


def test_a_frame_is_searchable_at_once_and_its_key_can_be_reused(small, demo):
    first, second = (np.asarray(clutter(number)) for number in (8, 9))
    small.add(first, key="camera/1")
    assert small.search(first)[0].path == "camera/1"
    small.add(second, key="camera/1")
    small.index(prune=True)
    assert small.search(first, confident=True) == []
    assert (small.search(second)[0].path, small.info()["graphs"]) == ("camera/1", 7)


def test_shards_are_compacted_and_large_ones_are_left_alone(empty, demo, monkeypatch):
    monkeypatch.setattr(adding, "LONGEST_TAIL", 1)
    monkeypatch.setattr(shards, "SMALL_SHARDS", 2)
    for number in range(19):
        empty.add(demo.scene(number), f"{number:02}")
    sizes = [row["pictures"] for row in empty.sql("SELECT pictures FROM shards ORDER BY first")]
    assert sizes == [8, 8, 2, 1]
    assert [empty.search(demo.scene(number))[0].path for number in (0, 9, 18)] == ["00", "09", "18"]


def test_sql_sees_pictures_regions_and_one_pictures_graph(small, folder):
    graph = small.graph(folder / "0.jpg")
    kinds = [kind for _, kind in graph.nodes(data="kind")]
    edges = [kind for *_, kind in graph.edges(data="kind")]
    counts = small.sql(
        "SELECT (SELECT count(*) FROM segments) s, (SELECT count(*) FROM adjacency) a, count(*) r "
        "FROM regions JOIN pictures ON picture = id WHERE path LIKE '%/0.jpg'",
        picture=folder / "0.jpg",
    )
    assert counts == [
        {"s": kinds.count("segment"), "a": edges.count("adjacent"), "r": kinds.count("region")}
    ]
    assert (set(kinds), set(edges)) == (
        {"segment", "structure", "region"},
        {"adjacent", "member", "borders"},
    )
    assert (
        len(
            json.loads(
                small.sql("SELECT curvature(picture, region) c FROM regions LIMIT 1")[0]["c"]
            )
        )
        == 256
    )


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM files",
        "DROP TABLE graphs",
        "PRAGMA user_version = 9",
        "ATTACH '{}' AS x",
        "VACUUM INTO '{}'",
    ],
)
def test_sql_changes_nothing(small, tmp_path, sql):
    with pytest.raises(InputError, match="Only SELECT"):
        small.sql(sql.format(tmp_path / "made"))
    assert (len(listed(small)), (tmp_path / "made").exists()) == (6, False)


def test_groups_tell_duplicates_from_scenes_and_grow_incrementally(small, folder):
    for number in range(6):
        clutter(number).save(folder / f"{number}.jpg")
    shutil.copy(folder / "0.jpg", folder / "0-copy.jpg")
    Image.open(folder / "1.jpg").reduce(2).save(folder / "1-small.jpg")
    small.index()

    def found():
        return [
            (group.kind, sorted(path.rpartition("/")[2] for path in group.paths))
            for group in small.groups(progress=lambda *report: totals.append(report[2]))
        ]

    totals, duplicates = (
        [],
        [("duplicate", ["0-copy.jpg", "0.jpg"]), ("duplicate", ["1-small.jpg", "1.jpg"])],
    )
    assert found() == duplicates
    Image.open(folder / "2.jpg").rotate(10).crop((50, 50, 460, 340)).save(folder / "2-view.jpg")
    small.index()
    assert found() == [*duplicates, ("scene", ["2-view.jpg", "2.jpg"])]
    assert (totals[0], totals[-1]) == (7, 1)


def test_a_key_is_no_folder(empty, demo):
    for number, key in enumerate(["cam", "cam/1"]):
        empty.add(demo.scene(number), key)
    assert (empty.remove("cam", "cam"), [row["path"] for row in empty.list()]) == (1, ["cam/1"])


def test_the_only_copy_of_a_moved_picture_is_no_duplicate(small, folder, demo):
    folder.rename(moved := folder.with_name("renamed"))
    small.index(moved)
    assert [group for group in small.groups() if group.kind == "duplicate"] == []
    assert [hit.offline for hit in small.search(demo.scene(0), 2)] == [False, True]


def test_one_form_with_two_names_on_it_is_no_duplicate(empty):
    for name in ("Alice Smith", "Robert Jones"):
        form = cv2.rectangle(np.array(clutter(0)), (20, 170), (300, 215), (255, 255, 255), -1)
        empty.add(
            cv2.putText(form, name, (30, 200), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (0, 0, 90), 2), name
        )
    assert [group.kind for group in empty.groups()] == ["scene"]


def test_relocating_to_the_wrong_folder_is_refused(small, folder, demo):
    with pytest.raises(InputError, match="None of the pictures"):
        small.relocate(folder, demo.pictures)


def test_merging_two_pictures_of_one_path_is_reported(small, folder, demo, tmp_path, caplog):
    shutil.copy(demo.scene(9), folder / "0.jpg")
    with Collection(tmp_path / "later") as later:
        later.index(folder)
        later.merge(small)
    assert "a different picture in each collection: 1" in caplog.text
