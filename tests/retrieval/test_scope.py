import csv
import io
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from index.ingest import jobs
from index.store.layout import DATABASE_FILE
from index.store.selection import distance_km
from retrieval import Collection, InputError
from retrieval.values import parse_time
from tests.tools import clutter, exif_for, lines, names

PARIS, FIJI = (48.8584, 2.2945), (-16.8, 179.99)
SHOTS = {
    "old.jpg": ("2019:12:31 23:59:59", PARIS),
    "new-year.jpg": ("2020:01:01 00:00:00", FIJI),
    "trip/Été.jpg": ("2020:07:14 22:00:00", PARIS),
    "trip/indoors.jpg": ("2021:02:03 10:00:00", None),
}


@pytest.fixture
def album(tmp_path):
    (folder := tmp_path.resolve() / "album" / "trip").mkdir(parents=True)
    for seed, (name, shot) in enumerate(SHOTS.items()):
        clutter(seed).save(folder.parent / name, exif=exif_for(*shot))
    clutter(0).save(folder.parent / "scan.png")
    return folder.parent


@pytest.fixture
def dated(empty, album):
    empty.index(album)
    return empty


def short(rows):
    return {row["path"].rpartition("/")[2].partition(".")[0] for row in rows}


@pytest.mark.parametrize(
    ("filters", "wanted"),
    [
        ({"after": "2020"}, {"new-year", "Été", "indoors"}),
        ({"before": "2020"}, {"old"}),
        ({"after": "2020-7", "before": date(2021, 1, 1)}, {"Été"}),
        ({"before": "2020:07:14 22:00:01", "near": (48.86, 2.35, 10)}, {"old", "Été"}),
        ({"near": (48.86, 2.35, 1)}, set()),
        ({"near": (-16.8, -179.99, 5)}, {"new-year"}),
        ({"exclude": ["trip", "scan.png"]}, {"old", "new-year"}),
        ({"name": "E\u0301TÉ"}, {"Été"}),
        ({"name": "*.png"}, {"scan"}),
    ],
)
def test_a_filter_narrows_a_list_and_a_search_alike(dated, album, monkeypatch, filters, wanted):
    monkeypatch.chdir(album)
    assert short(dated.list(**filters)) == wanted
    assert short(hit.as_json() for hit in dated.search(clutter(0), **filters)) == wanted


def test_a_narrow_filter_loses_no_hit_to_better_ones(empty, album, demo):
    empty.index(album, demo.pictures)
    assert names(empty.search(demo.scene(1), 1, after="2021")) == ["indoors.jpg"]
    assert names(empty.search(demo.drawing("swan"), 1, before="2020")) == ["old.jpg"]


def test_the_commands_show_captures_and_say_what_was_left_out(dated, album, cli, tmp_path):
    run = cli("list", "--after", "2020", "--near", "48.86, 2.35, 10", "--json")
    (row,) = lines(run)
    assert (row["taken"], row["latitude"], row["camera"]) == (
        "2020-07-14T22:00:00",
        48.8584,
        "Canon EOS 5D",
    )
    assert "no date: 1 picture" in run.stderr
    assert "no place: 2 pictures" in run.stderr
    run = cli(
        "search", album / "scan.png", "--before", "2020", "--csv", "--report", tmp_path / "a.html"
    )
    assert next(csv.DictReader(io.StringIO(run.stdout)))["longitude"] == "2.2945"
    assert "no date: 1 picture" in run.stderr
    assert "2019-12-31" in cli("groups", "--report", tmp_path / "b.html").stdout
    assert cli("groups", "--except", album / "scan.png").stdout == ""
    for report in ("a.html", "b.html"):
        text = (tmp_path / report).read_text()
        assert ("2019-12-31" in text, "48.858" in text, "2.294" in text) == (True, False, False)
    sql = "SELECT count(*) n FROM pictures WHERE distance_km(latitude, longitude, 48.86, 2.35) < 9"
    assert dated.sql(sql) == [{"n": 2}]


@pytest.mark.parametrize(
    ("arguments", "form"),
    [
        (["--after", "03/04/2020"], "2024-03-15"),
        (["--before", "2020-13"], "2024-03-15"),
        (["--after", "2020", "--before", "2020"], "before 2025"),
        (["--near", "48.8,2.3"], "LAT,LON,KM"),
        (["--near", "148,2,5"], "LAT,LON,KM"),
        (["--near", "Paris"], "48.858,2.294,5"),
        (["--except", "no-such-folder"], "does not exist"),
    ],
)
def test_a_wrong_value_is_shown_the_form(small, cli, arguments, form):
    run = cli("list", *arguments)
    assert (run.returncode, form in run.stderr) == (2, True)


