"""A collection's SQLite file: creating, opening and locking it, and explaining its errors."""

import errno
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphs.codebook import boundaries_identity, codebook_identity
from index.errors import CollectionError, DamageError, raise_if_machine
from index.progress import Progress, log, quiet
from index.store.clauses import AT_OR_UNDER, at_or_under
from index.store.connections import Access, connect, empty_log, raise_if_interrupted, uri
from index.store.layout import FOLDERS, Layout
from index.store.migrations import FORMAT_VERSION, build_overlay, format_version, migrate

if TYPE_CHECKING:
    import sqlite_utils

APPLICATION_ID = 0x43444231  # "CDB1"
PAGES_A_STEP = 4096  # of a backup
WRITER_WAIT_SECONDS = 10  # a second writer waits this long for the first
ERASURE_WAIT_SECONDS = 2  # `remove` waits this long for readers to finish


class Database:
    """One connection, shared by threads in turn.

    A file in an older format is read as it is, and migrated by the first write.
    """

    def __init__(self, folder: Path, create: bool) -> None:
        self.folder, self.layout = folder, Layout(folder)
        self._lock = threading.RLock()
        self._writer = threading.RLock()
        self._writing = False
        self._commits = 0
        self._format = 0  # of the file, when it was last looked at
        self._overlay: tuple[int, sqlite3.Connection] | None = None  # and the file's data_version
        with self.plain_errors():
            if create:
                self._check_vacant()
                self.layout.create()
            elif not self.layout.database.is_file():
                raise self._missing()
            self._access = Access(self.layout)
            self._open()
            try:
                self._check_format(create)
            except BaseException:
                self.close()
                raise
        self.finish_erasing()
        if not self.has_current_boundaries():
            log.warning("%s", self._stale_boundaries())

    def _open(self) -> None:
        self._file = self._access.open()
        self.__dict__.pop("_db", None)
        self._file_state = self._access.file_state()

    @cached_property
    def _db(self) -> sqlite_utils.Database:
        """The connection in sqlite-utils, for writing.

        It is imported late, since that would take a quarter of the time of a command that reads.
        """
        import sqlite_utils

        return sqlite_utils.Database(self._file, execute_plugins=False)

    def _keep_current(self, to_write: bool = False) -> None:
        """Open the file again if the way to reach it has changed.

        Before a write, also if the disk was full, since it may have room by now.
        """
        changed = self._file_state != self._access.file_state()
        if not self._file.in_transaction and (
            changed or (to_write and self._access.lacks_shared_memory)
        ):
            self.close()
            self._commits += 1
            self._open()

    def connect(self, mode: str) -> sqlite3.Connection:
        """A new connection to the file as it is, whatever its format."""
        with self._lock:
            if self._access.lacks_shared_memory:
                self._keep_current()
            return self._access.connect(mode)

    def reader(self) -> sqlite3.Connection:
        """A connection of the caller's own, that reads the file in the newest format."""
        if self.format() == FORMAT_VERSION:
            return self.connect("ro")
        build_overlay(
            scratch := self._access.prepared(connect(":memory:")), self._access.address("ro")
        )
        return scratch

    def format(self) -> int:
        with self._lock, self.plain_errors():
            return format_version(self._file)

    def _reading(self) -> sqlite3.Connection:
        """The connection to read from: the file's, or a migrated overlay if its format is old."""
        self._keep_current()
        if self._format < FORMAT_VERSION and self._overlay_version() != self._data_version():
            self._drop_overlay()
            self._format = format_version(self._file)  # another process may have migrated it
            if self._format < FORMAT_VERSION:
                self._overlay = self._data_version(), self.reader()
        return self._overlay[1] if self._overlay else self._file

    def _overlay_version(self) -> int | None:
        return self._overlay[0] if self._overlay else None

    def _data_version(self) -> int:
        return int(self._file.execute("PRAGMA data_version").fetchone()[0])

    def _drop_overlay(self) -> None:
        if self._overlay:
            self._overlay[1].close()
        self._overlay = None

    def close(self) -> None:
        with self._lock:
            self._drop_overlay()
            self.finish_erasing()
            self._file.close()

    def rows(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        with self._lock, self.plain_errors():
            return self._reading().execute(sql, parameters).fetchall()

    def column(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        return [row[0] for row in self.rows(sql, parameters)]

    def value(self, sql: str, parameters: Sequence[object] = ()) -> Any:
        """The first column of the first row, or None."""
        return next(iter(self.column(sql, parameters)), None)

    def take_paths(self, table: str, folder: bytes) -> list[bytes]:
        """Delete a table's rows at or under a folder. Returns their paths."""
        rows = f"FROM {table} WHERE {AT_OR_UNDER}"
        with self.transaction() as db:
            paths = self.column(f"SELECT path {rows}", at_or_under(folder))
            db.execute(f"DELETE {rows}", at_or_under(folder))
        return paths

    def has_current_boundaries(self) -> bool:
        stored = self.value("SELECT value FROM settings WHERE name = 'boundaries'")
        return bool(stored == boundaries_identity())

    def require_current_boundaries(self) -> None:
        """Raise CollectionError if other boundary networks made the stored graphs.

        Call it before adding or exporting graphs: the output of two networks must not mix.
        """
        if not self.has_current_boundaries():
            raise CollectionError(self._stale_boundaries())

    def set_current_boundaries(self) -> None:
        with self.transaction() as db:
            db.table("settings").update("boundaries", {"value": boundaries_identity()})

    def _stale_boundaries(self) -> str:
        return (
            f"The collection at {self.folder} holds the output of other boundary networks than "
            "this contourdb's. `contourdb rebuild` works it out again, without the originals."
        )

    def version(self) -> tuple[int, int]:
        """A value that changes whenever this or any other connection has committed."""
        with self._lock, self.plain_errors():
            self._keep_current()
            self.finish_erasing()
            return self._data_version(), self._commits

    def integrity_problems(self) -> list[str]:
        return [line for line in self.column("PRAGMA integrity_check") if line != "ok"]

    def copy_to(self, target: Path) -> None:
        """Copy the database as it stands at one moment."""
        with closing(self.connect("ro")) as source, closing(connect(uri(target))) as copy:
            source.execute("BEGIN")
            format_version(source)  # from this read on, it sees no later commit
            source.backup(copy, pages=PAGES_A_STEP, progress=lambda *_: None)  # for Ctrl-C

    def erase_history(self) -> bool:
        """Empty the write-ahead log: until then, it and the file hold earlier versions of pages.

        Returns whether that is done. If not, whichever process comes next does it.
        """
        with self._lock, self.plain_errors():
            self.layout.open(self.layout.erasure).close()
            return self.finish_erasing(ERASURE_WAIT_SECONDS)

    def finish_erasing(self, seconds: float = 0) -> bool:
        with self._lock, suppress(OSError, sqlite3.Error):  # such as where it is read-only
            locks = not self._access.lacks_shared_memory
            if locks and self.layout.erasure.exists() and empty_log(self._file, seconds):
                self.layout.erasure.unlink()
        return not self.layout.erasure.exists()

    @contextmanager
    def transaction(self) -> Iterator[sqlite_utils.Database]:
        with self.writing(), self._lock, self.plain_errors(), self._db.atomic():
            self._commits += 1
            yield self._db

    @contextmanager
    def writing(self, progress: Progress = quiet, wait: float | None = None) -> Iterator[None]:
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
            with self.plain_errors():
                lock = filelock.FileLock(self.layout.lock, wait, self.layout.mode())
                try:
                    lock.acquire()
                except filelock.Timeout:
                    raise busy from None
            self._writing = True
            try:
                with self._lock, self.plain_errors():
                    self._keep_current(to_write=True)
                    if self._access.lacks_shared_memory:
                        raise OSError(errno.ENOSPC, "no room for its shared memory")
                    if self._format:
                        self._access.prepare_to_write(self._file)
                self._upgrade(progress)
                yield
            finally:
                self._writing = False
                lock.release()
        finally:
            self._writer.release()

    def _upgrade(self, progress: Progress) -> None:
        if 0 < self._format < FORMAT_VERSION:
            with self._lock, self.plain_errors():
                self._drop_overlay()
                migrate(self._file, progress)
                self._format = format_version(self._file)
            log.warning("Upgraded the collection to format %d.", self._format)

    @contextmanager
    def plain_errors(self) -> Iterator[None]:
        """Name the cause of a failure to read or write the collection's own files."""
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise_if_interrupted(error)
            if isinstance(error, OSError):
                raise_if_machine(error)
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
        if code in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE") or number in (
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
        if code.startswith("SQLITE_BUSY"):
            return (
                f"Cannot use {where}: another program keeps it locked. On a network share, "
                "it must not be open on the machine that holds the disk."
            )
        if code.startswith("SQLITE_CANTOPEN"):
            return f"Cannot open {where}: is it another user's, or are too many files open?"
        if number in (errno.EEXIST, errno.ENOTDIR):
            return (
                f"{self.folder} cannot hold a collection: it is a file, "
                "and a collection is a folder."
            )
        return f"Cannot use {where}: {str(getattr(error, 'strerror', None) or error).rstrip('.')}."

    def _check_vacant(self) -> None:
        """Refuse to create a collection in a folder that already has one of our subfolders' names.

        The user's subfolder would be written into, and left out of scans.
        """
        taken = [name for name in FOLDERS if (self.folder / name).exists()]
        if taken and not self.layout.database.exists():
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
        self._format = format_version(self._file)
        if not self._format and not self._db.table_names():
            if any((self.folder / name).exists() for name in FOLDERS):
                self._check_not_emptied()
            elif not create:  # its first `index` was stopped before it had stored anything
                raise self._missing()
            self._create_tables()
            self._format = format_version(self._file)
        if not self._format or self._file.execute("PRAGMA application_id").fetchone() != (
            APPLICATION_ID,
        ):
            raise CollectionError(f"{self.layout.database} is not a contourdb database.")
        if self._format > FORMAT_VERSION:
            raise CollectionError(
                f"The collection at {self.folder} has format version {self._format}, and this "
                f"contourdb reads up to version {FORMAT_VERSION}. Upgrade contourdb."
            )
        if self.value("SELECT value FROM settings WHERE name = 'codebook'") != codebook_identity():
            raise CollectionError(
                f"The collection at {self.folder} was made with another codebook than this "
                "contourdb's, so its graphs cannot be compared with new ones. "
                "Use the contourdb that made it, or index into a new collection."
            )

    def _check_not_emptied(self) -> None:
        if not format_version(self._file):  # else another process has just made it
            raise DamageError(
                f"The database of the collection at {self.folder} is damaged: it is empty. "
                "Restore a backup, or index into a new collection."
            )

    def _create_tables(self) -> None:
        with self.writing():
            if self._db.table_names():  # another process was first
                return
            self._file.executescript(
                "PRAGMA auto_vacuum = FULL; BEGIN;"
                + Path(__file__).with_name("schema.sql").read_text()
                + f"INSERT INTO settings VALUES ('codebook', '{codebook_identity()}');"
                + f"INSERT INTO settings VALUES ('boundaries', '{boundaries_identity()}');"
                + f"PRAGMA application_id = {APPLICATION_ID};"
                + f"PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
            )
            self._access.prepare_to_write(self._file)


@dataclass(frozen=True, slots=True)
class Tables:
    """The statements about one part of a database."""

    _db: Database
