"""Fit graphs/fitted/fusion.json, which weighs the graph against a model.

The table is held out: the classes are dealt into two halves, and each half is ranked with weights
that were fitted on the other. The drawing score is held out too, as in `fitting.evidence`. The
weights that are written are fitted on both halves. Name the models as parts.
"""

import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.common import BY_TOP_1, MODELS, Bench, arguments, context_in, table
from fitting import evidence
from graphs.arrays import Mask, best_first
from graphs.matching.fusion import Standings, Weights, fuse
from graphs.perceptron import Perceptron
from index.parallel import threads
from retrieval import Collection
from retrieval.demo import THINGS, draw_demo
from retrieval.evaluation import TOP, average_precision
from retrieval.manifests import Answers, Manifest
from retrieval.options import Options
from retrieval.query import prepare
from retrieval.search.context import Context, Settings
from retrieval.search.model import WEIGHTS_FILE, model_for
from retrieval.search.pipeline import explore, method_of

# How much each manifest counts: more where little is left to gain.
FITTED_ON = {
    "sketchbook": 2, "doodles": 1.5, "vehicles": 2, "ethz-crowded": 3, "scenery": 0.7, "shoes": 1,
    "chairs": 0.5, "logos": 2, "ukbench": 5, "holidays": 5, "gardens-night": 1, "gardens-left": 1,
    "paris": 4, "demo": 1.5,
}  # fmt: skip
STARTS = {
    "shape": [
        Weights(graph=0.2, floor=-2, verified=1, peak=-1, diffusion=2),
        Weights(
            graph=0.4, floor=-1, verified=4, peak=-1, trust=2, expansion=1.5, spread=8, diffusion=2
        ),
    ],
    "scene": [
        Weights(graph=0.3, floor=3, lead=0.1, expansion=0.1),
        Weights(graph=1.2, floor=3, lead=0.2, verified=0.5, peak=1, expansion=0.1, diffusion=2),
    ],
}
ADDED = {"floor": 1, "peak": 0.5, "trust": 0.7}  # a step of each of these; the others are doubled
SHORTFALL = 3  # times that a manifest counts again as far as it is worse than either part alone
LEAST_GAIN = 0.004


@dataclass(frozen=True, slots=True)
class Judged:
    manifest: str
    mode: str
    half: int
    standings: Standings
    true: Mask
    counted: Mask  # neither the query itself nor ignored
    answers: int

    def figures(self, scores: np.ndarray) -> tuple[float, float]:
        """Average precision, and the manifest's own measure."""
        best = best_first(scores, TOP)
        ranks = np.flatnonzero(self.true[best[self.counted[best]]]).tolist()
        precision = average_precision(ranks, self.answers)
        return precision, float(ranks[:1] == [0]) if self.manifest in BY_TOP_1 else precision


def demo_manifest(bench: Bench) -> Manifest:
    """Small shapes among clutter, which the graph sees and a model hardly does."""
    shown = draw_demo(folder := bench.work / "shapes")
    pictures = folder / "pictures"
    queries = [
        (
            str(folder / "drawings" / f"{thing}.png"),
            Answers(
                {str(pictures / name): [] for name, things in shown.items() if thing in things}
            ),
        )
        for thing in THINGS
    ]
    return Manifest([str(pictures)], queries)


