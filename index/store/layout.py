"""The names of a collection's own files."""

import os
import re
import secrets
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

DATABASE_FILE = "contourdb.sqlite"
LOCK_FILE = "writer.lock"
THUMBNAIL_FOLDER, SHARD_FOLDER = FOLDERS = ("thumbnails", "faiss")

_OWN_NAMES = frozenset(
    map(os.fsencode, (DATABASE_FILE, f"{DATABASE_FILE}-journal", LOCK_FILE, *FOLDERS))
)
_SHARD_FILE = re.compile(r"([a-z]+-\d+-\d+-[0-9a-f]{8})\.[a-z]+\.faiss")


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
        for path in (self.database, *(path for _, path in self.shard_files())):
            with suppress(FileNotFoundError):  # just merged
                total += path.stat().st_size
        return total
