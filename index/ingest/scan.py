"""Walking a folder for files that might be pictures."""

import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import filterfalse

from index.filesystems import Place, place_of
from index.paths import Stamp, is_inside, is_online, stamp_of
from index.store.layout import own_names

# What systems and photo tools leave in folders, and make again.
_SYSTEM_FILES = re.compile(
    rb"@eadir|@__thumb|__macosx|system volume information|(eh)?thumbs\.db|desktop\.ini|.*\.lrdata"
    rb"|\.(_.*|ds_store|localized|spotlight-v100|fseventsd|temporaryitems|thumbnails)",
    re.IGNORECASE | re.DOTALL,
)
_TRASH = re.compile(rb"[@#]recycle|\$recycle\.bin|lost\+found|\.trash(es|-\d+)?", re.IGNORECASE)
_NOT_INDEXED = re.compile(
    rb"\..*|%s|%s" % (_SYSTEM_FILES.pattern, _TRASH.pattern), _SYSTEM_FILES.flags
)


def is_system_file(name: bytes) -> bool:
    return _SYSTEM_FILES.fullmatch(name) is not None


def is_trash(name: bytes) -> bool:
    return _TRASH.fullmatch(name) is not None


def _is_not_indexed(name: bytes) -> bool:
    return _NOT_INDEXED.fullmatch(name) is not None


@dataclass
class Walk:
    """One pass over a root. Links that lead out of it are followed, to each folder once."""

    root: bytes
    skips: Callable[[bytes], bool] = _is_not_indexed  # by the name of a file or folder
    collection: bytes | None = None  # the collection whose own files are skipped; by default, all
    unreadable: dict[bytes, str] = field(default_factory=dict)  # path, and the reason
    places: dict[bytes, Place] = field(default_factory=dict)  # for a link to a file, its folder's
    empty: set[bytes] = field(default_factory=set)  # folders
    broken: set[bytes] = field(default_factory=set)  # links

    def folders(self) -> Iterator[tuple[bytes, dict[bytes, Stamp]]]:
        """Each folder with its regular files, in a fixed order."""
        # Each folder's path as reached, its real path, and the device of the folder that lists it.
        waiting: list[tuple[bytes, bytes, int | None]] = [(self.root, self.root, None)]
        seen = set()
        while waiting:
            folder, real, outer = waiting.pop()
            if real in seen:
                continue
            seen.add(real)
            files, below, device = {}, [], self._note_place(folder, folder, outer)
            for entry, status in self._entries(folder):
                target = os.path.realpath(entry.path) if entry.is_symlink() else None
                if stat.S_ISREG(status.st_mode):
                    files[entry.path] = stamp_of(status)
                    if target:
                        self._note_place(entry.path, os.path.dirname(target), device)
                elif stat.S_ISDIR(status.st_mode):
                    below.append((entry.path, target or os.path.join(real, entry.name), device))
            waiting += reversed(below)
            yield folder, files

    def _note_place(self, path: bytes, folder: bytes, outer: int | None) -> int | None:
        """Record the identity of `folder` under `path`. Returns the folder's device."""
        with suppress(OSError):
            self.places[path] = place_of(folder, status := os.stat(folder), outer)
            return status.st_dev
        return None

    def _entries(self, folder: bytes) -> Iterator[tuple[os.DirEntry[bytes], os.stat_result]]:
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError as error:
            self.unreadable[folder] = error.strerror or str(error)
            return
        if all(name.startswith(b".") for name in entries):
            self.empty.add(folder)
        own = own_names(entries) if self.collection in (None, folder) else frozenset()
        for name in filterfalse(self.skips, sorted(entries.keys() - own)):
            entry = entries[name]
            try:
                status = entry.stat()
            except OSError as error:
                broken = entry.is_symlink() and isinstance(error, FileNotFoundError)
                self.unreadable[entry.path] = (
                    "it is a broken link" if broken else str(error.strerror)
                )
                self.broken |= {entry.path} if broken else set()
                continue
            if not entry.is_symlink() or self._follows(entry.path, stat.S_ISDIR(status.st_mode)):
                yield entry, status

    def _follows(self, link: bytes, to_folder: bool) -> bool:
        """Whether to follow a symbolic link.

        It is not followed to where the walk goes anyway, above the root, or to an unplugged drive.
        """
        target = os.path.realpath(link)
        steps = target[len(self.root) :].split(os.fsencode(os.sep))
        if is_inside(self.root, target) or (
            is_inside(target, self.root) and not any(map(self.skips, steps))
        ):
            return False
        if to_folder and not is_online(target):
            self.unreadable[link] = "it leads to an empty or unreadable folder"
            return False
        return True
