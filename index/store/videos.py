"""The stretches of videos that have been read, and the frames that stand for them."""

from typing import NamedTuple

from index.store.database import Tables


class Frame(NamedTuple):
    picture: int
    digest: bytes
    page: int
    width: int
    height: int
    start: float  # the seconds for which it stands
    stop: float


_FRAMES = f"SELECT id, {', '.join(Frame._fields[1:])} FROM contents"


class Videos(Tables):
    def any(self) -> bool:
        return bool(self._db.value("SELECT 1 FROM tracks LIMIT 1"))

    def frames(self) -> dict[bytes, list[Frame]]:
        """Of each video that a file holds. The first, by id, stands for the whole."""
        found: dict[bytes, list[Frame]] = {}
        sql = f"{_FRAMES} WHERE live AND digest IN (SELECT digest FROM tracks) ORDER BY id"
        for frame in map(Frame._make, self._db.rows(sql)):
            found.setdefault(frame.digest, []).append(frame)
        return found

    def frame_until(self, digest: bytes, stop: float) -> Frame | None:
        rows = self._db.rows(f"{_FRAMES} WHERE digest = ? AND stop = ?", [digest, stop])
        return next(map(Frame._make, rows), None)

    def extend(self, frame: Frame, stop: float) -> None:
        with self._db.transaction() as db:
            db.execute("UPDATE contents SET stop = ? WHERE id = ?", [stop, frame.picture])

    def stretches(self, digest: bytes) -> list[int]:
        """The seconds at which those start that have been read."""
        return self._db.column("SELECT start FROM tracks WHERE digest = ?", [digest])

    def tracks(self, digest: bytes) -> dict[int, bytes]:
        return dict(self._db.rows("SELECT start, data FROM tracks WHERE digest = ?", [digest]))

    def put_track(self, digest: bytes, start: int, track: bytes) -> None:
        with self._db.transaction() as db:
            db.execute("REPLACE INTO tracks VALUES (?, ?, ?)", [digest, start, track])
