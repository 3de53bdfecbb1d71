"""What the lists of groups and of motifs share: their pages, and noticing changed files."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends
from fastapi import Query as Parameter

from index.paths import Stamp, stamp_of
from index.store.holdings import Holding
from retrieval.web.service import Count, Start

MOST_WATCHED = 2000  # files; more are sampled, since a network drive takes a millisecond for each
MORE = 5  # times as many of its pictures are shown for each time that `more` names an entry


@dataclass(frozen=True, slots=True)
class _Page:
    start: Start = 0
    count: Count = 30
    most: Start = 0
    more: Annotated[list[str] | None, Parameter(max_length=1000)] = None

    def of[Entry](self, entries: list[Entry]) -> list[Entry]:
        return entries[self.start : self.start + self.count]

    def first[Member](self, key: str, members: list[Member]) -> list[Member]:
        """Those that are shown of the entry with this key."""
        return members[: self.most * MORE ** (self.more or []).count(key) or None]


Page = Annotated[_Page, Depends()]


class Watch:
    """Tells whether files have changed. A folder's stamp tells of any that came, went or moved."""

    def __init__(self, present: Iterable[Holding], away: Iterable[Holding]) -> None:
        files = [(one, True) for one in present] + [(one, False) for one in away]
        self._files = files[:: len(files) // MOST_WATCHED + 1]
        separator, paths = (
            os.fsencode(os.sep),
            (one.path for one, _ in files if one.state != "added"),
        )
        folders = {path[: path.rfind(separator) + 1] for path in paths}  # `dirname` is slow
        self._folders = {folder: _stamp(folder) for folder in folders}

    def is_unchanged(self) -> bool:
        return all(_stamp(folder) == stamp for folder, stamp in self._folders.items()) and all(
            one.is_reachable() == was for one, was in self._files
        )


def _stamp(folder: bytes) -> Stamp | None:
    with suppress(OSError):
        return stamp_of(os.stat(folder))
    return None
