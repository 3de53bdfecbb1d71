"""Commands that search: search, match, eval and graph."""

import shlex
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from itertools import product
from pathlib import Path
from typing import Any

import click
from click import argument, option

import retrieval
from index.machine import without_scipy_linalg
from retrieval.commands.common import (
    DB_HELP,
    command,
    home_path,
    json_option,
    model_option,
    open_collection,
    open_for_indexing,
    print_record,
    print_results,
    prints,
    report_option,
    run_index,
    search_options,
)
from retrieval.commands.process import without_garbage_collection
from retrieval.display.progress import progress_bar
from retrieval.display.terminal import say
from retrieval.options import NO_READER, OPTIONS, Options

commands: list[click.Command] = []


@command(commands, "search sketch.png --in ~/Pictures --report hits.html")
@argument("queries", nargs=-1, help="Photos or drawings.", metavar="[QUERY]...")
@option("--db", multiple=True, metavar="DIR", help=DB_HELP + " Repeat it to search several as one.")
@option(
    "--in",
    "inside",
    multiple=True,
    metavar="FOLDER",
    help="Index this folder first, and search only there. May be repeated.",
)
@report_option
@prints()
@search_options(*OPTIONS)
def search(
    queries: tuple[str, ...],
    db: tuple[str, ...],
    inside: tuple[str, ...],
    report: Path | None,
    form: str,
    options: dict[str, Any],
) -> None:
    """Find the pictures that match words, a photo, part of a photo, or a drawing.

    With --confident, the status is 1 if there is no hit.
    """
    options["under"] = _scope(inside, options["under"])
    chosen = Options(**options)
    if queries:
        _start_early()
    elif chosen.words is None:
        raise retrieval.InputError("Give a photo or a drawing to search with, or --words.")
    sources: Sequence[str | None] = queries or [None]
    if report:
        from retrieval.display.export import REPORT_TYPES, check_target, write_report
        from retrieval.display.report import report_html

        check_target(report, REPORT_TYPES)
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
                if chosen.words and not reads_words(collection):
                    raise retrieval.InputError(f"{NO_READER} {shlex.join(inside)}")
                run_index(collection, inside)
        collections = [stack.enter_context(open_collection(folder)) for folder in folders]
        kept, found = [], 0
        for i, results in enumerate(
            retrieval.search_collections(collections, sources, on_error=failed, **options)
        ):
            print_results(results, form, first=not i)
            kept += [results] if report else []
            found += len(results)
        if report and kept:
            write_report(report, report_html(kept))
    sys.exit(2 if failures else int(chosen.confident and not found))


def _start_early() -> None:
    """What can go on beside the heavy imports: the decoder's start, and OpenCV's Lab tables."""
    from index.isolation import prestart

    prestart()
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


def _scope(inside: Sequence[str], under: Sequence[str] | None) -> Sequence[str] | None:
    """With both --in and --under, the pictures that are in both."""
    if not inside or not under:
        return inside or under or None
    pairs = product(
        *([home_path(folder).resolve() for folder in folders] for folders in (inside, under))
    )
    return [str(max(pair)) for pair in pairs if max(pair).is_relative_to(min(pair))]


@command(commands, "match sketch.png photo.jpg --picture match.png")
@argument("query", help="A photo or a drawing.", metavar="A")
@argument("target", help="The picture to look in.", metavar="B")
@option("--picture", type=home_path, metavar="FILE.png", help="Draw the match, as PNG or SVG.")
@prints("json")
@search_options("mode", "box", "page", "method", "levels", "mirror", "any_rotation")
def match(
    query: str, target: str, picture: Path | None, form: str, options: dict[str, Any]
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


@command(commands, "eval benchmark.json")
@argument("manifest", help="A manifest, or a folder whose subfolders are the groups.")
@option("--db", metavar="DIR", help="Keep the collection here. Default: a temporary one.")
@model_option
@json_option
@search_options("mode", "method", "levels", "mirror", "any_rotation", "thorough")
def evaluate(
    manifest: str, db: str | None, model: str | None, json: bool, options: dict[str, Any]
) -> None:
    """Measure mAP, top-1, normalised rank and found rate against known answers."""
    with progress_bar() as progress:
        figures = retrieval.evaluate(manifest, db, model=model, progress=progress, **options)
    print_record(figures, json)


@command(commands, "graph photo.jpg --out photo-graph.svg")
@argument("image")
@option(
    "--out",
    required=True,
    type=home_path,
    metavar="FILE",
    help="Ends in .graphml, .json, .svg or .png.",
)
@option(
    "--db",
    metavar="DIR",
    help="Take the graph that this collection stores for IMAGE, a path or a key.",
)
def graph(image: str, out: Path, db: str | None) -> None:
    """Export or draw a picture's segments, structures and regions."""
    from retrieval.collection import picture_at
    from retrieval.display.export import write_graph

    if db is None:
        write_graph(out, image)
        return
    with open_collection(db) as collection:
        write_graph(out, picture_at(collection, image))
