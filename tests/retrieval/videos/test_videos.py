import csv
import json
import shutil
import sqlite3
from contextlib import closing

import cv2
import numpy as np
import pytest
from PIL import Image

from index.ingest import batches, videos
from retrieval import Collection, InputError, evaluate, match
from tests.tools import lines, listed, names
from tests.videos import shots, view, wander, write_video


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("clips").resolve() / "clips").mkdir()
    write_video(folder / "cuts.mp4", shots((1, 2), (2, 3), (3, 1), (2, 2)))
    write_video(folder / "trim.mkv", shots((2, 2), (3, 1)))
    write_video(folder / "long.mp4", shots((4, 70), (5, 5), rate=2), 2)
    for name, seed in (("IMG_1", 6), ("photo", 2)):
        Image.fromarray(view(seed)).save(folder / f"{name}.jpg", quality=95)
    write_video(folder / "IMG_1.MOV", shots((6, 2), (7, 1)))
    with Collection(folder.parent / "db") as collection:
        collection.index(folder)
        collection.folder = folder
        yield collection


@pytest.fixture
def home(tmp_path):
    (folder := tmp_path.resolve() / "videos").mkdir()
    return folder


def spans(hits):
    return {name: hit.spans for name, hit in zip(names(hits), hits, strict=True)}


def frames(collection, name):
    sql = "SELECT start, stop FROM pictures WHERE path LIKE ? ORDER BY start"
    return [tuple(row.values()) for row in collection.sql(sql, [f"%/{name}"])]


def test_a_video_is_one_row_and_one_hit_with_every_stretch_that_matches(clips):
    hits = clips.search(view(2), confident=True)
    assert spans(hits) == {"cuts.mp4": [[2, 5], [6, 8]], "trim.mkv": [[0, 2]], "photo.jpg": None}
    assert all(hit.page is None and (hit.time is None) == (not hit.spans) for hit in hits)
    assert len(clips) == len(set(listed(clips))) == len(clips.search(view(2))) + 1 == 6
    assert [clips.info()[name] for name in ("videos", "frames")] == [4, 10]


def test_a_still_camera_keeps_one_frame_through_its_stretches(clips):
    assert frames(clips, "long.mp4") == [(0, 70), (70, 75)]


def test_a_live_photo_is_its_still_unless_only_its_video_matches(clips):
    assert names(clips.search(view(6), confident=True)) == ["IMG_1.jpg"]
    assert names(clips.search(view(7), confident=True)) == ["IMG_1.MOV"]
    assert not any("IMG_1" in path for group in clips.groups() for path in group.paths)


def test_a_frame_a_part_of_one_a_hit_and_a_whole_video_are_queries(clips):
    cuts = clips.folder / "cuts.mp4"
    assert spans(clips.search(f"{cuts}#t=5.5", confident=True)) == {"trim.mkv": [[2, 3]]}
    part = clips.search(f"{cuts}#t=0:03", box=(40, 30, 280, 200), confident=True)
    assert spans(part)["cuts.mp4"] == [[2, 5], [6, 8]]
    assert part[0].matches[0].box == pytest.approx((40, 30, 280, 200), abs=8)
    assert "photo.jpg" in names(clips.search(part[names(part).index("trim.mkv")], confident=True))
    whole = clips.search(clips.folder / "trim.mkv", confident=True)
    assert spans(whole) == {"cuts.mp4": [[2, 8]], "photo.jpg": None}
    assert "first frame" in clips.search(cuts, box=(0, 0, 200, 200)).notes[0]
    with pytest.raises(InputError, match="a time is seconds"):
        clips.search(f"{cuts}#t=-1")


def test_a_match_and_a_route_look_through_the_whole_video(clips):
    photo, cuts = clips.folder / "photo.jpg", clips.folder / "cuts.mp4"
    hit = match(photo, cuts)
    assert (hit.confident, 2 <= hit.time < 5 or hit.time >= 6) == (True, True)
    assert clips.route(cuts, photo)[-1]["path"] == str(photo)


def test_every_output_shows_the_times(clips, cli, tmp_path):
    Image.fromarray(view(5)).save(query := tmp_path / "query.png")
    asked = "search", query, "--confident", "--db", clips.path
    files = (
        "--report",
        tmp_path / "a.html",
        "--crops",
        tmp_path / "cut",
        "--coco",
        tmp_path / "a.json",
    )
    assert "1:10.0-1:15.0" in cli(*asked, *files).stdout
    assert "1:10.0-1:15.0" in (tmp_path / "a.html").read_text()
    (hit,), (row,) = (
        lines(cli(*asked, "--json")),
        csv.DictReader(cli(*asked, "--csv").stdout.splitlines()),
    )
    assert (float(row["time"]), json.loads(row["spans"])) == (hit["time"], [[70, 75]])
    assert json.loads((tmp_path / "a.json").read_text())["images"][0]["time"] == hit["time"]
    crop = np.asarray(Image.open(tmp_path / f"cut/001-long-t{hit['time']:g}.png").resize((32, 24)))
    assert np.abs(crop - cv2.resize(view(5), (32, 24), interpolation=3).astype(int)).mean() < 15


