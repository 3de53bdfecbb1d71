"""What each part of the default search is worth: the figures without it, with nothing refitted."""

from benchmarks.common import Bench, headline, measured, run_parts, table
from retrieval.search.context import Settings

EVERY = {"sketchbook": 3, "logos": 3}  # so that each class is asked for once


def _table(bench: Bench, names: tuple[str, ...], parts: tuple[str, ...]) -> None:
    def figure(name: str, part: str) -> float:
        manifest, settings = bench.manifest(name), Settings(without={part})
        queries = manifest.queries[:: EVERY.get(name, 1)]
        return headline(name, measured(collection, queries, manifest.folders, settings))

    with bench.collection(*names) as collection:
        rows = ([part, *(figure(name, part) for name in names)] for part in ("nothing", *parts))
        table(["Without", *names], rows)


def photos(bench: Bench) -> None:
    _table(bench, ("paris",), ("regions", "structures", "zoomed", "diffusion"))


def marks(bench: Bench) -> None:
    _table(bench, ("logos",), ("as_mark", "cut_outs", "diffusion"))


def drawings(bench: Bench) -> None:
    parts = ("structures", "layout", "adaptation", "lookalikes", "counterexamples", "diffusion")
    _table(bench, ("ethz-crowded", "vehicles", "sketchbook"), (*parts, "second vote"))


if __name__ == "__main__":
    run_parts(__doc__, photos, marks, drawings)
