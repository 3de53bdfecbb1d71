"""Changing what a collection knows of files: remove, prune and relocate."""

import os

from index.errors import InputError
from index.paths import is_inside, is_online
from index.store.files import FileRow
from index.store.holdings import THERE
from index.store.store import Store
from index.vectors.shards import synchronise


def remove(store: Store, paths: list[bytes]) -> int:
    """Forget files, folders or keys, and the graphs that only they held. Returns how many files."""
    with store.writing():
        with store.transaction():
            forgotten = [
                row for path in dict.fromkeys(paths) for row in _forget(store, path, paths)
            ]
            store.pictures.drop_unheld({row.digest for row in forgotten})
        synchronise(store)
    return len(forgotten)


def _forget(store: Store, path: bytes, asked: list[bytes]) -> list[FileRow]:
    rows = [row for row in store.files.under(path) if os.path.isabs(path) or row.path == path]
    store.files.remove(row.path for row in rows)
    roots = store.roots.remove_under(path)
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

    def moved(path: bytes) -> bytes:
        return os.path.normpath(os.path.join(new, os.path.relpath(path, old)))

    if not os.path.isdir(new):
        raise InputError(f"{os.fsdecode(new)} is not a folder.")
    held = store.holdings.under(old)
    if held and not any(one._replace(path=moved(one.path)).presence() in THERE for one in held):
        raise InputError(f"None of the pictures under {os.fsdecode(old)} is in {os.fsdecode(new)}.")
    with store.transaction():
        rows, roots = store.files.under(old), store.roots.remove_under(old)
        if not rows and not roots:
            raise InputError(
                f"The collection has nothing under {os.fsdecode(old)}. "
                "`contourdb info` lists its folders."
            )
        store.files.remove(row.path for row in rows)
        for row in rows:
            # What was indexed at the new place is newer knowledge than a gone file's row.
            if row.state != "gone" or not store.files.at(moved(row.path)):
                store.files.put(row._replace(path=moved(row.path)))
        store.roots.add(map(moved, roots))
        if not roots and not any(is_inside(new, root) for root in store.roots.all()):
            store.roots.add([new])
    return len(rows)
