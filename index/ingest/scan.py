"""Walking a folder for files that might be pictures."""

import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field

from index.paths import Stamp, is_inside, is_online, stamp_of
from index.store.layout import own_names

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
        for name in sorted(entries.keys() - own_names(entries)):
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
