import os
import shutil
from unittest.mock import Mock

import pytest

from index.ingest import analysis, jobs, run
from retrieval import Collection, InputError, PictureError
from tests.tools import listed, names, ranking

SIX = [f"{number}.jpg" for number in range(6)]


def test_indexing_again_does_nothing_and_needs_no_folder(small, folder, demo):
    assert (small.index().added, small.index().unchanged) == (0, 6)
    shutil.copy(demo.scene(9), folder / "new.jpg")
    assert small.index().added == 1


def test_moved_and_copied_files_are_not_analysed_again(small, folder):
    (folder / "sub").mkdir()
    (folder / "0.jpg").rename(folder / "sub/moved.jpg")
    shutil.copy(folder / "1.jpg", folder / "copy.jpg")
    report = small.index()
    assert (report.added, report.reused, small.info()["graphs"]) == (0, 2, 6)
    hits = names(small.search(folder / "1.jpg"))
    assert hits[0] == "copy.jpg"
    assert not {"0.jpg", "1.jpg"} & set(hits)


def test_a_new_file_with_the_old_path_size_and_date_is_analysed(small, folder, demo):
    size = max(demo.scene(number).stat().st_size for number in (8, 9))
    for number in (8, 9):
        (folder / "0.jpg").write_bytes(demo.scene(number).read_bytes().ljust(size, b"\0"))
        os.utime(folder / "0.jpg", (1000, 1000))
        assert small.index().added == 1
    assert names(small.search(demo.scene(9), confident=True)) == ["0.jpg"]


@pytest.mark.parametrize("empty_mount_point", [False, True])
def test_an_unplugged_drive_is_offline_and_nothing_is_forgotten(
    small, folder, demo, empty_mount_point
):
    folder.rename(away := folder.with_name("away"))
    if empty_mount_point:
        folder.mkdir()
    assert small.index(prune=True).offline == [str(folder)]
    assert listed(small) == SIX
    assert small.search(demo.scene(0))[0].offline
    away.replace(folder)
    assert (small.index().added, small.search(demo.scene(0))[0].offline) == (0, False)


def test_a_gone_file_leaves_the_results_and_its_graph_stays_until_pruned(small, folder, demo):
    (folder / "0.jpg").unlink()
    assert small.index().gone == 1
    assert "0.jpg" not in names(small.search(demo.scene(0)))
    assert small.info()["graphs"] == 6
    assert small.index(prune=True).pruned == 1
    assert (small.info()["graphs"], small.check()) == (5, [])


def test_a_failure_is_remembered_until_the_file_changes(small, folder, demo):
    (folder / "bad.jpg").write_text("not a picture")
    (folder / "empty.png").touch()
    (folder / "shot.CR2").write_bytes(b"II*\0")
    (folder / "notes.txt").write_text("no picture, and no failure")
    report = small.index()
    assert (len(report.failed), report.raw) == (3, 1)
    assert small.index().failed == {}
    reasons = [row["reason"] for row in small.list(failed=True)]
    assert ["not a picture" in reasons[0], "empty" in reasons[1], "RAW" in reasons[2]] == [True] * 3
    shutil.copy(demo.scene(9), folder / "bad.jpg")
    assert (small.index().added, len(small.list(failed=True))) == (1, 2)


def test_loops_pipes_and_hidden_things_are_passed_over(folder, demo):
    (folder / "loop").symlink_to(folder)
    (folder / "broken.jpg").symlink_to(folder / "nowhere")
    os.mkfifo(folder / "pipe.jpg")
    for name in ("._0.jpg", ".thumbnails/a.jpg", "@eaDir/a.jpg"):
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(demo.scene(9), folder / name)
    with Collection(folder / "db") as collection:
        assert list(collection.index(folder).failed) == [str(folder / "broken.jpg")]
        collection.index()
        assert listed(collection) == SIX


