"""Which file or key holds which picture, and whether that file is still there."""

import os
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from graphs.arrays import Longs
from index.paths import is_online, stamp_of
from index.store.clauses import AMONG, AT_OR_UNDER, Ids, at_or_under, listed, within
from index.store.database import Tables

Presence = Literal[
    "present",  # it is the file that was indexed
    "changed",
    "missing",
    "offline",  # its folder cannot be reached
    "key",  # there never was a file
]
THERE = ("present", "changed")


class Holding(NamedTuple):
    """A picture, and one of the files or keys that hold it."""

    picture: int
    path: bytes
    page: int | None
    width: int
    height: int
    digest: bytes
    state: str
    size: int | None = None  # these three are the file's stamp
    modified: int | None = None
    changed: int | None = None

    def presence(self) -> Presence:
        if self.state == "added":
            return "key"
        try:
            stamp = stamp_of(os.stat(self.path))
        except OSError:
            return "missing" if is_online(os.path.dirname(self.path)) else "offline"
        return "present" if stamp == (self.size, self.modified, self.changed) else "changed"

    def row(self) -> dict[str, Any]:
        """What users are shown of it."""
        return {
            "id": self.picture,
            "path": os.fsdecode(self.path),
            "page": self.page,
            "width": self.width,
            "height": self.height,
        }


class Holdings(Tables):
    def __len__(self) -> int:
        return int(self._db.value("SELECT count(*) FROM holdings"))

    def of(self, pictures: Ids) -> list[Holding]:
        return self._where(f"id {AMONG} ORDER BY path", listed(pictures))

    def at(self, path: bytes) -> list[Holding]:
        return self._where("path = ? ORDER BY page", [path])

    def under(self, folder: bytes | None, start: int = 0, count: int = -1) -> list[Holding]:
        condition, bounds = within(folder)
        order = "ORDER BY path, page LIMIT ? OFFSET ?"
        return self._where(f"{condition} {order}", [*bounds, count, start])

    def pictures_under(self, path: bytes) -> Longs:
        sql = f"SELECT id FROM holdings WHERE {AT_OR_UNDER}"
        return np.unique(np.array(self._db.column(sql, at_or_under(path)), np.int64))

    def pictures_held_twice(self) -> list[int]:
        return self._db.column("SELECT id FROM holdings GROUP BY id HAVING count(*) > 1")

    def without_embedding(self) -> list[Holding]:
        """One file for each such picture."""
        lacking = "id NOT IN (SELECT picture FROM embeddings)"
        return self._where(f"state = 'indexed' AND {lacking} GROUP BY id", [])

    def without_tiles(self, folder: bytes) -> list[Holding]:
        lacking = "id NOT IN (SELECT picture FROM tiles)"
        return self._where(f"{AT_OR_UNDER} AND {lacking}", at_or_under(folder))

    def _where(self, condition: str, parameters: Sequence[object]) -> list[Holding]:
        rows = self._db.rows(f"SELECT * FROM holdings WHERE {condition}", parameters)
        return list(map(Holding._make, rows))
