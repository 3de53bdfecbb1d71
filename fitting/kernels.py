"""Records which kernels each kind of work calls, and with which types: `python -m fitting.kernels`.

Run it after changing a kernel's arguments. It needs no data, and takes a few minutes.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from numba.core import event

from graphs.sketch.strokes import find_strokes
from index import compiling
from index.compiling import CALLS_FILE, Call, Work, described
from index.decoding.reading import read_picture
from retrieval import Collection
from retrieval.demo import draw_demo
from retrieval.options import Strokes


def run(work: Work, folder: Path) -> None:
    """Do some of that work on the demo in this folder, compiling only what is called."""
    compiling.skip()
    with Collection(folder / "collection") as collection:
        if work == "indexing":
            collection.index(folder / "pictures")
        elif work == "photo":
            collection.search(folder / "snapshot.jpg")
        else:
            rgb = read_picture(folder / "drawings/swan.png").rgb
            collection.search(Strokes([stroke.tolist() for stroke in find_strokes(rgb)]))


class _Recorder(event.Listener):
    """Times each call from Python. The kernels that it calls are compiled with it."""

    def __init__(self) -> None:
        self.began: list[float] = []
        self.calls: list[tuple[float, Call]] = []

    def on_start(self, started: Any) -> None:
        self.began.append(time.thread_time())

    def on_end(self, ended: Any) -> None:
        seconds, function = time.thread_time() - self.began.pop(), ended.data["dispatcher"].py_func
        if not self.began:
            name = f"{function.__module__}:{function.__name__}"
            self.calls.append((seconds, (name, list(map(described, ended.data["args"])))))


def _print_calls(work: Work, folder: Path) -> None:
    with event.install_listener("numba:compile", recorder := _Recorder()):
        run(work, folder)
    print(json.dumps([call for _, call in sorted(recorder.calls, key=lambda row: -row[0])]))


def _recorded(work: Work, folder: Path) -> list[Call]:
    """The slowest first, from a process that has only the kernels of indexing in its cache."""
    cache = folder / f"cache-{work}"
    if work != "indexing":
        shutil.copytree(folder / "cache-indexing", cache)
    command = [sys.executable, "-m", "fitting.kernels", work, str(folder)]
    settings = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    return json.loads(subprocess.check_output(command, env=settings))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        draw_demo(Path(scratch))
        calls = {work: _recorded(work, Path(scratch)) for work in ("indexing", "photo", "drawing")}
    for work, other in ("photo", "drawing"), ("drawing", "photo"):
        # The last call tells whether this work has been compiled, so it must be its own.
        own = [call for call in calls[work] if call not in calls[other]][-1]
        calls[work].sort(key=own.__eq__)
    lists = (
        f'"{work}": [\n' + ",\n".join(map(json.dumps, some)) + "\n]" for work, some in calls.items()
    )
    CALLS_FILE.write_text("{\n" + ",\n".join(lists) + "\n}\n")


if __name__ == "__main__":
    _print_calls(sys.argv[1], Path(sys.argv[2])) if sys.argv[1:] else main()
