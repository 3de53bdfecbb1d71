"""Fit the drawing score on the labelled drawing sets.

The table is held out. The classes are dealt into folds, as are the queries that ask for one
particular picture, and each fold is searched with a score that was fitted on the others alone.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import (
    Bench,
    arguments,
    context_in,
    drawing_of,
    headline,
    measured,
    stored_graphs,
    table,
)
from benchmarks.large import SIZES, large_collection
from fitting.training import Batch, save, train
from graphs.arrays import Floats, Longs
from graphs.geometry import box_overlap
from graphs.matching.shape.edge_table import Contours
from graphs.perceptron import Perceptron
from index.parallel import threads
from retrieval import Collection
from retrieval.manifests import Answers, Manifest
from retrieval.search.candidates import fused
from retrieval.search.context import Settings
from retrieval.search.drawing.matcher import shape_query
from retrieval.search.drawing.sources import layouts, votes

# How much each manifest counts.
FITTED_ON = {
    "ethz-crowded": 3, "doodles": 2, "vehicles": 1.2, "sketchbook": 2, "scenery": 0.8, "shoes": 1.3,
    "chairs": 1,
}  # fmt: skip
LIKELY, UNLIKELY = 50, 110  # pictures without the thing that a query is tried on, by the indexes
FOLDS = 5
RIVAL_POSES = 20  # a true thing is asked to outscore this share of its query's false poses, summed
ANCHOR = 0.02  # pull of that sum towards 1, which keeps different drawings' scores comparable
FALSE_PICTURES = 0.01  # share of those others that may have log-odds over 0
UNITS, DECAY, STEPS, QUERIES_A_STEP = 8, 0.1, 1000, 4


@dataclass(frozen=True, slots=True)
class Examples:
    """One query's poses."""

    manifest: str
    label: str
    true: Floats  # (n, evidence)
    owner: Longs  # (n,): which picture each true pose is in, numbered from 0
    false: Floats
    absent: list[Floats]  # for each picture without the thing


def label_of(answers: Answers, number: int) -> str:
    """The class of a manifest's query. One that asks for a particular picture is dealt a fold."""
    if len(answers) == 1:
        return str(number % FOLDS)
    return os.path.basename(os.path.dirname(next(iter(answers))))


def gather(bench: Bench, name: str) -> list[Examples]:
    manifest = bench.manifest(name)
    with bench.collection(name) as collection, threads() as pool:
        graphs = stored_graphs(collection, manifest.folders)
        context = context_in(collection, manifest.folders)
        pictures = {path: Contours.of(graph) for path, (graph, _) in graphs.items()}
        paths = {row["id"]: row["path"] for row in collection.list()}

        def examples(number: int) -> Examples:
            path, answers = manifest.queries[number]
            query, true, false, absent = shape_query(drawing_of(path), context), [], [], []
            rankings = [votes(query, context), *layouts(query, context)]
            others = [
                paths[one] for one in fused(rankings).best(len(paths)) if paths[one] not in answers
            ]
            rest = np.random.default_rng(number).permutation(others[LIKELY:])[:UNLIKELY]
            for picture in (*answers, *others[:LIKELY], *rest):
                placed = next(query.try_poses(pictures[picture]), None)
                if placed and picture in answers:
                    boxes = answers[picture] * graphs[picture][1]
                    overlap = box_overlap(placed.boxes[:, None], boxes).max(
                        1, initial=not len(boxes)
                    )
                    if overlap.max() >= 0.55:
                        true.append(placed.evidence[overlap >= 0.55])
                    false.append(placed.evidence[overlap < 0.4])
                elif placed:
                    absent.append(placed.evidence)
            owner = np.repeat(np.arange(len(true)), list(map(len, true)))
            poses = np.concatenate(true), owner, np.concatenate(false + absent)
            return Examples(name, label_of(answers, number), *poses, absent)

        return list(pool.map(examples, range(len(manifest.queries))))


def all_examples(bench: Bench) -> list[Examples]:
    return [query for name in FITTED_ON for query in gather(bench, name)]


def _slope(queries: list[Examples], odds: Floats) -> Floats:
    """Of a loss that ranks each true thing's best pose above its query's false ones."""
    counts = [len(poses) for query in queries for poses in (query.true, query.false)]
    parts, slopes = np.split(np.exp(odds.astype(float)), np.cumsum(counts)[:-1]), []
    for query, right, wrong in zip(queries, parts[::2], parts[1::2], strict=True):
        things = np.bincount(query.owner, right)
        rivals = wrong.sum() / min(RIVAL_POSES, len(things))
        pull = rivals / (rivals + things) / len(things)
        push = pull.sum() + ANCHOR * np.log(rivals)
        slopes += [-(pull / things)[query.owner] * right, push * wrong / wrong.sum()]
    return np.concatenate(slopes) / len(queries)


def fit(queries: list[Examples]) -> Perceptron:
    crowd = Counter(query.manifest for query in queries)
    shares = np.array([FITTED_ON[query.manifest] / crowd[query.manifest] for query in queries])

    def batches() -> Iterator[Batch]:
        random = np.random.default_rng(0)
        while True:
            numbers = random.choice(len(queries), QUERIES_A_STEP, p=shares / shares.sum())
            chosen = [queries[number] for number in numbers]
            rows = np.concatenate([poses for one in chosen for poses in (one.true, one.false)])
            yield rows, partial(_slope, chosen)

    sample = np.concatenate([query.false[::7] for query in queries])
    net = train(sample, batches(), STEPS, UNITS, DECAY, rate=0.02)
    best = [net(poses).max() for query in queries for poses in query.absent[::4]]
    return net._replace(bias=net.bias - np.float32(np.quantile(best, 1 - FALSE_PICTURES)))


def held_out_fits(queries: list[Examples]) -> dict[str, Perceptron]:
    """By label: a score that has not seen it."""
    labels = list(dict.fromkeys(query.label for query in queries))
    folds = {label: i % FOLDS for i, label in enumerate(labels)}
    with threads() as pool:
        rest = ([one for one in queries if folds[one.label] != fold] for fold in range(FOLDS))
        fits = list(pool.map(fit, rest))
    return {label: fits[fold] for label, fold in folds.items()}


def by_label(manifest: Manifest) -> dict[str, list[tuple[str, Answers]]]:
    asked = defaultdict(list)
    for number, query in enumerate(manifest.queries):
        asked[label_of(query[1], number)].append(query)
    return asked


def held_out(
    bench: Bench, fits: dict[str, Perceptron], name: str, db: Path | None = None
) -> list[object]:
    """A manifest's figures, among its own pictures or among all of a collection's."""
    manifest, figures = bench.manifest(name), []
    with Collection(db) if db else bench.collection(name) as collection:
        under = None if db else manifest.folders
        pictures = context_in(collection, under).searcher.count
        for label, asked in by_label(manifest).items():
            figures += measured(collection, asked, under, Settings(score=fits[label]))
    return [name, pictures, headline(name, figures), np.mean([row["found"] for row in figures])]


def main() -> None:
    bench = arguments(__doc__)
    queries = all_examples(bench)
    save("evidence", fit(queries))
    fits = held_out_fits(queries)
    runs = [(name, None) for name in ("ethz", *FITTED_ON)]
    runs += [("ethz", db) for size in SIZES[1:] if (db := large_collection(bench, size)).exists()]
    table(
        ["Manifest", "Pictures", "mAP or top-1", "Found"],
        (held_out(bench, fits, *run) for run in runs),
    )


if __name__ == "__main__":
    main()
