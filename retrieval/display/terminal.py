"""Printing for terminals, pipes and spreadsheets. File names are escaped so that none runs them."""

import csv
import io
import json
import math
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from index.capture import Phrases
from index.moments import clock, place_name, stored_page
from retrieval.display.hints import with_db
from retrieval.values import counted

if TYPE_CHECKING:
    from rich.console import RenderableType

    from index.ingest.report import IndexReport
    from retrieval.results import Hit, Results

CAPTURE_COLUMNS = ("taken", "latitude", "longitude", "camera")
WRITTEN_COLUMNS = ("title", "caption", "keywords", "rating")
_BOX = ("x0", "y0", "x1", "y1")
HIT_COLUMNS = (
    "query",
    "rank",
    "path",
    "page",
    "score",
    "confident",
    *_BOX,
    *CAPTURE_COLUMNS,
    "status",
    "finds",
    "example",
    *WRITTEN_COLUMNS,
    "time",
    "spans",
    "options",
)
STATUS_WORDS = {"changed": "file changed", "missing": "file missing", "offline": "offline"}
MOST_FAILURES_SHOWN = 20
MOST_SPANS = 4
LONGEST_CELL = 40  # characters of a title in a table of hits
_DIRECTION_CONTROLS = frozenset(
    "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069\u2028\u2029"
)


def printable(text: str) -> str:
    """Escape control characters, direction overrides and bytes that are not UTF-8."""

    def escaped(character: str) -> str:
        code = ord(character)
        if 0xDC80 <= code <= 0xDCFF:
            return f"\\x{code - 0xDC00:02x}"
        control = code < 32 or 127 <= code < 160 or 0xD800 <= code <= 0xDFFF
        return ascii(character)[1:-1] if control or character in _DIRECTION_CONTROLS else character

    return text if text.isprintable() else "".join(map(escaped, text))


def short_time(taken: str | None) -> str:
    """An ISO 8601 time cut to the minute, or "" for None."""
    return (taken or "")[:16].replace("T", " ")


def spans_text(spans: list[list[float]] | None) -> str:
    """The first few, as a player shows times."""
    texts = [f"{clock(start)}-{clock(stop)}" for start, stop in spans or ()]
    more = [f"and {len(texts) - MOST_SPANS:,} more"] if texts[MOST_SPANS:] else []
    return ", ".join(texts[:MOST_SPANS] + more)


def shortened(text: str) -> str:
    return text if len(text) <= LONGEST_CELL else f"{text[: LONGEST_CELL - 1]}…"


def without_blank(rows: Sequence[Mapping[str, Any]], names: Iterable[str]) -> list[dict[str, Any]]:
    """The rows without any of the named columns that is empty in every row."""
    blank = {name for name in names if all(row.get(name) in (None, "", []) for row in rows)}
    return [{name: row[name] for name in row if name not in blank} for row in rows]


class _Speaker:
    db: str | None = None  # as `--db` named it

    def __call__(self, *messages: str) -> None:
        """Print each message as a line on stderr."""
        for message in messages:
            print(printable(with_db(message, self.db)), file=sys.stderr, flush=True)


say = _Speaker()


def print_json(rows: Iterable[Mapping[str, Any]]) -> None:
    """Print JSON Lines in ASCII, from which `os.fsencode` restores any path."""
    for row in rows:
        finite = {
            name: None if value in (math.inf, -math.inf) else value for name, value in row.items()
        }
        print(json.dumps(finite, default=bytes.hex))


def print_table(rows: Sequence[Mapping[str, Any]], header: bool = True) -> None:
    """Print a table whose columns are the first row's keys. A column called path is clickable."""
    if not rows:
        return
    columns = {name: [_cell(row[name]) for row in rows] for name in rows[0]}
    numeric = {name: type(value) in (int, float) for name, value in rows[0].items()}
    if not sys.stdout.isatty():  # no wrapping, so that each row is one line for grep
        lines = [[printable(name), *cells] if header else cells for name, cells in columns.items()]
        pads = [str.rjust if numeric[name] else str.ljust for name in columns]
        widths = [max(map(len, cells)) for cells in lines]
        for cells in zip(*lines, strict=True):
            padded = (
                pad(cell, width) for pad, cell, width in zip(pads, cells, widths, strict=True)
            )
            print("  ".join(padded).rstrip())
        return
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, show_header=header, header_style="bold")
    for name in columns:
        table.add_column(
            Text(printable(name)),
            justify="right" if numeric[name] else "left",
            overflow="fold",
            no_wrap=name in ("box", "score"),
        )
    for i, row in enumerate(rows):
        table.add_row(
            *(
                _linked(cells[i], row[name] if name == "path" else None)
                for name, cells in columns.items()
            )
        )
    Console().print(table)


def _cell(value: object) -> str:
    if isinstance(value, Phrases):
        return printable(", ".join(value))
    if isinstance(value, bytes):
        text = os.fsdecode(value)
        return text if text.isprintable() else value.hex()
    if isinstance(value, dict | list):
        value = json.dumps(value, ensure_ascii=False)
    return "" if value is None else printable(str(value))


def _linked(text: str, path: object) -> RenderableType:
    from rich.style import Style
    from rich.text import Text

    link = Path(path).as_uri() if isinstance(path, str) and os.path.isabs(path) else None
    return Text.assemble((text, Style(link=link)))


