import os
import select
import subprocess
import sys
import time

from index.ingest import pipeline
from index.ingest.workers import Workers
from index.parallel import threads

GRAPHS = "SELECT path, data FROM pictures JOIN graphs USING (id) ORDER BY path"


def other_process(workers):
    deadline = time.monotonic() + 120
    while (process := workers.submit(os.getpid).result()) == os.getpid():
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return process


def test_a_killed_workers_share_is_done_here():
    with threads(2) as pool, Workers(pool, 2) as workers:
        os.kill(other_process(workers), 9)
        assert list(workers.map(abs, range(-5, 0))) == [5, 4, 3, 2, 1]


PARENT = """
import time
from index.ingest.workers import Workers
from index.parallel import threads
import os
with threads(2) as pool, Workers(pool, 2) as workers:
    while (worker := workers.submit(os.getpid).result()) == os.getpid():
        time.sleep(0.05)
    print(worker, flush=True)
    time.sleep(600)
"""


def test_a_worker_ends_when_its_parent_is_killed():
    with subprocess.Popen([sys.executable, "-c", PARENT], stdout=subprocess.PIPE) as parent:
        worker = os.pidfd_open(int(parent.stdout.readline()))
        assert not select.select([worker], [], [], 0.2)[0]
        parent.kill()
    assert select.select([worker], [], [], 20)[0]


def test_workers_give_the_collection_that_threads_give(empty, scenes, demo, monkeypatch):
    def started(pool, shares):
        other_process(workers := Workers(pool, shares))
        return workers

    monkeypatch.setattr(pipeline, "MANY_FILES", 1)
    monkeypatch.setattr(pipeline, "Workers", started)
    empty.index(demo.pictures, workers=2)
    assert empty.sql(GRAPHS) == scenes.sql(GRAPHS)
