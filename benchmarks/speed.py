"""contourdb beside its peers, on the same files and cores.

Set PEER_PYTHON to the interpreter of an environment that has what benchmarks/peers.py needs.
"""

import json
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.common import (
    BY_TOP_1,
    DRAWING_MANIFESTS,
    LEARNED_MODEL,
    OTHER_MANIFESTS,
    PHOTO_MANIFESTS,
    Bench,
    drawing_of,
    pictures_in,
    run_parts,
    stored_graphs,
    table,
)
from benchmarks.large import large_collection
from benchmarks.timing import Run, contourdb, median_ms, process, seconds
from graphs.arrays import best_first
from index.decoding.reading import read_picture
from index.learned.models import identified, load_encoder
from index.machine import cores
from index.parallel import threads
from retrieval import Collection
from retrieval.evaluation import TOP, average_precision
from retrieval.manifests import Answers

ROUNDS = 3  # the two sides take turns, and each side's median is reported


def peer(tool: str, pictures: list[Any], queries: list[Any], **job: object) -> Run:
    job |= {"pictures": list(map(str, pictures)), "queries": list(map(str, queries))}
    python = os.environ.get("PEER_PYTHON", sys.executable)
    return process(python, Path(__file__).with_name("peers.py"), tool, stdin=json.dumps(job))


def index_rate(folder: Path, **options: Any) -> float:
    """Pictures a second into a new collection, with every index written."""
    with tempfile.TemporaryDirectory() as db, Collection(db) as collection:
        return 1 / seconds(lambda: collection.index(folder, **options)) * len(collection)


