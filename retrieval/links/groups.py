"""Grouping a collection's pictures by their links: duplicates, edits and scenes."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property
from itertools import chain
from typing import Any

from networkx.utils import UnionFind

from index.capture import Phrases
from index.kinds import KINDS, Kind
from index.paths import resolved
from index.store.holdings import Holding
from index.store.links import CROWDED, WAITING
from index.store.selection import Condition
from index.store.store import Store
from index.surroundings import is_in_library
from retrieval.links.containment import Containment
from retrieval.links.duplicates import Duplicates
from retrieval.links.joining import Joiner
from retrieval.links.linking import version_sets
from retrieval.links.videos import WholeVideos

# How many files of an edit group each is checked against, besides those it was compared with.
MOST_VERSIONS = 4
IN_LIBRARY = "a place in a program's library"


@dataclass(frozen=True, eq=False, repr=False)
class Group:
    """Files that are duplicates, pictures that are edits of one, or views of one scene.

    Of duplicates, the first contains each of the rest, so deleting those loses nothing.
    """

    kind: Kind
    held: list[Holding]
    row: Callable[[int], dict[str, Any]]  # of the member at a place; a page shows only a few
    store: Store

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Group) and (self.kind, self.pictures) == (
            other.kind,
            other.pictures,
        )

    def __repr__(self) -> str:
        return f"Group(kind={self.kind!r}, pictures={self.pictures!r})"

    @cached_property
    def pictures(self) -> list[dict[str, Any]]:
        """As `Collection.list` gives them, with the keys of `_row`."""
        return list(map(self.row, range(len(self.held))))

    @property
    def paths(self) -> list[str]:
        return [os.fsdecode(one.path) for one in self.held]

    @property
    def spare(self) -> list[dict[str, Any]]:
        """The files that can be deleted with nothing lost."""
        return self.pictures[1:] if self.kind == "duplicate" else []

    @property
    def spare_bytes(self) -> int:
        return sum(picture["bytes"] for picture in self.spare)


class Groups(list[Group]):
    """A list of groups, with what had to be left out of them.

    `waiting` counts the pictures that have not been matched yet, or not been compared in full.
    `away` has the linked files that are changed, gone or offline, and so are in no group.
    """

    def __init__(self, groups: Iterable[Group], waiting: int, away: list[Holding]) -> None:
        super().__init__(groups)
        self.waiting, self.away, self.unreachable = waiting, away, len({one.path for one in away})
        self.notes: list[str] = []


def list_groups(
    store: Store,
    where: Condition,
    kinds: Sequence[Kind],
    confirm: Callable[[Duplicates], None] | None = None,
    writes: bool = True,
) -> Groups:
    """The groups of these kinds: duplicates, edits, then scenes; largest first."""
    videos, twins, loosest = WholeVideos(store), store.links.twins(), max(kinds, default=KINDS[0])
    twinned = {*chain.from_iterable(twins), *store.holdings.pictures_held_twice()}
    joiner = Joiner(store, videos, loosest)
    ids = sorted(twinned.union(joiner.pictures()))
    held = videos.only_whole(store.holdings.of(ids, where))
    reachable, away = list[Holding](), list[Holding]()
    for one in held:
        (reachable if one.is_reachable() else away).append(one)
    by_picture: dict[int, list[Holding]] = {}
    for one in reachable:
        by_picture.setdefault(one.picture, []).append(one)

    containment = Containment(store)
    duplicates = Duplicates(
        containment, _candidates(store, {one: by_picture.get(one, []) for one in twinned})
    )
    if confirm:
        confirm(duplicates)
    sets, waiting = duplicates.sets()
    groups = [
        _group(store, videos, "duplicate", _whole(files), _beyond_spares(containment, files))
        for files in sets
        if files[1:] and "duplicate" in kinds
    ]
    keepers = {file.path: files[0] for files in sets for file in files}
    for kind, members in _looser_groups(by_picture, joiner, keepers, kinds):
        unique = _unique(containment, members, keepers) if kind == "edit" else {}
        groups += [_group(store, videos, kind, _by_files(store, members), unique)]
    if writes:
        containment.digests.remember()
    groups.sort(key=lambda group: (group.kind, -len(group.held), group.held[0].path))
    waiting += sum(len(store.links.pictures(state)) for state in (WAITING, CROWDED))
    return Groups(groups, waiting, away)


def _candidates(store: Store, twinned: dict[int, list[Holding]]) -> list[list[Holding]]:
    """Sets of files that may hold duplicates. A file's pages are all in one set."""
    joined = UnionFind(twinned)
    pictures = {picture for picture, held in twinned.items() if held and not held[0].span}
    for family in version_sets(store):  # a video is a duplicate only by its bytes
        joined.union(*(family & pictures))
    for picture, held in twinned.items():
        joined.union(picture, *(one.digest for one in held))
    sets = [
        [one for picture in members for one in twinned.get(picture, [])]
        for members in joined.to_sets()
    ]
    return [held for held in sets if len(held) > 1]


