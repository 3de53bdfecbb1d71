"""Commands that change what a collection holds: index, remove, relocate and merge."""

from contextlib import ExitStack
from dataclasses import asdict

import click
from click import argument, option

from retrieval.commands.common import (
    command,
    db_option,
    json_option,
    model_option,
    open_collection,
    open_for_indexing,
    run_index,
)
from retrieval.display.progress import progress_bar
from retrieval.display.terminal import print_json, say
from retrieval.values import counted

commands: list[click.Command] = []


@command(commands, "index ~/Pictures")
@argument("folders", nargs=-1, help="Default: the folders indexed before.", metavar="[FOLDER]...")
@db_option
@option("--workers", type=int, metavar="N", help="Cores to use. Default: all.")
@option("--prune", is_flag=True, help="Delete the stored graphs of files that have gone.")
@model_option
@option(
    "--detail/--no-detail",
    default=None,
    help="Also analyse large pictures closely, to find small things. It is remembered.",
)
@option("--cluster", metavar="ADDRESS", help="Analyse pictures on this Dask scheduler's workers.")
@json_option
def index(
    folders: tuple[str, ...],
    db: str | None,
    workers: int | None,
    prune: bool,
    model: str | None,
    detail: bool | None,
    cluster: str | None,
    json: bool,
) -> None:
    """Add folders to a collection, or bring it up to date. Only what changed is read."""
    with open_for_indexing(db, folders) as collection:
        report = run_index(
            collection,
            folders,
            workers=workers,
            prune=prune,
            model=model,
            detail=detail,
            cluster=cluster,
        )
    print_json([asdict(report)] * json)


@command(commands, "remove ~/Pictures/old")
@argument("paths", nargs=-1, required=True, help="Files, folders or keys.", metavar="PATH...")
@db_option
@json_option
def remove(paths: tuple[str, ...], db: str | None, json: bool) -> None:
    """Forget pictures and delete their graphs. The files are not touched."""
    with open_collection(db) as collection:
        count = collection.remove(*paths)
    say(f"Removed {counted(count, 'file')} from the collection.")
    print_json([{"removed": count}] * json)


@command(commands, "relocate /media/old-drive /media/new-drive")
@argument("old")
@argument("new")
@db_option
@json_option
def relocate(old: str, new: str, db: str | None, json: bool) -> None:
    """Record that a folder has moved."""
    with open_collection(db) as collection:
        count = collection.relocate(old, new)
    say(f"Relocated {counted(count, 'file')}.")
    print_json([{"relocated": count}] * json)


@command(commands, "merge laptop.contourdb --db archive.contourdb")
@argument("others", nargs=-1, required=True, help="Collections to copy from.", metavar="OTHER...")
@db_option
@json_option
def merge(others: tuple[str, ...], db: str | None, json: bool) -> None:
    """Copy other collections' pictures into this one, without the originals."""
    with ExitStack() as stack:
        sources = [stack.enter_context(open_collection(other)) for other in others]
        collection, progress = (
            stack.enter_context(open_collection(db, create=True)),
            stack.enter_context(progress_bar()),
        )
        count = sum(collection.merge(source, progress) for source in sources)
    say(f"Merged {counted(count, 'new picture')}.")
    print_json([{"merged": count}] * json)
