"""A collection's SQLite file: creating, opening and locking it, and explaining its errors."""

import errno
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlite_utils

from index.errors import CollectionError, DamageError

DATABASE_FILE = "contourdb.sqlite"
FORMAT_VERSION = 1
APPLICATION_ID = 0x43444231  # "CDB1"
AT_OR_UNDER = "(path >= ? AND path < ? OR path = ?)"  # takes `bounds_of` a path, then the path
BUSY_SECONDS = 600  # a commit waits this long for readers, such as a backup
WRITER_WAIT_SECONDS = 10  # a second writer waits this long for the first


class Database:
    """One connection, shared by threads in turn.

    The journal is SQLite's default and not WAL, which cannot be read on read-only media.
    """

    def __init__(self, folder: Path, create: bool) -> None:
        self.folder = folder
        self._turn = threading.RLock()
        self._writer = threading.RLock()
        self._writing = False
        self._commits = 0
        with self.plain_errors():
            if create:
                self._check_vacant()
                folder.mkdir(parents=True, exist_ok=True)
            elif not (folder / DATABASE_FILE).is_file():
                raise self._missing()
            self.db = sqlite_utils.Database(
                self.connect("rwc" if create else "rw"), execute_plugins=False
            )
            try:
                self._check_format(create)
            except BaseException:
                self.close()
                raise

    def connect(self, mode: str) -> sqlite3.Connection:
        address = f"{(self.folder / DATABASE_FILE).as_uri()}?mode={mode}"
        return sqlite3.connect(
            address, BUSY_SECONDS, uri=True, isolation_level=None, check_same_thread=False
        )

    def close(self) -> None:
        with self._turn:
            self.db.close()

    def rows(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        with self._turn, self.plain_errors():
            return self.db.execute(sql, parameters).fetchall()

    def column(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        return [row[0] for row in self.rows(sql, parameters)]

    def value(self, sql: str, parameters: Sequence[object] = ()) -> Any:
        """The first column of the first row, or None."""
        return next(iter(self.column(sql, parameters)), None)

    def version(self) -> tuple[int, int]:
        """Changes whenever this or any other connection has committed."""
        return self.value("PRAGMA data_version"), self._commits

    @contextmanager
    def transaction(self) -> Iterator[sqlite_utils.Database]:
        with self.writing(), self._turn, self.plain_errors(), self.db.atomic():
            self._commits += 1
            yield self.db

    @contextmanager
    def writing(self, wait: float | None = None) -> Iterator[None]:
        """Be the collection's one writer. The system frees the lock if the process is killed."""
        import filelock

        wait = WRITER_WAIT_SECONDS if wait is None else wait
        busy = CollectionError(
            f"Something else is writing to the collection at {self.folder}. "
            "Searches work meanwhile; try this again when it has finished."
        )
        if not self._writer.acquire(timeout=wait):
            raise busy
        try:
            if self._writing:
                yield
                return
            lock = filelock.FileLock(self.folder / "writer.lock", timeout=wait)
            with self.plain_errors():
                try:
                    lock.acquire()
                except filelock.Timeout:
                    raise busy from None
            self._writing = True
            try:
                yield
            finally:
                self._writing = False
                lock.release()
        finally:
            self._writer.release()

    @contextmanager
    def plain_errors(self) -> Iterator[None]:
        """Name the cause of a failure to read or write the collection's own files."""
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorname", "").startswith(
                ("SQLITE_CORRUPT", "SQLITE_NOTADB")
            ):
                raise DamageError(
                    f"The database of the collection at {self.folder} is damaged ({error}). "
                    "Restore a backup, or index into a new collection."
                ) from error
            raise CollectionError(self._explain(error)) from error

    def _explain(self, error: Exception) -> str:
        code = getattr(error, "sqlite_errorname", "")
        number = getattr(error, "errno", None)
        where = f"the collection at {self.folder}"
        if code in ("SQLITE_FULL", "SQLITE_IOERR_WRITE") or number in (
            errno.ENOSPC,
            errno.EDQUOT,
            errno.EFBIG,
        ):
            return (
                f"No room to write to {where}: is the disk full? What was stored is sound. "
                "Free some space and run this again."
            )
        if code.startswith("SQLITE_READONLY") or number in (errno.EACCES, errno.EPERM, errno.EROFS):
            return f"Cannot write to {where}: it is read-only."
        if number in (errno.EEXIST, errno.ENOTDIR):
            return (
                f"{self.folder} cannot hold a collection: it is a file, "
                "and a collection is a folder."
            )
        return f"Cannot use {where}: {str(getattr(error, 'strerror', None) or error).rstrip('.')}."

    def _check_vacant(self) -> None:
        """A user's folder with one of our names would be written into, and left out of scans."""
        taken = [name for name in ("thumbnails", "faiss") if (self.folder / name).exists()]
        if taken and not (self.folder / DATABASE_FILE).exists():
            raise CollectionError(
                f"{self.folder} is no collection, yet it has {taken[0]} in it. Choose a new folder."
            )

    def _missing(self) -> CollectionError:
        if self.folder.is_file():
            return CollectionError(f"No collection at {self.folder}: name a folder, not a file.")
        return CollectionError(
            f"No collection at {self.folder}. Create one: contourdb index FOLDER"
        )

    def _check_format(self, create: bool) -> None:
        if not self.value("PRAGMA user_version") and not self.db.table_names():
            if not create:
                raise self._missing()
            self._create_tables()
        version = self.value("PRAGMA user_version")
        if self.value("PRAGMA application_id") != APPLICATION_ID:
            raise CollectionError(f"{self.folder / DATABASE_FILE} is not a contourdb database.")
        if version > FORMAT_VERSION:
            raise CollectionError(
                f"The collection at {self.folder} has format version {version}, and this contourdb "
                f"reads up to version {FORMAT_VERSION}. Upgrade contourdb."
            )

    def _create_tables(self) -> None:
        with self.writing():
            if self.db.table_names():  # another process was first
                return
            self.db.conn.executescript(
                "PRAGMA auto_vacuum = FULL; BEGIN;"
                + Path(__file__).with_name("schema.sql").read_text()
                + f"PRAGMA application_id = {APPLICATION_ID};"
                + f"PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
            )


def bounds_of(folder: bytes) -> tuple[bytes, bytes]:
    """Bounds for `path >= ? AND path < ?` that select everything inside a folder."""
    separator = os.fsencode(os.sep)
    stem = folder.rstrip(separator)
    return stem + separator, stem + bytes([separator[0] + 1])
