import random
import resource
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest

from index.store import database
from index.store.layout import DATABASE_FILE
from retrieval import Collection, CollectionError
from tests.tools import COMMAND, names, ranking, read_only

# Forks a warm writer for each request, so that a kill lands in the work and not in the imports.
# Shards and commits are made small, so that a short run passes through every stage many times.
KILLER = """
import os, sys, time
from index.ingest import batches, pipeline
from index.vectors import shards
from retrieval import Collection
pipeline.NEW_SHARD = batches.NEW_SHARD = 2
batches.COMMIT_SECONDS, shards.SMALL_SHARDS = 0.01, 3
def write(db):
    with Collection(db) as collection:
        collection.index(sys.argv[1])
answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)  # a worker whose parent is killed as it starts complains on stdout
write(sys.argv[2])
for line in sys.stdin:
    db, signal, delay = line.split()
    began, (started, starting) = time.monotonic(), os.pipe()
    if not (child := os.fork()):
        try:
            os.close(starting)
            write(db)
            os._exit(0)
        finally:
            os._exit(1)
    os.close(starting)
    os.read(started, 1)  # a Ctrl-C in the fork's own hooks would be ignored, and cut them short
    os.close(started)
    time.sleep(float(delay))
    os.kill(child, int(signal))
    print(os.waitpid(child, 0)[1], time.monotonic() - began, file=answers, flush=True)
"""


def test_fifty_kills_at_random_moments_lose_nothing(small, folder, demo, tmp_path):
    expected, dice, interrupted = ranking(small.search(demo.scene(3))), random.Random(0), 0
    command = [sys.executable, "-c", KILLER, folder, tmp_path / "warm"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as killer:

        def run(db, sent, delay):
            print(db, int(sent), delay, file=killer.stdin, flush=True)
            return map(float, killer.stdout.readline().split())

        _, whole = run(tmp_path / "timed", 0, 0)
        for attempt in range(200):
            sent = signal.SIGINT if attempt % 5 == 0 else signal.SIGKILL
            status, _ = run(db := tmp_path / f"db{attempt}", sent, dice.uniform(0, whole))
            with Collection(db) as collection:
                assert collection.check() == []
                collection.index(folder)
                assert ranking(collection.search(demo.scene(3))) == expected
                assert (collection.info()["graphs"], collection.check()) == (6, [])
            if (interrupted := interrupted + bool(status)) == 50:
                break
    assert interrupted == 50


def test_ctrl_c_ends_the_command_midway_without_a_traceback(demo, tmp_path):
    (many := tmp_path / "many").mkdir()
    for number in range(count := 1500):  # far more than are indexed before the signal lands
        (many / f"{number}.jpg").write_bytes(demo.scene(number % 60).read_bytes() + b"%d" % number)
    with subprocess.Popen(
        [*COMMAND, "index", many, "--workers", "1"], stderr=subprocess.PIPE, text=True
    ) as run:
        while not (tmp_path / "default.contourdb/thumbnails").exists() and run.poll() is None:
            time.sleep(0.005)
        run.send_signal(signal.SIGINT)
        assert "Traceback" not in run.stderr.read()
    with Collection(tmp_path / "default.contourdb") as collection:
        assert (run.returncode, len(collection) < count, collection.check()) == (130, True, [])


def test_a_full_disk_gives_a_clear_error_and_a_sound_collection(small, demo):
    small.close()
    room = (small.path / DATABASE_FILE).stat().st_size + 30_000
    run = subprocess.run(
        [*COMMAND, "index", demo.pictures],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert (run.returncode, "disk full" in run.stderr, "Traceback" in run.stderr) == (
        2,
        True,
        False,
    )
    with Collection(small.path) as again:
        assert again.check() == []
        again.index()
        assert len(again) == 66


def test_searches_work_during_indexing_and_a_second_writer_is_told(small, demo, monkeypatch):
    monkeypatch.setattr(database, "WRITER_WAIT_SECONDS", 0.05)
    midway, resume = threading.Event(), threading.Event()

    def pause(stage, done, total):
        if done:
            midway.set()
            resume.wait(60)

    writer = threading.Thread(target=small.index, args=[demo.pictures], kwargs={"progress": pause})
    writer.start()
    try:
        assert midway.wait(60)
        with Collection(small.path) as other:
            assert "scene-00.jpg" in names(other.search(demo.scene(1), 70))
            with pytest.raises(CollectionError, match="Something else is writing"):
                other.index()
            other.backup(copy := small.path.with_name("copy"))
    finally:
        resume.set()
        writer.join()
    with Collection(copy) as backup:
        assert backup.check() == []
        assert len(backup.search(demo.drawing("cat"), 70)) == len(backup) > 6


def test_a_read_only_collection_is_searched_and_not_changed(small, demo):
    for path in small.path.glob("faiss/*regions*"):
        path.unlink()
    paths = [small.path, *small.path.rglob("*")]
    with read_only(small.path) as run:
        search, index = run("search", demo.scene(0), "--paths"), run("index")
    assert search.stdout.splitlines()[0].endswith("/0.jpg")
    assert (index.returncode, "read-only" in index.stderr) == (2, True)
    assert [small.path, *small.path.rglob("*")] == paths


def test_a_newer_format_is_refused_untouched(small, cli):
    with closing(sqlite3.connect(file := small.path / DATABASE_FILE)) as db:
        db.execute("PRAGMA user_version = 99")
    before, run = file.read_bytes(), cli("index")
    assert (run.returncode, "Upgrade contourdb" in run.stderr, file.read_bytes()) == (
        2,
        True,
        before,
    )
