"""Which file or key holds which picture, and whether that file is still there."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from index.capture import Capture, Phrases
from index.moments import LIVE_SECONDS, shown_place, time_at
from index.paths import Stamp, file_digest, stamp_of
from index.store.clauses import AMONG, AT_OR_UNDER, Ids, at_or_under, listed
from index.store.database import Tables
from index.store.selection import EVERYTHING, LISTED, Condition

Presence = Literal[
    "present",  # it is the file that was indexed
    "changed",
    "missing",
    "key",  # there never was a file
]
Status = Presence | Literal["offline"]  # missing, with the drive that it is on
EXISTING = ("present", "changed")
DIGESTS_KEPT = 20_000  # of files that were touched, which an open page asks about again and again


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
    start: float | None = None  # the seconds of a video for which this frame stands
    stop: float | None = None
    taken: str | None = None  # the rest are its capture's
    latitude: float | None = None
    longitude: float | None = None
    camera: str | None = None
    data: str | None = None
    taken_from: str | None = None
    title: str | None = None
    caption: str | None = None
    keywords: str | None = None
    rating: int | None = None
    duration: float | None = None

    @property
    def span(self) -> tuple[float, float] | None:
        return None if self.start is None or self.stop is None else (self.start, self.stop)

    def is_at(self, page: int | None) -> bool:
        """Whether it is that page, or the frame that stands for that time."""
        time, span = time_at(page), self.span
        return span[0] <= time < span[1] if span and time is not None else page == self.page

    def presence(self) -> Presence:
        if self.state == "added":
            return "key"
        try:
            stamp = stamp_of(os.stat(self.path))
        except OSError:
            return "missing"
        return "present" if stamp == (self.size, self.modified, self.changed) else "changed"

    def is_reachable(self) -> bool:
        return self.presence() in ("present", "key")

    def has_its_content(self) -> bool:
        """Whether the file has the bytes that were indexed, though it was touched or copied."""
        with suppress(OSError):
            stamp = stamp_of(os.stat(self.path))
            return self.state != "added" and (
                stamp == (self.size, self.modified, self.changed)
                or (self.size in (None, stamp[0]) and _digest(self.path, stamp) == self.digest)
            )
        return False

    def with_capture(self, capture: Capture) -> Holding:
        taken = capture.taken and capture.taken.isoformat()
        return Holding._make((*self[: -len(capture)], taken, *capture[1:]))

    def captured(self) -> dict[str, Any]:
        shown = {name: getattr(self, name) for name in Capture._fields}
        keywords = Phrases(json.loads(self.keywords) if self.keywords else ())
        return shown | {"data": self.data and json.loads(self.data), "keywords": keywords}

    def listed(self) -> dict[str, Any]:
        """As `row`, where a frame stands for its whole video."""
        return self.row() | {"time": None}

    def row(self) -> dict[str, Any]:
        """The fields that users are shown."""
        place = shown_place(self.page)
        return {
            "id": self.picture,
            "path": os.fsdecode(self.path),
            "page": place["page"],
            "width": self.width,
            "height": self.height,
            **self.captured(),
            "time": place["time"],
        }


@lru_cache(DIGESTS_KEPT)
def _digest(path: bytes, _: Stamp) -> bytes:
    with open(path, "rb") as file:
        return file_digest(file)


_COLUMNS = ", ".join(("id", *Holding._fields[1:]))


class Holdings(Tables):
    def __len__(self) -> int:
        return self.count(LISTED)

    def count(self, where: Condition) -> int:
        sql = f"SELECT count(*) FROM holdings WHERE {where.sql}"
        return int(self._db.value(sql, where.parameters))

    def any(self, where: Condition) -> bool:
        return bool(
            self._db.value(f"SELECT 1 FROM holdings WHERE {where.sql} LIMIT 1", where.parameters)
        )

    def of(self, pictures: Ids, where: Condition = EVERYTHING) -> list[Holding]:
        """The holdings of these pictures that meet the condition, in order of path.

        The OFFSET fixes the join's order, or SQLite might walk a folder for a few pictures.
        """
        few = f"WITH few AS (SELECT * FROM holdings WHERE id {AMONG} LIMIT -1 OFFSET 0)"
        sql = f"{few} SELECT {_COLUMNS} FROM few WHERE {where.sql} ORDER BY path"
        return list(map(Holding._make, self._db.rows(sql, [*listed(pictures), *where.parameters])))

    def at(self, path: bytes) -> list[Holding]:
        return self._where("path = ? ORDER BY abs(page)", [path])

    def stills_beside(self, video: Holding) -> list[Holding]:
        """If it is the video of a Live Photo, that photo: it is short, and has the same stem."""
        if video.duration is None or video.duration > LIVE_SECONDS:
            return []
        stem = os.path.splitext(video.path)[0]
        beside = self._where("path > ? AND path < ? AND start IS NULL", [stem + b".", stem + b"/"])
        return [held for held in beside if os.path.splitext(held.path)[0] == stem]

    def chosen(self, where: Condition, start: int = 0, count: int = -1) -> list[Holding]:
        order = "ORDER BY path, abs(page) LIMIT ? OFFSET ?"
        return self._where(f"{where.sql} {order}", [*where.parameters, count, start])

    def order(self, where: Condition) -> list[tuple[int, bytes]]:
        """Like `chosen`, but only the picture id and the path of each holding."""
        sql = f"SELECT id, path FROM holdings WHERE {where.sql} ORDER BY path, page"
        return self._db.rows(sql, where.parameters)

    def pictures(self, where: Condition) -> list[int]:
        """The ids of the pictures that meet the condition, once for each file that holds them."""
        sql = f"SELECT id FROM holdings WHERE {where.sql}"
        return self._db.column(sql, where.parameters)

    def pictures_held_twice(self) -> list[int]:
        shared = "digest IN (SELECT digest FROM files GROUP BY digest HAVING count(*) > 1)"
        sql = f"SELECT id FROM holdings WHERE {shared} GROUP BY id HAVING count(*) > 1"
        return self._db.column(sql)

    def without_embedding(self) -> list[Holding]:
        """One file for each picture that has no embedding, or lacks its tokens."""
        tokenless = self._db.rows("SELECT 1 FROM settings WHERE name = 'tokenless'")
        lacking = f"id NOT IN (SELECT picture FROM {'embeddings' if tokenless else 'tokens'})"
        return self._where(f"state = 'indexed' AND {lacking} GROUP BY id", [])

    def uninspected(self) -> list[Holding]:
        unread = "SELECT digest FROM contents WHERE live EXCEPT SELECT digest FROM inspections"
        return self._where(f"digest IN ({unread}) AND state = 'indexed'", [])

    def without_tiles(self, folder: bytes) -> list[Holding]:
        lacking = "id NOT IN (SELECT picture FROM tiles)"
        return self._where(f"{AT_OR_UNDER} AND {lacking}", at_or_under(folder))

    def _where(self, condition: str, parameters: Sequence[object]) -> list[Holding]:
        rows = self._db.rows(f"SELECT {_COLUMNS} FROM holdings WHERE {condition}", parameters)
        return list(map(Holding._make, rows))
