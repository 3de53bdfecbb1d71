"""When, where and with what each file's content, or each key's picture, was taken."""

from datetime import datetime

from index.capture import Capture, clock_and_zone
from index.store.database import Tables


class Captures(Tables):
    """An owner is a digest or a key. One whose file says nothing has a row of nulls."""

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
