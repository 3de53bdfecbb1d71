"""Walking a folder for files that might be pictures."""

import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field

from index.database import DATABASE_FILE
from index.store import Stamp, stamp_of

# Folders in which systems and photo tools keep thumbnails and deleted files.
SKIPPED_FOLDERS = frozenset(
    [
        b"@eadir",
        b"@__thumb",
        b"@recycle",
        b"#recycle",
        b"$recycle.bin",
        b"__macosx",
        b"lost+found",
        b"system volume information",
    ]
)
SKIPPED_ENDINGS = (b".lrdata",)
_COLLECTION_PARTS = (
    b"thumbnails",
    b"faiss",
    b"writer.lock",
    os.fsencode(DATABASE_FILE),
    os.fsencode(DATABASE_FILE + "-journal"),
)


def canonical(path: str | os.PathLike[str]) -> bytes:
    """The one spelling under which a folder or file is stored."""
    return os.path.realpath(os.fsencode(os.path.expanduser(path)))


def is_inside(path: bytes, folder: bytes) -> bool:
    return path == folder or path.startswith(os.path.join(folder, b""))


def is_online(root: bytes) -> bool:
    """A missing, unreadable or empty root is taken for a drive that is not plugged in."""
    try:
        with os.scandir(root) as entries:
            return any(not entry.name.startswith(b".") for entry in entries)
    except OSError:
        return False


@dataclass
class Walk:
    """One pass over a root. Links that lead out of it are followed, to each folder once."""

    root: bytes
    unreadable: dict[bytes, str] = field(default_factory=dict)  # path, and the reason

    def folders(self) -> Iterator[tuple[bytes, dict[bytes, Stamp]]]:
        """Each folder with its regular files, in a fixed order."""
        waiting, followed = [self.root], [self.root]
        while waiting:
            folder = waiting.pop()
            try:
                with os.scandir(folder) as listing:
                    entries = {
                        entry.name: entry for entry in listing if not entry.name.startswith(b".")
                    }
            except OSError as error:
                self.unreadable[folder] = error.strerror or str(error)
                continue
            if os.fsencode(DATABASE_FILE) in entries:
                entries = {
                    name: entry for name, entry in entries.items() if name not in _COLLECTION_PARTS
                }
            files, below = {}, []
            for name in sorted(entries):
                entry = entries[name]
                try:
                    status = entry.stat()
                except OSError as error:
                    self.unreadable[entry.path] = (
                        "it is a broken link" if entry.is_symlink() else str(error.strerror)
                    )
                    continue
                if entry.is_symlink():
                    target = os.path.realpath(entry.path)
                    if any(is_inside(target, seen) or is_inside(seen, target) for seen in followed):
                        continue
                    followed += [target] if stat.S_ISDIR(status.st_mode) else []
                if stat.S_ISREG(status.st_mode):
                    files[entry.path] = stamp_of(status)
                elif stat.S_ISDIR(status.st_mode) and not _is_skipped(name.lower()):
                    below.append(entry.path)
            waiting += reversed(below)
            yield folder, files


def _is_skipped(name: bytes) -> bool:
    return name in SKIPPED_FOLDERS or name.endswith(SKIPPED_ENDINGS)