def _looser_groups(
    by_picture: dict[int, list[Holding]],
    joiner: Joiner,
    keepers: dict[bytes, Holding],
    kinds: Sequence[Kind],
) -> Iterator[tuple[Kind, list[Holding]]]:
    """The edit and scene groups, each with its kind.

    An edit group holds two sets of duplicates or more, and a scene two edit groups or more.
    """
    firsts: dict[tuple[bytes, int | None], int] = {}
    labels = joiner.labels(
        (one.picture, firsts.setdefault((keepers[one.path].path, one.page), one.picture))
        for one in chain.from_iterable(by_picture.values())
        if one.path in keepers
    )
    real = cache(os.path.realpath)
    for kind in KINDS[1 : KINDS.index(max(kinds, default=KINDS[0])) + 1]:
        finer, labels = labels.tolist(), joiner.joined(labels, kind)
        joined = defaultdict[int, list[int]](list)
        for picture, label in zip(by_picture, labels[list(by_picture)].tolist(), strict=True):
            joined[label].append(picture)
        by_files = defaultdict[frozenset[object], list[Holding]](list)  # two books make one group
        for pictures in joined.values() if kind in kinds else ():
            held = [one for picture in pictures for one in _real_files(by_picture[picture], real)]
            apart = kind == "edit" and _are_not_duplicates(held, keepers)
            if apart or len({finer[picture] for picture in pictures}) > 1:
                paths = frozenset(one.path for one in held)
                by_files[paths if len(paths) > 1 else frozenset(held)] += held
        yield from ((kind, sorted(held, key=_path_and_page)) for held in by_files.values())


def _real_files(held: list[Holding], real: Callable[[bytes], bytes]) -> Iterable[Holding]:
    """One picture's holdings, without a second path to one file."""
    if len(held) == 1:
        return held
    return {
        one.path if one.state == "added" else resolved(one.path, real): one for one in held[::-1]
    }.values()


def _are_not_duplicates(held: list[Holding], keepers: dict[bytes, Holding]) -> bool:
    """Whether these are more than one set of duplicates.

    Pictures added by key are never duplicates, and files with the same bytes need not be.
    """
    kept = {keepers[one.path].path for one in held if one.path in keepers}
    return len(kept) > 1 or (len(held) > 1 and any(one.state == "added" for one in held))


def _path_and_page(held: Holding) -> tuple[bytes, int]:
    return held.path, held.page or 0


def _whole(files: Iterable[Holding]) -> list[tuple[Holding, bool]]:
    return [(file, True) for file in files]


def _by_files(store: Store, held: list[Holding]) -> list[tuple[Holding, bool]]:
    """A group's members, each with whether it stands for its whole file.

    Members are whole files where the group holds every page of every file.
    """
    files = {one.path: one for one in reversed(held)}
    if len(files) > 1 and len(held) > len(files):
        pages = sum(len(store.pictures.pages(file.digest)) for file in files.values())
        if pages == len(held):
            return _whole(sorted(files.values(), key=_path_and_page))
    return [(one, False) for one in held]


def _unique(
    containment: Containment, held: list[Holding], keepers: dict[bytes, Holding]
) -> dict[bytes, list[str]]:
    """By path, what each file has that the nearest other lacks. Spare files are left out."""
    files = {one.path: one for one in reversed(held) if one.state != "added" and not one.span}
    kept = [file for path, file in files.items() if keepers.get(path, file).path == path]
    by_digest = defaultdict[bytes, list[Holding]](list)
    for file in kept:
        by_digest[file.digest].append(file)
    unique = {}
    for file in kept:
        compared = [file.digest, *containment.compared(file)]
        others = [one for digest in compared for one in by_digest.get(digest, [])[:MOST_VERSIONS]]
        others = [one for one in (*others, *kept[:MOST_VERSIONS]) if one.path != file.path]
        least = containment.least_lacking(others, file) if others else []
        unique[file.path] = least or ([IN_LIBRARY] if is_in_library(file.path) else [])
    return unique


def _beyond_spares(containment: Containment, files: list[Holding]) -> dict[bytes, list[str]]:
    """What the file to keep has that the nearest of its spares lacks."""
    return {files[0].path: containment.least_lacking(files[1 : 1 + MOST_VERSIONS], files[0])}


def _group(
    store: Store,
    videos: WholeVideos,
    kind: Kind,
    members: list[tuple[Holding, bool]],
    unique: dict[bytes, list[str]],
) -> Group:
    """Build a group. Each member is a picture, with whether it stands for its whole file."""
    held = [one for one, _ in members]
    copies = Counter((one.digest, one.page) for one in held)

    def row(place: int) -> dict[str, Any]:
        one, is_whole = members[place]
        return (
            _row(one, copies[one.digest, one.page] > 1, kind == "duplicate" and place > 0)
            | ({"page": None} if is_whole else {})
            | {"unique": Phrases(unique.get(one.path, ()))}
            | {"spans": videos.spans(one.picture, (two.picture for two in held if two is not one))}
        )

    return Group(kind, held, row, store)


def _row(held: Holding, identical: bool, spare: bool) -> dict[str, Any]:
    """A member's row. `identical` says that another file of the group has the same bytes."""
    modified = None
    with suppress(OverflowError, OSError, ValueError):  # a broken clock
        if held.modified is not None:
            modified = datetime.fromtimestamp(held.modified // 10**9).astimezone().isoformat()
    return held.listed() | {
        "folder": os.path.dirname(os.fsdecode(held.path)) if held.state != "added" else None,
        "bytes": held.size,
        "modified": modified,
        "identical": identical,
        "spare": spare,
    }
