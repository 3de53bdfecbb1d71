"""The command line. It only assembles the commands, whose heavy imports wait until needed."""

import gc
import sys

import click

from index.errors import explained
from retrieval import ContourdbError
from retrieval.commands import indexing, linking, listing, searching, showing, upkeep
from retrieval.commands.process import INTERRUPTED, prepare_process
from retrieval.display.terminal import say

FAMILIES = (searching, indexing, listing, linking, showing, upkeep)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """By family, not by name."""
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # click would give the status of a search with no hit
            sys.exit(INTERRUPTED)


@click.group(
    cls=_Commands,
    commands=[command for family in FAMILIES for command in family.commands],
    epilog="Example: contourdb search sketch.png --in ~/Pictures",
    context_settings={
        "help_option_names": ["-h", "--help"],
        "max_content_width": 100,
        "show_default": True,
    },
)
@click.version_option(
    package_name="contourdb", message="contourdb %(version)s", help="Print the version."
)
def app() -> None:
    """Search folders of pictures with words, a photo, part of a photo, or a drawing."""


def main() -> None:
    gc.set_threshold(100_000)  # importing numba makes many objects and no garbage
    prepare_process()
    try:
        app(prog_name="contourdb")
    except ContourdbError as error:
        say(str(error))
        sys.exit(2)
    except OSError as error:
        say(explained(error))
        sys.exit(2)
    finally:
        gc.freeze()  # spares the interpreter a last look at them all


if __name__ == "__main__":
    main()
