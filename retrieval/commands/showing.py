"""Commands that show contourdb at work: serve and demo."""

import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from index.paths import checked_folder
from retrieval.commands.common import (
    Db,
    ModelOption,
    command,
    open_collection,
    print_results,
    require_folders_for,
    run_index,
)
from retrieval.display.terminal import say

commands = typer.Typer()


@command(commands, "serve --in ~/Pictures")
def serve(
    db: Db = None,
    host: Annotated[
        str, Option(metavar="H", help="Any address but loopback requires a token.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 picks a free one.")] = 8000,
    token: Annotated[
        str | None,
        Option(help="Default: $CONTOURDB_TOKEN, else off loopback a random one, printed."),
    ] = None,
    inside: Annotated[
        list[str] | None,
        Option(
            "--in",
            metavar="FOLDER",
            help="Index this folder too, with progress on the page. May be repeated.",
        ),
    ] = None,
    model: ModelOption = None,
) -> None:
    """Open the collection as a web page to search and tidy it in, with a JSON API."""
    from retrieval.web.server import checked_token, run

    require_folders_for(model, inside)
    token = checked_token(host, os.environ.get("CONTOURDB_TOKEN") if token is None else token)
    for folder in inside or ():
        checked_folder(folder)
    with open_collection(db, create=bool(inside)) as collection:
        run(collection, host, port, token, inside or [], model)


@command(commands, "demo")
def demo(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Where to put it.")] = Path(
        "contourdb-demo"
    ),
    db: Annotated[
        str | None, Option("--db", metavar="DIR", help="Default: FOLDER/collection.")
    ] = None,
) -> None:
    """Draw a small example collection, index it, and search it by drawing and by photo."""
    from retrieval.demo import draw_demo
    from retrieval.display.export import write_report
    from retrieval.display.report import report_html

    draw_demo(folder)
    with open_collection(db or str(folder / "collection"), create=True) as collection:
        run_index(collection, [str(folder / "pictures")])
        searches = [
            collection.search(folder / "drawings/swan.png", 7),
            collection.search(folder / "snapshot.jpg", 3),
        ]
        for results in searches:
            print_results(results, "table")
        write_report(folder / "report.html", report_html(searches))
    say(f"To draw your own: contourdb serve --db {db or folder / 'collection'}")
