"""Commands on the links between pictures: groups, motifs, compare, related, route and network."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from index.errors import InputError
from index.kinds import KINDS
from retrieval.commands.common import (
    Coco,
    Crops,
    Db,
    Report,
    command,
    find_writers,
    home_path,
    open_collection,
    open_for_indexing,
    print_rows,
    prints,
    search_options,
)
from retrieval.display.groups import GROUP_COLUMNS, group_record, group_rows, readable, summary
from retrieval.display.progress import progress_bar
from retrieval.display.terminal import (
    print_csv,
    print_json,
    print_paths,
    print_table,
    say,
    without_blank,
)
from retrieval.motifs.listing import Motifs
from retrieval.options import SCOPE
from retrieval.values import counted

commands = typer.Typer()

KindName = StrEnum("KindName", KINDS)  # type: ignore[misc]
KindOption = Annotated[
    list[KindName] | None, Option("--kind", help="Only this kind. May be repeated.")
]
PAIR_COLUMNS = (
    "kind",
    "score",
    "a_shown",
    "b_shown",
    "a_page",
    "b_page",
    "a",
    "b",
    "a_spans",
    "b_spans",
)
RELATED_COLUMNS = (
    "hops",
    "kind",
    "score",
    "shows",
    "shown",
    "taken",
    "page",
    "status",
    "path",
    "via",
    "motif",
    "time",
)
NO_MOTIFS = " Once `contourdb motifs` has run, those that share a motif are listed too."
ROUTE_COLUMNS = (*RELATED_COLUMNS[1:-3], "time")


@command(commands, "groups --spare --paths")
@search_options(*SCOPE)
@prints()
def groups(
    db: Db = None,
    kind: KindOption = None,
    spare: Annotated[
        bool, Option("--spare", help="Only the duplicates that can go. Nothing is deleted.")
    ] = False,
    report: Report = None,
    *,
    form: str,
    options: dict[str, Any],
) -> None:
    """List duplicates, edits and pictures of one scene. Only new pictures are matched."""
    from retrieval.display.export import REPORT_TYPES, check_target, write_report
    from retrieval.display.report import groups_html

    if spare and set(kind or ()) - {"duplicate"}:
        raise InputError("Only duplicates are spare: leave out --kind, or --spare.")
    if report:
        check_target(report, REPORT_TYPES)
    with open_collection(db) as collection, progress_bar() as progress:
        found = collection.groups(
            kind="duplicate" if spare else kind or None, progress=progress, **options
        )
    rows = group_rows(found, spare)
    if form == "json":
        print_json(group_record(number, group, spare) for number, group in enumerate(found, 1))
    elif form == "csv":
        print_csv(rows, GROUP_COLUMNS)
    elif form == "table":
        print_table(without_blank(list(map(readable, rows)), ["only it has"]))
    else:
        print_paths(dict.fromkeys(row["path"] for row in rows), form == "null")
    sys.stdout.flush()
    say(summary(found))
    if report:
        write_report(report, groups_html(found))


@command(commands, "motifs --report motifs.html")
@search_options(*SCOPE)
@prints()
def motifs(
    db: Db = None,
    report: Report = None,
    coco: Coco = None,
    crops: Crops = None,
    *,
    form: str,
    options: dict[str, Any],
) -> None:
    """List the things that recur in different pictures, such as stamps, ornaments and logos."""
    from retrieval.collection import store_of
    from retrieval.display import motifs as shown

    def html(found: Motifs) -> str:
        from retrieval.display.report import motifs_html

        return motifs_html(found, shown.summary(found), store_of(collection))

    writers = find_writers(report, html, coco, crops)
    with open_collection(db) as collection:
        with progress_bar() as progress:
            found = collection.motifs(progress=progress, **options)
        if form == "json":
            print_rows(list(map(shown.motif_record, found)), form)
        elif form in ("paths", "null"):
            paths = dict.fromkeys(row["path"] for row in shown.motif_rows(found))
            print_paths(paths, form == "null")
        else:
            columns = shown.CSV_COLUMNS if form == "csv" else shown.TABLE_COLUMNS
            print_rows(shown.motif_rows(found), form, columns)
        say(shown.summary(found))
        for write in writers:
            write(found)


@command(commands, "compare /media/card ~/Pictures --missing")
@prints()
def compare(
    a: Annotated[str, Argument(metavar="A", help="A folder, such as a test set or a card.")],
    b: Annotated[str, Argument(metavar="B", help="Another, such as a training set or an archive.")],
    db: Db = None,
    kind: KindOption = None,
    missing: Annotated[
        bool, Option("--missing", help="List every file under A that B does not contain.")
    ] = False,
    report: Report = None,
    *,
    form: str,
) -> None:
    """List the pairs between two folders, indexing them first. --paths prints those in A."""
    from retrieval.collection import store_of
    from retrieval.display.export import REPORT_TYPES, check_target, write_report
    from retrieval.display.report import missing_html, pairs_html

    if report:
        check_target(report, REPORT_TYPES)
    with open_for_indexing(db, [a, b]) as collection:
        with progress_bar() as progress:
            rows = collection.compare(a, b, kind=kind or None, missing=missing, progress=progress)
        say(*rows.notes)
        if missing:
            print_rows(rows, form, ("reason", "path", "unique"))
            said = f"{counted(len(rows), 'file')} of {a} that {b} does not contain."
        else:
            ours = [{"path": path} for path in dict.fromkeys(row["a"] for row in rows)]
            print_rows(ours if form in ("paths", "null") else rows, form, PAIR_COLUMNS)
            said = f"{counted(len(rows), 'pair')}, for {counted(len(ours), 'file')} of {a}."
        say(said)
        if report:
            drawn = missing_html if missing else pairs_html
            write_report(report, drawn(said, rows, store_of(collection)))


@command(commands, "related photo.jpg --hops 2")
@prints()
def related(
    path: Annotated[str, Argument(metavar="PATH", help="A file or key in the collection.")],
    db: Db = None,
    hops: Annotated[int, Option(metavar="N", help="Links to follow, one after another.")] = 1,
    page: Annotated[int | None, Option(metavar="N", help="Which page of that file.")] = None,
    *,
    form: str,
) -> None:
    """List a picture's copies, edits and other views, and the pictures that share its motifs."""
    from retrieval.collection import store_of

    with open_collection(db) as collection, progress_bar() as progress:
        rows = collection.related(path, hops, page=page, progress=progress)
        hint = "" if store_of(collection).motifs.are_wanted() else NO_MOTIFS
    print_rows(rows, form, RELATED_COLUMNS)
    say(f"{counted(len(rows), 'related picture')}.{hint}")


