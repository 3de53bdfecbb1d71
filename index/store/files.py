"""The tables of indexed folders and of their files."""

import errno
import os
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from index.filesystems import Place
from index.paths import Stamp, above, is_online, moved
from index.store.clauses import AT_OR_UNDER, at_or_under, within
from index.store.database import Database, Tables
from index.store.selection import Condition

State = Literal["indexed", "added", "gone", "failed", "raw", "other"]
VIDEO_REASON = "videos are left out"
FOLDER_SETS = "detailed", "videoless", "undescribed"  # tables of folders that move with their files
ARCHIVE_REASON = "archives are not opened"
_IS_VIDEO = "state = 'indexed' AND digest IN (SELECT digest FROM tracks)"


class FileRow(NamedTuple):
    path: bytes  # or a key
    state: State
    stamp: Stamp | None = None  # None makes the next `index` look at the file again
    digest: bytes | None = None
    reason: str | None = None


def _file_row(row: Sequence[Any]) -> FileRow:
    path, state, size, modified, changed, digest, reason = row
    return FileRow(path, state, None if size is None else (size, modified, changed), digest, reason)


class Folders(Tables):
    """A table that is a set of folders."""

    def __init__(self, db: Database, table: str) -> None:
        super().__init__(db)
        self._table = table

    def all(self) -> list[bytes]:
        return self._db.column(f"SELECT path FROM {self._table}")

    def add(self, folders: Iterable[bytes]) -> None:
        if fresh := sorted(set(folders) - set(self.all())):
            with self._db.transaction() as db:
                db.table(self._table).insert_all({"path": folder} for folder in fresh)

    def remove(self, folders: Iterable[bytes]) -> None:
        if rows := list(zip(folders)):
            with self._db.transaction() as db:
                db.conn.executemany(f"DELETE FROM {self._table} WHERE path = ?", rows)

    def remove_under(self, folder: bytes) -> list[bytes]:
        return self._db.take_paths(self._table, folder)


class Roots(Folders):
    def remove_under(self, folder: bytes) -> list[bytes]:
        with self._db.transaction():
            self._db.take_paths("places", folder)
            return super().remove_under(folder)


class Places(Tables):
    def under(self, folder: bytes) -> dict[bytes, Place]:
        rows = self._db.rows(f"SELECT * FROM places WHERE {AT_OR_UNDER}", at_or_under(folder))
        return {path: Place(volume, inode, bool(mounted)) for path, volume, inode, mounted in rows}

    def is_unplugged(self, path: bytes) -> bool:
        """Whether a file that cannot be found is on a drive that is away, and was not deleted.

        It is if a root or mount point above it has gone, or a folder has given way to an empty one.
        """
        if os.path.islink(path):
            return not is_online(os.path.dirname(os.path.realpath(path)))
        sql = (
            "SELECT (SELECT inode FROM places WHERE path = ?1), "
            "?1 IN (SELECT path FROM roots UNION ALL SELECT path FROM places WHERE path = ?1 "
            "AND mounted)"
        )
        while not is_online(folder := os.path.dirname(path)) and folder != path:
            ((inode, is_top),), path = self._db.rows(sql, [folder]), folder
            try:
                os.listdir(folder)
                return os.stat(folder).st_ino % 2**63 != inode if inode else bool(is_top)
            except OSError as error:
                if is_top or error.errno not in (errno.ENOENT, errno.ENOTDIR):
                    return True
        return False

    def update(self, fresh: dict[bytes, Place], gone: list[bytes]) -> None:
        if fresh or gone:
            with self._db.transaction() as db:
                db.conn.executemany("DELETE FROM places WHERE path = ?", zip(gone))
                rows = ({"path": path, **place._asdict()} for path, place in fresh.items())
                db.table("places").insert_all(rows, replace=True)


