import ctypes
import multiprocessing
import os
import signal
import subprocess
import sys
from functools import partial

import numpy as np
import psutil
import pytest

from index import isolation
from index.decoding import reading
from index.errors import PictureError, TransientError
from index.ingest import pipeline
from index.isolation import isolated
from index.parallel import threads
from tests.tools import ENDLESS_SVG, GRAPHS, names


def test_a_crash_is_named_and_costs_only_that_task():
    with pytest.raises(PictureError, match=r"crashes the decoder \(SIGSEGV"):
        isolated(partial(ctypes.string_at, 0), 5)
    assert isolated(partial(abs, -3), 5) == 3


def test_what_a_dying_worker_printed_is_told():
    with pytest.raises(PictureError, match="SIGABRT: out of cheese"):
        isolated(partial(exec, "import os; os.write(2, b'out of cheese'); os.abort()"), 5)


def test_a_killed_worker_is_reported_and_its_work_is_done(caplog):
    os.kill(isolated(os.getpid, 5), signal.SIGKILL)
    assert (isolated(partial(abs, -3), 5), "SIGKILL" in caplog.text) == (3, True)


def test_a_worker_that_dies_halfway_through_its_answer_hangs_nothing():
    half = "import os; os.write(4, b'\\x80\\x05B\\0\\0\\1\\0abc'); os.abort()"
    with pytest.raises(PictureError, match="SIGABRT"):
        isolated(partial(exec, half), 5)


def test_being_killed_twice_is_no_fault_of_the_picture():
    with pytest.raises(TransientError):
        isolated(partial(signal.raise_signal, signal.SIGKILL), 5)


def test_work_without_end_is_stopped():
    with pytest.raises(PictureError, match="takes more than"):
        isolated(partial(sum, range(10**15)), 0.2)


def test_work_that_swells_runs_alone_and_then_is_stopped(monkeypatch):
    monkeypatch.setattr(isolation, "SHARED_MEMORY", 30_000_000)
    monkeypatch.setattr(isolation, "MOST_MEMORY", 200_000_000)
    holding = "import time; held = b'x' * {}; time.sleep({})".format
    isolated(partial(exec, holding(100_000_000, 0.3), {}), 5)
    with pytest.raises(PictureError, match="memory"):
        isolated(partial(exec, holding(300_000_000, 60), {}), 5)


def test_leaving_a_pool_ends_the_work_that_its_threads_wait_for(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with threads(1) as pool:
        worker = psutil.Process(pool.submit(isolated, os.getpid, 5).result())
        waiting = pool.submit(isolated, pipe.read_bytes, 10**6)
        held = os.open(pipe, os.O_WRONLY)  # returns once the worker is reading
    assert (waiting.exception() is not None, worker.is_running()) == (True, False)
    os.close(held)


PARENT = """
import os, time
from index.isolation import isolated
print(isolated(os.getpid, 5), flush=True)
time.sleep(600)
"""


def test_a_worker_ends_with_its_parent_and_runs_no_file_of_the_users(tmp_path):
    (script := tmp_path / "unguarded.py").write_text(PARENT)
    (here := tmp_path / "here").mkdir()
    (here / "pickle.py").write_text("raise SystemExit('imported')")
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, cwd=here) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        assert worker.status() != psutil.STATUS_ZOMBIE
        parent.kill()
    # It may be left as a zombie where nothing reaps orphans.
    for _ in range(200):
        if psutil.wait_procs([worker], 0.1)[0] or worker.status() == psutil.STATUS_ZOMBIE:
            return
    pytest.fail("the worker outlived its parent")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_pictures_are_read_inside_a_users_own_pool(demo):
    expected = reading.read_picture(demo.scene(0)).rgb
    with multiprocessing.get_context("fork").Pool(1) as pool:
        theirs = pool.apply_async(reading.read_picture, [demo.scene(0)]).get(60)
    assert np.array_equal(theirs.rgb, expected)


def test_workers_give_the_collection_that_threads_give(empty, scenes, demo, monkeypatch):
    monkeypatch.setattr(pipeline, "MANY_FILES", 1)
    empty.index(demo.pictures, workers=2)
    assert empty.sql(GRAPHS) == scenes.sql(GRAPHS)


def test_an_endless_svg_costs_only_itself(empty, folder, demo, monkeypatch):
    monkeypatch.setattr(reading, "VECTOR_SECONDS", 1)
    (endless := folder / "endless.svg").write_text(ENDLESS_SVG)
    report = empty.index(folder, workers=1)
    assert (report.added, list(report.failed)) == (6, [str(endless)])
    with pytest.raises(PictureError, match=r"endless\.svg: reading it takes more"):
        empty.search(endless)
    assert (names(empty.search(demo.scene(0), 1)), empty.index().failed) == (["0.jpg"], {})
