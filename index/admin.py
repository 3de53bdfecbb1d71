"""Looking after a collection: remove, relocate, check, rebuild, backup and merge."""

import logging
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from index.database import AT_OR_UNDER, DATABASE_FILE, bounds_of
from index.errors import DamageError, InputError
from index.ingest import Progress
from index.scan import is_inside, is_online
from index.shards import (
    FAMILIES,
    DamagedShardError,
    Family,
    Shard,
    derive_again,
    list_shards,
    open_index,
    synchronise,
)
from index.store import Record, Store


def remove(store: Store, paths: list[bytes]) -> int:
    """Forget files, folders or keys, and the graphs that only they held. Returns how many files."""
    with store.writing():
        digests, forgotten = set(), 0
        with store.transaction() as db:
            for path in dict.fromkeys(paths):
                bounds = [
                    *(bounds_of(path) if os.path.isabs(path) else (b"", b"")),
                    path,
                ]  # a key is no folder
                digests |= set(
                    store.column(f"SELECT digest FROM files WHERE {AT_OR_UNDER}", bounds)
                )
                files = db.execute(f"DELETE FROM files WHERE {AT_OR_UNDER}", bounds).rowcount
                roots = db.execute(f"DELETE FROM roots WHERE {AT_OR_UNDER}", bounds).rowcount
                if (
                    not files
                    and not roots
                    and not any(is_inside(path, other) for other in paths if other != path)
                ):
                    raise InputError(
                        f"{os.fsdecode(path)} is not in the collection. Nothing was removed."
                    )
                forgotten += files
            drop_unheld(store, digests)
        synchronise(store)
    return forgotten


def drop_unheld(store: Store, digests: set[bytes] | None = None) -> int:
    """Delete the pictures, of these or of all, that no file's row names. Returns how many."""
    rows = store.rows(
        "SELECT id, digest FROM contents WHERE NOT live AND digest NOT NULL AND NOT EXISTS "
        "(SELECT 1 FROM files WHERE files.digest = contents.digest)"
    )
    ids = [picture for picture, digest in rows if digests is None or digest in digests]
    store.drop_pictures(ids)
    return len(ids)


def prune(store: Store, roots: list[bytes]) -> int:
    """Delete the graphs of files that were replaced, or have gone from these roots while online."""
    offline = [root for root in store.roots() if not is_online(root)]
    with store.transaction() as db:
        for path in store.column("SELECT path FROM files WHERE state = 'gone'"):
            if any(is_inside(path, root) for root in roots) and not any(
                is_inside(path, root) for root in offline
            ):
                db.execute("DELETE FROM files WHERE path = ?", [path])
        pruned = drop_unheld(store)
    synchronise(store)
    return pruned


def relocate(store: Store, old: bytes, new: bytes) -> int:
    """Record that a folder has moved. Returns how many files' paths changed."""
    if not os.path.isdir(new):
        raise InputError(f"{os.fsdecode(new)} is not a folder.")
    held = store.column(f"SELECT path FROM holdings WHERE {AT_OR_UNDER}", [*bounds_of(old), old])
    if held and not any(
        os.path.exists(os.path.join(new, os.path.relpath(path, old))) for path in held
    ):
        raise InputError(f"None of the pictures under {os.fsdecode(old)} is in {os.fsdecode(new)}.")
    with store.transaction() as db:
        moved = {}
        for table in ("files", "roots"):
            rows = store.rows(f"SELECT * FROM {table} WHERE {AT_OR_UNDER}", [*bounds_of(old), old])
            db.execute(f"DELETE FROM {table} WHERE {AT_OR_UNDER}", [*bounds_of(old), old])
            for path, *rest in rows:
                path = os.path.normpath(os.path.join(new, os.path.relpath(path, old)))
                # What was indexed at the new place is newer knowledge than a gone file's row.
                clash = "IGNORE" if rest[:1] == ["gone"] else "REPLACE"
                db.execute(
                    f"INSERT OR {clash} INTO {table} VALUES (?{', ?' * len(rest)})", [path, *rest]
                )
            moved[table] = len(rows)
        if not any(moved.values()):
            raise InputError(
                f"The collection has nothing under {os.fsdecode(old)}. "
                "`contourdb info` lists its folders."
            )
        if not any(is_inside(new, root) for root in store.roots()) and not moved["roots"]:
            db.execute("INSERT INTO roots VALUES (?)", [new])
    return moved["files"]


def check(store: Store, progress: Progress) -> list[str]:
    """Everything that is wrong, in words. It changes nothing."""
    try:
        problems = [
            f"SQLite: {line}" for line in store.column("PRAGMA integrity_check") if line != "ok"
        ]
        ids = store.column("SELECT id FROM graphs")
        for done, (picture, data) in enumerate(store.packed(ids)):
            try:
                store.unpack(picture, data)
            except DamageError as error:
                problems.append(str(error))
            progress("Checking", done + 1, len(ids))
        lost = store.column(
            "SELECT path FROM files WHERE state IN ('indexed', 'added') AND NOT EXISTS "
            "(SELECT 1 FROM contents JOIN graphs USING (id) WHERE contents.digest = files.digest)"
        )
        problems += [
            f"{os.fsdecode(path)} has no stored graph. Remove it, then index it again."
            for path in lost
        ]
        return problems + [
            f"{problem}. Run `contourdb rebuild`." for problem in _shard_problems(store)
        ]
    except DamageError as error:
        return [str(error)]


def _shard_problems(store: Store) -> list[str]:
    found = [
        (family, shard, _shard_problem(store, family, shard))
        for family in FAMILIES
        for shard in list_shards(store, family)
    ]
    # A shard that is no longer listed has just been merged by a writer.
    return [
        problem
        for family, shard, problem in found
        if problem and shard in list_shards(store, family)
    ]


