import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import PurePosixPath, PureWindowsPath

import psutil
import pytest

from index.store import connections, database
from index.store.layout import DATABASE_FILE, Layout
from retrieval import Collection, CollectionError
from tests.tools import COMMAND, names, read_only

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"


def test_a_slow_reader_holds_up_nobody(small, folder, demo, monkeypatch):
    monkeypatch.setattr(connections, "BUSY_SECONDS", 0)
    shutil.copy(demo.scene(9), folder)
    with closing(small._store.reader()) as reader, Collection(small.path) as other:
        reading = reader.execute("SELECT * FROM files")
        next(reading)
        assert (other.index().added, other.remove(folder / "0.jpg")) == (1, 1)
        assert (len(list(reading)), len(small)) == (5, 6)


def test_a_closed_collection_is_read_in_a_read_only_folder(small, demo):
    small.close()
    paths = sorted(small.path.rglob("*"))
    with read_only(small.path) as run:
        assert run("search", demo.scene(0), "--paths").stdout.splitlines()[0].endswith("/0.jpg")
    assert sorted(small.path.rglob("*")) == paths


def test_a_reader_that_cannot_write_sees_later_commits(small, folder, monkeypatch):
    small.close()
    with monkeypatch.context() as guest:
        guest.setattr(os, "access", lambda *_: False)
        reader = Collection(small.path)
    with reader:
        assert len(reader) == 6
        with Collection(small.path) as owner:
            owner.remove(folder / "0.jpg")
        assert len(reader) == 5


def test_on_a_share_no_memory_is_shared(small, folder, demo, monkeypatch):
    monkeypatch.setattr(connections, "is_shared", lambda _: True)
    with pytest.raises(CollectionError, match="network share"):
        Collection(small.path)
    small.close()
    shutil.copy(demo.scene(9), folder)
    with Collection(small.path) as shared:
        assert (shared.index().added, names(shared.search(demo.scene(0), 1))) == (1, ["0.jpg"])
        assert [path.name for path in small.path.glob("*.sqlite*")] == [DATABASE_FILE]


@pytest.mark.parametrize(
    ("path", "address"),
    [
        (PureWindowsPath(r"\\nas\photos\c.sqlite"), "file:////nas/photos/c.sqlite"),
        (PureWindowsPath(r"C:\a b\c.sqlite"), "file:///C:/a%20b/c.sqlite"),
        (PurePosixPath("/a?#%/c.sqlite"), "file:///a%3F%23%25/c.sqlite"),
    ],
)
def test_an_address_names_no_host(path, address):
    assert connections.uri(path) == address


@pytest.mark.parametrize("in_python", [False, True])
def test_ctrl_c_stops_an_endless_statement(small, in_python):
    small.close()
    program = f"import retrieval; retrieval.Collection({str(small.path)!r}).sql({ENDLESS!r})"
    command = [sys.executable, "-c", program] if in_python else [*COMMAND, "sql", ENDLESS]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        while sum(psutil.Process(run.pid).cpu_times()[:2]) < 2.5:
            time.sleep(0.05)
        run.send_signal(signal.SIGINT)
        said = run.communicate(timeout=30)[1]
    assert (
        said.endswith("KeyboardInterrupt\n") if in_python else (run.returncode, said) == (130, "")
    )


def test_what_is_removed_beside_a_reader_is_erased_by_the_next_process(
    small, folder, caplog, monkeypatch
):
    monkeypatch.setattr(database, "ERASURE_WAIT_SECONDS", 0)
    shutil.move(folder / "0.jpg", secret := folder / "a-secret-name.jpg")
    small.index()

    def is_readable():
        return any(b"a-secret-name" in path.read_bytes() for path in small.path.glob("*.sqlite*"))

    with closing(small._store.reader()) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM files").fetchall()
        small.remove(secret)
        assert (small.info()["unerased"], "can still be read" in caplog.text) == (True, True)
    subprocess.run([*COMMAND, "list"], check=True, capture_output=True)
    assert (small.info()["unerased"], is_readable()) == (False, False)


def test_a_read_only_copy_with_its_log_and_no_shared_memory_is_read_whole(small, folder, tmp_path):
    small.relocate(folder, shutil.move(folder, tmp_path / "moved"))
    copy = shutil.copytree(small.path, tmp_path / "copy", ignore=shutil.ignore_patterns("*-shm"))
    with read_only(copy) as run:
        assert run("list", "--db", copy, "--paths").stdout.count("/moved/") == 6


def test_where_no_file_can_grow_it_is_read_and_a_write_names_the_cause(small, folder, demo):
    small.close()

    def run(*arguments):
        limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (4096, 4096))
        return subprocess.run(
            [*COMMAND, *arguments], preexec_fn=limit, capture_output=True, text=True
        )

    assert run("search", demo.scene(0), "--paths").stdout.splitlines()[0].endswith("/0.jpg")
    assert "is the disk full?" in run("remove", folder / "0.jpg").stderr


def test_a_reader_that_began_on_a_full_disk_leaves_a_later_writers_log(small, folder):
    small.close()
    script = (
        "import resource as r, retrieval, sys; most = r.getrlimit(r.RLIMIT_FSIZE)[1];"
        "r.setrlimit(r.RLIMIT_FSIZE, (4096, most)); one = retrieval.Collection(sys.argv[1]);"
        "print(len(one), flush=True); r.setrlimit(r.RLIMIT_FSIZE, (most, most));"
        "input(); print(len(one))"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, small.path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as reader:
        assert reader.stdout.readline() == "6\n"
        with Collection(small.path) as writer:
            writer.add(folder / "0.jpg", "key")
            assert reader.communicate("\n")[0] == "7\n"
            assert Layout(small.path).write_ahead_log.stat().st_size


def test_a_kill_before_the_first_table_leaves_no_collection(cli, folder, tmp_path):
    Layout(tmp_path / "default.contourdb").create()
    assert "No collection at" in cli("list").stderr
    assert cli("index", folder).returncode == 0
