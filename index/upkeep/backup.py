"""Copying a collection that may be in use."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from index.errors import InputError
from index.paths import is_inside
from index.store.layout import Layout
from index.store.store import Store
from index.vectors.families import FAMILIES
from index.vectors.shards import synchronise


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
    ours, theirs = store.layout, Layout(folder)
    store.copy_to(theirs.database)
    with closing(Store(folder, create=False)) as copy:
        for digest, page in copy.pictures.thumbnail_names():
            _copy_file(ours.thumbnail(digest, page), theirs.thumbnail(digest, page))
        for shard in (shard for family in FAMILIES for shard in copy.shards.of(family.name)):
            for index in shard.files:
                _copy_file(ours.shard_file(shard.name, index), theirs.shard_file(shard.name, index))
        synchronise(copy)


def _copy_file(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileNotFoundError):  # merged or removed meanwhile
        shutil.copyfile(source, target)
