"""Commands that say what a collection holds: info, list, sql and groups."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from retrieval.commands.common import (
    Db,
    Json,
    Null,
    Paths,
    command,
    open_collection,
    output_form,
    print_record,
    print_rows,
)
from retrieval.display.progress import progress_bar
from retrieval.display.terminal import counted, print_json, print_table, say

if TYPE_CHECKING:
    pass

commands = typer.Typer()


@command(commands, "info")
def info(db: Db = None, json: Json = False) -> None:
    """Show a collection's counts, folders, model and size."""
    with open_collection(db) as collection:
        record = collection.info()
    if not json:
        for number, root in enumerate(record.pop("roots"), 1):
            record[f"folder {number}"] = root["path"] + " (offline)" * root["offline"]
    print_record(record, json)


@command(commands, "list --failed", name="list")
def list_pictures(
    db: Db = None,
    failed: Annotated[
        bool, Option("--failed", help="List the files that could not be read, and why.")
    ] = False,
    under: Annotated[str | None, Option(metavar="PATH", help="Only this folder.")] = None,
    json: Json = False,
    paths: Paths = False,
    null: Null = False,
) -> None:
    """List the pictures in a collection."""
    form = output_form(json=json, paths=paths, null=null)
    with open_collection(db) as collection:
        print_rows(collection.list(failed=failed, under=under), form)


@command(commands, 'sql "SELECT path, width FROM pictures LIMIT 5"')
def sql(
    query: Annotated[
        str,
        Argument(
            metavar="SQL", help="A SELECT over pictures, regions, links, segments or adjacency."
        ),
    ],
    db: Db = None,
    picture: Annotated[
        str | None, Option(metavar="PATH", help="Whose segments and adjacency the query sees.")
    ] = None,
    page: Annotated[int | None, Option(metavar="N", help="Which page of that file.")] = None,
    json: Json = False,
) -> None:
    """Run a read-only SQL query."""
    with open_collection(db) as collection:
        print_rows(collection.sql(query, picture=picture, page=page), output_form(json=json))


@command(commands, "groups --json")
def groups(db: Db = None, json: Json = False) -> None:
    """List duplicates and pictures of one scene. Only new pictures are matched."""
    with open_collection(db) as collection, progress_bar() as progress:
        found = collection.groups(progress=progress)
    if json:
        print_json(
            {"group": number, "paths": group.paths, **asdict(group)}
            for number, group in enumerate(found, 1)
        )
    else:
        print_table(
            [
                {
                    "group": number,
                    "kind": group.kind,
                    "page": picture["page"],
                    "path": picture["path"],
                }
                for number, group in enumerate(found, 1)
                for picture in group.pictures
            ]
        )
    say(f"{counted(len(found), 'group')}.")
