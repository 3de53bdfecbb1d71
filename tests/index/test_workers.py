import os
import time

from index import ingest
from index.parallel import threads
from index.workers import Workers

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


def test_a_worker_ends_when_its_parent_does():
    with threads(2) as pool, Workers(pool, 2) as workers:
        other_process(workers)
        workers._workers[0].stdin.close()
        assert workers._workers[0].wait(20) is not None


def test_workers_give_the_collection_that_threads_give(empty, scenes, demo, monkeypatch):
    def started(pool, shares):
        other_process(workers := Workers(pool, shares))
        return workers

    monkeypatch.setattr(ingest, "MANY_FILES", 1)
    monkeypatch.setattr(ingest, "Workers", started)
    empty.index(demo.pictures, workers=2)
    assert empty.sql(GRAPHS) == scenes.sql(GRAPHS)