def indexing(bench: Bench) -> None:
    """Pictures a second. The peer does not pay for loading its model."""
    index_rate(bench.data / "gardens/day_right", model=LEARNED_MODEL)
    rows = []
    for folder in (bench.data / "ukbench", bench.data / "distractors"):
        sample = pictures_in(folder)[:: len(pictures_in(folder)) // 200]
        rounds = [
            [index_rate(folder), len(sample) / peer("dinov2", sample, []).json["index_s"]]
            for _ in range(ROUNDS)
        ]
        ours, theirs = np.median(rounds, axis=0)
        rows.append([folder.name, f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.1f}"])
    table(["Files", "contourdb", "DINOv2-small", "Ratio"], rows)
    table(["With DINOv2-small"], [[round(index_rate(bench.data / "ukbench", model=LEARNED_MODEL))]])


def two_cores(bench: Bench) -> None:
    """Pictures a second, of a whole `index` that is held to one core and of one that has two."""
    folders, allowed = bench.manifest("ukbench").folders, sorted(os.sched_getaffinity(0))

    def rate(count: int) -> float:
        held = "taskset", "-c", ",".join(map(str, allowed[:count])), sys.executable, "-m", "cli"
        with tempfile.TemporaryDirectory() as db:
            run = process(*held, "index", *folders, "--db", db, "--json")
        return run.json["added"] / run.seconds

    one, two = np.median([[rate(1), rate(2)] for _ in range(ROUNDS)], axis=0)
    table(["One core", "Two", "Ratio"], [[round(one), round(two), f"{two / one:.2f}"]])


def camera_files(bench: Bench) -> list[Path]:
    """12-megapixel JPEGs of about a camera's size in bytes: enlarged photos with sensor noise."""
    (folder := bench.work / "camera").mkdir(exist_ok=True)
    noise = np.random.default_rng(0).normal(0, 3.5, (3000, 4000, 1)).astype(np.int16)
    for path in pictures_in(bench.data / "ukbench")[::12]:
        if not (folder / path.name).exists():
            large = np.asarray(Image.open(path).resize((4000, 3000))) + noise
            Image.fromarray(large.clip(0, 255).astype(np.uint8)).save(
                folder / path.name, quality=92
            )
    return pictures_in(folder)


def camera(bench: Bench) -> None:
    def decode(path: Path) -> None:
        with Image.open(path) as image:
            image.draft("RGB", (500, 375))
            image.load()

    paths = camera_files(bench)
    with threads() as pool:
        rounds = [
            [
                1000 / index_rate(paths[0].parent),
                1000 * seconds(lambda: list(pool.map(decode, paths))) / len(paths),
            ]
            for _ in range(ROUNDS + 2)
        ]
    ours, decoding = np.median(rounds, axis=0)
    size = np.mean([path.stat().st_size for path in paths]) / 1e6
    table(
        ["MB a file", "Indexing, ms", "Decoding at 1/8, ms", "Ratio"],
        [[f"{value:.1f}" for value in (size, ours, decoding, ours / decoding)]],
    )


def photo_query(bench: Bench) -> None:
    """Among 10,000 pictures."""
    queries, db = (
        [path for path, _ in bench.manifest("ukbench").queries[:40]],
        large_collection(bench, 10_000),
    )
    with Collection(db, create=False) as collection:
        warm = [
            [
                median_ms(collection.search, queries),
                1000
                * statistics.median(peer("dinov2", [], queries, filler=10_000).json["query_s"]),
            ]
            for _ in range(ROUNDS)
        ]
    whole = [
        [
            1000 * contourdb("search", query, "--db", db).seconds,
            1000 * peer("dinov2", [], [query], filler=10_000).seconds,
        ]
        for query in queries[:ROUNDS]
    ]
    rows = {"Warm": np.median(warm, axis=0), "Whole process": np.median(whole, axis=0)}
    table(
        ["Photo query", "contourdb, ms", "DINOv2-small, ms", "Ratio"],
        (
            [name, round(ours), round(theirs), f"{theirs / ours:.1f}"]
            for name, (ours, theirs) in rows.items()
        ),
    )


def drawing_query(bench: Bench) -> None:
    """On ethz-crowded. OpenFDCM is not charged for building its distance maps."""
    manifest, lines = bench.manifest("ethz-crowded"), {}
    queries = [path for path, _ in manifest.queries]
    with bench.collection("ethz-crowded") as collection:
        graphs = stored_graphs(collection, manifest.folders)
        ours = median_ms(
            lambda query: collection.search(query, under=manifest.folders), queries * ROUNDS
        )
    for path, (graph, _) in graphs.items():
        segments = graph.segments[graph.segments.level == 0]
        lines[path] = segments.ends[best_first(segments.lengths, 300)].reshape(-1, 4).tolist()
    for path in queries:
        outline = drawing_of(path).outline
        lines[path] = (outline.segments(200, 2).ends / 200).reshape(-1, 4).tolist()
    found = peer("fdcm", [path for path in graphs if lines[path]], queries, lines=lines).json
    theirs = statistics.median(found["query_s"])
    precisions = [
        average_precision(_ranks(ranking, answers), len(answers))
        for ranking, (_, answers) in zip(found["rankings"], manifest.queries, strict=True)
    ]
    table(
        ["contourdb, ms", "OpenFDCM, s", "Ratio", "OpenFDCM's mAP"],
        [[round(ours), f"{theirs:.1f}", round(1000 * theirs / ours), float(np.mean(precisions))]],
    )


def _ranks(ranking: list[str], answers: Answers) -> list[int]:
    return [rank for rank, path in enumerate(ranking[:TOP]) if path in answers]


def embedding(bench: Bench, name: str = LEARNED_MODEL) -> None:
    """Our quantised graph against the reference: agreement in float32, and speed at its best."""
    paths, model = (
        pictures_in(bench.data / "ukbench")[::10] + pictures_in(bench.data / "distractors")[::30],
        load_encoder(identified(name)),
    )
    tool = name.removesuffix("-small")
    model.embed(read_picture(paths[0]).rgb)
    exact = np.array(peer(tool, paths, [], dtype="float32", vectors=True).json["vectors"])

    def embed_all() -> list[Any]:
        with threads() as pool:
            return list(pool.map(lambda path: model.embed(read_picture(path).rgb), paths))

    cosines = (exact * embed_all()).sum(axis=1)
    ours, theirs = (
        1000 * cores() * took / len(paths)
        for took in (seconds(embed_all), peer(tool, paths, []).json["index_s"])
    )
    table(
        ["Mean cosine", "Least cosine", "Ours, ms a core", "Reference, ms a core", "Ratio"],
        [[cosines.mean(), cosines.min(), round(ours), round(theirs), f"{theirs / ours:.1f}"]],
    )


def peer_accuracy(bench: Bench) -> None:
    """mAP or top-1; then what each peer costs."""
    names = (*PHOTO_MANIFESTS, *DRAWING_MANIFESTS, *OTHER_MANIFESTS)
    manifests = {name: bench.manifest(name) for name in names}
    inside = {
        name: {str(path) for folder in manifest.folders for path in pictures_in(Path(folder))}
        for name, manifest in manifests.items()
    }
    pictures = sorted(set().union(*inside.values()))
    asked = [
        (name, path, answers)
        for name, manifest in manifests.items()
        for path, answers in manifest.queries
    ]
    scopes = {
        name: [i for i, path in enumerate(pictures) if path in paths]
        for name, paths in inside.items()
    }

    def row(tool: str) -> list[object]:
        training = list(map(str, pictures_in(bench.data / "distractors")[::15]))
        run = peer(
            tool,
            pictures,
            [path for _, path, _ in asked],
            training=training,
            scopes=scopes,
            scope_of=[name for name, *_ in asked],
        )
        result, figures = run.json, {name: [] for name in manifests}
        for (name, _, answers), ranking in zip(asked, result["rankings"], strict=True):
            ranks = _ranks(ranking, answers)
            figures[name].append(
                ranks[:1] == [0] if name in BY_TOP_1 else average_precision(ranks, len(answers))
            )
        costs = (
            len(pictures) / result["index_s"],
            1000 * statistics.median(result["query_s"]),
            result["bytes"],
            run.memory_mb,
        )
        return [tool, *(float(np.mean(values)) for values in figures.values()), *map(round, costs)]

    table(
        ["Peer", *manifests, "Pictures/s", "Query ms", "Bytes", "MB"],
        map(row, ("dinov2", "siglip2-centred", "sift", "phash")),
    )


def first_run(bench: Bench) -> None:
    """The demo, which indexes and searches both ways: with nothing compiled, and again."""
    with tempfile.TemporaryDirectory() as scratch:
        times = [
            process(
                "env",
                f"NUMBA_CACHE_DIR={scratch}/cache",
                sys.executable,
                "-m",
                "cli",
                "demo",
                f"{scratch}/{name}",
            ).seconds
            for name in ("first", "second")
        ]
    table(
        ["First, s", "Second, s", "Compiling, s"],
        [[f"{value:.1f}" for value in (*times, times[0] - times[1])]],
    )


if __name__ == "__main__":
    run_parts(
        __doc__,
        indexing,
        two_cores,
        camera,
        photo_query,
        drawing_query,
        embedding,
        peer_accuracy,
        first_run,
    )
