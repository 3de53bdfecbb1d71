"""Commands that show contourdb at work: serve and demo."""

import os
from pathlib import Path

import click
from click import argument, option

from index.paths import checked_folder
from retrieval.commands.common import command, db_option, open_collection, print_results, run_index
from retrieval.display.terminal import say

commands: list[click.Command] = []


@command(commands, "serve --in ~/Pictures")
@db_option
@option(
    "--host", metavar="H", help="Any address but loopback requires a token.", default="127.0.0.1"
)
@option(
    "--port", type=click.IntRange(0, 65535), metavar="N", help="0 picks a free one.", default=8000
)
@option("--token", help="Default: $CONTOURDB_TOKEN, else off loopback a random one, printed.")
@option(
    "--in",
    "inside",
    multiple=True,
    metavar="FOLDER",
    help="Index this folder too, with progress on the page. May be repeated.",
)
def serve(db: str | None, host: str, port: int, token: str | None, inside: tuple[str, ...]) -> None:
    """Open the collection as a web page to search and tidy it in, with a JSON API."""
    from retrieval.web.server import checked_token, run

    token = checked_token(host, os.environ.get("CONTOURDB_TOKEN") if token is None else token)
    for folder in inside:
        checked_folder(folder)
    with open_collection(db, create=bool(inside)) as collection:
        run(collection, host, port, token, list(inside))


@command(commands, "demo")
@argument("folder", help="Where to put it.", default="contourdb-demo", type=Path)
@option("--db", metavar="DIR", help="Default: FOLDER/collection.")
def demo(folder: Path, db: str | None) -> None:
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
