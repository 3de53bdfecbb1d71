"""Commands that say what a collection holds: info, list, sql and groups."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from index.errors import InputError
from retrieval.commands.common import (
    Csv,
    Db,
    Json,
    Null,
    Paths,
    Report,
    command,
    open_collection,
    output_form,
    print_record,
    print_rows,
)
from retrieval.display.groups import GROUP_COLUMNS, group_record, group_rows, readable, summary
from retrieval.display.progress import progress_bar
from retrieval.display.terminal import print_csv, print_json, print_paths, print_table, say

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
            record[f"folder {number}"] = root["path"] + "".join(
                f" ({mark})" for mark in ("offline", "detail") if root[mark]
            )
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


@command(commands, "groups --spare --paths")
def groups(
    db: Db = None,
    kind: Annotated[
        Literal["duplicate", "edit", "scene"] | None, Option(help="Only groups of this kind.")
    ] = None,
    under: Annotated[
        list[str] | None,
        Option(metavar="PATH", help="Only pictures in this folder. May be repeated."),
    ] = None,
    spare: Annotated[
        bool, Option("--spare", help="Only the duplicates that can go. Nothing is deleted.")
    ] = False,
    json: Json = False,
    csv: Csv = False,
    paths: Paths = False,
    null: Null = False,
    report: Report = None,
) -> None:
    """List duplicates, edits and pictures of one scene. Only new pictures are matched."""
    from retrieval.display.export import REPORT_TYPES, check_target, write_report
    from retrieval.display.report import groups_html

    form = output_form(json=json, csv=csv, paths=paths, null=null)
    if spare and kind not in (None, "duplicate"):
        raise InputError(f"Only duplicates are spare: leave out --kind {kind}, or --spare.")
    if report:
        check_target(report, REPORT_TYPES)
    with open_collection(db) as collection, progress_bar() as progress:
        found = collection.groups(
            kind="duplicate" if spare else kind, under=under, progress=progress
        )
    rows = group_rows(found, spare)
    if form == "json":
        print_json(group_record(number, group, spare) for number, group in enumerate(found, 1))
    elif form == "csv":
        print_csv(rows, GROUP_COLUMNS)
    elif form == "table":
        print_table(list(map(readable, rows)))
    else:
        print_paths(dict.fromkeys(row["path"] for row in rows), form == "null")
    sys.stdout.flush()
    say(summary(found))
    if report:
        write_report(report, groups_html(found))
