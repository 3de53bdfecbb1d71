"""Commands that say what a collection holds: info, list and sql."""

from typing import Annotated, Any

import typer
from typer import Argument, Option

from retrieval.commands.common import (
    Db,
    Json,
    command,
    open_collection,
    print_record,
    print_rows,
    prints,
    search_options,
)
from retrieval.display.terminal import say
from retrieval.options import SCOPE

commands = typer.Typer()


@command(commands, "info")
def info(db: Db = None, json: Json = False) -> None:
    """Show a collection's counts, folders, model and size."""
    with open_collection(db) as collection:
        record = collection.info()
    if not json:
        for number, root in enumerate(record.pop("roots"), 1):
            root["no video"] = not root["video"]
            record[f"folder {number}"] = root["path"] + "".join(
                f" ({flag})" for flag in ("offline", "detail", "no video") if root[flag]
            )
    print_record(record, json)


@command(commands, "list --after 2024-06 --near 48.858,2.294,5", name="list")
@search_options(*SCOPE)
@prints()
def list_pictures(
    db: Db = None,
    failed: Annotated[
        bool, Option("--failed", help="List the files that could not be read, and why.")
    ] = False,
    *,
    form: str,
    options: dict[str, Any],
) -> None:
    """List the pictures in a collection."""
    with open_collection(db) as collection:
        rows = collection.list(failed=failed, **options)
    print_rows(rows, form)
    say(*rows.notes)


@command(commands, 'sql "SELECT path, width FROM pictures LIMIT 5"')
@prints("json", "csv")
def sql(
    query: Annotated[
        str,
        Argument(
            metavar="SQL",
            help="A SELECT over pictures, regions, links, segments, adjacency or structures.",
        ),
    ],
    db: Db = None,
    picture: Annotated[
        str | None,
        Option(metavar="PATH", help="Whose segments, adjacency and structures the query sees."),
    ] = None,
    page: Annotated[int | None, Option(metavar="N", help="Which page of that file.")] = None,
    *,
    form: str,
) -> None:
    """Run a read-only SQL query."""
    with open_collection(db) as collection:
        print_rows(collection.sql(query, picture=picture, page=page), form)