def judge(bench: Bench, fits: dict[str, Perceptron], model: str, name: str) -> list[Judged]:
    manifest = demo_manifest(bench) if name == "demo" else bench.manifest(name)
    with Collection(bench.work / model) as collection, threads() as pool:
        collection.index(*manifest.folders, model=model)
        ids = {row["path"]: row["id"] for row in collection.list()}

        def one(context: Context, asked: tuple[str, Answers]) -> Judged:
            (path, answers), reading = asked, prepare(asked[0], Options()).readings[0]
            seen, _ = model_for(reading, context)
            assert seen
            method, context = method_of(reading), replace(context, probe=seen.probe)
            matcher = method.matcher(reading, context)
            pictures, standings = seen.standings(explore(method, matcher), matcher.is_part)
            true = np.isin(pictures, [ids[answer] for answer in answers])
            counted = ~np.isin(pictures, [ids.get(one, -1) for one in (path, *answers.ignored)])
            half = zlib.crc32("/".join(Path(min(answers)).parts[-2:]).encode()) % 2
            return Judged(name, reading.mode, half, standings, true, counted, len(answers))

        context, judged = context_in(collection, manifest.folders), []
        if name not in evidence.FITTED_ON:
            return list(pool.map(partial(one, context), manifest.queries))
        for label, asked in evidence.by_label(manifest).items():
            held_out = replace(context, settings=Settings(score=fits[label]))
            judged += pool.map(partial(one, held_out), asked)
        return judged


def fused(query: Judged, weights: Weights) -> np.ndarray:
    return sum(fuse(query.standings, weights).values())


def fit(queries: list[Judged], starts: list[Weights]) -> Weights:
    """From each start, by steps in one weight at a time, each taken only for a clear gain."""
    names = np.array([query.manifest for query in queries])
    members = {name: names == name for name in FITTED_ON if name in names}
    shares = [FITTED_ON[name] * min(chosen.sum() / 5, 1) for name, chosen in members.items()]

    def by_manifest(scores: Callable[[Judged], np.ndarray]) -> np.ndarray:
        figures = np.array([np.mean(one.figures(scores(one))) for one in queries])
        return np.array([figures[chosen].mean() for chosen in members.values()])

    better_part = np.maximum(
        by_manifest(lambda one: one.standings.cosines),
        by_manifest(lambda one: one.standings.evidence),
    )

    def merit(tried: Weights) -> float:
        figures = by_manifest(partial(fused, weights=tried))
        return shares @ (figures + SHORTFALL * np.minimum(figures - better_part, 0))

    return max((climbed(start, merit) for start in starts), key=merit)


def climbed(weights: Weights, merit: Callable[[Weights], float]) -> Weights:
    best = merit(weights)
    for step, name in product((1, -1, 0.5, -0.5) * 2, Weights._fields):
        while True:
            value = getattr(weights, name)
            value = value + step * ADDED[name] if name in ADDED else value * 2**step
            tried = weights._replace(**{name: round(value, 3)})
            if (reached := merit(tried)) < best + LEAST_GAIN:
                break
            best, weights = reached, tried
    return weights


def refit(queries: list[Judged], model: str) -> dict[str, dict[str, float]]:
    def fitted(mode: str, without: int | None) -> Weights:
        return fit(
            [one for one in queries if one.mode == mode and one.half != without], STARTS[mode]
        )

    keys = [(mode, without) for mode in STARTS for without in (0, 1, None)]
    with threads() as pool:
        weights = dict(zip(keys, pool.map(lambda key: fitted(*key), keys), strict=True))

    def row(name: str) -> list[object]:
        figures = [
            [
                one.figures(scores)[1]
                for scores in (
                    one.standings.cosines,
                    fused(one, weights[one.mode, one.half]),
                    fused(one, weights[one.mode, None]),
                )
            ]
            for one in queries
            if one.manifest == name
        ]
        return [name, *np.mean(figures, axis=0)]

    table([model, "The model alone", "Held out", "Fitted on all"], map(row, FITTED_ON))
    return {mode: weights[mode, None]._asdict() for mode in STARTS}


if __name__ == "__main__":
    bench = arguments(__doc__, MODELS)
    held_out = evidence.held_out_fits(evidence.all_examples(bench))
    fitted = json.loads(WEIGHTS_FILE.read_text())
    for model in bench.parts:
        judged = [query for name in FITTED_ON for query in judge(bench, held_out, model, name)]
        fitted[model] = refit(judged, model)
    WEIGHTS_FILE.write_text(json.dumps(fitted, indent=1) + "\n")
