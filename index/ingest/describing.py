"""Reading the sidecars and names in the folders where anything has changed."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple

from index.capture import NO_CAPTURE, Capture
from index.decoding.reading import SECONDS
from index.errors import PictureError, TransientError
from index.ingest.batches import store_each
from index.isolation import isolated
from index.parallel import in_order
from index.paths import digest_of
from index.progress import Progress, counting
from index.sidecars import described, sidecars_of
from index.store.store import Store
from index.surroundings import folded


class _File(NamedTuple):
    path: bytes
    inner: Capture
    sidecars: list[bytes]
    basis: bytes  # a hash of all that its description is made from


def describe(store: Store, pool: Executor, progress: Progress) -> None:
    """A folder stays on the list until all of it is read, so a kill or a fault loses no change."""
    folders = set(store.undescribed.all())
    files = [file for folder in folders for file in _outdated(store, folder)]

    def put(made: tuple[_File, Capture | None]) -> None:
        file, capture = made
        if capture is None:
            folders.discard(os.path.dirname(file.path))
        elif file.sidecars or capture != file.inner:
            store.captures.put(file.path, capture, file.basis)
        else:
            store.captures.remove(file.path)

    made = in_order(pool, _described, files)
    store_each(store, made, put, counting(progress, "Reading sidecars", len(files)))
    store.undescribed.remove(folders)


def _outdated(store: Store, folder: bytes) -> Iterator[_File]:
    rows = store.files.directly_in(folder)
    others = {folded(os.path.basename(row.path)): row for row in rows if row.state == "other"}
    for row in rows:
        if row.state == "indexed":
            inner, name = store.captures.of(row.digest) or NO_CAPTURE, os.path.basename(row.path)
            sidecars = [others[one] for one in sidecars_of(name, others)]
            basis = digest_of(repr((inner, [one.stamp for one in sidecars])).encode())
            file, known = _File(row.path, inner, [], basis), store.captures.basis(row.path)
            if known != basis and (known or sidecars or described(*file[:3]) != inner):
                yield file._replace(sidecars=[one.path for one in sidecars])


def _described(file: _File) -> tuple[_File, Capture | None]:
    """None where a sidecar cannot be opened just now."""
    work = partial(described, file.path, file.inner, file.sidecars)
    try:
        return file, isolated(work, SECONDS) if file.sidecars else work()
    except OSError, TransientError:
        return file, None
    except PictureError:
        return file, described(file.path, file.inner, [])
