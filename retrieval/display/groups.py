"""Formatting groups as table rows, JSON records and a summary line."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from retrieval.display.terminal import CAPTURE_COLUMNS, printable, short_time, spans_text
from retrieval.values import counted

if TYPE_CHECKING:
    from retrieval.links.groups import Group, Groups

GROUP_COLUMNS = (
    "group",
    "kind",
    "spare",
    "identical",
    "width",
    "height",
    "bytes",
    "modified",
    "page",
    "folder",
    "path",
    *CAPTURE_COLUMNS,
    "unique",
    "spans",
)
HEADINGS = {"duplicate": "Duplicates", "edit": "Edits of one picture", "scene": "One scene"}


def group_rows(groups: Sequence[Group], spare: bool) -> list[dict[str, Any]]:
    """A row for each picture, or with `spare` only for each duplicate that can be deleted."""
    return [
        {"group": number, "kind": group.kind} | picture
        for number, group in enumerate(groups, 1)
        for picture in (group.spare if spare else group.pictures)
    ]


def group_record(number: int, group: Group, spare: bool) -> dict[str, Any]:
    """A line of `groups --json`."""
    pictures = group.spare if spare else group.pictures
    return {
        "group": number,
        "kind": group.kind,
        "paths": [picture["path"] for picture in pictures],
        "keep": group.paths[0] if group.kind == "duplicate" else None,
        "spare_bytes": group.spare_bytes,
        "pictures": pictures,
    }


def readable(row: Mapping[str, Any]) -> dict[str, Any]:
    """A row from `group_rows`, with its values formatted for people to read."""
    role = "spare" if row["spare"] else "keep" if row["kind"] == "duplicate" else ""
    identical = "identical" if row["identical"] else ""
    shared = f"shares {spans_text(row['spans'])}" if row["spans"] and not identical else ""
    remarks = [role, identical, f"page {row['page']}" if row["page"] else "", shared]
    return {
        "group": row["group"],
        "kind": row["kind"],
        "note": ", ".join(filter(None, remarks)) or "-",
        "pixels": f"{row['width']}x{row['height']}",
        "size": "-" if row["bytes"] is None else in_units(row["bytes"]),
        "taken": short_time(row["taken"]) or "-",
        "modified": (row["modified"] or "-")[:10],
        "path": row["path"],
        "only it has": printable(", ".join(row["unique"])),
    }


def in_units(size: int) -> str:
    power = min((len(str(size)) - 1) // 3, 4)
    return f"{size / 1000**power:.{min(power, 1)}f} {['B', 'KB', 'MB', 'GB', 'TB'][power]}"


def summary(groups: Groups) -> str:
    spare = sum(len(group.spare) for group in groups)
    said = [f"{counted(len(groups), 'group')}."]
    if spare:
        size = in_units(sum(group.spare_bytes for group in groups))
        said.append(f"{counted(spare, 'spare file')}, of {size} in all, can go with nothing lost.")
    if groups.unreachable:
        said.append(f"Left out as changed, gone or offline: {counted(groups.unreachable, 'file')}.")
    return " ".join(said + groups.notes)
