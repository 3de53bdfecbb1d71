"""What headers say: when, where and with what a picture was taken, and whether it is whole."""

from datetime import datetime

from index.capture import Capture, clock_and_zone
from index.store.database import Tables


class Captures(Tables):
    """Capture details by owner: a digest or a key. A file without any has a row of nulls."""

    def of(self, owner: bytes | None) -> Capture | None:
        sql = "SELECT taken, latitude, longitude, camera, data FROM captures WHERE owner = ?"
        for taken, *rest in self._db.rows(sql, [owner]):
            return Capture(taken and datetime.fromisoformat(taken), *rest)
        return None

    def put(self, owner: bytes, capture: Capture) -> None:
        taken = capture.taken
        time = (taken.isoformat(), *clock_and_zone(taken)) if taken else (None,) * 3
        with self._db.transaction() as db:
            sql = "INSERT OR REPLACE INTO captures VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
            db.execute(sql, [owner, *time, *capture[1:]])


class Inspections(Tables):
    """The files whose headers and structure have been read, each with its damage if it has any."""

    def of(self, digest: bytes) -> list[str | None]:
        """A list of the file's damage, or of None if it is whole; empty if not yet inspected."""
        return self._db.column("SELECT damage FROM inspections WHERE digest = ?", [digest])

    def put(self, digest: bytes, damage: str | None) -> None:
        with self._db.transaction() as db:
            db.execute("INSERT OR REPLACE INTO inspections VALUES (?, ?)", [digest, damage])