def test_an_unreadable_folder_is_reported_and_not_forgotten(small, folder, monkeypatch):
    (folder / "sub").mkdir()
    (folder / "0.jpg").rename(folder / "sub/0.jpg")
    small.index()
    scandir = os.scandir

    def refusing(path):  # permissions alone would not stop root
        if os.fsdecode(path).endswith("sub"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    assert small.index(prune=True).failed == {str(folder / "sub"): "Permission denied"}
    assert len(small) == 6


def test_overlapping_roots_give_no_double_hits(empty, folder, demo):
    (folder / "sub").mkdir()
    (folder / "0.jpg").rename(folder / "sub/0.jpg")
    (link := folder.with_name("link")).symlink_to(folder)
    empty.index(folder / "sub", folder, link)
    assert sorted(names(empty.search(demo.scene(0), 50))) == SIX


@pytest.mark.parametrize(
    "name",
    [
        b"a b.JPG",
        b"line\nbreak.jpg",
        "写真.jpg".encode(),
        b"caf\xe9.jpg",
        b"wrong.png",
        b"bare",
        b"100%_'#?.jpg",
    ],
)
def test_any_file_name_works(small, folder, demo, name):
    shutil.copy(demo.scene(9), path := os.path.join(os.fsencode(folder), name))
    small.index()
    assert os.fsencode(small.search(demo.scene(9))[0].path) == path
    assert small.remove(os.fsdecode(path)) == 1


def test_hits_do_not_depend_on_the_order_of_adding(small, folder, demo, tmp_path):
    with Collection(tmp_path / "другая #?") as other:
        held = {path: path.read_bytes() for path in folder.iterdir()}
        for path in held:
            path.unlink()
        for path in sorted(held, reverse=True):
            path.write_bytes(held[path])
            other.index(folder)
        for query in (demo.scene(3), demo.drawing("key")):
            ours, theirs = (ranking(side.search(query)) for side in (small, other))
            assert [(path, boxes) for path, _, boxes in ours] == [
                (path, boxes) for path, _, boxes in theirs
            ]


@pytest.mark.parametrize("count", [0, 1])
def test_collections_of_none_and_one_can_be_searched(empty, demo, count):
    for _ in range(count):
        empty.add(demo.scene(0), "only")
    for query in (demo.scene(0), demo.drawing("key")):
        for method in ("best", "regions", "contours"):
            assert len(empty.search(query, method=method)) == count
    assert (empty.groups(), empty.check()) == ([], [])


def test_a_missing_folder_is_an_error_and_is_not_remembered(empty, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        empty.index(tmp_path / "typo")
    assert empty.info()["roots"] == []


def test_a_date_or_a_size_past_any_integer_does_not_stop_indexing(small, folder):
    os.utime(folder / "0.jpg", (2**33 + 2**32, 2**33 + 2**32))
    (folder / "vast.svg").write_text(f'<svg width="{10**19}" height="{10**19}" viewBox="0 0 9 9"/>')
    (folder / "scan.pdf").write_text("%PDF-1.4")
    assert str(folder / "scan.pdf") in small.index().failed
    assert set(SIX) <= set(listed(small))


def test_links_lose_no_pictures_and_can_be_searched_under(empty, folder, demo, tmp_path):
    (root := tmp_path / "root/.annex").mkdir(parents=True)
    (folder / "year").mkdir()
    (folder / "0.jpg").rename(folder / "year/0.jpg")
    (folder / "1.jpg").rename(root / "object")
    for name, target in {"a": folder / "year", "b": folder, "1.jpg": root / "object"}.items():
        (root.parent / name).symlink_to(target)
    empty.index(root.parent)
    assert sorted(listed(empty)) == SIX
    assert names(empty.search(demo.scene(0), under=root.parent / "a")) == ["0.jpg"]
    assert len(empty.list(under=root.parent / "b")) == 4
    folder.rename(tmp_path / "unplugged")
    folder.mkdir()
    assert (empty.index(prune=True).pruned, empty.search(demo.scene(3))[0].offline) == (0, True)


def test_videos_that_are_left_out_are_counted_and_reported(small, folder, cli):
    (folder / "clip.MOV").write_bytes(b"\0\0\0\x14ftypqt  ")
    assert "1 video" in cli("index", "--no-video").stderr
    assert (small.info()["videos"], small.list(failed=True)[0]["reason"]) == (
        1,
        "videos are left out",
    )


def test_a_version_that_reads_more_tries_old_failures_again(small, folder, demo, monkeypatch):
    shutil.copy(demo.scene(9), folder / "new.jpg")
    with monkeypatch.context() as older:
        older.setattr(jobs, "analyse_page", Mock(side_effect=PictureError("it is unknown")))
        assert len(small.index().failed) == 1
    assert small.index().added == 0
    monkeypatch.setattr(run, "READERS_VERSION", run.READERS_VERSION + 1)
    report = small.index()
    assert (report.added, report.unchanged) == (1, 6)


def test_a_fault_of_the_machine_is_not_blamed_on_the_picture(small, folder, demo, monkeypatch, cli):
    shutil.copy(demo.scene(9), folder / "new.jpg")
    with monkeypatch.context() as full:
        full.setattr(analysis, "extract", Mock(side_effect=OSError(28, "No space left on device")))
        run = cli("index")
    assert (run.returncode, "No space left" in run.stderr) == (2, True)
    assert (small.list(failed=True), small.index().added) == ([], 1)
