"""Today's speed against a release's, with turns alternated.

Set RELEASE to a checkout of it. Each side indexes the pictures itself, and runs with its bytecode
cached, as an installed package does.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks.common import Bench, columns, run_parts, table
from benchmarks.large import chosen_collections, large_collection
from benchmarks.timing import Run, contourdb, process
from graphs.sketch.strokes import find_strokes
from index.decoding.reading import read_picture
from retrieval import Collection
from retrieval.options import Options
from retrieval.web.running import RequestOrder, Searches
from retrieval.web.service import Service

ROUNDS = 3
# Each query is asked once, so that nothing is remembered of it. The first only warms up.
WARM = """
import json, statistics, sys, time
from retrieval import Collection
collection, times = Collection(sys.argv[1]), []
for query in sys.argv[3:]:
    began = time.perf_counter()
    collection.search(query, int(sys.argv[2]))
    times.append(time.perf_counter() - began)
print(json.dumps(statistics.median(times[1:])))
"""
ANSWERING = """
import json, sys, time
from retrieval import Collection
collection = Collection(sys.argv[1])
for query, options in map(json.loads, sys.stdin):
    began = time.perf_counter()
    collection.search(query, 24, **options)
    print(time.perf_counter() - began, flush=True)
"""
HEADER = "Work", "Today, ms", "Release, ms", "Times as fast"
Side = Callable[..., Run]  # runs Python with these arguments


def _trees() -> dict[str, str | Path]:
    return {"today": Path(__file__).parent.parent, "release": os.environ["RELEASE"]}


def _command(bench: Bench, tree: str | Path) -> list[object]:
    cached = "-u", "PYTHONDONTWRITEBYTECODE", f"PYTHONPYCACHEPREFIX={bench.work}/bytecode"
    return ["env", "-C", tree, *cached, sys.executable]


def _side(bench: Bench, tree: str | Path) -> Side:
    return partial(process, *_command(bench, tree))


def _compared(
    bench: Bench, label: str, seconds: Callable[[Side, Path], float], rounds: int = ROUNDS
) -> list[object]:
    """`seconds` gets a side, and a folder of that side's own."""

    def turn(name: str, tree: str | Path) -> float:
        return seconds(_side(bench, tree), bench.work / name)

    turns = [[turn(*side) for side in _trees().items()] for _ in range(rounds)]
    return _row(label, *map(statistics.median, zip(*turns, strict=True)))


def _row(label: str, ours: float, theirs: float) -> list[object]:
    return [label, round(1000 * ours), round(1000 * theirs), f"{theirs / ours:.1f}"]


def side_by_side(bench: Bench) -> None:
    """On ethz-crowded and ukbench together."""
    manifests = bench.manifest("ukbench"), bench.manifest("ethz-crowded")
    folders = sorted({folder for manifest in manifests for folder in manifest.folders})
    photos, drawings = ([path for path, _ in manifest.queries[:41]] for manifest in manifests)
    doodle, *doodles = (path for path, _ in bench.manifest("doodles").queries[::4])

    def command(*arguments: object) -> Callable[[Side, Path], float]:
        return lambda side, db: side("-m", "cli", *arguments, "--db", db).seconds

    def warm(top: int, *queries: str) -> Callable[[Side, Path], float]:
        return lambda side, db: side("-c", WARM, db, top, *queries).json

    def indexing(side: Side, db: Path) -> float:
        shutil.rmtree(db, ignore_errors=True)
        return command("index", *folders)(side, db)

    work = {
        "Indexing them": (indexing, ROUNDS),
        "An `index` with nothing changed": (command("index"), 7),
        "`info`": (command("info"), 7),
        "`list`": (command("list"), 7),
        "`sql`": (command("sql", "SELECT count(*) FROM pictures"), 7),
        "A whole `search` process": (command("search", photos[1]), 7),
        "A warm photo query": (warm(10, *photos), ROUNDS),
        "A warm drawing query": (warm(10, doodle, *drawings), ROUNDS),
        "... for the best 24": (warm(24, doodle, *drawings), ROUNDS),
        "A warm query by rough doodle": (warm(10, doodle, *doodles), ROUNDS),
    }
    table(
        HEADER,
        (_compared(bench, label, *how) for label, how in work.items()),
    )


