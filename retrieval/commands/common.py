"""What the commands share: options, opening a collection, and the forms of output."""

import inspect
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

import retrieval
from index.capture import Capture
from index.errors import InputError
from retrieval.display.progress import progress_bar
from retrieval.display.terminal import (
    HIT_COLUMNS,
    announce,
    hit_rows,
    print_csv,
    print_hits,
    print_json,
    print_paths,
    print_table,
    report_notes,
    say,
    without_blank,
)
from retrieval.options import OPTIONS, as_typed, from_typed
from retrieval.values import counted

if TYPE_CHECKING:
    from retrieval import Collection, Results
    from retrieval.display.finds import Found

Command = Callable[..., None]

# A table leaves these columns out when no row has a value for them.
OPTIONAL_COLUMNS = (
    *Capture._fields,
    "via",
    "motif",
    "unique",
    "time",
    "a_page",
    "b_page",
    "a_spans",
    "b_spans",
)

DB_HELP = "The collection's folder. Default: $CONTOURDB_DB, else one in your data folder."
Db = Annotated[str | None, Option("--db", metavar="DIR", help=DB_HELP)]
Json = Annotated[bool, Option("--json", help="Print JSON Lines.")]
_FORMS = {
    "json": Json,
    "csv": Annotated[bool, Option("--csv", help="Print CSV.")],
    "paths": Annotated[bool, Option("--paths", help="Print only paths, one a line.")],
    "null": Annotated[bool, Option("--null", "-0", help="Print only paths, each ended by NUL.")],
}
ModelOption = Annotated[
    str | None,
    Option(
        "--model",
        metavar="NAME",
        help="Add a model: siglip2 (1.5 GB, reads words), dinov2-small (88 MB), or a folder.",
    ),
]


def home_path(text: str) -> Path:
    """The path with ~ expanded, which a shell does not do in --option=~/file."""
    return Path(os.path.expanduser(text))


Report = Annotated[
    Path | None,
    Option(parser=home_path, metavar="FILE.html", help="Also write them, drawn, to one file."),
]
Coco = Annotated[
    Path | None,
    Option(parser=home_path, metavar="FILE.json", help="Also write the finds as COCO boxes."),
]
Crops = Annotated[
    Path | None,
    Option(parser=home_path, metavar="FOLDER", help="Also cut the finds from the originals."),
]


def find_writers[Some: Found](
    report: Path | None, html: Callable[[Some], str], coco: Path | None, crops: Path | None
) -> list[Callable[[Some], None]]:
    """What writes each of these files, once it is known that they may be written."""
    if not (report or coco or crops):
        return []
    from retrieval.display import finds
    from retrieval.display.export import REPORT_TYPES, check_target, write_report

    def write_crops(folder: Path, found: Some) -> None:
        written = finds.write_crops(found, folder)
        say(*written.notes, f"Wrote {counted(len(written), 'crop')} to {folder}.")

    writers: list[Callable[[Some], None]] = []
    if report:
        check_target(report, REPORT_TYPES)
        writers.append(lambda found: write_report(report, html(found)))
    if coco:
        check_target(coco, finds.COCO_TYPES)
        writers.append(partial(finds.write_coco, coco))
    if crops:
        finds.check_folder(crops)
        writers.append(partial(write_crops, crops))
    return writers


def command(
    app: typer.Typer, example: str, name: str | None = None
) -> Callable[[Command], Command]:
    return app.command(name, epilog=f"Example: contourdb {example}")


def search_options(*names: str) -> Callable[[Command], Command]:
    """Give a command the named search options, which it receives as the dict `options`."""

    def keywords(typed: dict[str, Any]) -> dict[str, Any]:
        typed |= {name: not typed[name] for name in names if OPTIONS[name].default is True}
        return from_typed(typed, "--")

    return _bundle_parameters("options", list(map(_parameter, names)), keywords)


