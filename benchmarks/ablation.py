"""What each part of the default search is worth: the figures without it, with nothing refitted."""

from benchmarks.common import Bench, headline, measured, run_parts, table
from retrieval.search.context import Settings


def _table(bench: Bench, names: tuple[str, ...], parts: tuple[str, ...]) -> None:
    def figure(name: str, part: str) -> float:
        manifest, settings = bench.manifest(name), Settings(without={part})
        return headline(name, measured(collection, manifest.queries, manifest.folders, settings))

    with bench.collection(*names) as collection:
        rows = ([part, *(figure(name, part) for name in names)] for part in ("nothing", *parts))
        table(["Without", *names], rows)


def photos(bench: Bench) -> None:
    parts = ("regions", "structures", "coarse levels", "every_index", "further_down", "zoomed")
    _table(bench, ("holidays", "gardens-night", "paris"), parts)


def marks(bench: Bench) -> None:
    _table(bench, ("logos",), ("regions", "structures", "as_mark", "cut_outs"))


def drawings(bench: Bench) -> None:
    parts = ("structures", "layout", "adaptation", "lookalikes", "counterexamples", "diffusion")
    _table(bench, ("ethz-crowded", "vehicles", "sketchbook"), (*parts, "second vote"))


if __name__ == "__main__":
    run_parts(__doc__, photos, marks, drawings)
