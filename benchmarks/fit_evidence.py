"""Fit the drawing score's evidence_weights.json on the labelled drawing sets.

With the part `held-out`, it instead reports each class's figures under weights that were fitted
on the other classes alone.
"""

import json
import os
from collections import Counter, defaultdict
from dataclasses import dataclass
from unittest import mock

import numpy as np
from scipy.optimize import minimize

from benchmarks.common import DRAWING_MANIFESTS, Bench, arguments, stored_graphs, table
from graphs.arrays import Floats, Longs
from graphs.geometry import box_overlap
from graphs.matching.shape import match as shape_match
from graphs.matching.shape.evidence import Measure
from graphs.matching.shape.match import WEIGHTS_FILE, ShapeQuery
from index.parallel import threads
from retrieval.evaluation import TOP, Answers, measure
from retrieval.options import Options
from retrieval.query import prepare

FITTED_ON = ("ethz", "doodles", "vehicles")
RIDGE = 0.04
RIVAL_POSES = 60  # a true object is asked to outscore this share of its query's false poses, summed
FALSE_PICTURES = 0.004  # share of pictures without the object that may have log-odds over 0


@dataclass(frozen=True, slots=True)
class Examples:
    """One query's poses."""

    manifest: str
    label: str
    true: Floats  # (n, evidence)
    owner: Longs  # (n,): which picture each true pose is in, numbered from 0
    false: Floats
    absent: list[Floats]  # for each picture without the object


def label_of(answers: Answers) -> str:
    return os.path.basename(os.path.dirname(next(iter(answers))))


def gather(bench: Bench, name: str) -> list[Examples]:
    manifest = bench.manifest(name)
    with bench.collection(name) as collection:
        graphs = stored_graphs(collection, manifest.folders)

    def examples(path: str, answers: Answers) -> Examples:
        outline = prepare(path, Options(mode="shape")).outline
        assert outline is not None
        query, true, false, absent = ShapeQuery(outline), [], [], []
        for picture, (graph, zoom) in graphs.items():
            placed = next(query.try_poses(graph), None)
            if placed and picture in answers:
                overlap = box_overlap(placed.boxes[:, None], answers[picture] * zoom).max(
                    axis=1, initial=0
                )
                true += [placed.evidence[overlap >= 0.55]] * bool(overlap.max() >= 0.55)
                false.append(placed.evidence[overlap < 0.4])
            elif placed:
                absent.append(placed.evidence)
        owner = np.repeat(np.arange(len(true)), list(map(len, true)))
        return Examples(
            name,
            label_of(answers),
            np.concatenate(true),
            owner,
            np.concatenate(false + absent),
            absent,
        )

    with threads() as pool:
        return list(pool.map(examples, *zip(*manifest.queries, strict=True)))


def fit(queries: list[Examples]) -> tuple[Floats, float]:
    """Rank each true object's best pose above its query's false ones; classes count alike."""
    everything = np.concatenate([query.false for query in queries])
    mean, spread = everything.mean(axis=0), everything.std(axis=0)
    crowd = Counter((query.manifest, query.label) for query in queries)
    scaled = [
        ((query.true - mean) / spread, (query.false - mean) / spread, query) for query in queries
    ]

    def loss(weights: Floats) -> tuple[float, Floats]:
        total, gradient = RIDGE * float(weights @ weights), 2 * RIDGE * weights
        for true, false, query in scaled:
            share = 1 / (crowd[query.manifest, query.label] * len(crowd))
            right, wrong = np.exp(true @ weights), np.exp(false @ weights)
            objects, rivals = np.bincount(query.owner, right), wrong.sum() / RIVAL_POSES
            total += share * float(np.log1p(rivals / objects).mean())
            pull = share * rivals / (rivals + objects) / len(objects)
            gradient += (
                pull.sum() * wrong @ false / wrong.sum()
                - ((pull / objects)[query.owner] * right) @ true
            )
        return total, gradient

    weights = minimize(loss, np.zeros(len(Measure)), jac=True, method="L-BFGS-B").x / spread
    best = [(poses @ weights).max() for query in queries for poses in query.absent]
    return weights.astype(np.float32), -float(np.quantile(best, 1 - FALSE_PICTURES))


def held_out(bench: Bench, queries: list[Examples]) -> None:
    fits = {
        label: fit([query for query in queries if query.label != label])
        for label in {query.label for query in queries}
    }
    runs = [(name, True) for name in DRAWING_MANIFESTS] + [("ethz", False)]
    figures = defaultdict(list)
    with bench.collection(*DRAWING_MANIFESTS) as collection:
        for name, mirror in runs:
            manifest = bench.manifest(name)
            pictures = sum(len(collection.list(under=folder)) for folder in manifest.folders)
            for path, answers in manifest.queries:
                with mock.patch.object(
                    shape_match, "evidence_weights", return_value=fits[label_of(answers)]
                ):
                    row = measure(
                        collection.search(path, TOP, under=manifest.folders, mirror=mirror),
                        answers,
                        pictures,
                    )
                figures[name + " --no-mirror" * (not mirror)].append([row["mAP"], row["found"]])
    table(
        ["Manifest", "mAP", "Found"],
        ([name, *np.mean(rows, axis=0)] for name, rows in figures.items()),
    )


def main() -> None:
    bench = arguments(__doc__)
    queries = [query for name in FITTED_ON for query in gather(bench, name)]
    if "held-out" in bench.parts:
        held_out(bench, queries)
    else:
        weights, bias = fit(queries)
        named = {
            name: round(float(weight), 4)
            for name, weight in zip(
                (*(measure.name.lower() for measure in Measure), "bias"),
                (*weights, bias),
                strict=True,
            )
        }
        WEIGHTS_FILE.write_text(json.dumps(named, indent=2) + "\n")


if __name__ == "__main__":
    main()