def _shard_problem(store: Store, family: Family, shard: Shard) -> str | None:
    try:
        indexes = [open_index(store, shard, kind, verify=True) for kind in family.kinds]
    except DamagedShardError as error:
        return str(error)
    sql = f"SELECT count(*) FROM {family.table} WHERE id BETWEEN ? AND ?"
    lacking = store.value(sql, [shard.first, shard.last]) > indexes[0].ntotal
    return f"{shard.name} lacks pictures that it should hold" if lacking else None


def rebuild(store: Store, progress: Progress) -> None:
    """Derive every faiss file again from SQLite, a shard at a time."""
    with store.writing():
        shards = [(family, shard) for family in FAMILIES for shard in list_shards(store, family)]
        done, total = 0, sum(shard.pictures for _, shard in shards)
        for family, shard in shards:
            derive_again(store, family, shard)
            progress("Rebuilding", done := done + shard.pictures, total)
        synchronise(store)


def _synchronise(store: Store, progress: Progress) -> None:
    total = store.value(
        "SELECT (SELECT count(*) FROM graphs) + (SELECT count(*) FROM embeddings) "
        "- (SELECT total(pictures) FROM shards)"
    )
    done: list[int] = []

    def count(pictures: int) -> None:
        done.append(pictures)
        progress("Indexing", sum(done), int(total))

    synchronise(store, report=count)


def backup(store: Store, target: Path) -> None:
    """Copy the collection as it stands at one moment. The copy appears whole or not at all."""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} already exists. A backup needs a new or empty folder.")
    if is_inside(os.fsencode(target), os.fsencode(store.folder)):
        raise InputError(f"{target} is inside the collection. Choose a folder outside it.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as scratch:
            _copy(store, Path(scratch) / "copy")
            with suppress(FileNotFoundError):
                target.rmdir()
            (Path(scratch) / "copy").rename(target)
    except (OSError, sqlite3.Error) as error:
        raise InputError(
            f"Cannot write a backup to {target}: {getattr(error, 'strerror', None) or error}."
        ) from error


def _copy(store: Store, folder: Path) -> None:
    folder.mkdir()
    with (
        closing(store.connect("ro")) as source,
        closing(sqlite3.connect(folder / DATABASE_FILE)) as target,
    ):
        source.backup(target)
    with closing(Store(folder, create=False)) as copy:
        places: list[Callable[[Store], Path]] = [
            *(
                partial(Store.thumbnail_path, digest=digest, page=page)
                for digest, page in copy.rows(
                    "SELECT digest, page FROM contents WHERE digest NOT NULL"
                )
            ),
            *(
                partial(shard.path, kind=kind)
                for family in FAMILIES
                for shard in list_shards(copy, family)
                for kind in shard.files
            ),
        ]
        for place in places:
            place(copy).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):  # merged or removed meanwhile; rebuilt below
                shutil.copyfile(place(store), place(copy))
        synchronise(copy)


def merge(store: Store, other: Store, progress: Progress) -> int:
    """Copy another collection's pictures in, without their originals. Returns how many were new."""
    if other.folder == store.folder:
        raise InputError("A collection cannot be merged into itself.")
    files, added = other.rows("SELECT * FROM files"), 0
    with store.writing():
        if (model := other.setting("model")) and not store.setting("model"):
            store.set_setting("model", model)
        store.add_roots(other.roots())
        _warn_of_clashes(store, files)
        for start in range(0, len(files), 256):
            with store.transaction():
                added += sum(_merge_file(store, other, row) for row in files[start : start + 256])
            progress("Merging", min(start + 256, len(files)), len(files))
        _synchronise(store, progress)
    return added


def _warn_of_clashes(store: Store, files: list[Any]) -> None:
    sql = "SELECT 1 FROM files WHERE path = ? AND state = 'indexed' AND digest != ?"
    clashes = [
        row[0] for row in files if row[1] == "indexed" and store.value(sql, [row[0], row[5]])
    ]
    if clashes:
        logging.getLogger("contourdb").warning(
            "Paths with a different picture in each collection: %d, such as %a. "
            "The later file is kept. If they are two drives with one mount point, "
            "`relocate` one and merge again.",
            len(clashes),
            os.fsdecode(clashes[0]),
        )


def _merge_file(store: Store, other: Store, row: tuple[Any, ...]) -> int:
    """Where both know a path, the one that saw the file later is believed."""
    path, state, size, modified, changed, digest, reason = row
    ours = store.rows("SELECT changed, digest, state FROM files WHERE path = ?", [path])
    if ours and state == "added" and ours[0][1] != digest:
        raise InputError(
            f"Both collections have the key {os.fsdecode(path)}, for different pictures. "
            "Remove one and merge again."
        )
    if ours and (ours[0][0] or 0) > (changed or 0):
        return 0
    known = dict(store.rows("SELECT page, id FROM contents WHERE digest = ?", [digest]))
    pages = other.rows(
        "SELECT contents.id, page, width, height, data, vector FROM contents "
        "JOIN graphs USING (id) LEFT JOIN embeddings ON picture = contents.id WHERE digest = ?",
        [digest],
    )
    for picture, page, width, height, data, vector in pages:
        if page not in known:
            graph, thumbnail = other.unpack(picture, data), other.thumbnail(digest, page)
            store.put_picture(digest, Record(page, (width, height), data, graph, thumbnail, vector))
        elif vector:
            store.put_embedding(known[page], vector)
    if not (ours and state == "gone" and ours[0][2] == "indexed"):
        store.put_file(path, state, (size, modified, changed), digest, reason)
    return 0 if known else len(pages)