class Files(Tables):
    def at(self, path: bytes) -> FileRow | None:
        rows = self._db.rows("SELECT * FROM files WHERE path = ?", [path])
        return _file_row(rows[0]) if rows else None

    def under(self, folder: bytes | None) -> list[FileRow]:
        condition, bounds = within(folder)
        return list(map(_file_row, self._db.rows(f"SELECT * FROM files WHERE {condition}", bounds)))

    def directly_in(self, folder: bytes) -> list[FileRow]:
        low, high, _ = at_or_under(folder)
        sql = "SELECT * FROM files WHERE path >= ? AND path < ? AND NOT instr(substr(path, ?), ?)"
        return list(map(_file_row, self._db.rows(sql, [low, high, len(low) + 1, low[-1:]])))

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

    def folders(self) -> set[bytes]:
        """Every folder that holds an indexed file, however far down."""
        paths = self._db.column("SELECT path FROM files WHERE state = 'indexed'")
        return above(paths)

    def counts(self) -> dict[str, int]:
        """The number of files in each state, counting "videos" and "archives" as states."""
        state = "CASE reason WHEN ? THEN 'videos' WHEN ? THEN 'archives' ELSE state END"
        sql = f"SELECT iif({_IS_VIDEO}, 'videos', {state}), count(*) FROM files GROUP BY 1"
        return dict(self._db.rows(sql, [VIDEO_REASON, ARCHIVE_REASON]))

    def retry_videos(self, folder: bytes) -> None:
        """Have the next scan look again at a folder's videos."""
        with self._db.transaction() as db:
            db.execute(
                "UPDATE files SET size = NULL, modified = NULL, changed = NULL "
                f"WHERE {AT_OR_UNDER} AND (reason = ? OR state = 'failed' OR {_IS_VIDEO})",
                [*at_or_under(folder), VIDEO_REASON],
            )

    def digests_under(self, folder: bytes) -> set[bytes]:
        sql = f"SELECT digest FROM files WHERE {AT_OR_UNDER} AND state = 'indexed'"
        return set(self._db.column(sql, at_or_under(folder)))

    def gone(self) -> list[bytes]:
        return self._db.column("SELECT path FROM files WHERE state = 'gone'")

    def unread(self, where: Condition, start: int = 0, count: int = -1) -> list[FileRow]:
        """The files that could not be read, wholly or in part, in order of path."""
        sql = (
            "SELECT path, state, size, modified, changed, digest, coalesce(reason, damage) AS why "
            "FROM files LEFT JOIN inspections USING (digest) "
            f"WHERE why NOT NULL AND state != 'gone' AND {where.sql} ORDER BY path LIMIT ? OFFSET ?"
        )
        return list(map(_file_row, self._db.rows(sql, [*where.parameters, count, start])))

    def failure_of(self, digest: bytes | None) -> FileRow | None:
        sql = "SELECT * FROM files WHERE digest = ? AND reason NOT NULL AND state != 'gone' LIMIT 1"
        return next(map(_file_row, self._db.rows(sql, [digest])), None)

    def readers(self) -> int:
        return int(self._db.value("SELECT value + 0 FROM settings WHERE name = 'readers'") or 1)

    def retry_after_older_readers(self, version: int) -> None:
        """Have the next scan look again at what an older version could not read.

        Also at what it may have paged wrongly, by counting a TIFF's previews.
        """
        if self.readers() >= version:
            return
        with self._db.transaction() as db:
            db.execute(
                """UPDATE files SET size = NULL, modified = NULL, changed = NULL
                WHERE state IN ('failed', 'raw', 'other') OR reason NOT NULL OR digest IN (
                    SELECT digest FROM contents WHERE page > 0 GROUP BY digest
                    HAVING max(page) > count(*) OR 2 * sum(width * (page = 1)) <= max(width)
                )"""
            )
            db.table("settings").insert({"name": "readers", "value": version}, replace=True)

    def adopt_readers(self, version: int) -> None:
        """Lower the recorded version of the readers to that of rows that were merged in."""
        with self._db.transaction() as db:
            sql = "UPDATE settings SET value = min(value + 0, ?) WHERE name = 'readers'"
            db.execute(sql, [version])

    def move(self, old: bytes, new: bytes) -> int:
        """Give a folder's files new paths. Returns how many there are."""
        rows = self.under(old)
        sql = "SELECT * FROM captures WHERE owner >= ? AND owner < ? AND basis NOT NULL"
        captures = self._db.rows(sql, at_or_under(old)[:2])
        with self._db.transaction() as db:
            self.remove(row.path for row in rows)
            for row in rows:
                # What was indexed at the new place is newer knowledge than a gone file's row.
                if row.state != "gone" or not self.at(moved(row.path, old, new)):
                    self.put(row._replace(path=moved(row.path, old, new)))
            for path, *rest in captures:
                sql = f"REPLACE INTO captures VALUES (?{', ?' * len(rest)})"
                db.execute(sql, [moved(path, old, new), *rest])
        return len(rows)

    def scrub(self) -> None:
        """Write the names and places afresh: SQLite leaves old rows in its pages' spare bytes."""
        with self._db.transaction() as db:
            triggers = self._db.rows("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'")
            for name, _ in triggers:
                db.execute(f"DROP TRIGGER {name}")
            for table in ("files", "roots", "places", *FOLDER_SETS, "captures"):
                db.execute(f"CREATE TEMP TABLE kept AS SELECT * FROM {table}")
                db.execute(f"DELETE FROM {table}")
                db.execute(f"INSERT INTO {table} SELECT * FROM kept")
                db.execute("DROP TABLE kept")
            for _, definition in triggers:
                db.execute(definition)

    def without_pictures(self) -> list[bytes]:
        return self._db.column(
            "SELECT path FROM files WHERE state IN ('indexed', 'added') AND NOT EXISTS "
            "(SELECT 1 FROM contents WHERE contents.digest = files.digest)"
        )

    def put(self, row: FileRow) -> None:
        values = [row.path, row.state, *(row.stamp or (None,) * 3), row.digest, row.reason]
        with self._db.transaction() as db:
            self.remove([row.path])  # a REPLACE would not fire the triggers
            db.execute("INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?)", values)

    def put_digests(self, rows: Iterable[FileRow]) -> None:
        """Store the digests of files that hold no picture, unless they have changed since."""
        sql = "UPDATE files SET digest = ? WHERE (path, size, modified, changed) = (?, ?, ?, ?)"
        with self._db.transaction() as db:
            db.conn.executemany(sql, ((row.digest, row.path, *(row.stamp or ())) for row in rows))

    def remove(self, paths: Iterable[bytes]) -> None:
        rows = list(zip(paths))
        with self._db.transaction() as db:
            db.conn.executemany("DELETE FROM files WHERE path = ?", rows)
            db.conn.executemany("DELETE FROM captures WHERE owner = ?", rows)

    def set_gone(self, paths: Iterable[bytes]) -> int:
        """Record that these files have gone. A row stays only as the last trace of a graph.

        Returns how many of these held a picture.
        """
        gone = 0
        with self._db.transaction() as db:
            for path in paths:
                sql = "DELETE FROM files WHERE path = ? AND state NOT IN ('indexed', 'gone')"
                db.execute(sql, [path])
                sql = "UPDATE files SET state = 'gone' WHERE path = ? AND state = 'indexed'"
                db.execute("DELETE FROM captures WHERE owner = ?", [path])
                gone += db.execute(sql, [path]).rowcount
            db.execute(
                "DELETE FROM files WHERE state = 'gone' AND EXISTS "
                "(SELECT 1 FROM contents WHERE contents.digest = files.digest AND live)"
            )
        return gone
