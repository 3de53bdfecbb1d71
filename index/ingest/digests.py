"""The digests of files that are no pictures, such as videos, which `index` does not read."""

import os
from contextlib import suppress

from index.errors import CollectionError, raise_if_machine
from index.paths import file_digest, stamp_of
from index.store.files import FileRow
from index.store.store import Store


class Digests:
    def __init__(self, store: Store) -> None:
        self._store, self._fresh = store, list[FileRow]()

    def of(self, path: bytes) -> bytes | None:
        """A file's digest, stored or else computed. None where the file cannot be read."""
        try:
            stamp, row = stamp_of(os.stat(path)), self._store.files.at(path)
            if row and row.stamp == stamp and row.digest:
                return row.digest
            if not os.path.isfile(path):
                return None
            with open(path, "rb") as file:
                digest = file_digest(file)
        except OSError as error:
            raise_if_machine(error)
            return None
        if row and row.stamp == stamp:
            self._fresh.append(row._replace(digest=digest))
        return digest

    def remember(self) -> None:
        """Store the new digests, unless the collection is busy or read-only: they can be redone."""
        if self._fresh:
            with suppress(CollectionError), self._store.writing(wait=0):
                self._store.files.put_digests(self._fresh)
                self._fresh = []