@command(commands, "route door.jpg garden.jpg")
@prints()
def route(
    a: Annotated[str, Argument(metavar="A", help="A file or key in the collection.")],
    b: Annotated[str, Argument(metavar="B", help="Another.")],
    db: Db = None,
    *,
    form: str,
) -> None:
    """List the overlapping views that lead from A to B. The status is 1 if none do."""
    with open_collection(db) as collection, progress_bar() as progress:
        rows = collection.route(a, b, progress=progress)
    print_rows(rows, form, ROUTE_COLUMNS)
    if not rows:
        say(f"No chain of overlapping views leads from {a} to {b}.")
        raise typer.Exit(1)


@command(commands, "network --out pictures.graphml")
@search_options(*SCOPE)
def network(
    out: Annotated[
        Path,
        Option(parser=home_path, metavar="FILE", help="Ends in .graphml, .json, .csv or .txt."),
    ],
    db: Db = None,
    kind: KindOption = None,
    nearest: Annotated[
        int | None,
        Option(metavar="N", help="Write N pairs for each picture, for COLMAP or hloc, to a .txt."),
    ] = None,
    *,
    options: dict[str, Any],
) -> None:
    """Export the pictures and their links, with dates and places, for networkx, Gephi or Neo4j."""
    from retrieval.display.networks import check_network_target, write_network, write_pairs

    if (nearest is not None) != (out.suffix.lower() == ".txt") or (nearest is not None and kind):
        raise InputError(
            "A list of pairs is written by --out FILE.txt --nearest N, with no --kind."
        )
    if nearest is not None:
        with open_collection(db) as collection, progress_bar() as progress:
            pairs = collection.pairs(nearest, progress=progress, **options)
        say(*write_pairs(out, pairs))
        return
    check_network_target(out)
    with open_collection(db) as collection, progress_bar() as progress:
        graph = collection.network(kind=kind or None, progress=progress, **options)
    written = " and ".join(map(str, write_network(out, graph)))
    say(*graph.graph.get("notes", "").splitlines())
    count = sum("motif" in facts for _, facts in graph.nodes(data=True))
    nodes = counted(len(graph) - count, "picture") + (
        f", {counted(count, 'motif')}" if count else ""
    )
    say(f"Wrote {nodes} and {counted(graph.size(), 'link')} to {written}.")
