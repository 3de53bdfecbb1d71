"""Commands that keep a collection sound: check, rebuild and backup."""

import sys

import click
from click import argument

import retrieval
from retrieval.commands.common import command, db_option, json_option, open_collection
from retrieval.display.progress import progress_bar
from retrieval.display.terminal import print_json, printable, say

commands: list[click.Command] = []


@command(commands, "check")
@db_option
@json_option
def check(db: str | None, json: bool) -> None:
    """Read everything that is stored and report damage, with status 1."""
    try:
        with open_collection(db) as collection, progress_bar() as progress:
            problems = collection.check(progress)
    except retrieval.DamageError as error:
        problems = [str(error)]
    if json:
        print_json([{"sound": not problems, "problems": problems}])
    else:
        print("\n".join(map(printable, problems)) or "The collection is sound.")
    sys.exit(int(bool(problems)))


@command(commands, "rebuild")
@db_option
def rebuild(db: str | None) -> None:
    """Derive the faiss indexes again from SQLite. The originals are not needed."""
    with open_collection(db) as collection, progress_bar() as progress:
        collection.rebuild(progress)
    say("Rebuilt the indexes.")


@command(commands, "backup /media/spare/photos.contourdb")
@argument("target", help="A new or empty folder.", metavar="DIR")
@db_option
def backup(target: str, db: str | None) -> None:
    """Copy a collection as it stands at one moment, even while it is in use."""
    with open_collection(db) as collection, progress_bar() as progress:
        collection.backup(target, progress)
    say(f"Backed up to {target}.")
