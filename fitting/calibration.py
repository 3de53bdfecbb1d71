"""Fit graphs/fitted/calibration.json, which says when a drawing's hit is verified.

The chance level is fitted on doodles of words that no manifest queries, whole and half drawn, in
distractors. The standing is fitted on the labelled drawing sets. The table that it prints is held
out: each class is judged by a standing that was fitted on the other classes alone.
"""

import json
import random
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from benchmarks.common import Bench, arguments, context_in, drawing_of, pictures_in, table
from fitting.evidence import label_of
from graphs.arrays import Floats, Mask, best_first
from graphs.extract import extract
from graphs.matching.shape import calibration
from graphs.matching.shape.calibration import (
    CHANCE_QUANTILE,
    Standing,
    Traits,
    traits_of,
)
from graphs.matching.shape.edge_table import Contours
from graphs.matching.shape.match import ShapeQuery
from graphs.sketch.outline import Outline
from index.decoding.reading import read_picture
from index.errors import PictureError
from index.parallel import threads
from retrieval import Strokes
from retrieval.search.context import Settings
from retrieval.search.drawing import DRAWING
from retrieval.search.drawing.matcher import DrawingMatcher
from retrieval.search.pipeline import explore

DOODLES, PHOTOS = 400, 50
HIGHEST = (
    2.0  # chance level that is fitted: past it, all that matters is that a drawing is too plain
)
# How much each manifest's pictures count: more where it has few queries,
FITTED_ON = {"ethz-crowded": 4, "doodles": 0.6, "vehicles": 1.5, "sketchbook": 2, "scenery": 1.5}
LONE_ANSWER = 6  # ... and a query's only answer this many times as much
JUDGED = 90  # best pictures of each query
THRESHOLD = 0.45  # the fitted log-odds from which a hit is verified: higher finds less, more surely


@dataclass(frozen=True, slots=True)
class Judged:
    """One query's best pictures."""

    manifest: str
    label: str
    answers: int
    standing: Floats  # (pictures, len(Standing))
    allowed: Callable[[int], bool]  # whether one passes the tests that are not fitted
    towering: Mask
    true: Mask


def fit_chance(bench: Bench) -> Floats:
    lines = (bench.data / "doodles-to-fit.ndjson").read_text().splitlines()
    dice, outlines = random.Random(0), []
    for line in dice.sample(lines, DOODLES):
        strokes = [list(zip(*stroke, strict=True)) for stroke in json.loads(line)["drawing"]]
        stage = dice.choice([strokes, strokes, strokes[:1], [strokes[0][: dice.randint(2, 8)]]])
        with suppress(PictureError):
            outlines.append(drawing_of(Strokes(stage)).outline)
    paths = pictures_in(bench.data / "distractors")
    graphs = [
        Contours.of(extract(read_picture(path).rgb)) for path in paths[:: len(paths) // PHOTOS]
    ]

    def level(outline: Outline) -> float:
        query = ShapeQuery(outline)
        odds = [placed.odds[0] for graph in graphs if (placed := query.place(graph))]
        return float(np.quantile(odds, CHANCE_QUANTILE))

    with threads() as pool:
        levels = np.array(list(pool.map(level, outlines)))
    traits = np.array(list(map(traits_of, outlines)))
    traits, levels = traits[levels < HIGHEST], levels[levels < HIGHEST]
    weights = np.linalg.lstsq(traits, levels)[0]
    table(
        ["Spread of chance levels", "... about the fit"],
        [[levels.std(), (levels - traits @ weights).std()]],
    )
    return weights.astype(np.float32)


def gather(bench: Bench, name: str, settings: Settings) -> list[Judged]:
    manifest = bench.manifest(name)
    with bench.collection(name) as collection, threads() as pool:
        context = context_in(collection, manifest.folders, settings)
        paths = {row["id"]: row["path"] for row in collection.list()}

        def judge(number: int) -> Judged:
            path, answers = manifest.queries[number]
            explore(DRAWING, matcher := DrawingMatcher(drawing_of(path), context))
            judging, (placed, before, after) = matcher.calibration, matcher.standings()
            best = best_first(after, JUDGED)
            pictures = np.array(placed)[best].tolist()

            def allowed(i: int) -> bool:
                own = before[best[i]]
                sound = not judging.too_plain and own >= judging.chance
                return sound and own >= judging.to_beat(matcher.fits[pictures[i]].contours)

            label = label_of(answers, number)
            true = np.array([paths[picture] in answers for picture in pictures])
            standing = judging.standing(before, after)
            rows, towering = np.array(standing).T[best], judging.towers(standing)[best]
            return Judged(name, label, len(answers), rows, allowed, towering, true)

        return list(pool.map(judge, range(len(manifest.queries))))


def fit_standing(queries: list[Judged]) -> Floats:
    """Logistic regression by Newton's method, with THRESHOLD taken off the bias."""
    rows = np.vstack([query.standing for query in queries])
    true = np.concatenate([query.true for query in queries])
    counts = np.concatenate(
        [
            FITTED_ON[query.manifest] * np.where(query.true & (query.answers == 1), LONE_ANSWER, 1)
            for query in queries
        ]
    )
    weights = np.zeros(rows.shape[1])
    for _ in range(12):
        chance = 1 / (1 + np.exp(-rows @ weights))
        curvature = (rows.T * counts * chance * (1 - chance)) @ rows + np.eye(len(weights))
        weights -= np.linalg.solve(curvature, rows.T @ (counts * (chance - true)) + weights)
    weights[Standing._fields.index("bias")] -= THRESHOLD
    return weights.astype(np.float32)


def held_out(queries: list[Judged]) -> None:
    labels = {query.label for query in queries}
    fits = {label: fit_standing([one for one in queries if one.label != label]) for label in labels}

    def row(name: str) -> list[object]:
        chosen = [query for query in queries if query.manifest == name]
        verified = [
            list(
                filter(
                    query.allowed,
                    np.flatnonzero((query.standing @ fits[query.label] > 0) | query.towering),
                )
            )
            for query in chosen
        ]
        right = [
            int(query.true[found].sum()) for query, found in zip(chosen, verified, strict=True)
        ]
        answers, count = [query.answers for query in chosen], sum(map(len, verified))
        return [
            name,
            count,
            sum(right) / count,
            sum(right) / sum(answers),
            np.divide(right, answers).min(),
        ]

    table(
        ["Manifest", "Verified", "Right", "Of the true pictures", "... for the worst query"],
        map(row, FITTED_ON),
    )


def main() -> None:
    bench = arguments(__doc__)
    chance = fit_chance(bench)
    unfitted = Settings(calibration=(chance, np.zeros(len(Standing._fields), np.float32)))
    queries = [query for name in FITTED_ON for query in gather(bench, name, unfitted)]
    held_out(queries)
    fitted = {"chance": (Traits, chance), "standing": (Standing, fit_standing(queries))}
    named = {
        part: {
            name: round(float(weight), 4)
            for name, weight in zip(kind._fields, weights, strict=True)
        }
        for part, (kind, weights) in fitted.items()
    }
    calibration.WEIGHTS_FILE.write_text(json.dumps(named, indent=2) + "\n")


if __name__ == "__main__":
    main()