def test_an_older_collection_gains_captures_from_headers_alone(dated, monkeypatch):
    before = dated.list()
    with closing(sqlite3.connect(dated.path / DATABASE_FILE)) as db, db:
        db.executescript("DELETE FROM captures; DELETE FROM inspections")
    assert dated.list(after="1900") == []
    monkeypatch.setattr(jobs, "analyse_page", None)
    assert (dated.index().unchanged, dated.list()) == (5, before)


def test_captures_follow_a_copy_and_a_merge_and_go_with_remove(dated, album, tmp_path):
    shutil.copy(album / "old.jpg", album / "twin.jpg")
    dated.index()
    dated.add(clutter(7), "key", taken="2001", data={"secret": "pose"})
    with Collection(tmp_path / "other") as other:
        other.merge(dated)
        assert short(other.list(before="2020")) == {"old", "twin", "key"}
        other.remove(album, "key")
    stored = (tmp_path / "other" / DATABASE_FILE).read_bytes()
    assert (b"2019-12-31" in stored, b"secret" in stored) == (False, False)


def test_keys_keep_a_time_and_data_and_can_be_queries(empty):
    for number, seed in enumerate([0, 1, 0, 0]):
        data = {"pose": np.eye(2) * number}
        empty.add(
            clutter(seed),
            f"cam{10 if number == 2 else 1}/{number}",
            taken=100.0 + number,
            data=data,
        )
    assert [hit.path for hit in empty.search("cam1/3", confident=True)] == ["cam1/0", "cam10/2"]
    (hit,) = empty.search("cam1/3", before=101.5, confident=True)
    assert (hit.data, datetime.fromisoformat(hit.taken).timestamp()) == (
        {"pose": [[0, 0], [0, 0]]},
        100,
    )
    assert short(empty.list(under="cam1")) == {"0", "1", "3"}
    assert short(empty.list(under="cam", exclude="cam1/")) == {"2"}
    assert empty.search("cam1/3", under="later/") == []
    empty.add(clutter(0), "cam1/0")
    assert (empty.list()[0]["taken"], empty.list()[0]["data"]) == (None, None)


def test_times_with_zones_are_compared_as_moments(empty):
    noon = datetime(2020, 1, 1, 12, tzinfo=timezone(timedelta(hours=9)))
    empty.add(clutter(0), "tokyo", taken=noon)
    assert len(empty.list(before=datetime(2020, 1, 1, 4, tzinfo=UTC))) == 1
    assert len(empty.list(before="2020-01-01T04:00")) == len(empty.list(before=noon)) == 0


@pytest.mark.parametrize(
    "wrong",
    [
        {"data": {1j}},
        {"data": float("nan")},
        {"taken": "soon"},
        {"taken": 2024},
        {"data": "x" * 10**6},
    ],
)
def test_a_wrong_time_or_data_stores_nothing(empty, wrong):
    with pytest.raises(InputError):
        empty.add(clutter(0), "key", **wrong)
    assert len(empty) == 0


def test_a_number_that_could_be_a_year_is_asked_about(empty):
    with pytest.raises(InputError, match="a year or seconds"):
        empty.list(after=2020)


@given(st.datetimes(datetime(1000, 1, 1)), st.sampled_from("-/:."), st.sampled_from("T "))
def test_a_time_is_read_however_it_is_typed(time, between, gap):
    day = between.join(map(str, (time.year, time.month, time.day)))
    assert parse_time(f" {day}{gap}{time.time()} ", "after") == time
    assert parse_time(np.datetime64(time), "after") == time
    assert parse_time(day, "after") == datetime(time.year, time.month, time.day)


@given(st.text("0123456789-/:TZ+ .", max_size=22))
def test_any_text_is_a_time_or_an_input_error(text):
    try:
        assert isinstance(parse_time(text, "after"), datetime)
    except InputError as error:
        assert "2024-03-15" in str(error)


@given(st.floats(-89, 88), st.floats(-180, 180))
def test_a_degree_of_latitude_is_111_km(north, east):
    assert distance_km(north, east, north + 1, east) == pytest.approx(111.195, abs=0.01)


def test_a_list_under_a_mistyped_folder_says_why_it_is_empty(dated, album):
    rows = dated.list(under=album / "tpyo")
    assert (rows, dated.list(under=album).notes) == ([], [])
    assert rows.notes == [f"{album / 'tpyo'} does not exist, and no stored picture is under it."]


def test_a_folder_is_found_however_its_accents_are_written(empty, tmp_path):
    (inner := tmp_path.resolve() / "caf\u00e9" / "Schwa\u0308ne").mkdir(parents=True)
    clutter(0).save(inner / "1.jpg")
    empty.index(tmp_path / "caf\u00e9")
    for typed in ("caf\u00e9/Schw\u00e4ne", "cafe\u0301/Schwa\u0308ne"):
        assert len(empty.list(under=tmp_path / typed)) == 1
        assert empty.list(exclude=tmp_path / typed) == []
