"""The stored motifs, as users get them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from index.ingest.detail import zoom_of
from index.store.clauses import Ids
from index.store.holdings import Holding
from index.store.selection import EVERYTHING, Condition
from index.store.store import Store
from retrieval.values import counted

NO_DETAIL = "`contourdb index --detail` would find smaller motifs in {}."


@dataclass(frozen=True, slots=True)
class Motif:
    """One thing that several different pictures show."""

    number: int  # as SQL has it
    finds: list[dict[str, Any]]  # each a row of `Collection.list`, with `box`, `score` and `status`

    @property
    def spread(self) -> int:
        """The number of different pictures that have it."""
        return len({find["id"] for find in self.finds})


class Motifs(list[Motif]):
    """The most widespread first. `notes` says what was left out."""

    def __init__(self, motifs: Iterable[Motif], notes: Iterable[str] = ()) -> None:
        super().__init__(motifs)
        self.notes = list(notes)


def share_of(find: dict[str, Any]) -> float:
    """Of its picture, that a find takes up."""
    x0, y0, x1, y1 = find["box"]
    return float(round((x1 - x0) * (y1 - y0) / (find["width"] * find["height"]), 4))


def list_motifs(store: Store, where: Condition = EVERYTHING, around: Ids | None = None) -> Motifs:
    """Those that two of the `where` pictures have. With `around`, only those pictures' motifs."""
    rows, holders = store.motifs.rows(around), defaultdict[int, list[Holding]](list)
    for held in store.holdings.of(list({row.picture for row in rows}), where):
        holders[held.picture].append(held)
    motifs = (
        Motif(
            number,
            [
                held.row()
                | {"box": list(row[2:6]), "score": row.score, "status": store.status(held)}
                for row in finds
                for held in holders[row.picture]
            ],
        )
        for number, finds in groupby(rows, lambda row: row.motif)
    )
    return Motifs(sorted((one for one in motifs if one.spread > 1), key=lambda one: -one.spread))


def detail_notes(store: Store, where: Condition) -> list[str]:
    tiled = {picture for _, picture in store.tiles.owners()}
    large = {held.picture for held in store.holdings.chosen(where) if zoom_of(held)} - tiled
    return [NO_DETAIL.format(counted(len(large), "large picture"))] if large else []
