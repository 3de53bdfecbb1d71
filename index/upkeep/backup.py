"""Copying a collection that may be in use."""

import os
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import filelock

from index.errors import DamageError, InputError
from index.paths import is_inside
from index.progress import Progress, log
from index.store.layout import Layout
from index.store.store import Store
from index.vectors.families import FAMILIES
from index.vectors.shards import synchronise

BUSY_FILE = "backup.lock"  # identifies a partial copy, and is locked while one is being made


def backup(store: Store, target: Path, progress: Progress) -> None:
    """Copy the collection as it stands at one moment. The copy appears sound or not at all."""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} already exists. A backup needs a new or empty folder.")
    if is_inside(os.fsencode(target), os.fsencode(store.folder)):
        raise InputError(f"{target} is inside the collection. Choose a folder outside it.")
    partial = target.with_name(f"{target.name}.partial")
    try:
        partial.mkdir(0o700, parents=True, exist_ok=True)
        names = set(os.listdir(partial))
        if names and (BUSY_FILE not in names or names - {BUSY_FILE, "copy"}):
            raise InputError(f"{partial} is in the way. Move it, or choose another name.")
        with filelock.FileLock(partial / BUSY_FILE, timeout=0):
            try:
                shutil.rmtree(partial / "copy", ignore_errors=True)  # of a backup that was killed
                _copy(store, partial / "copy", progress)
                with suppress(FileNotFoundError):
                    target.rmdir()
                (partial / "copy").rename(target)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    except filelock.Timeout:
        raise InputError(f"Another backup to {target} is under way.") from None
    except (OSError, sqlite3.Error) as error:
        raise InputError(
            f"Cannot write a backup to {target}: {getattr(error, 'strerror', None) or error}."
        ) from error


def _copy(store: Store, folder: Path, progress: Progress) -> None:
    ours, theirs = store.layout, Layout(folder)

    def copy_file(source: Path, target: Path) -> None:
        with suppress(FileNotFoundError), source.open("rb") as old, theirs.open(target) as new:
            shutil.copyfileobj(old, new)  # unless it was merged or removed meanwhile

    theirs.create()
    progress("Copying", 0, 0)
    store.copy_to(theirs.database)
    with closing(Store(folder, create=False)) as copy:
        names = copy.pictures.thumbnail_names()
        for done, name in enumerate(names, 1):
            copy_file(ours.thumbnail(*name), theirs.thumbnail(*name))
            progress("Copying", done, len(names))
        for shard in (shard for family in FAMILIES for shard in copy.shards.of(family.name)):
            for index in shard.files:
                copy_file(ours.shard_file(shard.name, index), theirs.shard_file(shard.name, index))
        _require_sound(store, copy, progress)
        synchronise(copy)


def _require_sound(store: Store, copy: Store, progress: Progress) -> None:
    """Raise DamageError if the copy is damaged, lest it take a good backup's place.

    Missing thumbnails only get a warning, since they are only for show.
    """
    try:
        problems = [f"SQLite: {line}" for line in copy.integrity_problems()]
        faults = dict(copy.pictures.faults(copy.pictures.held(), progress))
    except DamageError:
        problems, faults = ["SQLite cannot read all of it."], {}
    store.layout.suspect(faults)
    problems += [copy.pictures.describe(*fault) for fault in faults.items() if "graph" in fault]
    if problems:
        raise DamageError(
            f"No backup was made, since the collection at {store.folder} is damaged. {problems[0]}"
        )
    if faults:
        log.warning("Thumbnails that are missing: %d. `contourdb index` makes them.", len(faults))