def _in_turns(bench: Bench, dbs: dict[str, Path], queries: list[list[object]]) -> list[float]:
    """Each side's median seconds, asked one query at a time. The first only warms up."""
    with ExitStack() as stack:
        sides = [
            stack.enter_context(
                subprocess.Popen(
                    [*map(str, _command(bench, tree)), "-c", ANSWERING, str(dbs[name])],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                )
            )
            for name, tree in _trees().items()
        ]

        def seconds(side: subprocess.Popen[str], query: list[object]) -> float:
            assert side.stdout
            print(json.dumps(query), file=side.stdin, flush=True)
            return float(side.stdout.readline())

        turns = [[seconds(side, query) for side in sides] for query in queries]
    return list(map(statistics.median, zip(*turns[1:], strict=True)))


def _as_released(bench: Bench, size: int | str) -> Path:
    """The pictures of one of `large`'s collections, as the release stores them."""
    if not (db := bench.work / f"release-{size}").exists():
        with Collection(large_collection(bench, size), create=False) as collection:
            folders = {os.path.dirname(row["path"]) for row in collection.list()}
        _side(bench, _trees()["release"])("-m", "cli", "index", *folders, "--db", db)
    return db


def slow_cases(bench: Bench) -> None:
    """Warm searches for the best 24, among the 10,000 pictures that `large` makes."""
    dbs = {"today": large_collection(bench, 10_000), "release": _as_released(bench, 10_000)}

    def asked(name: str, step: int, **options: object) -> list[list[object]]:
        return [[path, options] for path, _ in bench.manifest(name).queries[::step]]

    work = {
        "A photo with a match": asked("ukbench", 4),
        "A photo with no match": asked("holidays", 6),
        "A boxed part": asked("ukbench", 8, box=(160, 120, 480, 360)),
        "A logo": asked("logos", 3),
        "A rough doodle": asked("doodles", 3),
    }
    table(HEADER, (_row(label, *_in_turns(bench, dbs, some)) for label, some in work.items()))


def first_groups(bench: Bench) -> None:
    """On ukbench and its distractors, which each side indexes first."""

    def indexing(side: Side, db: Path) -> float:
        shutil.rmtree(db, ignore_errors=True)
        return side("-m", "cli", "index", *bench.manifest("ukbench").folders, "--db", db).seconds

    def grouping(side: Side, db: Path) -> float:
        return side("-m", "cli", "groups", "--db", db).seconds

    work = {"Indexing": indexing, "A first `groups`": grouping}
    table(HEADER, (_compared(bench, label, how, rounds=1) for label, how in work.items()))


def first_run(bench: Bench) -> None:
    """`demo`, with no compiled code."""

    def demo(side: Side, _: Path) -> float:
        with (
            tempfile.TemporaryDirectory(dir=bench.work) as scratch,
            patch.dict(os.environ, NUMBA_CACHE_DIR=f"{scratch}/cache"),
        ):
            return side("-m", "cli", "demo", f"{scratch}/demo").seconds

    table(HEADER, [_compared(bench, "A first run", demo, rounds=2)])


def migration(bench: Bench) -> None:
    """Collections that the release stored. Seconds, and the peak MB."""
    steps = {
        "`info`, as it is": ["info"],
        "`search`, as it is": ["search", bench.manifest("ukbench").queries[0][0]],
        "The first `index`, which migrates": ["index"],
        "The next": ["index"],
    }

    def column(size: str) -> dict[str, object]:
        with tempfile.TemporaryDirectory(dir=bench.work) as scratch:
            db = shutil.copytree(_as_released(bench, size), f"{scratch}/copy")
            return {row: contourdb(*step, "--db", db) for row, step in steps.items()}

    columns(filter(str.isdigit, chosen_collections(bench)), column)


def first_hits(bench: Bench) -> None:
    """From a stroke's arrival at the server to each answer, for the best 24."""

    def row(size: int) -> list[object]:
        with Collection(large_collection(bench, size), create=False) as collection:
            (searches := Searches(Service(collection))).warm_up()
            times = [_answer_times(searches, path) for path, _ in bench.manifest("ethz").queries]
        return [
            f"{size:,}",
            *(round(1000 * statistics.median(one[i] for one in times)) for i in (0, 1, -1)),
        ]

    table(["Pictures", "First hits, ms", "Second", "Settled"], map(row, (10_000, 100_000)))


def _answer_times(searches: Searches, drawing: str) -> list[float]:
    strokes = [stroke[::4].tolist() for stroke in find_strokes(read_picture(drawing).rgb)]
    began = time.perf_counter()
    return [
        time.perf_counter() - began for _ in searches.stream(strokes, Options(24), RequestOrder())
    ]


if __name__ == "__main__":
    run_parts(__doc__, side_by_side, slow_cases, first_groups, first_run, migration, first_hits)
