"""Two folders against each other: their pairs, and what one has that the other lacks."""

import filecmp
import os
from collections import defaultdict
from concurrent.futures import Executor
from contextlib import suppress
from itertools import product
from typing import Any

from index.errors import InputError
from index.parallel import threads
from index.paths import checked_folder, is_inside
from index.progress import Progress
from index.store.holdings import THERE, Holding
from index.store.links import Link, Pair
from index.store.selection import Condition, inside_of
from index.store.store import Store
from index.vectors.searcher import Searcher
from index.vectors.snapshot import Snapshots
from retrieval.links.duplicates import Duplicates
from retrieval.links.linking import link_across
from retrieval.scope import PathLike
from retrieval.values import counted

Row = dict[str, Any]

NO_COPY = "no copy"
ONLY_EDIT = "only an edit"
ONLY_POORER = "only a poorer copy"
UNREAD = "not read, and no file has its bytes"


def two_folders(a: PathLike, b: PathLike) -> tuple[bytes, bytes]:
    if (ours := checked_folder(a)) == (theirs := checked_folder(b)):
        raise InputError(
            "These are one folder. `contourdb groups` lists the duplicates within one."
        )
    return ours, theirs


def compare(
    store: Store, snapshots: Snapshots, folders: tuple[bytes, bytes], progress: Progress
) -> "Comparison":
    """Each picture of the first is matched against its nearest in the second, and in no other."""
    where = _sides(*folders)
    ours, theirs = (Searcher([snapshots.held_to(side)]) for side in where)
    with threads() as pool:
        links, twins = link_across(store, ours, theirs, pool, progress)
        comparison = Comparison(store, folders[0], where, links, twins)
        comparison.confirm(pool, progress)
    return comparison


def _sides(a: bytes, b: bytes) -> tuple[Condition, Condition]:
    """Where one folder is in the other, the outer stands for the rest of itself."""
    ours, theirs = inside_of(a), inside_of(b)
    if is_inside(b, a):
        return ours & ~theirs, theirs
    if is_inside(a, b):
        return ours, theirs & ~ours
    return ours, theirs


class Comparison:
    """`links` and `twins` join the pictures of one side, given first, to those of the other."""

    def __init__(
        self,
        store: Store,
        folder: bytes,
        where: tuple[Condition, Condition],
        links: dict[Pair, Link],
        twins: set[Pair],
    ) -> None:
        self._store, self._where = store, where
        self._ours, self._theirs = (_by_picture(store.holdings.chosen(side)) for side in where)
        self._folder = folder
        there = {(a, b) for a, b in {*links, *twins} if a in self._ours and b in self._theirs}
        self._links, self._twins = (
            {pair: links[pair] for pair in there & links.keys()},
            there & twins,
        )
        self._duplicates: dict[tuple[bytes, bytes], bool] = {}  # by digests: theirs is as good

    def confirm(self, pool: Executor, progress: Progress) -> None:
        """Each pair by itself, since a verdict on a third file says nothing of these two."""
        pairs = {
            (self._ours[a][0].digest, self._theirs[b][0].digest): self._ours[a] + self._theirs[b]
            for a, b in self._twins
        }
        files = Duplicates(self._store, list(pairs.values()))
        files.confirm(pool, progress)
        for kept, *spares in files.sets()[0]:
            for spare in spares:
                self._duplicates[spare.digest, kept.digest] = True
                self._duplicates[kept.digest, spare.digest] = files.is_as_good(spare, kept)

    def pairs(self) -> list[Row]:
        """Duplicates are whole files. Other pairs may be of pages."""
        rows: dict[tuple[Any, ...], Row] = {}
        same = [(one, one) for one in self._ours if one in self._theirs]
        for a, b in {*same, *self._links, *self._twins}:
            link = self._links.get((a, b))
            for ours, theirs in product(self._ours[a], self._theirs[b]):
                row: Row = {"a": os.fsdecode(ours.path), "b": os.fsdecode(theirs.path)}
                if a == b or (ours.digest, theirs.digest) in self._duplicates:
                    row |= {"kind": "duplicate", "score": 1.0, "a_shown": 1.0, "b_shown": 1.0}
                    row |= {"a_page": None, "b_page": None}
                elif link:
                    row |= {"kind": link.kind, "score": link.score}
                    row |= {"a_shown": link.shown(a), "b_shown": link.shown(b)}
                    row |= {"a_page": ours.page, "b_page": theirs.page}
                else:
                    continue
                rows[row["a"], row["b"], row["a_page"], row["b_page"]] = row
        return sorted(rows.values(), key=_order)

    def missing(self) -> list[Row]:
        """The files of the first side that would be lost with it."""
        safe = {
            held.digest
            for files in self._theirs.values()
            for held in files
            if held.presence() == "present" and self._outlasts(held.path)
        }
        copied = {
            ours for (ours, theirs), good in self._duplicates.items() if good and theirs in safe
        }
        poorer = {ours for ours, theirs in self._duplicates if theirs in safe}
        edited = {
            self._ours[a][0].digest for (a, _), link in self._links.items() if link.kind == "edit"
        }
        reasons = {
            held.path: ONLY_POORER
            if held.digest in poorer
            else ONLY_EDIT
            if held.digest in edited
            else NO_COPY
            for files in self._ours.values()
            for held in files
            if held.digest not in safe and held.digest not in copied
        }
        unread = dict.fromkeys(self._unread_without_copy(), UNREAD)
        return [
            {"path": os.fsdecode(path), "reason": why}
            for path, why in sorted((unread | reasons).items())
        ]

    def passed_over(self) -> list[str]:
        """A note on the files of the first side that `missing` does not look at."""
        count = self._store.files.others(self._where[0])
        return [f"Not looked at, as neither picture nor video: {counted(count, 'file')}."] * bool(
            count
        )

    def _outlasts(self, path: bytes) -> bool:
        """A link to a file in the first folder goes with that file."""
        real = os.path.realpath(path)
        return real == path or not is_inside(real, self._folder)

    def _unread_without_copy(self) -> list[bytes]:
        """Only its very bytes replace a video or a damaged picture."""
        ours, theirs = (
            [row.path for row in self._store.files.unread(side)] for side in self._where
        )
        by_size = defaultdict[int, list[bytes]](list)
        for path in theirs:
            with suppress(OSError):
                by_size[os.path.getsize(path)] += [path] * self._outlasts(path)

        def has_copy(path: bytes) -> bool:
            with suppress(OSError):
                rivals = by_size[os.path.getsize(path)]
                return any(filecmp.cmp(path, other, shallow=False) for other in rivals)
            return False

        return [path for path in ours if os.path.lexists(path) and not has_copy(path)]


def _by_picture(holdings: list[Holding]) -> dict[int, list[Holding]]:
    """`index` takes a folder that was emptied for an unplugged drive, and keeps its pictures."""
    files: dict[int, list[Holding]] = {}
    for held in holdings:
        if held.presence() in THERE:
            files.setdefault(held.picture, []).append(held)
    return files


def _order(row: Row) -> tuple[Any, ...]:
    return row["a"], row["a_page"] or 0, row["kind"], -row["score"], row["b"], row["b_page"] or 0
