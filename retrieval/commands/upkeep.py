"""Commands that keep a collection sound: check, rebuild and backup."""

from typing import Annotated

import typer
from typer import Argument

import retrieval
from retrieval.commands.common import Db, Json, command, open_collection
from retrieval.display.progress import progress_bar
from retrieval.display.terminal import print_json, printable, say

commands = typer.Typer()


@command(commands, "check")
def check(db: Db = None, json: Json = False) -> None:
    """Read everything that is stored and report damage. The status is 1 if there is any."""
    try:
        with open_collection(db) as collection, progress_bar() as progress:
            problems = collection.check(progress)
    except retrieval.DamageError as error:
        problems = [str(error)]
    if json:
        print_json([{"sound": not problems, "problems": problems}])
    else:
        print("\n".join(map(printable, problems)) or "The collection is sound.")
    raise typer.Exit(int(bool(problems)))


@command(commands, "rebuild")
def rebuild(db: Db = None) -> None:
    """Derive the faiss indexes again from SQLite. The originals are not needed."""
    with open_collection(db) as collection, progress_bar() as progress:
        collection.rebuild(progress)
    say("Rebuilt the indexes.")


@command(commands, "backup /media/spare/photos.contourdb")
def backup(
    target: Annotated[str, Argument(metavar="DIR", help="A new or empty folder.")], db: Db = None
) -> None:
    """Copy a collection as it stands at one moment, even while it is in use."""
    with open_collection(db) as collection, progress_bar() as progress:
        collection.backup(target, progress)
    say(f"Backed up to {target}.")
