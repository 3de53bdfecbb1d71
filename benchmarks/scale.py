"""Time, memory, size and accuracy at 1,000, 10,000 and 100,000 pictures, and past that for faiss.

Run `benchmarks.large` first.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from benchmarks.common import Bench, pictures_in, run_parts, table
from benchmarks.large import SIZES, large_collection, real_folders
from benchmarks.speed import camera_files
from benchmarks.timing import contourdb, median_ms, seconds
from graphs.sketch.strokes import find_strokes
from index.decoding.reading import read_picture
from index.parallel import threads
from index.vectors.families import GRAPH
from index.vectors.searcher import Searcher
from index.vectors.snapshot import Snapshot
from retrieval import Collection, Strokes
from retrieval.evaluation import TOP, measure
from retrieval.options import Options
from retrieval.query import prepare
from retrieval.search.shape_run import vote
from retrieval.search.waves import Proposal

CLIENTS, LOAD_SECONDS = 8, 60


def _by_size(columns: list[dict[str, Any]]) -> None:
    table(
        ["", *(f"{size:,}" for size in SIZES)],
        ([name, *(column.get(name, "") for column in columns)] for name in columns[1]),
    )


def _queries(bench: Bench) -> tuple[list[str], list[Any]]:
    photos = [path for path, _ in bench.manifest("ukbench").queries[:20]]
    drawings = [
        [stroke[::4].tolist() for stroke in find_strokes(read_picture(path).rgb)]
        for path, _ in bench.manifest("ethz").queries
    ]
    return photos, drawings


@contextmanager
def _served(db: Path) -> Iterator[tuple[httpx.Client, int]]:
    command = [sys.executable, "-m", "cli", "serve", "--port", "0", "--db", str(db)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(
                found[0]
                for line in server.stderr or []
                if (found := re.search(r"http://\S+", line))
            )
            with httpx.Client(base_url=address + "api", timeout=60, trust_env=False) as client:
                yield client, server.pid
        finally:
            server.kill()


def _draw(client: httpx.Client, strokes: Any) -> None:
    client.post("/search/drawing", json={"strokes": strokes}).raise_for_status()


def searching(bench: Bench) -> None:
    """Median milliseconds for the best 24."""
    (photos, drawings), large = _queries(bench), camera_files(bench)[:5]

    def column(size: int) -> dict[str, Any]:
        with Collection(db := large_collection(bench, size), create=False) as collection:

            def api(queries: list[Any], **options: Any) -> int:
                return round(
                    median_ms(lambda query: collection.search(query, 24, **options), queries)
                )

            figures = {
                "API: photo": api(photos),
                "API: 12-megapixel photo": api(large),
                "API: part of a photo": api(photos, box=(130, 100, 510, 380)),
                "API: `--method regions`": api(photos[:5], method="regions"),
                "API: drawing": api(drawings),
                "API: drawing, `--any-rotation`": api(drawings[:3], any_rotation=True),
                "API: `--method contours`": api(drawings[:1], method="contours"),
            }
        with _served(db) as (client, _):
            figures["Page: photo"] = round(
                median_ms(
                    lambda path: client.post(
                        "/search/photo", content=Path(path).read_bytes()
                    ).raise_for_status(),
                    photos,
                )
            )
            figures["Page: drawing"] = round(
                median_ms(lambda strokes: _draw(client, strokes), drawings)
            )
        runs = [
            contourdb("search", path, "--db", db, "--top", 24)
            for path in (photos[0], bench.manifest("ethz").queries[0][0])
        ]
        figures |= {
            f"CLI: {kind}": round(1000 * run.seconds)
            for kind, run in zip(("photo", "drawing"), runs, strict=True)
        }
        return figures | {"CLI: peak MB": round(max(run.memory_mb for run in runs))}

    _by_size(list(map(column, SIZES)))


def _bare_walk(folders: list[Path]) -> None:
    for folder in folders:
        for parent, _, names in os.walk(folder):
            for name in names:
                os.stat(os.path.join(parent, name))


def upkeep(bench: Bench) -> None:
    """Seconds through the command line. The collections are left as they were."""
    fresh = bench.data / "holidays"

    def column(size: int) -> dict[str, Any]:
        db = large_collection(bench, size)
        with Collection(db, create=False) as collection:
            collection.search(pictures_in(fresh)[0])
            rate = len(pictures_in(fresh)) / seconds(lambda: collection.index(fresh))
            collection.remove(fresh)
            thumbnails = sum(path.stat().st_size for path in pictures_in(db / "thumbnails"))
            figures = {
                "Indexing 400 more, pictures a second": round(rate),
                "Stored KB a picture": f"{collection.info()['stored_bytes'] / size / 1000:.1f}",
                "Thumbnail KB": f"{thumbnails / size / 1000:.1f}",
            }
            if size == SIZES[-1]:  # the folders hold just this collection's files
                folders = [bench.work / "made", *real_folders(bench, size)]
                figures["Re-index, API"] = (
                    f"{median_ms(lambda _: collection.index(), range(3)) / 1000:.2f}"
                )
                figures["Re-index, CLI"] = f"{contourdb('index', '--db', db).seconds:.2f}"
                figures["A bare walk"] = f"{median_ms(_bare_walk, [folders] * 3) / 1000:.2f}"
        figures["`check`"] = f"{contourdb('check', '--db', db).seconds:.1f}"
        if size < SIZES[-1]:
            with tempfile.TemporaryDirectory(dir=bench.work) as copy:
                for command in (["merge", db], ["rebuild"], ["groups"]):
                    figures[f"`{command[0]}`"] = f"{contourdb(*command, '--db', copy).seconds:.1f}"
        return figures

    columns = list(map(column, SIZES))
    columns[1] = columns[1] | {name: "" for name in columns[2] if name not in columns[1]}
    _by_size(columns)


def accuracy(bench: Bench) -> None:
    def column(size: int) -> dict[str, Any]:
        figures = {}
        with Collection(large_collection(bench, size), create=False) as collection:
            for name in ("ukbench", "ethz") if real_folders(bench, size) else ():
                paths, answers = zip(*bench.manifest(name).queries, strict=True)
                rows = [
                    measure(hits, right, size)
                    for hits, right in zip(collection.search_many(paths, TOP), answers, strict=True)
                ]
                figures[f"{name} mAP"] = float(np.mean([row["mAP"] for row in rows]))
        return figures

    _by_size(list(map(column, SIZES)))


def _resident_mb(process: int) -> int:
    return (
        int(Path(f"/proc/{process}/statm").read_text().split()[1])
        * os.sysconf("SC_PAGE_SIZE")
        // 10**6
    )


def page_load(bench: Bench) -> None:
    """The page against the API on about 2,000 pictures, then several clients at once."""
    photos, drawings = _queries(bench)
    with Collection(bench.work / "groups") as collection:
        collection.index(*bench.manifest("ukbench").folders)
        with _served(collection.path) as (client, process):
            rounds = [
                [
                    median_ms(lambda strokes: collection.search(Strokes(strokes), 24), drawings),
                    median_ms(lambda strokes: _draw(client, strokes), drawings),
                ]
                for _ in range(2)
            ]
            deadline, memory = time.monotonic() + LOAD_SECONDS, []

            def use(number: int) -> None:
                for path, strokes in zip(cycle(photos[number:]), cycle(drawings)):
                    if time.monotonic() > deadline:
                        return
                    _draw(client, strokes)
                    found = (
                        client.post("/search/photo", content=Path(path).read_bytes())
                        .raise_for_status()
                        .json()
                    )
                    client.get(f"/pictures/{found['hits'][0]['id']}/image").raise_for_status()
                    memory.append(_resident_mb(process))

            with ThreadPoolExecutor(CLIENTS) as clients:
                list(clients.map(use, range(CLIENTS)))
    api, page = np.mean(rounds, axis=0)
    thirds = [int(np.median(part)) for part in np.array_split(memory, 3)]
    table(
        ["API, ms", "Page, ms", "Requests, none failed", "MB in each third of the minute"],
        [[round(api), round(page), 3 * len(memory), thirds]],
    )


def million(bench: Bench) -> None:
    """The candidate stage alone, on the largest collection's shards and on ten copies of them."""
    photos, drawings = _queries(bench)
    with (
        Collection(large_collection(bench, SIZES[-1]), create=False) as collection,
        threads() as pool,
    ):
        snapshot = collection._snapshots.snapshot()
        prepared = [prepare(path, Options()).photo(pool) for path in photos[:5]]
        shapes = [prepare(strokes, Options()).shape() for strokes in drawings]

        def row(copies: int) -> list[object]:
            searcher = Searcher([_copied(snapshot) for _ in range(copies)])
            photo = median_ms(
                lambda query: Proposal(query, searcher, pool, 24).ask_the_rest(),
                prepared,
            )
            drawing = median_ms(lambda query: vote(query, searcher, pool), shapes)
            size = copies * sum(path.stat().st_size for path in collection.path.glob("faiss/*"))
            return [f"{searcher.count:,}", round(photo), round(drawing), size // 10**6]

        table(
            ["Pictures", "Photo candidates, ms", "Drawing votes, ms", "faiss MB"], map(row, (1, 10))
        )


def _copied(snapshot: Snapshot) -> Snapshot:
    """With indexes in memory of their own, so that no cache serves one copy for another."""
    indexes = {
        index.name: [
            index.codec.build(index.codec.dump(part)) for part in snapshot.indexes[index.name]
        ]
        for index in GRAPH.indexes
    }
    return replace(snapshot, indexes=indexes)


if __name__ == "__main__":
    run_parts(__doc__, searching, upkeep, accuracy, page_load, million)
