"""The command line: parse, call `retrieval`, print. Heavy imports wait until they are needed."""

import gc
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import retrieval
from retrieval import ContourdbError, InputError, output
from retrieval.options import Method, Mode, Options, SearchOptions, parse_numbers
from retrieval.output import counted, say
from retrieval.progress import progress_bar

if TYPE_CHECKING:
    from retrieval import Collection, Results

app = typer.Typer(
    help="Search folders of pictures with a photo, part of a photo, or a drawing.",
    epilog="Example: contourdb search sketch.png --in ~/Pictures",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

_DB_HELP = "The collection's folder. Default: $CONTOURDB_DB, else one in your data folder."
Db = Annotated[str | None, Option("--db", metavar="DIR", help=_DB_HELP)]
Json = Annotated[bool, Option("--json", help="Print JSON Lines.")]
Null = Annotated[bool, Option("--null", "-0", help="Print only paths, each ended by NUL.")]
Paths = Annotated[bool, Option("--paths", help="Print only paths, one a line.")]
ModeOption = Annotated[
    Mode, Option("--mode", help="scene for a photo, shape for an outline; auto tells them apart.")
]
MethodOption = Annotated[
    Method, Option("--method", help="contours and regions are the two papers as published.")
]
BoxOption = Annotated[
    str | None,
    Option(
        "--box", metavar="X0,Y0,X1,Y1", help="Search with this part of the query, in its pixels."
    ),
]
Levels = Annotated[
    str, Option("--levels", metavar="K,...", help="Structure sizes for --method contours.")
]
NoMirror = Annotated[bool, Option("--no-mirror", help="Do not find mirror images.")]
AnyRotation = Annotated[
    bool, Option("--any-rotation", help="Find a drawing at any angle, not only within 20 degrees.")
]
Thorough = Annotated[bool, Option("--thorough", help="Verify every picture, not a shortlist.")]
Model = Annotated[
    str | None,
    Option(
        "--model",
        metavar="NAME",
        help="Add the learned channel: dinov2-small, or a folder of its weights.",
    ),
]


def _home_path(text: str) -> Path:
    """A shell leaves the ~ in --option=~/file alone."""
    return Path(os.path.expanduser(text))


def command(
    example: str, name: str | None = None
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return app.command(name, epilog=f"Example: contourdb {example}")


def _folder(db: str | None) -> str:
    import platformdirs

    if db == "":
        raise InputError("--db is empty: name the collection's folder.")
    return (
        db
        or os.environ.get("CONTOURDB_DB")
        or str(platformdirs.user_data_path("contourdb") / "default")
    )


def _open(db: str | None, create: bool = False) -> "Collection":
    return retrieval.Collection(_folder(db), create=create)


def _options(
    mode: Mode, method: Method, box: str | None, levels: str, no_mirror: bool, any_rotation: bool
) -> SearchOptions:
    return {
        "mode": mode,
        "method": method,
        "box": None if box is None else parse_numbers(box, "--box", "10,20,300,400"),
        "levels": parse_numbers(levels, "--levels", "2,3,4"),  # type: ignore[typeddict-item]
        "mirror": not no_mirror,
        "any_rotation": any_rotation,
    }


def _form(**chosen: bool) -> str:
    """The one output form that was asked for."""
    forms = [name for name, wanted in chosen.items() if wanted]
    forms = ["null"] if forms == ["paths", "null"] else forms
    if len(forms) > 1:
        raise InputError(f"Choose one of --{' and --'.join(forms)}.")
    return forms[0] if forms else "table"


def _print_rows(rows: Sequence[Mapping[str, Any]], form: str) -> None:
    if form == "json":
        output.print_json(rows)
    elif form == "table":
        output.print_table(rows)
    else:
        output.print_paths((row["path"] for row in rows), form == "null")


def _print_record(record: Mapping[str, Any], json: bool) -> None:
    if json:
        output.print_json([record])
    else:
        output.print_table(
            [
                {"name": name, "value": "-" if value is None else str(value)}
                for name, value in record.items()
            ],
            header=False,
        )


def _print_results(results: "Results", form: str, first: bool = True) -> None:
    output.announce(results)
    if form == "table":
        output.print_hits(results)
    elif form == "csv":
        output.print_csv(results, header=first)
    else:
        _print_rows([hit.as_json() for hit in results], form)
    sys.stdout.flush()


def _index(
    collection: "Collection", folders: Sequence[str], **options: Any
) -> "retrieval.IndexReport":
    with progress_bar() as progress:
        report = collection.index(*folders, progress=progress, **options)
    output.print_index_report(report)
    return report


def _open_for_indexing(db: str | None, folders: Sequence[str]) -> "Collection":
    """A mistyped folder must not leave an empty collection behind."""
    from retrieval.collection import checked_folder

    if not os.path.exists(os.path.expanduser(_folder(db))):
        for folder in folders:
            checked_folder(folder)
    return _open(db, create=bool(folders))


@command("index ~/Pictures")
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
    model: Model = None,
    cluster: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Analyse pictures on this Dask scheduler's workers."),
    ] = None,
    json: Json = False,
) -> None:
    """Add folders to a collection, or bring it up to date. Only what changed is read."""
    with _open_for_indexing(db, folders or []) as collection:
        report = _index(
            collection, folders or [], workers=workers, prune=prune, model=model, cluster=cluster
        )
    output.print_json([asdict(report)] * json)


