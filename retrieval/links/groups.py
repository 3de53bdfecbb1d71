"""The groups that fall out of a collection's links."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain
from typing import Any

from networkx.utils import UnionFind

from index.kinds import KINDS, Kind
from index.store.holdings import Holding
from index.store.links import CROWDED, WAITING, Link
from index.store.selection import Condition
from index.store.store import Store, StoredPicture
from retrieval.links.duplicates import Duplicates
from retrieval.links.linking import kin_sets


@dataclass(frozen=True, slots=True)
class Group:
    """Files that are duplicates, pictures that are edits of one, or views of one scene.

    Of duplicates, the first is the one to keep, and deleting the rest loses no content.
    """

    kind: Kind
    pictures: list[dict[str, Any]]  # as `Collection.list` gives them, with the keys of `_row`
    stored: list[StoredPicture] = field(default_factory=list, repr=False, compare=False)

    @property
    def paths(self) -> list[str]:
        return [picture["path"] for picture in self.pictures]

    @property
    def spare(self) -> list[dict[str, Any]]:
        """The files that can go."""
        return [picture for picture in self.pictures if picture["spare"]]

    @property
    def spare_bytes(self) -> int:
        return sum(picture["bytes"] for picture in self.spare)


class Groups(list[Group]):
    """`waiting` counts the pictures that have not been matched yet, or not been compared in full.

    `away` has the linked files that are changed, gone or offline, and so are in no group.
    """

    def __init__(self, groups: Iterable[Group], waiting: int, away: list[Holding]) -> None:
        super().__init__(groups)
        self.waiting, self.away, self.unreachable = waiting, away, len({one.path for one in away})
        self.notes: list[str] = []


def list_groups(
    store: Store,
    where: Condition,
    loosest: Kind,
    confirm: Callable[[Duplicates], None] | None = None,
) -> Groups:
    """Duplicates, edits, then scenes, as far as the `loosest` kind; the largest first."""
    links, twins = store.links.live(loosest), store.links.twins()
    twinned = {*chain.from_iterable(twins), *store.holdings.pictures_held_twice()}
    ids = sorted(twinned.union(*((link.a, link.b) for link in links)))
    held = store.holdings.of(ids, where)
    reachable, away = list[Holding](), list[Holding]()
    for one in held:
        (reachable if one.is_reachable() else away).append(one)
    by_picture: dict[int, list[Holding]] = {}
    for one in reachable:
        by_picture.setdefault(one.picture, []).append(one)

    duplicates = Duplicates(
        store, _candidates(store, {one: by_picture.get(one, []) for one in twinned})
    )
    if confirm:
        confirm(duplicates)
    sets, waiting = duplicates.sets()
    groups = [
        _group(store, "duplicate", files)
        for contents in sets
        if len(files := [one for content in contents for one in content.files]) > 1
    ]
    keepers = {content.digest: contents[0].digest for contents in sets for content in contents}
    groups += _looser_groups(store, by_picture, links, keepers, KINDS[1 : KINDS.index(loosest) + 1])
    groups.sort(key=lambda group: (group.kind, -len(group.pictures), group.paths))
    waiting += sum(len(store.links.pictures(state)) for state in (WAITING, CROWDED))
    return Groups(groups, waiting, away)


def _candidates(store: Store, twinned: dict[int, list[Holding]]) -> list[list[Holding]]:
    """Sets of files that may hold duplicates. A file's pages are all in one set."""
    joined = UnionFind(twinned)
    for family in kin_sets(store):
        joined.union(*(family & twinned.keys()))
    for picture, held in twinned.items():
        joined.union(picture, *(one.digest for one in held))
    sets = [
        [one for picture in members for one in twinned.get(picture, [])]
        for members in joined.to_sets()
    ]
    return [held for held in sets if len(held) > 1]


def _looser_groups(
    store: Store,
    by_picture: dict[int, list[Holding]],
    links: list[Link],
    keepers: dict[bytes, bytes],
    kinds: tuple[Kind, ...],
) -> Iterator[Group]:
    """An edit group holds two sets of duplicates or more, and a scene two edit groups or more."""
    finer = UnionFind(by_picture)
    for picture, (first, *_) in by_picture.items():
        if first.digest in keepers:
            finer.union(picture, (keepers[first.digest], first.page))
    for kind in kinds:
        joined = _joined(finer, [link for link in links if link.kind <= kind])
        for members in joined.to_sets():
            pictures = [picture for picture in members if picture in by_picture]
            held = {
                _file_of(one): one for picture in pictures for one in reversed(by_picture[picture])
            }
            keys = (
                kind == "edit"
                and len(held) > 1
                and any(one.state == "added" for one in held.values())
            )
            if keys or len({finer[picture] for picture in pictures}) > 1:
                yield _group(
                    store, kind, sorted(held.values(), key=lambda one: (one.path, one.page or 0))
                )
        finer = joined


def _joined(finer: UnionFind, links: list[Link]) -> UnionFind:
    """A collage goes with just one of its parts, or it would join their unrelated groups."""
    joined = UnionFind()
    for members in finer.to_sets():
        joined.union(*members)
    outers = {link: link.outer for link in links if link.outer}
    collages = {link.collage for link in outers if link.collage}
    for link in links:
        if link not in outers and link.kind == "scene" and (pasted := collages & {link.a, link.b}):
            outers[link] = min(pasted)
        elif link not in outers:
            joined.union(link.a, link.b)
    best: dict[object, Link] = {}
    for link in sorted(outers, key=lambda link: (link.kind, -link.score, link.a, link.b)):
        best.setdefault(joined[outers[link]], link)
    for link in best.values():
        joined.union(link.a, link.b)
    return joined


def _file_of(held: Holding) -> tuple[bytes, int | None]:
    return held.path if held.state == "added" else os.path.realpath(held.path), held.page


def _group(store: Store, kind: Kind, held: list[Holding]) -> Group:
    copies = Counter((one.digest, one.page) for one in held)
    rows = [
        _row(one, copies[one.digest, one.page] > 1, kind == "duplicate" and i > 0)
        for i, one in enumerate(held)
    ]
    if kind == "duplicate":  # its members are whole files
        rows = [row | {"page": None} for row in rows]
    return Group(kind, rows, [StoredPicture(store, one) for one in held])


def _row(held: Holding, identical: bool, spare: bool) -> dict[str, Any]:
    """`identical` says that another file of the group has the very same bytes."""
    modified = None
    with suppress(OverflowError, OSError, ValueError):  # a broken clock
        if held.modified is not None:
            modified = datetime.fromtimestamp(held.modified // 10**9).astimezone().isoformat()
    return held.row() | {
        "folder": os.path.dirname(os.fsdecode(held.path)) if held.state != "added" else None,
        "bytes": held.size,
        "modified": modified,
        "identical": identical,
        "spare": spare,
    }
