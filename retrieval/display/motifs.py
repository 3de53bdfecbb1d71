"""Formatting motifs as table rows, JSON records and a summary line."""

from typing import Any

from retrieval.display.terminal import CAPTURE_COLUMNS
from retrieval.motifs.listing import Motif, Motifs
from retrieval.values import counted

_SIDES = ("x0", "y0", "x1", "y1")
TABLE_COLUMNS = ("motif", "score", "box", "page", "path")
CSV_COLUMNS = ("motif", "score", *_SIDES, "page", "path", "width", "height", *CAPTURE_COLUMNS)


def motif_rows(motifs: Motifs) -> list[dict[str, Any]]:
    """A row for each find."""
    return [
        {"motif": motif.number}
        | find
        | dict(zip(_SIDES, find["box"], strict=True))
        | {"box": ",".join(map(str, find["box"]))}
        for motif in motifs
        for find in motif.finds
    ]


def motif_record(motif: Motif) -> dict[str, Any]:
    """A line of `motifs --json`."""
    return {"motif": motif.number, "finds": motif.finds}


def summary(motifs: Motifs) -> str:
    pictures = {find["id"] for motif in motifs for find in motif.finds}
    said = f"{counted(len(motifs), 'motif')}, in {counted(len(pictures), 'picture')}."
    return " ".join([said, *motifs.notes])