@command("search sketch.png --in ~/Pictures --report hits.html")
def search(
    queries: Annotated[list[str], Argument(metavar="QUERY", help="Photos or drawings.")],
    db: Annotated[
        list[str] | None,
        Option("--db", metavar="DIR", help=_DB_HELP + " Repeat it to search several as one."),
    ] = None,
    inside: Annotated[
        list[str] | None,
        Option(
            "--in",
            metavar="FOLDER",
            help="Index this folder first, and search only there. May be repeated.",
        ),
    ] = None,
    top: Annotated[int, Option(metavar="N", help="Hits for each query.")] = 10,
    mode: ModeOption = "auto",
    box: BoxOption = None,
    method: MethodOption = "best",
    levels: Levels = "2,3,4",
    no_mirror: NoMirror = False,
    any_rotation: AnyRotation = False,
    thorough: Thorough = False,
    under: Annotated[
        list[str] | None,
        Option(metavar="PATH", help="Only pictures in this folder. May be repeated."),
    ] = None,
    confident: Annotated[
        bool, Option("--confident", help="Only verified hits; status 1 if there is none.")
    ] = False,
    json: Json = False,
    csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
    paths: Paths = False,
    null: Null = False,
    report: Annotated[
        Path | None,
        Option(
            parser=_home_path, metavar="FILE.html", help="Also write the hits, drawn, to one file."
        ),
    ] = None,
) -> None:
    """Find the pictures that match a photo, part of a photo, or a drawing."""
    form = _form(json=json, csv=csv, paths=paths, null=null)
    options = _options(mode, method, box, levels, no_mirror, any_rotation)
    options |= {"thorough": thorough, "confident": confident, "under": _scope(inside, under)}
    chosen = Options(top, **options)
    if report:
        from retrieval import export

        export.check_target(report, export.REPORT_TYPES)
    failures: list[Exception] = []

    def failed(error: Exception) -> None:
        failures.append(error)
        say(str(error))

    with ExitStack() as stack:
        folders: Sequence[str | None] = db or [None]
        if inside:
            _require_a_query(queries, chosen)
            with _open_for_indexing(folders[0], inside) as collection:
                _index(collection, inside)
        collections = [stack.enter_context(_open(folder)) for folder in folders]
        kept, found = [], 0
        for i, results in enumerate(
            retrieval.search_collections(collections, queries, top, on_error=failed, **options)
        ):
            _print_results(results, form, first=not i)
            kept += [results] if report else []
            found += len(results)
        if report and kept:
            _write_report(report, kept)
    raise typer.Exit(2 if failures else int(confident and not found))


def _require_a_query(queries: list[str], options: Options) -> None:
    """Fail before indexing, which may be long, if there would be nothing to search with."""
    from retrieval.query import prepare

    for query in queries[1:]:
        with suppress(retrieval.PictureError):
            prepare(query, options)
            return
    prepare(queries[0], options)


def _scope(inside: list[str] | None, under: list[str] | None) -> list[str] | None:
    """With both --in and --under, the pictures that are in both."""
    if not inside or not under:
        return inside or under or None
    pairs = product(
        *([_home_path(folder).resolve() for folder in folders] for folders in (inside, under))
    )
    return [str(max(pair)) for pair in pairs if max(pair).is_relative_to(min(pair))]


