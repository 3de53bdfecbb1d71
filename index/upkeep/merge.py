"""Copying one collection's pictures into another, without their originals."""

import os

from index.errors import DamageError, InputError
from index.learned.models import same_model
from index.progress import Progress, log
from index.store.embeddings import Embedding
from index.store.files import FileRow
from index.store.store import Store
from index.vectors.shards import synchronise

FILES_A_COMMIT = 256


def merge(store: Store, other: Store, progress: Progress) -> int:
    """Copy another collection into this one. Returns how many pictures were new."""
    if other.folder == store.folder:
        raise InputError("A collection cannot be merged into itself.")
    other.require_current_boundaries()
    files, added = other.files.under(None), 0
    with store.writing(progress):
        embedded = _adopt_model(store, other)
        store.roots.add(other.roots.all())
        for ours, theirs in zip(store.folder_sets, other.folder_sets, strict=True):
            ours.add(theirs.all())
        _warn_of_clashes(store, files)
        for start in range(0, len(files), FILES_A_COMMIT):
            batch = files[start : start + FILES_A_COMMIT]
            with store.transaction():
                added += sum(_merge_file(store, other, row, embedded) for row in batch)
            progress("Merging", start + len(batch), len(files))
        store.files.adopt_readers(other.files.readers())
        synchronise(store, progress=progress)
    return added


def _adopt_model(store: Store, other: Store) -> bool:
    """Take the other's model if this store has none. Returns whether embeddings can be copied."""
    ours, theirs = store.embeddings.model(), other.embeddings.model()
    if theirs and not ours:
        store.embeddings.set_model(theirs, keep=False)
    elif theirs and ours and not same_model(ours, theirs):
        log.warning(
            "The collections have different models, %a and %a, so no embeddings were copied. "
            "`contourdb index` makes them from the original files.",
            ours.source,
            theirs.source,
        )
        return False
    return True


def _warn_of_clashes(store: Store, files: list[FileRow]) -> None:
    clashes = [
        row.path
        for row in files
        if (ours := store.files.at(row.path))
        and ours.state == row.state == "indexed"
        and ours.digest != row.digest
    ]
    if clashes:
        log.warning(
            "Paths with a different picture in each collection: %d, such as %a. "
            "The later file is kept. If they are two drives with one mount point, "
            "`relocate` one and merge again.",
            len(clashes),
            os.fsdecode(clashes[0]),
        )


def _merge_file(store: Store, other: Store, row: FileRow, embedded: bool) -> int:
    """Copy one file's row and pictures, and return how many pictures were new.

    Where both collections know a path, the one that saw the file later is believed.
    """
    ours = store.files.at(row.path)
    if ours and row.state == "added" and ours.digest != row.digest:
        raise InputError(
            f"Both collections have the key {os.fsdecode(row.path)}, for different pictures. "
            "Remove one and merge again."
        )
    if ours and _changed(ours) > _changed(row):
        return 0
    added = _merge_pictures(store, other, row.digest, embedded) if row.digest else 0
    if row.state in ("indexed", "added"):
        lacking = other.pictures.pages(row.digest).keys() - (
            kept := store.pictures.pages(row.digest)
        )
        if not kept:
            return 0
        row = row._replace(stamp=None) if lacking else row
    if not (ours and row.state == "gone" and ours.state == "indexed"):
        store.files.put(row)
    for owner in (row.path, row.digest):
        if owner and (capture := other.captures.of(owner)):
            store.captures.put(owner, capture, other.captures.basis(owner))
    for damage in other.inspections.of(row.digest) if row.digest else ():
        store.inspections.put(row.digest or b"", damage)
    return added


def _changed(row: FileRow) -> int:
    return row.stamp[-1] if row.stamp else 0


def _merge_pictures(store: Store, other: Store, digest: bytes, embedded: bool) -> int:
    known, pages = store.pictures.pages(digest), other.pictures.pages(digest)
    vectors = other.embeddings.of(list(pages.values())) if embedded else {}
    tokens = other.embeddings.tokens(list(vectors))
    for page, theirs in pages.items():
        try:
            ours = known.get(page) or store.pictures.put(digest, other.pictures.record(theirs))
        except DamageError as error:
            log.warning("Left out of the merge: %s", error)
            continue
        if tiles := other.tiles.of(theirs):
            store.tiles.put(ours, tiles)
        if theirs in vectors:
            store.embeddings.put(ours, Embedding(vectors[theirs], tokens.get(theirs)))
    for start, track in other.videos.tracks(digest).items():
        store.videos.put_track(digest, start, track)
    return len(store.pictures.pages(digest)) - len(known)
