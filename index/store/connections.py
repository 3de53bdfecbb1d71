"""Connecting to SQLite in the way that is safe where the file lies.

On a local disk it keeps a write-ahead log, so that readers and the writer never wait for each
other. That needs shared memory and a writable folder. So on a network share it has the rollback
journal. In a read-only folder or on a full disk it is read without locks, and opened again
whenever it changes.
"""

import os
import sqlite3
from contextlib import closing
from pathlib import PurePath
from urllib.parse import quote

from index.filesystems import is_shared
from index.paths import stamp_of
from index.store.layout import Layout
from index.store.selection import add_functions

BUSY_SECONDS = 600  # on a share, a commit waits this long for readers
STEPS_A_SIGNAL = 50_000  # of SQLite's program, between chances for Ctrl-C
LOG_BYTES = 64_000_000  # to which the log shrinks after a slow reader has let it grow


def uri(path: PurePath) -> str:
    """A file URI with no host, which SQLite would refuse: a Windows share goes in the path."""
    posix = path.as_posix()
    root = "" if posix.startswith("/") else "/"
    return f"file://{root}{quote(os.fsencode(posix), '/:')}"


def connect(address: str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        address, timeout=BUSY_SECONDS, uri=True, isolation_level=None, check_same_thread=False
    )
    connection.set_progress_handler(lambda: None, STEPS_A_SIGNAL)  # Python runs its handlers here
    connection.execute("PRAGMA secure_delete = ON")
    add_functions(connection)
    return connection


def raise_if_interrupted(error: Exception) -> None:
    """Raise KeyboardInterrupt for an interrupted statement, since sqlite3 swallows the original."""
    if getattr(error, "sqlite_errorname", "") == "SQLITE_INTERRUPT":
        raise KeyboardInterrupt from None


class Access:
    """How one collection's file may be reached."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._shared = layout, is_shared(layout.folder)
        self._writable = all(os.access(path, os.W_OK) for path in (layout.folder, layout.database))
        self._no_shared_memory = False  # the file for its shared memory cannot be made

    def connect(self, mode: str) -> sqlite3.Connection:
        return self.prepared(connect(self.address(mode)))

    def prepared(self, connection: sqlite3.Connection) -> sqlite3.Connection:
        """Set up a connection to `address`. Without shared memory, it keeps its own log index."""
        if self._no_shared_memory:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        return connection

    def open(self) -> sqlite3.Connection:
        """The first connection, which finds out how the later ones must be made."""
        self._no_shared_memory, connection = False, None
        try:
            (connection := self.connect("rw")).execute("PRAGMA user_version")
        except sqlite3.OperationalError as error:
            if connection:
                connection.close()
            unmade = error.sqlite_errorname == "SQLITE_CANTOPEN" and self._is_shm_file_missing()
            if not (unmade or error.sqlite_errorname.startswith("SQLITE_IOERR_SHM")):
                raise
            self._no_shared_memory = True
            # Without locks, closing deletes a log that holds no commit. Now, no writer has it open.
            with closing(self.connect("ro")) as unlocked:
                unlocked.execute("PRAGMA user_version")
            return self.connect("ro")
        return connection

    @property
    def lacks_shared_memory(self) -> bool:
        return self._no_shared_memory

    def _is_shm_file_missing(self) -> bool:
        return os.access(self._layout.database, os.R_OK) and not self._layout.shared_memory.exists()

    def file_state(self) -> object:
        """A value that changes whenever a connection must be opened again."""
        if self._no_shared_memory:
            files = self._layout.database, self._layout.write_ahead_log
            return [stamp_of(path.stat()) for path in files if path.exists()]
        if self._writable and not self._shared:
            return None
        logging = self._layout.write_ahead_log.exists()
        return logging, self._writable or stamp_of(self._layout.database.stat())

    def address(self, mode: str) -> str:
        address, logging = uri(self._layout.database), self._layout.write_ahead_log.exists()
        if self._no_shared_memory:
            unlocked = "win32-none" if os.name == "nt" else "unix-none"
            return f"{address}?mode=ro&" + (f"vfs={unlocked}" if logging else "immutable=1")
        if self._writable:
            if self._shared and self._is_in_wal_mode():
                self._leave_wal_mode(address)
            return f"{address}?mode={mode}"
        immutable = self._is_in_wal_mode() and (self._shared or not logging)
        return f"{address}?mode=ro" + ("&immutable=1" if immutable else "")

    def _is_in_wal_mode(self) -> bool:
        """Whether the file is in WAL mode.

        SQLite is asked, since opening and closing the file here would free this process's locks.
        """
        address = f"{uri(self._layout.database)}?mode=ro&nolock=1"
        with closing(sqlite3.connect(address, uri=True)) as unlocked:
            try:
                unlocked.execute("PRAGMA user_version")
            except sqlite3.OperationalError as error:  # a log cannot be opened without locks
                return error.sqlite_errorname == "SQLITE_CANTOPEN"
        return False

    def _leave_wal_mode(self, address: str) -> None:
        """Switch from WAL to the rollback journal, without using shared memory.

        SQLite refuses while another machine has the log open.
        """
        with closing(sqlite3.connect(f"{address}?mode=rw", timeout=2, uri=True)) as alone:
            alone.execute("PRAGMA locking_mode = EXCLUSIVE")
            alone.execute("PRAGMA journal_mode = DELETE")

    def prepare_to_write(self, connection: sqlite3.Connection) -> None:
        if not self._shared:
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute(f"PRAGMA journal_size_limit = {LOG_BYTES}")


def empty_log(connection: sqlite3.Connection, seconds: float) -> bool:
    """Checkpoint and truncate the write-ahead log, and return whether that worked.

    It fails while a reader that began before the last commit still needs the log.
    """
    connection.execute(f"PRAGMA busy_timeout = {round(seconds * 1000)}")
    try:
        return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    finally:
        connection.execute(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000}")