def _write_report(path: Path, searches: "list[Results]") -> None:
    from retrieval.export import REPORT_TYPES, write_file
    from retrieval.report import report_html

    write_file(path, REPORT_TYPES, report_html(searches).encode())
    say(f"Wrote {path}.")


@command("match sketch.png photo.jpg --picture match.png")
def match(
    query: Annotated[str, Argument(metavar="A", help="A photo or a drawing.")],
    target: Annotated[str, Argument(metavar="B", help="The picture to look in.")],
    picture: Annotated[
        Path | None,
        Option(parser=_home_path, metavar="FILE.png", help="Draw the match, as PNG or SVG."),
    ] = None,
    mode: ModeOption = "auto",
    box: BoxOption = None,
    method: MethodOption = "best",
    levels: Levels = "2,3,4",
    no_mirror: NoMirror = False,
    any_rotation: AnyRotation = False,
    json: Json = False,
) -> None:
    """Look for one picture in another. No collection is needed."""
    hit = retrieval.match(
        query, target, **_options(mode, method, box, levels, no_mirror, any_rotation)
    )
    if picture:
        from retrieval.export import write_picture
        from retrieval.pictures import hit_url, pair_svg

        write_picture(picture, pair_svg(hit, hit_url(hit)))
    _print_results(retrieval.Results([hit], hit.origin.query), _form(json=json))


@command("graph photo.jpg --out photo-graph.svg")
def graph(
    image: Annotated[str, Argument(metavar="IMAGE")],
    out: Annotated[
        Path,
        Option(parser=_home_path, metavar="FILE", help="Ends in .graphml, .json, .svg or .png."),
    ],
    db: Annotated[
        str | None,
        Option(
            "--db",
            metavar="DIR",
            help="Take the graph that this collection stores for IMAGE, a path or a key.",
        ),
    ] = None,
) -> None:
    """Export or draw a picture's segments, structures and regions."""
    from retrieval.export import write_graph

    with ExitStack() as stack:
        write_graph(out, image, None if db is None else stack.enter_context(_open(db)))


@command("groups --json")
def groups(db: Db = None, json: Json = False) -> None:
    """List duplicates and pictures of one scene. Only new pictures are matched."""
    with _open(db) as collection, progress_bar() as progress:
        found = collection.groups(progress=progress)
    if json:
        output.print_json(
            {"group": number, "paths": group.paths, **asdict(group)}
            for number, group in enumerate(found, 1)
        )
    else:
        output.print_table(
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


@command("eval benchmark.json", name="eval")
def evaluate(
    manifest: Annotated[
        str,
        Argument(
            metavar="MANIFEST", help="A manifest, or a folder whose subfolders are the groups."
        ),
    ],
    db: Annotated[
        str | None,
        Option("--db", metavar="DIR", help="Keep the collection here. Default: a temporary one."),
    ] = None,
    model: Model = None,
    mode: ModeOption = "auto",
    method: MethodOption = "best",
    levels: Levels = "2,3,4",
    no_mirror: NoMirror = False,
    any_rotation: AnyRotation = False,
    thorough: Thorough = False,
    json: Json = False,
) -> None:
    """Measure mAP, top-1, normalised rank and found rate against known answers."""
    options = _options(mode, method, None, levels, no_mirror, any_rotation)
    options["thorough"] = thorough
    with progress_bar() as progress:
        figures = retrieval.evaluate(manifest, db, model=model, progress=progress, **options)
    _print_record(figures, json)


@command("serve --port 8000")
def serve(
    db: Db = None,
    host: Annotated[
        str, Option(metavar="H", help="Any address but loopback requires a token.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 picks a free one.")] = 8000,
    token: Annotated[
        str | None,
        Option(envvar="CONTOURDB_TOKEN", help="Default off loopback: a random one, printed."),
    ] = None,
) -> None:
    """Open the collection as a web page to draw on, with a JSON API."""
    with _open(db) as collection:
        from retrieval.web.server import run

        run(collection, host, port, token)


@command("demo")
def demo(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Where to put it.")] = Path(
        "contourdb-demo"
    ),
    db: Annotated[
        str | None, Option("--db", metavar="DIR", help="Default: FOLDER/collection.")
    ] = None,
) -> None:
    """Draw a small example collection, index it, and search it by drawing and by photo."""
    from retrieval.demo import draw_demo

    draw_demo(folder)
    with _open(db or str(folder / "collection"), create=True) as collection:
        _index(collection, [str(folder / "pictures")])
        searches = [
            collection.search(folder / "drawings/swan.png", 7),
            collection.search(folder / "snapshot.jpg", 3),
        ]
        for results in searches:
            _print_results(results, "table")
        _write_report(folder / "report.html", searches)
    say(f"To draw your own: contourdb serve --db {db or folder / 'collection'}")


