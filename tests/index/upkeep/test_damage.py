import errno
import sqlite3
from contextlib import closing
from unittest.mock import Mock

import pytest

from index.ingest import run as indexing
from index.store.files import Files
from index.store.layout import DATABASE_FILE
from index.vectors import inventory
from retrieval import Collection, ContourdbError
from tests.tools import names, ranking


def spoil(collection, sql="UPDATE graphs SET data = substr(data, 2) WHERE id = 1"):
    with closing(sqlite3.connect(collection.path / DATABASE_FILE)) as db, db:
        db.execute(sql)


@pytest.mark.parametrize("sample", [0, indexing.SAMPLE])
def test_a_damaged_graph_is_skipped_named_and_mended(small, demo, monkeypatch, sample):
    monkeypatch.setattr(indexing, "SAMPLE", sample)
    expected = ranking(small.search(demo.scene(0)))
    spoil(small)
    for query in (demo.scene(0), demo.drawing("key")) * (not sample):
        results = small.search(query)
        assert (len(results), "0.jpg is damaged" in results.notes[0]) == (5, True)
    assert (small.index().mended, small.check()) == (1, [])
    assert ranking(small.search(demo.scene(0))) == expected


def test_rebuild_and_merge_pass_over_a_damaged_graph(small, demo, tmp_path, caplog):
    spoil(small)
    small.rebuild()
    assert (len(small.search(demo.scene(3))), "0.jpg" in small.check()[0]) == (5, True)
    with Collection(tmp_path / "other") as other:
        assert (other.merge(small), other.check(), "0.jpg" in caplog.text) == (5, [], True)
        assert other.index().added == 1


def test_missing_thumbnails_are_reported_and_made_again(small):
    thumbnails = {path: path.read_bytes() for path in small.path.glob("thumbnails/*/*")}
    first, second, *_ = thumbnails
    first.unlink()
    second.write_bytes(b"")
    assert ["thumbnail" in problem for problem in small.check()] == [True, True]
    assert (small.index().mended, small.check()) == (2, [])
    assert {path: path.read_bytes() for path in thumbnails} == thumbnails


def test_a_remove_that_is_stopped_loses_no_thumbnail(small, folder, monkeypatch):
    monkeypatch.setattr(Files, "scrub", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        small.remove(folder)
    assert (len(small), small.check()) == (6, [])


@pytest.mark.parametrize("value", ["'{'", "'[]'", "'{\"turned\": 1}'", "x'ff'"])
def test_a_damaged_list_of_shard_files_is_derived_again(small, demo, value):
    spoil(small, f"UPDATE shards SET files = {value}")
    assert "rebuild" in small.check()[0]
    small.rebuild()
    assert (small.check(), names(small.search(demo.scene(0), 1))) == ([], ["0.jpg"])


@pytest.mark.parametrize("content", [b"rubbish" * 999, b""])
def test_a_damaged_or_emptied_database_is_damage(small, folder, cli, content):
    small.close()
    (small.path / DATABASE_FILE).write_bytes(content)
    assert cli("check").returncode == 1
    for run in (cli("info"), cli("index", folder)):
        assert (run.returncode, "damaged" in run.stderr) == (2, True)


def test_no_backup_is_made_of_a_damaged_collection(small, cli, tmp_path):
    spoil(small)
    run = cli("backup", tmp_path / "copy")
    assert (run.returncode, "0.jpg" in run.stderr, list(tmp_path.glob("*copy*"))) == (2, True, [])


def test_what_a_killed_backup_left_is_cleared_by_the_next(small, tmp_path):
    (tmp_path / "copy.partial/copy").mkdir(parents=True)
    (tmp_path / "copy.partial/backup.lock").touch()
    small.backup(tmp_path / "copy")
    assert list(tmp_path.glob("*copy*")) == [tmp_path / "copy"]


def test_running_out_of_open_files_is_no_damage(small, demo, monkeypatch):
    shards = sorted(small.path.glob("faiss/*"))
    monkeypatch.setattr(inventory, "SMALL", 0)
    monkeypatch.setattr(inventory.mmap, "mmap", Mock(side_effect=OSError(errno.EMFILE, "Too many")))
    with pytest.raises(ContourdbError, match="ulimit"):
        small.search(demo.scene(0))
    assert sorted(small.path.glob("faiss/*")) == shards
