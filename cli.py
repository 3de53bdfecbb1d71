"""The command line. It only assembles the commands, whose heavy imports wait until needed."""

import gc
import sys
from typing import Annotated

import typer
from typer import Option

from index.errors import explained
from retrieval import ContourdbError
from retrieval.commands import indexing, linking, listing, searching, showing, upkeep
from retrieval.commands.process import prepare_process
from retrieval.display.terminal import say

app = typer.Typer(
    help="Search folders of pictures with words, a photo, part of a photo, or a drawing.",
    epilog="Example: contourdb search sketch.png --in ~/Pictures",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for module in (searching, indexing, listing, linking, showing, upkeep):
    app.add_typer(module.commands)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"contourdb {version('contourdb')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(100_000)  # importing numba makes many objects and no garbage
    prepare_process()
    say.db = None
    try:
        app(prog_name="contourdb")
    except ContourdbError as error:
        say(str(error))
        sys.exit(2)
    except OSError as error:
        say(explained(error))
        sys.exit(2)
    finally:
        gc.freeze()  # skips the slow garbage collection at exit


if __name__ == "__main__":
    main()
