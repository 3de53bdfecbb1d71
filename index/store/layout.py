"""A collection's own files: their names, and who may read them."""

import os
import re
import secrets
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

DATABASE_FILE = "contourdb.sqlite"
LOCK_FILE = "writer.lock"
SUSPECTS_FILE = "damaged.txt"
ERASURE_FILE = "erasure.pending"
THUMBNAIL_FOLDER, SHARD_FOLDER = FOLDERS = ("thumbnails", "faiss")

_DATABASE_FILES = [DATABASE_FILE + ending for ending in ("", "-journal", "-wal", "-shm")]
_OWN_NAMES = frozenset(
    map(os.fsencode, (*_DATABASE_FILES, LOCK_FILE, SUSPECTS_FILE, ERASURE_FILE, *FOLDERS))
)
_SHARD_FILE = re.compile(r"([a-z]+-\d+-\d+-[0-9a-f]{8})\.[a-z-]+\.faiss")


def own_names(listing: Container[bytes]) -> frozenset[bytes]:
    """The names that are not the user's, in a folder with this listing."""
    return _OWN_NAMES if os.fsencode(DATABASE_FILE) in listing else frozenset()


def new_shard_name(family: str, first: int, last: int) -> str:
    return f"{family}-{first}-{last}-{secrets.token_hex(4)}"


@dataclass(frozen=True, slots=True)
class Layout:
    folder: Path

    @property
    def database(self) -> Path:
        return self.folder / DATABASE_FILE

    @property
    def lock(self) -> Path:
        return self.folder / LOCK_FILE

    @property
    def write_ahead_log(self) -> Path:
        return self.folder / f"{DATABASE_FILE}-wal"

    @property
    def shared_memory(self) -> Path:
        return self.folder / f"{DATABASE_FILE}-shm"

    @property
    def erasure(self) -> Path:
        """A flag file that exists while removed rows can still be read in the database's files."""
        return self.folder / ERASURE_FILE

    def create(self) -> None:
        """Create the folder and database, owner-only: thumbnails and names are private too."""
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        if not self.database.exists():  # closing a file would free this process's locks on it
            self.database.touch(0o600)

    def mode(self) -> int:
        """The permissions for the other files: whoever may use the database may use them."""
        return self.database.stat().st_mode & 0o666 | 0o600

    def open(self, path: Path, how: str = "wb") -> IO[bytes]:
        """Open one of the collection's files for writing, creating its folders."""
        mode = self.mode()
        for folder in reversed(path.relative_to(self.folder).parents[:-1]):
            (self.folder / folder).mkdir(mode | (mode & 0o444) >> 2, exist_ok=True)
        return open(path, how, opener=lambda name, flags: os.open(name, flags, mode))

    def suspects(self) -> set[int]:
        """The pictures in which damage was seen, for `index` to mend."""
        with suppress(OSError):
            listed = (self.folder / SUSPECTS_FILE).read_bytes()
            return set(map(int, re.findall(rb"\d{1,18}", listed)))
        return set()

    def suspect(self, pictures: Iterable[int], only: bool = False) -> None:
        """Note pictures as damaged; with `only`, in place of those noted before.

        The list is a file and not a table, since a reader takes no lock. It is a hint, which may be
        lost.
        """
        path = self.folder / SUSPECTS_FILE
        with suppress(OSError):
            if only:
                path.unlink(missing_ok=True)
            if fresh := set(pictures) - self.suspects():
                with self.open(path, "ab") as file:
                    file.write(b"".join(b"%d\n" % picture for picture in sorted(fresh)))

    def thumbnail(self, digest: bytes, page: int | None) -> Path:
        name = digest.hex() + (f"-{page}" if page else "")
        return self.folder / THUMBNAIL_FOLDER / name[:2] / f"{name}.jpg"

    def shard_file(self, shard: str, index: str) -> Path:
        return self.folder / SHARD_FOLDER / f"{shard}.{index}.faiss"

    def shard_files(self) -> Iterator[tuple[str, Path]]:
        """Every faiss file that contourdb wrote here, with its shard's name."""
        for path in (self.folder / SHARD_FOLDER).glob("*"):
            if ours := _SHARD_FILE.fullmatch(path.name):
                yield ours[1], path

    def stored_bytes(self) -> int:
        """The size of everything but the thumbnails."""
        total = 0
        for path in (
            self.database,
            self.write_ahead_log,
            *(path for _, path in self.shard_files()),
        ):
            with suppress(FileNotFoundError):  # just merged
                total += path.stat().st_size
        return total
