"""Comparing two folders: the pairs of related pictures, and the files that one of them lacks."""

import os
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Executor
from itertools import chain, product
from typing import Any

from index.errors import InputError
from index.parallel import threads
from index.paths import checked_folder, is_inside
from index.progress import Progress
from index.store.holdings import EXISTING, Holding
from index.store.links import Link, Pair
from index.store.selection import Condition, inside_of
from index.store.store import Store
from index.vectors.searcher import Searcher
from index.vectors.snapshot import Snapshots
from retrieval.links.containment import Containment
from retrieval.links.linking import link_across
from retrieval.links.missing import Row, missing
from retrieval.links.videos import WholeVideos
from retrieval.scope import PathLike
from retrieval.values import counted

MOST_NAMED = 5  # of the files that could not be compared


def two_folders(a: PathLike, b: PathLike) -> tuple[bytes, bytes]:
    if (ours := checked_folder(a)) == (theirs := checked_folder(b)):
        raise InputError(
            "These are one folder. `contourdb groups` lists the duplicates within one."
        )
    return ours, theirs


def compare(
    store: Store, snapshots: Snapshots, folders: tuple[bytes, bytes], progress: Progress
) -> Comparison:
    """Match each picture of the first folder against its nearest in the second folder only."""
    where = _sides(*folders)
    ours, theirs = (Searcher([snapshots.held_to(side)]) for side in where)
    with threads() as pool:
        links, twins = link_across(store, ours, theirs, pool, progress)
        comparison = Comparison(store, folders, where, links, twins)
        comparison.confirm(pool, progress)
    return comparison


def _sides(a: bytes, b: bytes) -> tuple[Condition, Condition]:
    """The conditions that select each folder. If one is inside the other, the outer excludes it."""
    ours, theirs = inside_of(a), inside_of(b)
    if is_inside(b, a):
        return ours & ~theirs, theirs
    if is_inside(a, b):
        return ours, theirs & ~ours
    return ours, theirs


class Comparison:
    """Two folders compared. Pairs in `links` and `twins` give the first folder's picture first."""

    def __init__(
        self,
        store: Store,
        folders: tuple[bytes, bytes],
        where: tuple[Condition, Condition],
        links: dict[Pair, Link],
        twins: set[Pair],
    ) -> None:
        self._store, self._where = store, where
        self._videos = videos = WholeVideos(store)
        self._ours, self._theirs = (
            _by_picture(videos.only_whole(store.holdings.chosen(side))) for side in where
        )
        self._folders, self._containment = folders, Containment(store)

        def across(pair: Pair) -> bool:
            return pair[0] in self._ours and pair[1] in self._theirs

        whole, pairs = videos.linked(links.values()), {(*map(videos.whole, one),) for one in links}
        self._links = {
            (a, b): whole[min(a, b), max(a, b)] for a, b in pairs if a != b and across((a, b))
        }
        self._twins = {pair for pair in twins if across(pair) and not videos.frames.keys() & pair}

    def confirm(self, pool: Executor, progress: Progress) -> None:
        """Compare the files of every pair of twins: a verdict on a third file cannot settle it."""
        pairs = [(self._theirs[b][0], self._ours[a][0]) for a, b in self._twins]
        self._containment.read(chain.from_iterable(pairs), pool, progress)
        self._containment.compare(pairs, pool, progress)

    def _are_duplicates(self, one: Holding, other: Holding) -> bool:
        return [] in (self._containment.lacking(one, other), self._containment.lacking(other, one))

    def pairs(self) -> list[Row]:
        """A row for each related pair. Duplicates are whole files; other pairs may be pages."""
        rows: dict[tuple[Any, ...], Row] = {}
        same = [(one, one) for one in self._ours if one in self._theirs]
        for a, b in {*same, *self._links, *self._twins}:
            link = self._links.get((a, b))
            for ours, theirs in product(self._ours[a], self._theirs[b]):
                row: Row = {"a": os.fsdecode(ours.path), "b": os.fsdecode(theirs.path)}
                if a == b or ((a, b) in self._twins and self._are_duplicates(ours, theirs)):
                    row |= {"kind": "duplicate", "score": 1.0, "a_shown": 1.0, "b_shown": 1.0}
                    row |= {"a_page": None, "b_page": None}
                elif link:
                    row |= {"kind": link.kind, "score": link.score}
                    row |= {"a_shown": link.shown(a), "b_shown": link.shown(b)}
                    row |= {"a_page": ours.row()["page"], "b_page": theirs.row()["page"]}
                else:
                    continue
                row |= {
                    "a_spans": self._videos.spans(a, [b]),
                    "b_spans": self._videos.spans(b, [a]),
                }
                rows[row["a"], row["b"], row["a_page"], row["b_page"]] = row
        return sorted(rows.values(), key=_order)

    def missing(self, progress: Progress) -> list[Row]:
        """The files that would be lost if the first folder were deleted."""
        edits = (pair for pair, link in self._links.items() if link.kind == "edit")
        related = defaultdict[bytes, set[Pair]](set)
        for a, b in {*edits, *self._twins}:
            related[self._ours[a][0].digest].add((a, b))

        def versions(file: Holding) -> Iterator[Holding]:
            return (other for _, b in related[file.digest] for other in self._theirs[b])

        return missing(self._store, self._containment, self._folders, versions, progress)

    def skipped_notes(self) -> list[str]:
        """A note on the files that may hold pictures, and in which no pair was looked for."""
        rows = [row for side in self._where for row in self._store.files.unread(side)]
        names = [os.fsdecode(row.path) for row in rows if row.state != "indexed"]
        more = ", and more: see `contourdb list --failed`" if names[MOST_NAMED:] else ""
        named = f"{counted(len(names), 'file')}: {', '.join(names[:MOST_NAMED])}{more}"
        return [f"Not compared, as archives, left out or unreadable: {named}."] if names else []


def _by_picture(holdings: list[Holding]) -> dict[int, list[Holding]]:
    """The files by picture id, leaving out those that are no longer on disk.

    They need checking, since `index` takes an emptied folder for an unplugged drive and keeps its
    pictures.
    """
    files: dict[int, list[Holding]] = {}
    for held in holdings:
        if held.presence() in EXISTING:
            files.setdefault(held.picture, []).append(held)
    return files


def _order(row: Row) -> tuple[Any, ...]:
    return row["a"], row["a_page"] or 0, row["kind"], -row["score"], row["b"], row["b_page"] or 0
