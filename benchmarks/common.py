"""What the benchmarks share: their arguments, one collection, and Markdown tables."""

import argparse
import statistics
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from graphs.scene import SceneGraph
from index.parallel import Inline
from retrieval import Collection, Results
from retrieval.collection import picture_at, searcher_of
from retrieval.evaluation import TOP, measure
from retrieval.manifests import Answers, Manifest, read_manifest
from retrieval.options import Options
from retrieval.query import QuerySource, prepare
from retrieval.readings import Drawing, Photo
from retrieval.scope import Scope
from retrieval.search.answering import search_all
from retrieval.search.context import DEFAULTS, Context, Settings
from retrieval.search.photo.matcher import PhotoMatcher

PHOTO_MANIFESTS = ("ukbench", "holidays", "gardens-night", "gardens-left")
MODELS = WORDS_MODEL, LEARNED_MODEL = "siglip2", "dinov2-small"
DRAWING_MANIFESTS = ("ethz", "ethz-crowded", "doodles", "vehicles")
OTHER_MANIFESTS = ("sketchbook", "logos", "scenery", "shoes", "chairs")
BY_TOP_1 = ("gardens-night", "gardens-left", "scenery", "shoes", "chairs")  # the rest are by mAP


class Bench(argparse.Namespace):
    """`data` holds the manifests. `work` holds what a benchmark makes, and is kept between runs."""

    data: Path
    work: Path
    parts: list[str]

    def manifest(self, name: str) -> Manifest:
        return read_manifest(self.data / f"{name}.json")

    def collection(self, *names: str, model: str | None = None) -> Collection:
        """One collection serves every manifest, since searches can be held to its folders."""
        manifests = [self.manifest(name) for name in names]
        detail = any(manifest.detail for manifest in manifests) or None
        collection = Collection(self.work / (model or ("detail" if detail else "plain")))
        folders = {folder for manifest in manifests for folder in manifest.folders}
        collection.index(*folders, model=model, detail=detail)
        return collection


def arguments(description: str | None, parts: Iterable[str] = ()) -> Bench:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "data", type=lambda text: Path(text).resolve(), help="the folder of manifests"
    )
    parser.add_argument("work", type=lambda text: Path(text).resolve(), help="a scratch folder")
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"any of: {' '.join(parts)}")
    bench = parser.parse_args(namespace=Bench())
    bench.work.mkdir(parents=True, exist_ok=True)
    return bench


def run_parts(description: str | None, *parts: Callable[[Bench], None]) -> None:
    """Run the parts that the command line names, or all of them."""
    named = {part.__name__.replace("_", "-"): part for part in parts}
    bench = arguments(description, named)
    for name in bench.parts:
        print(f"### {name}\n", flush=True)
        named[name](bench)


def context_in(
    collection: Collection, folders: list[str] | None, settings: Settings = DEFAULTS
) -> Context:
    """For running a search's stages one by one, in the caller's thread."""
    searcher = searcher_of([collection], Scope(under=folders))
    return Context(searcher, Inline(), Options(TOP), settings)


def drawing_of(source: QuerySource) -> Drawing:
    drawing = prepare(source, Options(mode="shape")).example
    assert isinstance(drawing, Drawing)
    return drawing


def photo_matcher(path: str | Path, context: Context) -> PhotoMatcher:
    photo = prepare(path, Options(mode="scene")).example
    assert isinstance(photo, Photo)
    return PhotoMatcher(photo, context)


def searched(
    collection: Collection,
    queries: list[tuple[str, Answers]],
    folders: list[str] | None,
    settings: Settings,
    **options: Any,
) -> Iterator[Results]:
    """Each query's hits, with settings that a user does not have."""
    asked, searcher = Options(TOP, **options), context_in(collection, folders).searcher
    for hits in search_all([path for path, _ in queries], asked, searcher, None, settings):
        if isinstance(hits, Exception):
            raise hits
        yield hits


def measured(
    collection: Collection,
    queries: list[tuple[str, Answers]],
    folders: list[str] | None,
    settings: Settings,
) -> list[dict[str, float]]:
    pictures = context_in(collection, folders).searcher.count
    found = zip(searched(collection, queries, folders, settings), queries, strict=True)
    return [measure(hits, answers, pictures) for hits, (_, answers) in found]


def headline(name: str, figures: list[dict[str, float]]) -> float:
    """A manifest's own measure, over its queries."""
    return statistics.mean(row["top1" if name in BY_TOP_1 else "mAP"] for row in figures)


def pictures_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix in (".jpg", ".png"))


def stored_graphs(
    collection: Collection, folders: list[str]
) -> dict[str, tuple[SceneGraph, float]]:
    """By path: the graph, and its working pixels for each original pixel."""
    rows = [row for folder in folders for row in collection.list(under=folder)]
    graphs = [picture_at(collection, row["path"]).graph() for row in rows]
    return {
        row["path"]: (graph, graph.size[0] / row["width"])
        for row, graph in zip(rows, graphs, strict=True)
    }


def table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> None:
    """Print Markdown, ready for the docs, a row at a time."""

    def line(cells: Iterable[object]) -> None:
        print(
            "|",
            " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells),
            "|",
            flush=True,
        )

    line(header := list(header))
    print("|" + "---|" * len(header))
    for row in rows:
        line(row)
    print()


def columns(names: Iterable[str], column: Callable[[str], dict[str, object]]) -> None:
    """A table with a column for each name, and a row for each key that any has."""
    found = {name: column(name) for name in names}
    keys = dict.fromkeys(key for cells in found.values() for key in cells)
    table(["", *found], ([key, *(cells.get(key, "") for cells in found.values())] for key in keys))