def prints(*forms: str) -> Callable[[Command], Command]:
    """Give a command flags for these forms of output, or all. It gets the choice as `form`."""
    flags = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=False, annotation=_FORMS[name]
        )
        for name in forms or _FORMS
    ]
    return _bundle_parameters("form", flags, _output_form)


def _bundle_parameters(
    name: str, parameters: list[inspect.Parameter], combine: Callable[[dict[str, Any]], object]
) -> Callable[[Command], Command]:
    """A decorator that shows typer `parameters`, and passes them on combined, as `name`."""

    def decorate(function: Command) -> Command:
        @wraps(function)
        def run(**given: Any) -> None:
            combined = combine({one.name: given.pop(one.name) for one in parameters})
            function(**given, **{name: combined})

        own = inspect.signature(function).parameters.values()
        shown = [one for one in own if one.name != name] + parameters
        run.__annotations__ = {one.name: one.annotation for one in shown}
        run.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
        return run

    return decorate


def _parameter(name: str) -> inspect.Parameter:
    (kind, default), about = as_typed(name), OPTIONS[name].metadata
    flag, meaning = about.get("flag", name.replace("_", "-")), about["help"]
    if default is True:
        flag, meaning, default = f"no-{flag}", f"Do not {meaning.lower()}", False
    option = Option(f"--{flag}", metavar=about.get("metavar"), help=meaning)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )


def _folder(db: str | None) -> str:
    import platformdirs

    if db == "":
        raise InputError("--db is empty: name the collection's folder.")
    return (
        db
        or os.environ.get("CONTOURDB_DB")
        or str(platformdirs.user_data_path("contourdb") / "default")
    )


def open_collection(db: str | None, create: bool = False) -> Collection:
    say.db = db
    return retrieval.Collection(_folder(db), create=create)


def open_for_indexing(db: str | None, folders: Sequence[str]) -> Collection:
    """Open or create a collection, checking the folders first so that a typo creates nothing."""
    from index.paths import checked_folder

    if not os.path.exists(os.path.expanduser(_folder(db))):
        for folder in folders:
            checked_folder(folder)
    return open_collection(db, create=bool(folders))


def require_folders_for(model: str | None, folders: Sequence[str] | None) -> None:
    if model and not folders:
        raise InputError("--model goes with --in FOLDER. `index --model` adds one to a collection.")


def run_index(
    collection: Collection, folders: Sequence[str], **options: Any
) -> retrieval.IndexReport:
    with progress_bar() as progress:
        report = collection.index(*folders, progress=progress, **options)
    say(*report_notes(report))
    return report


def _output_form(chosen: dict[str, bool]) -> str:
    """The one output form that was asked for."""
    forms = [name for name, wanted in chosen.items() if wanted]
    forms = ["null"] if forms == ["paths", "null"] else forms
    if len(forms) > 1:
        raise InputError(f"Choose one of --{' and --'.join(forms)}.")
    return forms[0] if forms else "table"


def print_rows(rows: Sequence[Mapping[str, Any]], form: str, columns: Sequence[str] = ()) -> None:
    """Print rows in an output form. A table's or CSV's `columns` default to the first row's."""
    columns = columns or list(rows[0] if rows else ())
    if form == "json":
        print_json(rows)
    elif form == "csv":
        print_csv(rows, columns, header=bool(columns))
    elif form == "table":
        print_table(
            without_blank([{name: row[name] for name in columns} for row in rows], OPTIONAL_COLUMNS)
        )
    else:
        print_paths((row["path"] for row in rows), form == "null")
    sys.stdout.flush()


def print_record(record: Mapping[str, Any], json: bool) -> None:
    if json:
        print_json([record])
    else:
        print_table(
            [
                {"name": name, "value": "-" if value is None else str(value)}
                for name, value in record.items()
            ],
            header=False,
        )


def print_results(results: Results, form: str, first: bool = True) -> None:
    announce(results)
    if form == "table":
        print_hits(results)
    elif form == "csv":
        print_csv(hit_rows(results), HIT_COLUMNS, header=first)
    else:
        print_rows([hit.as_json() for hit in results], form)
    sys.stdout.flush()
