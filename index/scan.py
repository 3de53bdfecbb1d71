"""Walking a folder for files that might be pictures."""

import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field

from index.database import DATABASE_FILE
from index.errors import InputError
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
    return spellings(path)[0]


def spellings(path: str | os.PathLike[str]) -> list[bytes]:
    """Resolved, and as given: what is reached through a link is stored under the link's name."""
    if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path):
        raise InputError(f"Expected one path, not {path!r}.")
    given = os.fsencode(os.path.expanduser(path))
    return list(dict.fromkeys([os.path.realpath(given), os.path.abspath(given)]))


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
        waiting, seen = (
            [(self.root, self.root)],
            set(),
        )  # each as it is reached, and as it really is
        while waiting:
            folder, real = waiting.pop()
            if real in seen:
                continue
            seen.add(real)
            files, below = {}, []
            for entry, status in self._entries(folder):
                if stat.S_ISREG(status.st_mode):
                    files[entry.path] = stamp_of(status)
                elif stat.S_ISDIR(status.st_mode) and not _is_skipped(entry.name):
                    target = (
                        os.path.realpath(entry.path)
                        if entry.is_symlink()
                        else os.path.join(real, entry.name)
                    )
                    below.append((entry.path, target))
            waiting += reversed(below)
            yield folder, files

    def _entries(self, folder: bytes) -> Iterator[tuple[os.DirEntry[bytes], os.stat_result]]:
        try:
            with os.scandir(folder) as listing:
                entries = {
                    entry.name: entry for entry in listing if not entry.name.startswith(b".")
                }
        except OSError as error:
            self.unreadable[folder] = error.strerror or str(error)
            return
        own = _COLLECTION_PARTS if os.fsencode(DATABASE_FILE) in entries else ()
        for name in sorted(entries.keys() - own):
            entry = entries[name]
            try:
                status = entry.stat()
            except OSError as error:
                reason = "it is a broken link" if entry.is_symlink() else str(error.strerror)
                self.unreadable[entry.path] = reason
                continue
            if not entry.is_symlink() or self._follows(entry.path, stat.S_ISDIR(status.st_mode)):
                yield entry, status

    def _follows(self, link: bytes, to_folder: bool) -> bool:
        """Not to where the walk goes anyway, nor above the root, nor to an unplugged drive."""
        target = os.path.realpath(link)
        steps = target[len(self.root) :].split(os.fsencode(os.sep))
        if is_inside(self.root, target) or (
            is_inside(target, self.root) and not any(map(_is_skipped, steps))
        ):
            return False
        if to_folder and not is_online(target):
            self.unreadable[link] = "it leads to an empty or unreadable folder"
            return False
        return True


def _is_skipped(name: bytes) -> bool:
    name = name.lower()
    return name.startswith(b".") or name in SKIPPED_FOLDERS or name.endswith(SKIPPED_ENDINGS)
