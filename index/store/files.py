"""The tables of indexed folders and of their files."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from index.paths import Stamp
from index.store.clauses import AT_OR_UNDER, at_or_under, within
from index.store.database import Tables

State = Literal["indexed", "added", "gone", "failed", "raw", "other"]


class FileRow(NamedTuple):
    path: bytes  # or a key
    state: State
    stamp: Stamp | None = None  # None makes the next `index` look at the file again
    digest: bytes | None = None
    reason: str | None = None


def _file_row(row: Sequence[Any]) -> FileRow:
    path, state, size, modified, changed, digest, reason = row
    return FileRow(path, state, None if size is None else (size, modified, changed), digest, reason)


class Roots(Tables):
    def all(self) -> list[bytes]:
        return self._db.column("SELECT path FROM roots")

    def add(self, roots: Iterable[bytes]) -> None:
        if fresh := sorted(set(roots) - set(self.all())):
            with self._db.transaction() as db:
                db.table("roots").insert_all({"path": root} for root in fresh)

    def remove_under(self, folder: bytes) -> list[bytes]:
        with self._db.transaction():
            sql = f"DELETE FROM roots WHERE {AT_OR_UNDER} RETURNING path"
            return self._db.column(sql, at_or_under(folder))


class Files(Tables):
    def at(self, path: bytes) -> FileRow | None:
        rows = self._db.rows("SELECT * FROM files WHERE path = ?", [path])
        return _file_row(rows[0]) if rows else None

    def under(self, folder: bytes | None) -> list[FileRow]:
        condition, bounds = within(folder)
        return list(map(_file_row, self._db.rows(f"SELECT * FROM files WHERE {condition}", bounds)))

    def stamps_under(self, folder: bytes) -> dict[bytes, tuple[Any, ...]]:
        """For each file that has not gone, its stamp's parts and then its state."""
        sql = (
            "SELECT path, size, modified, changed, state FROM files "
            f"WHERE {AT_OR_UNDER} AND state != 'gone'"
        )
        return {row[0]: row[1:] for row in self._db.rows(sql, at_or_under(folder))}

    def any_under(self, path: bytes) -> bool:
        """Whether a file or a root is at or under a path."""
        paths = "SELECT path FROM files UNION ALL SELECT path FROM roots"
        sql = f"SELECT 1 FROM ({paths}) WHERE {AT_OR_UNDER} LIMIT 1"
        return bool(self._db.value(sql, at_or_under(path)))

    def counts(self) -> dict[str, int]:
        return dict(self._db.rows("SELECT state, count(*) FROM files GROUP BY state"))

    def gone(self) -> list[bytes]:
        return self._db.column("SELECT path FROM files WHERE state = 'gone'")

    def unread(self, folder: bytes | None, start: int, count: int) -> list[FileRow]:
        """Those that were taken for pictures and could not be read, in order of path."""
        condition, bounds = within(folder)
        sql = (
            f"SELECT * FROM files WHERE state IN ('failed', 'raw') AND {condition} "
            "ORDER BY path LIMIT ? OFFSET ?"
        )
        return list(map(_file_row, self._db.rows(sql, [*bounds, count, start])))

    def why_failed(self, digest: bytes) -> str | None:
        sql = "SELECT reason FROM files WHERE digest = ? AND state = 'failed'"
        return self._db.value(sql, [digest])

    def without_graph(self) -> list[bytes]:
        return self._db.column(
            "SELECT path FROM files WHERE state IN ('indexed', 'added') AND NOT EXISTS "
            "(SELECT 1 FROM contents JOIN graphs USING (id) WHERE contents.digest = files.digest)"
        )

    def put(self, row: FileRow) -> None:
        values = [row.path, row.state, *(row.stamp or (None,) * 3), row.digest, row.reason]
        with self._db.transaction() as db:
            self.remove([row.path])  # a REPLACE would not fire the triggers
            db.execute("INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?)", values)

    def remove(self, paths: Iterable[bytes]) -> None:
        with self._db.transaction() as db:
            db.conn.executemany("DELETE FROM files WHERE path = ?", zip(paths))

    def mark_gone(self, paths: Iterable[bytes]) -> int:
        """A gone file's row stays only while it is the last trace of a stored graph.

        Returns how many of these held a picture.
        """
        gone = 0
        with self._db.transaction() as db:
            for path in paths:
                sql = "DELETE FROM files WHERE path = ? AND state NOT IN ('indexed', 'gone')"
                db.execute(sql, [path])
                sql = "UPDATE files SET state = 'gone' WHERE path = ? AND state = 'indexed'"
                gone += db.execute(sql, [path]).rowcount
            db.execute(
                "DELETE FROM files WHERE state = 'gone' AND EXISTS "
                "(SELECT 1 FROM contents WHERE contents.digest = files.digest AND live)"
            )
        return gone
