"""What headers say: when, where and with what a picture was taken, and whether it is whole."""

from datetime import datetime

from index.capture import Capture, clock_and_zone
from index.store.database import Tables

_FIELDS = ", ".join(Capture._fields)


class Captures(Tables):
    """Captures by owner: a digest, a key, or the path of a file whose surroundings add to it."""

    def of(self, owner: bytes | None) -> Capture | None:
        sql = f"SELECT {_FIELDS} FROM captures WHERE owner = ?"
        for taken, *rest in self._db.rows(sql, [owner]):
            return Capture(taken and datetime.fromisoformat(taken), *rest)
        return None

    def basis(self, path: bytes) -> bytes | None:
        return self._db.value("SELECT basis FROM captures WHERE owner = ?", [path])

    def put(self, owner: bytes, capture: Capture, basis: bytes | None = None) -> None:
        taken = capture.taken
        time = (*clock_and_zone(taken), taken.isoformat()) if taken else (None,) * 3
        values = [owner, basis, *time, *capture[1:]]
        sql = f"REPLACE INTO captures (owner, basis, clock, zone, {_FIELDS}) VALUES"
        with self._db.transaction() as db:
            db.execute(f"{sql} ({', '.join('?' * len(values))})", values)

    def remove(self, owner: bytes) -> None:
        with self._db.transaction() as db:
            db.execute("DELETE FROM captures WHERE owner = ?", [owner])


class Inspections(Tables):
    """The files whose headers and structure have been read, each with its damage if it has any."""

    def of(self, digest: bytes) -> list[str | None]:
        """A list of the file's damage, or of None if it is whole; empty if not yet inspected."""
        return self._db.column("SELECT damage FROM inspections WHERE digest = ?", [digest])

    def put(self, digest: bytes, damage: str | None) -> None:
        with self._db.transaction() as db:
            db.execute("INSERT OR REPLACE INTO inspections VALUES (?, ?)", [digest, damage])
