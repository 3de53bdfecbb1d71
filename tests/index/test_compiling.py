import json
import os
import pkgutil
import subprocess
import sys

from numba.core import caching

from graphs.compiled import kernel
from index import compiling

RUN = """
import json, pkgutil, sys
from pathlib import Path
from fitting.kernels import run
from index.compiling import CALLS_FILE, described

for work, calls in json.loads(CALLS_FILE.read_text()).items():
    run(work, Path(sys.argv[1]))
    for name, kinds in calls:
        made = pkgutil.resolve_name(name).signatures
        if kinds not in [list(map(described, one)) for one in made]:
            print(name)
"""


def test_each_recorded_call_is_one_that_its_work_makes(demo, tmp_path):
    """If this fails, run `python -m fitting.kernels`."""
    for name in ("pictures", "drawings", "snapshot.jpg"):
        (tmp_path / name).symlink_to(demo.folder / name)
    run = subprocess.run([sys.executable, "-c", RUN, tmp_path], capture_output=True, check=True)
    assert run.stdout.split() == []


AHEAD = """
import sys
from pathlib import Path
from index import compiling

compiling.CALLS_FILE, compiling.cores = Path(sys.argv[1]), lambda: 2
compiling.compile_for("indexing", lambda stage, *_: print(stage))
"""


def test_an_empty_cache_is_filled_ahead_and_a_full_one_left_alone(tmp_path):
    calls = json.loads(compiling.CALLS_FILE.read_text())["indexing"][-3:]
    (few := tmp_path / "calls.json").write_text(json.dumps({"indexing": calls}))
    settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    said = [subprocess.check_output([sys.executable, "-c", AHEAD, few], env=settings) for _ in "ab"]
    assert (b"Compiling" in said[0], said[1]) == (True, b"")
    for name, _ in calls:
        assert list(tmp_path.rglob(f"*.{pkgutil.resolve_name(name).__name__}-*.nbc"))


def test_a_kernel_runs_where_its_code_cannot_be_saved(monkeypatch):
    tries = []

    def save(*_):
        tries.append(1)
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(caching.IndexDataCacheFile, "save", save)
    assert (kernel(lambda number: number + 1)(1), tries) == (2, [1])
