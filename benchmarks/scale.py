"""Searches' time and accuracy at 1,000, 10,000 and 100,000 pictures, and past that for faiss.

Run `benchmarks.large` first.
"""

import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from benchmarks.common import Bench, columns, drawing_of, photo_matcher, run_parts, table
from benchmarks.large import SIZES, chosen_collections, large_collection
from benchmarks.speed import camera_files
from benchmarks.timing import median_ms, memory_mb, seconds, served
from graphs.sketch.strokes import find_strokes
from index.decoding.reading import read_picture
from index.parallel import threads
from index.vectors.families import GRAPH
from index.vectors.searcher import Searcher
from index.vectors.snapshot import Snapshot
from retrieval import Collection, Strokes
from retrieval.collection import reads_words
from retrieval.evaluation import TOP, measure
from retrieval.options import Options
from retrieval.search.context import Context
from retrieval.search.drawing.matcher import shape_query
from retrieval.search.drawing.sources import votes
from retrieval.search.photo.indexes import proposed

CLIENTS, LOAD_SECONDS = 8, 60


def _queries(bench: Bench) -> tuple[list[str], list[Any]]:
    photos = [path for path, _ in bench.manifest("ukbench").queries[:20]]
    drawings = [
        [stroke[::4].tolist() for stroke in find_strokes(read_picture(path).rgb)]
        for path, _ in bench.manifest("ethz").queries
    ]
    return photos, drawings


def _draw(client: httpx.Client, strokes: Any) -> None:
    client.post("/search/drawing", json={"strokes": strokes}).raise_for_status()


def searching(bench: Bench) -> None:
    """Median milliseconds for the best 10 from Python, and for the best 24 from the page."""
    (photos, drawings), large = _queries(bench), camera_files(bench)[:5]
    strangers = [path for path, _ in bench.manifest("holidays").queries[:20]]

    def column(name: str) -> dict[str, object]:
        with Collection(db := large_collection(bench, name), create=False) as collection:

            def api(queries: Iterable[Any], **options: Any) -> float:
                return median_ms(lambda query: collection.search(query, **options), queries)

            figures = {
                "Photo": api(photos),
                "12-megapixel photo": api(large),
                "Part of a photo": api(photos, box=(130, 100, 510, 380)),
                "Photo with no match": api(strangers),
                "`--method regions`": api(photos[:5], method="regions"),
                "Drawing": api(drawings),
                "Drawing, `--any-rotation`": api(drawings[:3], any_rotation=True),
                "`--method contours`": api(drawings[:1], method="contours"),
            }
            if reads_words(collection):
                figures["Words"] = api([None] * 5, words="a red bicycle")
                figures["Words and drawing"] = api(drawings[:3], words="a bottle")
        with served(db) as (client, process):
            figures |= _page(client, photos, drawings)
            figures["The server's MB"] = memory_mb(process)
        return {row: f"{value:,.0f}" for row, value in figures.items()}

    columns(chosen_collections(bench), column)


def _page(client: httpx.Client, photos: list[str], drawings: list[Any]) -> dict[str, float]:
    """The requests that its views make. `benchmarks.links scale` has those on the links."""

    def get(path: str) -> None:
        client.get(path).raise_for_status()

    def by_photo(path: str) -> Any:
        return (
            client.post("/search/photo", content=Path(path).read_bytes()).raise_for_status().json()
        )

    figures = {
        "Page: photo": median_ms(by_photo, photos),
        "Page: drawing": median_ms(partial(_draw, client), drawings),
        "Page: Browse, at first": 1000 * seconds(lambda: get("/pictures")),
        "Page: Browse, further on": median_ms(get, [f"/pictures?start={at}00" for at in range(9)]),
        "Page: a filter": median_ms(get, [f"/pictures?name={text}" for text in range(10, 15)]),
    }
    search = by_photo(photos[0])["search"]
    rows = client.get("/pictures?start=800&count=9").json()["pictures"]
    return figures | {
        "Page: a hit's contours": median_ms(
            get, [f"/searches/{search}/hits/{n}" for n in (1, 2, 3)]
        ),
        "Page: a picture": median_ms(get, [f"/pictures/{row['id']}/image" for row in rows]),
    }


def accuracy(bench: Bench) -> None:
    def column(size: str) -> dict[str, object]:
        figures: dict[str, object] = {}
        with Collection(large_collection(bench, size), create=False) as collection:
            for name in ("ukbench", "ethz"):
                paths, answers = zip(*bench.manifest(name).queries, strict=True)
                rows = [
                    measure(hits, right, int(size))
                    for hits, right in zip(collection.search_many(paths, TOP), answers, strict=True)
                ]
                figures[f"{name} mAP"] = float(np.mean([row["mAP"] for row in rows]))
        return figures

    columns(map(str, SIZES[1:]), column)


def page_load(bench: Bench) -> None:
    """The page against the API on about 2,000 pictures, then several clients at once."""
    photos, drawings = _queries(bench)
    with Collection(bench.work / "groups") as collection:
        collection.index(*bench.manifest("ukbench").folders)
        with served(collection.path) as (client, process):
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
                    memory.append(memory_mb(process))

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
        first = Context(Searcher([snapshot]), pool, Options(24))
        prepared = [photo_matcher(path, first) for path in photos[:5]]
        shapes = [shape_query(drawing_of(strokes), first) for strokes in drawings]

        def row(copies: int) -> list[object]:
            searcher = Searcher([_copied(snapshot) for _ in range(copies)])
            context = replace(first, searcher=searcher)
            photo = median_ms(lambda matcher: proposed(matcher.in_context(context)), prepared)
            drawing = median_ms(lambda query: votes(query, context), shapes)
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
    run_parts(__doc__, searching, accuracy, page_load, million)
