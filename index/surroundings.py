"""What stands about a file on its disk: its companions, its other paths, and its library."""

import os
import re
import unicodedata
from collections import defaultdict
from contextlib import suppress
from functools import cache

from index.decoding.formats import PICTURE_SUFFIXES
from index.filesystems import is_card

TAKEOUT_NAME = 46  # characters to which Google Takeout cuts the name of a picture's JSON

# Folders in which another program keeps its files, and expects to find them again.
_LIBRARY = re.compile(
    rb"[^/\\](?:\.\w*(?:library|catalog|bundle)|\.lrdata|\.cosessiondb|\.app|\.imovieproj"
    rb"|Photo Library|Photo Booth Library)[/\\]",
    re.IGNORECASE,
)


def is_in_library(path: bytes) -> bool:
    return any(_LIBRARY.search(spelling) for spelling in (path, os.path.realpath(path)))


class Sightings:
    """Tells files from further paths to one file: links, bind mounts, overlays and shares."""

    def __init__(self) -> None:
        self._by_stamp = defaultdict[tuple[int, ...], list[tuple[bytes, os.stat_result]]](list)

    def add(self, path: bytes) -> bool:
        """Returns whether its file is a new one. Raises OSError."""
        status = os.stat(path)
        if fresh := not self._has(path, status):
            self._by_stamp[_stamp(status)].append((path, status))
        return fresh

    def __contains__(self, path: bytes) -> bool:
        return self._has(path, os.stat(path))

    def _has(self, path: bytes, status: os.stat_result) -> bool:
        """No copy can be given another file's change time, so one on another device is that file.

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
    """To the microsecond, since shares round the times."""
    return status.st_size, status.st_mtime_ns // 1000, status.st_ctime_ns // 1000


class Companions:
    """The files that are named after a picture and are none: sidecars, videos, labels and so on.

    It lists each folder once.
    """

    def __init__(self) -> None:
        self._listing = cache(_others_by_start)

    def of(self, path: bytes) -> list[bytes]:
        folder, name = os.path.split(path)
        folded = _folded(name)
        return [
            os.path.join(folder, other)
            for start in {_start(folded), _start(folded[:TAKEOUT_NAME])}
            for other in self._listing(folder).get(start, ())
            if _belongs(_folded(other), folded)
        ]


def _folded(name: bytes) -> str:
    return unicodedata.normalize("NFC", os.fsdecode(name)).casefold()


def _start(name: str) -> str:
    """What a picture's name and its companions' have in common."""
    return re.split(r"[.(]", name, maxsplit=1)[0]


def _others_by_start(folder: bytes) -> dict[str, list[bytes]]:
    others = defaultdict[str, list[bytes]](list)
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            name = _folded(entry.name)
            if os.path.splitext(name)[1] not in PICTURE_SUFFIXES and not entry.is_dir():
                others[_start(name)].append(entry.name)
    return others


def _belongs(other: str, name: str) -> bool:
    """IMG.xmp belongs to IMG.jpg and to IMG.cr3, and IMG.jpg.xmp to the first alone."""
    stem, suffix = os.path.splitext(name)
    if takeout := re.fullmatch(r"(.*?)(\(\d+\))?\.json", other):  # IMG.jpg(1).json, of IMG(1).jpg
        start, number = takeout[1], takeout[2] or ""
        whole = stem.removesuffix(number) + suffix
        cut = len(start) >= TAKEOUT_NAME and whole.startswith(start)
        if stem.endswith(number) and (cut or start.startswith(whole)):
            return True
    if other.startswith(f"{name}."):
        return True
    endings = re.split(r"[.(]", other.removeprefix(stem))
    return other.startswith(f"{stem}.") and not any(
        f".{one}" in PICTURE_SUFFIXES for one in endings
    )
