"""Paths as they are stored, and what tells one file from another."""

import hashlib
import io
import os
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from index.errors import InputError

DIGEST_BYTES = 16
LONGEST_PATH = 32_767  # characters, as on Windows; other systems allow fewer

Stamp = tuple[int, int, int]  # a file's size, and when it was modified and last changed, in ns


def canonical(path: str | os.PathLike[str]) -> bytes:
    """The one spelling under which a folder or file is stored."""
    return spellings(path)[0]


def spellings(path: str | os.PathLike[str]) -> list[bytes]:
    """A path resolved, and as given: what is reached through a link is stored under its name."""
    if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path):
        raise InputError(f"Expected one path, not {path!r}.")
    if len(os.fspath(path)) > LONGEST_PATH:
        raise InputError(f"A path may have at most {LONGEST_PATH:,} characters.")
    given = os.fsencode(_as_on_disk(os.path.expanduser(path)))
    steps = Path(os.fsdecode(given)).parts
    for before in (Path(*steps[:i]) for i, step in enumerate(steps) if step == os.pardir):
        if not os.path.isdir(before):  # resolving would pass over it, and name the folder above
            raise InputError(f"{os.fspath(path)} does not exist: there is no folder {before}.")
    return list(dict.fromkeys([os.path.realpath(given), os.path.abspath(given)]))


def _as_on_disk(path: str) -> str:
    """The path with its accents encoded as they are on disk.

    An accent is one character as people type it, and two as macOS writes it in a name.
    """
    if path.isascii() or os.path.lexists(path):
        return path
    found, composed = "", partial(unicodedata.normalize, "NFC")
    for name in Path(path).parts:
        with suppress(OSError):
            if not os.path.lexists(os.path.join(found, name)):
                listed = os.listdir(found or os.curdir)
                name = next((one for one in listed if composed(one) == composed(name)), name)
        found = os.path.join(found, name)
    return found


def is_inside(path: bytes, folder: bytes) -> bool:
    return path == folder or path.startswith(os.path.join(folder, b""))


def moved(path: bytes, old: bytes, new: bytes) -> bytes:
    """Where a path is once the folder `old` has become `new`."""
    return os.path.normpath(os.path.join(new, os.path.relpath(path, old)))


def resolved(path: bytes, real: Callable[[bytes], bytes]) -> bytes:
    """A file's real path. `real` is a cached `realpath`, mostly asked about folders."""
    folder, name = os.path.split(path)
    return real(path) if os.path.islink(path) else os.path.join(real(folder), name)


def above(paths: Iterable[bytes]) -> set[bytes]:
    """Every folder that holds any of these, however far down."""
    folders: set[bytes] = set()
    for path in paths:
        while (path := os.path.dirname(path)) not in folders:
            folders.add(path)
    return folders


def is_online(root: bytes) -> bool:
    """Whether a root can be reached. A missing, unreadable or empty one counts as unplugged."""
    try:
        with os.scandir(root) as entries:
            return any(not entry.name.startswith(b".") for entry in entries)
    except OSError:
        return False


def stamp_of(status: os.stat_result) -> Stamp:
    """A file's size, modification time and change time.

    The change time gives away a new file that was given an old one's size and date.
    """
    # A broken clock can date a file past what SQLite's integers hold.
    return status.st_size, status.st_mtime_ns % 2**63, status.st_ctime_ns % 2**63


def as_path(path: str | os.PathLike[str]) -> Path:
    return Path(os.fsdecode(canonical(path)))


def digest_of(*parts: bytes | memoryview) -> bytes:
    return file_digest(io.BytesIO(b"".join(parts)))


def file_digest(file: io.BytesIO | io.BufferedReader) -> bytes:
    return hashlib.file_digest(file, "sha256").digest()[:DIGEST_BYTES]


def checked_folder(folder: str | os.PathLike[str], known: Sequence[bytes] = ()) -> bytes:
    """A folder's stored path. One that is known may be missing: it is then offline."""
    path = canonical(folder)
    if not os.fspath(folder) or (path not in known and not os.path.isdir(path)):
        problem = (
            "is a file: name the folder that holds it" if os.path.isfile(path) else "does not exist"
        )
        raise InputError(f"Cannot index {os.fspath(folder)}: it {problem}.")
    return path
