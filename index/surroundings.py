"""A file's context on disk: its companion files, its other paths, and the library it is in."""

import os
import re
import unicodedata
from collections import defaultdict
from contextlib import suppress
from functools import cache

from index.decoding.formats import PICTURE_SUFFIXES, VIDEO_SUFFIXES, suffix_of
from index.filesystems import is_card

TAKEOUT_NAME = 46  # characters to which Google Takeout cuts the name of a picture's JSON
# IMG.jpg(1).json is that of IMG(1).jpg.
_TAKEOUT_NUMBER = re.compile(r"(\.[a-z]\w*)(\.[a-z-]*)?(\(\d+\))\.json$")

# Folders in which another program keeps its files, and expects to find them again.
_LIBRARY = re.compile(
    rb"[^/\\](?:\.\w*(?:library|catalog|bundle)|\.lrdata|\.cosessiondb|\.app|\.imovieproj"
    rb"|Photo Library|Photo Booth Library)[/\\]",
    re.IGNORECASE,
)


def is_in_library(path: bytes) -> bool:
    return any(_LIBRARY.search(spelling) for spelling in (path, os.path.realpath(path)))


class FileSet:
    """A set of files in which each counts once, however many paths lead to it.

    Links, bind mounts, overlays and shares all give one file further paths.
    """

    def __init__(self) -> None:
        self._by_stamp = defaultdict[tuple[int, ...], list[tuple[bytes, os.stat_result]]](list)

    def add(self, path: bytes) -> bool:
        """Add the file at this path, and return whether it is new to the set. Raises OSError."""
        status = os.stat(path)
        if fresh := not self._has(path, status):
            self._by_stamp[_stamp(status)].append((path, status))
        return fresh

    def __contains__(self, path: bytes) -> bool:
        return self._has(path, os.stat(path))

    def _has(self, path: bytes, status: os.stat_result) -> bool:
        """Whether the set has this file, under any path.

        No copy can be given another file's change time, so a match on another device is the same
        file.

        Cards keep no such time.
        """
        for other, theirs in self._by_stamp.get(_stamp(status), ()):
            if status.st_dev != theirs.st_dev:
                same = not (is_card(path) and is_card(other))
            elif status.st_ino:
                same = status.st_ino == theirs.st_ino
            else:  # some file systems give every file the number 0
                same = os.path.realpath(path) == os.path.realpath(other)
            if same:
                return True
        return False


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    """A file's size and times, to the microsecond, since network shares round the times."""
    return status.st_size, status.st_mtime_ns // 1000, status.st_ctime_ns // 1000


class Companions:
    """Finds the other files that are named after a picture: sidecars, videos, labels and so on.

    It lists each folder once.
    """

    def __init__(self) -> None:
        self._by_name = cache(_companions_by_name)

    def of(self, path: bytes) -> list[bytes]:
        folder, name = os.path.split(path)
        found = self._by_name(folder)
        others = {one for short in _names(name) for one in found.get(short, ())} - {name}
        if suffix_of(name) in VIDEO_SUFFIXES:  # each video stands alone, as each picture does
            others = {one for one in others if suffix_of(one) not in VIDEO_SUFFIXES}
        return [os.path.join(folder, one) for one in sorted(others)]


def folded(name: bytes) -> str:
    return unicodedata.normalize("NFC", os.fsdecode(name)).casefold()


def _names(picture: bytes) -> set[str]:
    """The names by which other files refer to a picture: whole, without suffix, cut by Takeout."""
    name = folded(picture)
    return {name, os.path.splitext(name)[0], name[:TAKEOUT_NAME]}


def _companions_by_name(folder: bytes) -> dict[str, list[bytes]]:
    """A folder's files that are not pictures, by the picture name that each belongs to.

    Each goes with the longest name that its own starts with, up to a break between words.

    So IMG.xmp belongs to IMG.jpg and to IMG.cr3, and IMG.jpg.xmp to the first alone.
    """
    names, others, found = set[str](), [], defaultdict[str, list[bytes]](list)
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if os.path.splitext(folded(entry.name))[1] in PICTURE_SUFFIXES:
                names |= _names(entry.name)
            elif not entry.is_dir():
                others.append(entry.name)
    for other in others:
        name = _TAKEOUT_NUMBER.sub(r"\3\1\2.json", folded(other))
        starts = [name[: gap.start()] for gap in re.finditer(r"[\W_]", name)]
        longest = max(map(len, names.intersection(starts)), default=0)
        for start in starts:  # a longer one may be that of a picture with an unusual suffix
            if len(start) >= longest:
                found[start].append(other)
    return found