@command("info")
def info(db: Db = None, json: Json = False) -> None:
    """Show a collection's counts, folders, model and size."""
    with _open(db) as collection:
        record = collection.info()
    if not json:
        for number, root in enumerate(record.pop("roots"), 1):
            record[f"folder {number}"] = root["path"] + " (offline)" * root["offline"]
    _print_record(record, json)


@command("list --failed", name="list")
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
    form = _form(json=json, paths=paths, null=null)
    with _open(db) as collection:
        _print_rows(collection.list(failed=failed, under=under), form)


@command('sql "SELECT path, width FROM pictures LIMIT 5"')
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
    with _open(db) as collection:
        _print_rows(collection.sql(query, picture=picture, page=page), _form(json=json))


@command("remove ~/Pictures/old")
def remove(
    paths: Annotated[list[str], Argument(metavar="PATH", help="Files, folders or keys.")],
    db: Db = None,
    json: Json = False,
) -> None:
    """Forget pictures and delete their graphs. The files are not touched."""
    with _open(db) as collection:
        count = collection.remove(*paths)
    say(f"Removed {counted(count, 'file')} from the collection.")
    output.print_json([{"removed": count}] * json)


@command("relocate /media/old-drive /media/new-drive")
def relocate(
    old: Annotated[str, Argument(metavar="OLD")],
    new: Annotated[str, Argument(metavar="NEW")],
    db: Db = None,
    json: Json = False,
) -> None:
    """Record that a folder has moved."""
    with _open(db) as collection:
        count = collection.relocate(old, new)
    say(f"Relocated {counted(count, 'file')}.")
    output.print_json([{"relocated": count}] * json)


@command("check")
def check(db: Db = None, json: Json = False) -> None:
    """Read everything that is stored and report damage, with status 1. It changes nothing."""
    try:
        with _open(db) as collection, progress_bar() as progress:
            problems = collection.check(progress)
    except retrieval.DamageError as error:
        problems = [str(error)]
    if json:
        output.print_json([{"sound": not problems, "problems": problems}])
    else:
        print("\n".join(map(output.printable, problems)) or "The collection is sound.")
    raise typer.Exit(int(bool(problems)))


@command("rebuild")
def rebuild(db: Db = None) -> None:
    """Derive the faiss indexes again from SQLite. The originals are not needed."""
    with _open(db) as collection, progress_bar() as progress:
        collection.rebuild(progress)
    say("Rebuilt the indexes.")


@command("backup /media/spare/photos.contourdb")
def backup(
    target: Annotated[str, Argument(metavar="DIR", help="A new or empty folder.")], db: Db = None
) -> None:
    """Copy a collection as it stands at one moment, even while it is in use."""
    with _open(db) as collection:
        collection.backup(target)
    say(f"Backed up to {target}.")


@command("merge laptop.contourdb --db archive.contourdb")
def merge(
    others: Annotated[list[str], Argument(metavar="OTHER", help="Collections to copy from.")],
    db: Db = None,
    json: Json = False,
) -> None:
    """Copy other collections' pictures into this one, without the originals."""
    with ExitStack() as stack:
        sources = [stack.enter_context(_open(other)) for other in others]
        collection, progress = (
            stack.enter_context(_open(db, create=True)),
            stack.enter_context(progress_bar()),
        )
        count = sum(collection.merge(source, progress) for source in sources)
    say(f"Merged {counted(count, 'new picture')}.")
    output.print_json([{"merged": count}] * json)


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
    try:
        app(prog_name="contourdb")
    except ContourdbError as error:
        say(str(error))
        sys.exit(2)
    finally:
        gc.freeze()  # spares the interpreter a last look at them all


if __name__ == "__main__":
    main()
