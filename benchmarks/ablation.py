"""What each part of the default search is worth: mAP without it, with nothing fitted again."""

import itertools
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from typing import Any
from unittest import mock

import numpy as np

from benchmarks.common import BY_TOP_1, Bench, run_parts, table
from graphs.arrays import Floats
from graphs.contours import boundaries
from graphs.matching.photo import query as photo_query
from graphs.matching.shape import edge_table
from graphs.matching.shape import match as shape_match
from graphs.perceptron import fitted
from graphs.scene import SceneGraph
from retrieval import evaluate
from retrieval.search import scene, shape_run, sources
from retrieval.search.candidates import Candidates

Patches = list[AbstractContextManager[Any]]


def _silenced(source: type) -> AbstractContextManager[Any]:
    nothing = Candidates("", np.zeros(0, np.int64), np.zeros(0, np.float32))
    return mock.patch.object(source, "rankings", lambda *_: [nothing])


def _table(bench: Bench, names: tuple[str, ...], variants: dict[str, Patches]) -> None:
    def row(label: str, patches: Patches) -> list[object]:
        with ExitStack() as stack:
            for patch in patches:
                stack.enter_context(patch)
            found = {
                name: evaluate(bench.data / f"{name}.json", bench.work / "plain") for name in names
            }
        return [label, *(found[name]["top1" if name in BY_TOP_1 else "mAP"] for name in names)]

    table(["Without", *names], itertools.starmap(row, ({"Nothing": []} | variants).items()))


def photos(bench: Bench) -> None:
    unpaired = mock.patch.object(
        photo_query, "region_traits", lambda regions: np.full((len(regions), 4), 1e3, np.float32)
    )
    _table(
        bench,
        ("logos", "holidays", "gardens-night"),
        {
            "Regions": [_silenced(sources.ByRegions), unpaired],
            "Structures": [_silenced(sources.ByStructures)],
            "Further passes": [
                mock.patch.object(scene.SceneSearch, "_look_again", lambda *_: None)
            ],
        },
    )


def drawings(bench: Bench) -> None:
    def unrelaxed(name: str) -> Any:
        return fitted(name) if name == "boundary-guess" else lambda rows: rows[:, boundaries.OWN]

    def afresh(graph: SceneGraph) -> Floats:
        return boundaries.boundary_probability(replace(graph, boundary=None))

    among_finds = mock.patch.object(shape_run, "with_feedback", lambda odds, _: odds.copy())
    _table(
        bench,
        ("ethz-crowded", "vehicles"),
        {
            "Structures": [_silenced(sources.ByStructures)],
            "Relaxation of boundaries": [
                mock.patch.object(boundaries, "fitted", unrelaxed),
                mock.patch.object(edge_table, "boundary_probability", afresh),
            ],
            "Relaxation along strokes": [
                mock.patch.object(shape_match, "drawing_support", lambda *given: given[2].gain)
            ],
            "Relaxation among finds": [among_finds],
            "Adapting the drawing": [
                mock.patch.object(shape_run.ShapeRun, "adapt", lambda *_: None)
            ],
        },
    )


if __name__ == "__main__":
    run_parts(__doc__, photos, drawings)
