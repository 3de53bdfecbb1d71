"""Removable drives: unplugging one, or mounting another in its place, loses no pictures."""

import os
import re
from collections.abc import Collection, Iterable
from itertools import count

from index.filesystems import Place, is_card
from index.ingest.scan import Walk
from index.paths import above, is_online
from index.store.store import Store

_ASIDE = re.compile(rb"(.*) \(earlier \d+\)", re.DOTALL)


def unplugged(walk: Walk, before: dict[bytes, Place], missing: Collection[bytes]) -> list[bytes]:
    """Mount points that have vanished, and empty folders that are not the ones that were full."""
    return sorted(
        folder
        for folder in above(missing)
        if (
            not _was_emptied(before.get(folder), walk.places.get(folder))
            if folder in walk.empty
            else folder not in walk.places
            and folder not in walk.unreadable
            and folder in before
            and before[folder].mounted
        )
    )


def _was_emptied(before: Place | None, now: Place | None) -> bool:
    return bool(before and now and before.inode == now.inode and not before.mounted)


def target_was_deleted(link: bytes, before: Place | None) -> bool:
    """Whether a broken link's target file was deleted, and is not just on an unplugged drive."""
    folder = os.path.dirname(os.path.realpath(link))
    try:
        same = before is not None and before.inode == os.stat(folder).st_ino % 2**63
    except OSError:
        return False
    return same or is_online(folder)


def swapped(
    walk: Walk, before: dict[bytes, Place], lost: Iterable[bytes], kept: set[bytes]
) -> bytes | None:
    """A drive's folder that has none of the pictures that it had, and may be another drive.

    `lost` are the pictures that are gone or different, and `kept` the folders of the others.
    """
    for folder in sorted(above(lost) - above(os.path.join(one, b"") for one in kept)):
        was, now = before.get(folder), walk.places.get(folder)
        if not now or folder in walk.empty:
            continue
        drive = folder == walk.root or now.mounted or (was and was.mounted)
        if drive and ((was and was != now) or is_card(folder)):
            return folder
    return None


def set_aside(store: Store, folder: bytes) -> bytes:
    """Keep what was in a folder under another name, as a root that is offline."""
    names = (folder + b" (earlier %d)" % number for number in count(1))
    aside = next(
        name for name in names if not store.files.any_under(name) and not os.path.lexists(name)
    )
    with store.transaction():
        store.files.move(folder, aside)
        store.roots.add([aside])
    return aside


def rejoin(store: Store) -> list[bytes]:
    """Drop the names of drives that were set aside and are back. Returns those names."""
    back = []
    for aside in store.roots.all():
        if (named := _ASIDE.fullmatch(aside)) and not os.path.lexists(aside):
            theirs, ours = (store.files.digests_under(one) for one in (aside, named[1]))
            if 2 * len(theirs & ours) > min(len(theirs), len(ours)):
                with store.transaction():
                    store.files.set_gone(row.path for row in store.files.under(aside))
                    store.files.move(aside, named[1])
                    store.roots.remove_under(aside)
                back.append(aside)
    return back
