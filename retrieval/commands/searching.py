"""Commands that search: search, match, eval and graph."""

import shlex
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import retrieval
from index.machine import without_scipy_linalg
from retrieval.commands.common import (
    DB_HELP,
    Coco,
    Crops,
    Json,
    ModelOption,
    Report,
    command,
    find_writers,
    home_path,
    open_collection,
    open_for_indexing,
    print_record,
    print_results,
    prints,
    require_folders_for,
    run_index,
    search_options,
)
from retrieval.commands.process import without_garbage_collection
from retrieval.display.progress import progress_bar
from retrieval.display.terminal import say
from retrieval.options import NO_READER, OPTIONS, Options

if TYPE_CHECKING:
    from retrieval.results import Results

commands = typer.Typer()


@command(commands, "search sketch.png --in ~/Pictures --report hits.html")
@search_options(*OPTIONS)
@prints()
def search(
    queries: Annotated[
        list[str] | None, Argument(metavar="QUERY", help="Photos or drawings.")
    ] = None,
    db: Annotated[
        list[str] | None,
        Option("--db", metavar="DIR", help=DB_HELP + " Repeat it to search several as one."),
    ] = None,
    inside: Annotated[
        list[str] | None,
        Option(
            "--in",
            metavar="FOLDER",
            help="Index this folder first, and search only there. May be repeated.",
        ),
    ] = None,
    model: ModelOption = None,
    report: Report = None,
    coco: Coco = None,
    crops: Crops = None,
    *,
    form: str,
    options: dict[str, Any],
) -> None:
    """Find the pictures that match words, a photo, part of a photo, or a drawing.

    With --confident, the status is 1 if there is no hit.
    """
    require_folders_for(model, inside)
    options["under"] = _scope(inside, options["under"])
    chosen = Options(**options)
    chosen.check_query(has_picture=bool(queries))
    if queries or chosen.like:
        _start_early()
    sources: Sequence[str | None] = queries or [None]
    writers = find_writers(report, _report_html, coco, crops)
    failures: list[Exception] = []

    def failed(error: Exception) -> None:
        failures.append(error)
        say(str(error))

    with ExitStack() as stack:
        if len(sources) == 1 and not (inside or chosen.thorough):
            stack.enter_context(without_garbage_collection())
        if chosen.method != "contours":
            stack.enter_context(without_scipy_linalg())
        folders: Sequence[str | None] = db or [None]
        if inside:
            from retrieval.collection import reads_words

            _require_a_query(sources, chosen)
            with open_for_indexing(folders[0], inside) as collection:
                if (chosen.words or chosen.without) and not (model or reads_words(collection)):
                    named = ["--db", folders[0]] if folders[0] else []
                    raise retrieval.InputError(f"{NO_READER} {shlex.join([*named, *inside])}")
                run_index(collection, inside, model=model)
        collections = [stack.enter_context(open_collection(folder)) for folder in folders]
        kept, found = [], 0
        for i, results in enumerate(
            retrieval.search_collections(collections, sources, on_error=failed, **options)
        ):
            print_results(results, form, first=not i)
            kept += [results] if writers else []
            found += len(results)
        for write in writers if kept else []:
            write(kept)
    raise typer.Exit(2 if failures else int(chosen.confident and not found))


def _report_html(searches: list[Results]) -> str:
    from retrieval.display.report import report_html

    return report_html(searches)


def _start_early() -> None:
    """Start the decoder process and build OpenCV's Lab tables while the heavy imports run."""
    from index.isolation import prestart

    prestart("index.decoding.pixels")
    import numpy as np

    from graphs.working import to_lab

    threading.Thread(target=to_lab, args=[np.zeros((1, 1, 3), np.uint8)]).start()


def _require_a_query(queries: Sequence[str | None], options: Options) -> None:
    """Fail before indexing, which may be long, if there would be nothing to search with."""
    from retrieval.query import prepare

    for query in queries[1:]:
        with suppress(retrieval.PictureError):
            prepare(query, options)
            return
    prepare(queries[0], options)


def _scope(inside: list[str] | None, under: list[str] | None) -> list[str] | None:
    """The folders to search. Given both --in and --under, only what lies inside both."""
    if not inside or not under:
        return inside or under or None
    pairs = product(
        *([home_path(folder).resolve() for folder in folders] for folders in (inside, under))
    )
    return [str(max(pair)) for pair in pairs if max(pair).is_relative_to(min(pair))]


@command(commands, "match sketch.png photo.jpg --picture match.png")
@search_options("mode", "box", "page", "method", "levels", "mirror", "any_rotation")
@prints("json")
def match(
    query: Annotated[str, Argument(metavar="A", help="A photo or a drawing.")],
    target: Annotated[str, Argument(metavar="B", help="The picture to look in.")],
    picture: Annotated[
        Path | None,
        Option(parser=home_path, metavar="FILE.png", help="Draw the match, as PNG or SVG."),
    ] = None,
    *,
    form: str,
    options: dict[str, Any],
) -> None:
    """Look for one picture in another. No collection is needed."""
    _start_early()
    from retrieval.display.report import results_html
    from retrieval.results import Results

    hit = retrieval.match(query, target, **options)
    if picture:
        from retrieval.display.export import write_picture
        from retrieval.display.svg import hit_url, pair_svg

        write_picture(picture, pair_svg(hit, hit_url(hit)))
    asked = hit.origin.query
    print_results(Results([hit], asked, asked.notes(), results_html), form)


@command(commands, "eval benchmark.json", name="eval")
@search_options("mode", "method", "levels", "mirror", "any_rotation", "thorough")
def evaluate(
    manifest: Annotated[
        str,
        Argument(
            metavar="MANIFEST", help="A manifest, or a folder whose subfolders are the groups."
        ),
    ],
    db: Annotated[
        str | None,
        Option("--db", metavar="DIR", help="Keep the collection here. Default: a temporary one."),
    ] = None,
    model: ModelOption = None,
    feedback: Annotated[
        int,
        Option(metavar="N", help="Rounds of judging the best ten and searching again with them."),
    ] = 0,
    json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Measure mAP, top-1, normalised rank and found rate against known answers."""
    with progress_bar() as progress:
        figures = retrieval.evaluate(
            manifest, db, model=model, feedback=feedback, progress=progress, **options
        )
    print_record(figures, json)


@command(commands, "graph photo.jpg --out photo-graph.svg")
def graph(
    image: Annotated[str, Argument(metavar="IMAGE")],
    out: Annotated[
        Path,
        Option(parser=home_path, metavar="FILE", help="Ends in .graphml, .json, .svg or .png."),
    ],
    db: Annotated[
        str | None,
        Option(
            "--db",
            metavar="DIR",
            help="Take the graph that this collection stores for IMAGE, a path or a key.",
        ),
    ] = None,
) -> None:
    """Export or draw a picture's segments, structures and regions."""
    from retrieval.collection import picture_at
    from retrieval.display.export import write_graph

    if db is None:
        write_graph(out, image)
        return
    with open_collection(db) as collection:
        write_graph(out, picture_at(collection, image))
