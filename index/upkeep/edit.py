"""Changing what a collection knows of files: remove, prune and relocate."""

import os

from index.errors import InputError
from index.paths import is_inside, is_online, moved
from index.progress import log
from index.store.files import FileRow
from index.store.holdings import EXISTING, Holding
from index.store.selection import inside_of
from index.store.store import Store
from index.vectors.shards import synchronise

SAMPLE = 20  # files that are read to see whether a folder is the one that moved
UNERASED = (
    "What was removed can still be read in the collection's files, since another program is "
    "reading them. It is erased when that ends, or by the next command after that."
)


def remove(store: Store, paths: list[bytes]) -> int:
    """Forget files, folders or keys, and all that was stored of them. Returns how many files.

    No row ties a file to its earlier versions, so every picture that no file names goes too.
    """
    with store.writing():
        with store.transaction():
            forgotten = [
                row for path in dict.fromkeys(paths) for row in _forget(store, path, paths)
            ]
            store.pictures.drop_unheld()
            store.files.scrub()
        try:
            synchronise(store)
        finally:
            if not store.erase_history():
                log.warning(UNERASED)
    return len(forgotten)


def _forget(store: Store, path: bytes, asked: list[bytes]) -> list[FileRow]:
    rows = [row for row in store.files.under(path) if os.path.isabs(path) or row.path == path]
    store.files.remove(row.path for row in rows)
    roots = store.roots.remove_under(path)
    for folders in store.folder_sets:
        folders.remove_under(path)
    if (
        not rows
        and not roots
        and not any(is_inside(path, other) for other in asked if other != path)
    ):
        raise InputError(f"{os.fsdecode(path)} is not in the collection. Nothing was removed.")
    return rows


def prune(store: Store, roots: list[bytes]) -> int:
    """Delete the graphs of files that were replaced, or have gone from these roots while online."""
    offline = [root for root in store.roots.all() if not is_online(root)]
    with store.transaction():
        store.files.remove(
            path
            for path in store.files.gone()
            if any(is_inside(path, root) for root in roots)
            and not any(is_inside(path, root) for root in offline)
        )
        pruned = store.pictures.drop_unheld()
    synchronise(store)
    return pruned


def relocate(store: Store, old: bytes, new: bytes) -> int:
    """Record that a folder has moved. Returns how many files' paths changed."""
    if not os.path.isdir(new):
        raise InputError(f"{os.fsdecode(new)} is not a folder.")
    with store.transaction():
        _check_same_pictures(store, old, new)
        roots = store.roots.remove_under(old)
        for folders in store.folder_sets:
            inherited = [new] if any(is_inside(old, folder) for folder in folders.all()) else []
            folders.add(inherited + [moved(one, old, new) for one in folders.remove_under(old)])
        count = store.files.move(old, new)
        if not count and not roots:
            raise InputError(
                f"The collection has nothing under {os.fsdecode(old)}. "
                "`contourdb info` lists its folders."
            )
        store.roots.add(moved(root, old, new) for root in roots)
        if not roots and not any(is_inside(new, root) for root in store.roots.all()):
            store.roots.add([new])
    return count


def _check_same_pictures(store: Store, old: bytes, new: bytes) -> None:
    """Raise InputError unless `new` holds the same pictures as `old` did.

    Contents are compared, since cameras give every folder the same file names.
    """
    held = [
        one._replace(path=moved(one.path, old, new))
        for one in store.holdings.chosen(inside_of(old))
    ]
    for one in held:
        there = store.files.at(one.path)
        if there and there.state == "indexed" and there.digest != one.digest:
            raise InputError(
                f"{os.fsdecode(one.path)} is indexed, and is another picture than its namesake in "
                f"{os.fsdecode(old)}. Nothing was changed."
            )
    found = [one for one in held if one.presence() in EXISTING]
    sample = found[:: max(len(found) // SAMPLE, 1)]
    if held and 2 * sum(map(Holding.has_its_content, sample)) < max(len(sample), 1):
        raise InputError(
            f"{'Few' if found else 'None'} of the pictures under {os.fsdecode(old)} "
            f"{'are' if found else 'is'} in {os.fsdecode(new)}. Nothing was changed."
        )