def remarks(hit: Hit) -> str:
    """What a reader should know of a hit besides its score."""
    found = [
        "verified" if hit.confident else "",
        f"{finds} finds" if (finds := len(hit.finds)) > 1 else "",
        f"like {os.path.basename(hit.example or '')}"
        if hit.example not in (None, hit.query)
        else "",
        place_name(stored_page(hit.page, hit.time)),
        "by links" if "links" in hit.sources and not hit.confident else "",
        STATUS_WORDS.get(hit.status, ""),
    ]
    return ", ".join(filter(None, found))


def print_hits(hits: Iterable[Hit]) -> None:
    rows = [
        {
            "rank": hit.rank,
            "score": f"{hit.score:.3f}",
            "box": ",".join(map(str, hit.matches[0].box)) if hit.matches else "-",
            "match": remarks(hit) or "-",
            "spans": spans_text(hit.spans),
            "taken": short_time(hit.taken),
            "place": "" if hit.latitude is None else f"{hit.latitude:.4f},{hit.longitude:.4f}",
            "rating": hit.rating,
            "title": shortened(hit.title or hit.caption or ""),
            "path": hit.path,
        }
        for hit in hits
    ]
    print_table(without_blank(rows, ("spans", "taken", "place", "rating", "title")))


def announce(results: Results) -> None:
    """Say on stderr how the query was read, and whether any hit was verified."""
    kinds = {"shape": "as a drawing (--mode shape)", "scene": "as a photo (--mode scene)"}
    is_video = hasattr(results.prepared.example, "frames")
    how = "by its frames" if is_video else kinds.get(results.mode, "by words")
    say(f"{results.query}: searched {how}.")
    for note in results.notes:
        say(note)
    if not any(hit.confident for hit in results):
        nearest = " These are the nearest pictures." if results else ""
        say(f"No verified match.{nearest}")


def hit_rows(hits: Results) -> list[dict[str, Any]]:
    """A CSV row for each hit, with its best box, the number of its finds, and what was asked."""
    options = "; ".join(hits.prepared.options.described())
    return [
        {name: getattr(hit, name) for name in HIT_COLUMNS if hasattr(hit, name)}
        | {"finds": len(hit.finds), "options": options}
        | dict(zip(_BOX, hit.matches[0].box if hit.matches else [None] * 4, strict=True))
        for hit in hits
    ]


def as_csv(rows: Iterable[Mapping[str, Any]], columns: Sequence[str], header: bool = True) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    if header:
        writer.writerow(map(_csv_cell, columns))
    writer.writerows([_csv_cell(row.get(name)) for name in columns] for row in rows)
    return text.getvalue().encode()


def print_csv(
    rows: Iterable[Mapping[str, Any]], columns: Sequence[str], header: bool = True
) -> None:
    sys.stdout.buffer.write(as_csv(rows, columns, header))


def _csv_cell(value: object) -> object:
    """A value for CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return value
    text = _cell(value)
    first = value[0] if isinstance(value, Phrases) and value else value
    return f"'{text}" if str(first).lstrip().startswith(("=", "+", "-", "@")) else text


def path_line(path: str) -> bytes:
    """A path as one line: its exact bytes, or escaped if it contains a line break."""
    return os.fsencode(printable(path) if "\n" in path else path) + b"\n"


def print_paths(paths: Iterable[str], null: bool) -> None:
    """Print paths, one a line or NUL-ended. They are escaped for a terminal, which obeys codes."""
    for path in paths:
        if not null and "\n" in path:
            say(f"{path} has a line break in its name, so it is printed escaped. Use --null.")
        shown = printable(path) if sys.stdout.isatty() else path
        sys.stdout.buffer.write(os.fsencode(shown) + b"\0" if null else path_line(shown))


def report_notes(report: IndexReport) -> list[str]:
    """The messages that report on an `index` run, ending with its counts."""
    failed = list(report.failed.items())
    notes = [
        f"{'Read in part' if path in report.partial else 'Skipped'} {path}: {reason}."
        for path, reason in failed[:MOST_FAILURES_SHOWN]
    ]
    if len(failed) > MOST_FAILURES_SHOWN:
        notes.append("`contourdb list --failed` shows every file that was skipped.")
    if report.archives:
        notes.append(
            f"Skipped {counted(report.archives, 'archive')}: archives are not opened. "
            "`contourdb list --failed` names them."
        )
    if report.videos:
        notes.append(f"Skipped {counted(report.videos, 'video')}: their folder has --no-video.")
    notes += [
        f"{root} is missing, empty or unreadable, so it counts as offline. "
        "Nothing was forgotten. If it has moved, run `contourdb relocate`."
        for root in report.offline
    ]
    counts = {
        "moved or copied": report.reused,
        "unchanged": report.unchanged,
        "gone": report.gone,
        "failed": len(report.failed),
        "given an embedding": report.embedded,
        "analysed closely": report.detailed,
        "mended": report.mended,
        "pruned": report.pruned,
    }
    others = "".join(f", {count:,} {what}" for what, count in counts.items() if count)
    return [*notes, *report.notes, f"Indexed {counted(report.added, 'new file')}{others}."]
