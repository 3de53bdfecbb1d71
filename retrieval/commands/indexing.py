"""Commands that change what a collection holds: index, remove, relocate and merge."""

from contextlib import ExitStack
from dataclasses import asdict
from typing import Annotated

import typer
from typer import Argument, Option

from retrieval.commands.common import (
    Db,
    Json,
    ModelOption,
    command,
    open_collection,
    open_for_indexing,
    run_index,
)
from retrieval.display.progress import progress_bar
from retrieval.display.terminal import print_json, say
from retrieval.values import counted

commands = typer.Typer()


@command(commands, "index ~/Pictures")
def index(
    folders: Annotated[
        list[str] | None,
        Argument(metavar="FOLDER", help="Default: the folders indexed before."),
    ] = None,
    db: Db = None,
    workers: Annotated[int | None, Option(metavar="N", help="Cores to use. Default: all.")] = None,
    prune: Annotated[
        bool, Option("--prune", help="Delete the stored graphs of files that have gone.")
    ] = False,
    model: ModelOption = None,
    detail: Annotated[
        bool | None,
        Option(
            "--detail/--no-detail",
            help="Also analyse large pictures closely, to find small things. It is remembered.",
        ),
    ] = None,
    video: Annotated[
        bool | None,
        Option("--video/--no-video", help="Read videos, as by default, or not. It is remembered."),
    ] = None,
    cluster: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Analyse pictures on this Dask scheduler's workers."),
    ] = None,
    json: Json = False,
) -> None:
    """Add folders to a collection, or bring it up to date. Only what changed is read."""
    with open_for_indexing(db, folders or []) as collection:
        report = run_index(
            collection,
            folders or [],
            workers=workers,
            prune=prune,
            model=model,
            detail=detail,
            video=video,
            cluster=cluster,
        )
    if json:
        print_json([asdict(report)])


@command(commands, "remove ~/Pictures/old")
def remove(
    paths: Annotated[list[str], Argument(metavar="PATH", help="Files, folders or keys.")],
    db: Db = None,
    json: Json = False,
) -> None:
    """Forget pictures and delete their graphs. The files are not touched."""
    with open_collection(db) as collection:
        count = collection.remove(*paths)
    say(f"Removed {counted(count, 'file')} from the collection.")
    if json:
        print_json([{"removed": count}])


@command(commands, "relocate /media/old-drive /media/new-drive")
def relocate(
    old: Annotated[str, Argument(metavar="OLD")],
    new: Annotated[str, Argument(metavar="NEW")],
    db: Db = None,
    json: Json = False,
) -> None:
    """Record that a folder has moved."""
    with open_collection(db) as collection:
        count = collection.relocate(old, new)
    say(f"Relocated {counted(count, 'file')}.")
    if json:
        print_json([{"relocated": count}])


@command(commands, "merge laptop.contourdb --db archive.contourdb")
def merge(
    others: Annotated[list[str], Argument(metavar="OTHER", help="Collections to copy from.")],
    db: Db = None,
    json: Json = False,
) -> None:
    """Copy other collections' pictures into this one, without the originals."""
    with ExitStack() as stack:
        sources = [stack.enter_context(open_collection(other)) for other in others]
        collection, progress = (
            stack.enter_context(open_collection(db, create=True)),
            stack.enter_context(progress_bar()),
        )
        count = sum(collection.merge(source, progress) for source in sources)
    say(f"Merged {counted(count, 'new picture')}.")
    if json:
        print_json([{"merged": count}])