def test_eval_counts_a_second_inside_a_span(clips, tmp_path):
    Image.fromarray(view(5)).save(tmp_path / "query.png")
    right = {"query": "query.png", "relevant": [str(clips.folder / "long.mp4")]}
    queries = [right | {"second": second} for second in (69.6, 69)]
    (manifest := tmp_path / "a.json").write_text(
        json.dumps({"folders": [str(clips.folder)], "queries": queries})
    )
    assert evaluate(manifest, clips.path)["in_span"] == 0.5


def test_many_matching_frames_crowd_out_no_hit_and_no_span(empty, home):
    write_video(home / "busy.mp4", shots(*[(1, 1), (2, 1)] * 10, rate=4), 4)
    Image.fromarray(view(1)[30:, 40:]).save(home / "other.jpg")
    empty.index(home)
    assert len(empty.search(view(1), top=1)[0].spans) == 10
    assert names(empty.search(view(1), top=2)) == ["busy.mp4", "other.jpg"]


def test_versions_are_edits_and_only_the_same_bytes_are_spare(empty, home):
    (other := home / "other").mkdir()
    whole = wander(1, 10)
    stamped = [np.repeat(one.mean(axis=2, keepdims=True).astype(np.uint8), 3, 2) for one in whole]
    for frame in stamped:
        frame[10:50, 10:80] = 255, 0, 0
    shutil.copy(write_video(home / "whole.mp4", whole), home / "whole copy.mp4")
    write_video(home / "again.mkv", whole)
    write_video(home / "whole-2.mp4", wander(2, 6))
    write_video(other / "stamped.mp4", stamped[16:64])
    empty.index(home)
    same, edits, scene = empty.groups()
    assert [row["path"] for group in (same, edits, scene) for row in group.spare] == [
        str(home / "whole copy.mp4")
    ]
    assert (len(edits.paths), set(scene.paths) - set(edits.paths)) == (
        4,
        {str(home / "whole-2.mp4")},
    )
    pairs = {row["b"]: row for row in empty.compare(other, home)}
    pair = pairs[str(home / "whole.mp4")]
    assert (pair["kind"], pair["a_spans"], pair["b_spans"]) == ("edit", [[0, 6]], [[2, 8]])
    assert [row["reason"] for row in empty.compare(other, home, missing=True)] == ["only an edit"]
    assert len(empty.related(other / "stamped.mp4")) == 4


def test_a_stopped_index_goes_on_from_the_last_stretch(empty, home, monkeypatch):
    write_video(home / "long.mp4", shots((1, 40), (2, 25), (3, 10), rate=1), 1)
    analysed, analyse = [], videos.analyse_stretch

    def stopping(path, start, model):
        if start == 60 and 60 not in analysed:
            analysed.append(start)
            raise KeyboardInterrupt
        analysed.append(start)
        return analyse(path, start, model)

    monkeypatch.setattr("index.ingest.jobs.analyse_stretch", stopping)
    monkeypatch.setattr(batches, "COMMIT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        empty.index(home)
    assert (len(empty), empty.index(home).added, sorted(analysed)) == (0, 1, [0, 30, 60, 60])
    assert frames(empty, "long.mp4") == [(0, 40), (40, 65), (65, 75)]


def test_a_damaged_video_costs_only_itself(empty, home):
    content = write_video(
        home / "cut.mp4", shots((1, 20), (2, 20), (3, 30), rate=2), 2
    ).read_bytes()
    (home / "cut.mp4").write_bytes(content[: len(content) // 3])
    (home / "noise.mov").write_bytes(bytes(range(256)) * 50)
    (home / "code.ts").write_text("export const a = 1;")
    report = empty.index(home)
    assert (report.partial, len(report.failed)) == ([str(home / "cut.mp4")], 2)
    assert names(empty.search(view(1), confident=True)) == ["cut.mp4"]


def test_no_video_is_remembered_and_can_be_undone(empty, home, cli):
    write_video(home / "a.mp4", shots((1, 1)))
    assert "Skipped 1 video" in cli("index", home, "--no-video").stderr
    write_video(home / "b.mp4", shots((2, 1)))
    assert (empty.index().videos, len(empty), empty.info()["roots"][0]["video"]) == (1, 0, False)
    assert (empty.index(video=True).added, empty.index(video=True).unchanged) == (2, 2)
    assert (empty.index(home, video=False).videos, len(empty)) == (2, 0)


def test_a_video_is_merged_mended_and_removed_whole(clips, empty):
    empty.merge(clips)
    with closing(sqlite3.connect(empty.path / "contourdb.sqlite")) as db:
        with db:
            last = "SELECT id FROM contents WHERE start = 70"
            db.execute(f"UPDATE graphs SET data = x'00' WHERE id IN ({last})")
        assert (empty.index().mended, frames(empty, "long.mp4")) == (1, [(0, 70), (70, 75)])
        assert spans(empty.search(view(5), confident=True)) == {"long.mp4": [[70, 75]]}
        empty.remove(clips.folder)
        assert db.execute("SELECT count(*) FROM tracks").fetchone() == (0,)
