"""Commands that say what a collection holds: info, list and sql."""

from typing import Any

import click
from click import argument, option

from retrieval.commands.common import (
    command,
    db_option,
    json_option,
    open_collection,
    print_record,
    print_rows,
    prints,
    search_options,
)
from retrieval.display.terminal import say
from retrieval.options import SCOPE

commands: list[click.Command] = []


@command(commands, "info")
@db_option
@json_option
def info(db: str | None, json: bool) -> None:
    """Show a collection's counts, folders, model and size."""
    with open_collection(db) as collection:
        record = collection.info()
    if not json:
        for number, root in enumerate(record.pop("roots"), 1):
            record[f"folder {number}"] = root["path"] + "".join(
                f" ({mark})" for mark in ("offline", "detail") if root[mark]
            )
    print_record(record, json)


@command(commands, "list --after 2024-06 --near 48.858,2.294,5")
@db_option
@option("--failed", is_flag=True, help="List the files that could not be read, and why.")
@prints()
@search_options(*SCOPE)
def list_pictures(db: str | None, failed: bool, form: str, options: dict[str, Any]) -> None:
    """List the pictures in a collection."""
    with open_collection(db) as collection:
        rows = collection.list(failed=failed, **options)
    print_rows(rows, form)
    say(*rows.notes)


@command(commands, 'sql "SELECT path, width FROM pictures LIMIT 5"')
@argument(
    "query",
    help="A SELECT over pictures, regions, links, segments, adjacency or structures.",
    metavar="SQL",
)
@db_option
@option(
    "--picture", metavar="PATH", help="Whose segments, adjacency and structures the query sees."
)
@option("--page", type=int, metavar="N", help="Which page of that file.")
@prints("json", "csv")
def sql(query: str, db: str | None, picture: str | None, page: int | None, form: str) -> None:
    """Run a read-only SQL query."""
    with open_collection(db) as collection:
        print_rows(collection.sql(query, picture=picture, page=page), form)
