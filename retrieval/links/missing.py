"""The files under one folder that would be lost with it, since another does not contain them."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from index.capture import Phrases
from index.ingest.scan import Walk, is_system_file, is_trash
from index.paths import canonical, is_inside
from index.progress import Progress
from index.store.holdings import Holding
from index.store.store import Store
from index.surroundings import FileSet
from retrieval.links.containment import Containment

NO_COPY = "no copy"
ONLY_EDIT = "only an edit"
ONLY_POORER = "only a poorer copy"
UNREAD = "not read, and no file has its bytes"
UNREADABLE = "cannot be read"

Row = dict[str, Any]
Versions = Callable[[Holding], Iterator[Holding]]


def missing(
    store: Store,
    containment: Containment,
    folders: tuple[bytes, bytes],
    versions: Versions,
    progress: Progress,
) -> list[Row]:
    """A row for each file of the first folder that the second does not contain.

    `versions` gives the second folder's edits of a picture file in the first.
    """
    first, second = folders
    in_use = canonical(store.layout.folder)
    ours, unreadable = _listing(Walk(first, is_system_file, in_use), second)
    walk = Walk(second, lambda name: is_system_file(name) or is_trash(name), in_use)
    theirs, _ = _listing(walk, first)
    survives, digests = _survival_test(first, ours), containment.digests
    by_size = defaultdict[int, list[bytes]](list)
    for path, size in theirs.items():
        by_size[size].append(path)
    contents: dict[int, set[bytes | None]] = {}
    rows = [_row(path, f"{UNREADABLE}: {why}") for path, why in unreadable.items()]
    for done, (path, size) in enumerate(ours.items(), 1):
        if size not in contents:
            contents[size] = set(map(digests.of, filter(survives, by_size[size]))) - {None}
        if not os.access(path, os.R_OK):
            rows.append(_row(path, f"{UNREADABLE}: Permission denied"))
        elif not contents[size] or digests.of(path) not in contents[size]:
            rows += _unless_contained(store, containment, path, versions, survives)
        progress("Comparing files", done, len(ours))
    digests.remember()
    return sorted(rows, key=lambda row: os.fsencode(row["path"]))


def _unless_contained(
    store: Store,
    containment: Containment,
    path: bytes,
    versions: Versions,
    survives: Callable[[bytes], bool],
) -> list[Row]:
    """The file's row with the reason that it is missing, or no row if a version contains it."""
    file = next(iter(store.holdings.at(path)), None)
    if not file or file.presence() != "present":
        return [_row(path, UNREAD)]
    there = [one for one in versions(file) if one.presence() == "present" and survives(one.path)]
    if not there:
        return [_row(path, NO_COPY)]
    least = containment.least_lacking(there, file)
    poorer = any(containment.are_one_picture(one, file) for one in there)
    return [_row(path, ONLY_POORER if poorer else ONLY_EDIT, least)] if least else []


def _row(path: bytes, reason: str, unique: list[str] | None = None) -> Row:
    return {"path": os.fsdecode(path), "reason": reason, "unique": Phrases(unique or ())}


def _listing(walk: Walk, other: bytes) -> tuple[dict[bytes, int], dict[bytes, str]]:
    """A folder's files with their sizes, and its unreadable paths with the reasons.

    The folder `other` is left out if it lies inside.
    """
    inner = is_inside(other, walk.root)
    sizes = {path: stamp[0] for _, files in walk.folders() for path, stamp in files.items()}

    def rest(found: dict[bytes, Any]) -> dict[bytes, Any]:
        return {path: found[path] for path in found if not (inner and is_inside(path, other))}

    return rest(sizes), rest(walk.unreadable)


def _survival_test(folder: bytes, files: dict[bytes, int]) -> Callable[[bytes], bool]:
    """A test of whether a file elsewhere survives deleting this folder. A hard link does."""
    ours = FileSet()
    for path in (*files, *{os.path.dirname(path) for path in files}):
        with suppress(OSError):
            if is_inside(os.path.realpath(path), folder):
                ours.add(path)

    def survives(path: bytes) -> bool:
        with suppress(OSError):
            linked = os.stat(path).st_nlink > 1
            return path not in ours or (
                linked and os.path.dirname(os.path.realpath(path)) not in ours
            )
        return False

    return survives
