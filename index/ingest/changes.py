"""Comparing folders with the store: which files are new or changed, and which have gone."""

import os
from dataclasses import dataclass, field

from index.ingest.scan import Walk
from index.ingest.volumes import set_aside, swapped, target_was_deleted, unplugged
from index.paths import Stamp, is_inside, is_online
from index.store.store import Store


@dataclass
class Changes:
    fresh: dict[bytes, Stamp] = field(default_factory=dict)  # new, changed or back again
    gone: list[bytes] = field(default_factory=list)
    offline: list[bytes] = field(default_factory=list)  # roots, and drives' folders below them
    unreadable: dict[bytes, str] = field(default_factory=dict)  # folders and links, with reasons
    aside: dict[bytes, bytes] = field(default_factory=dict)  # see `set_aside`: name, and folder
    unchanged: int = 0  # the number of unchanged picture files


def find_changes(store: Store, roots: list[bytes]) -> Changes:
    """Compare the roots with the store. Nothing offline or unreadable counts as gone."""
    changes = Changes()
    nested = [root for root in store.roots.all() if any(is_inside(root, given) for given in roots)]
    changes.offline = sorted(root for root in {*roots, *nested} if not is_online(root))
    walked: set[bytes] = set()
    online = sorted({*roots, *nested} - set(changes.offline))
    for root in online:
        if root not in walked:  # else an outer root has covered it
            walked |= _compare(store, root, changes, [one for one in online if one != root])
    return changes


def _compare(store: Store, root: bytes, changes: Changes, others: list[bytes]) -> set[bytes]:
    """Add one root's differences to `changes`. Returns the folders that were walked."""
    walk, known, before = Walk(root), store.files.stamps_under(root), store.places.under(root)
    fresh, unchanged, walked, kept, replaced = {}, 0, set(), set(), []
    for folder, files in walk.folders():
        walked.add(folder)
        for path, stamp in files.items():
            row = known.pop(path, None)
            indexed = row is not None and row[-1] == "indexed"
            if row is None or row[:-1] != stamp:
                fresh[path] = stamp
            else:
                unchanged += indexed
            if row and indexed and row[:2] in (stamp[:2], (None, None)):
                kept.add(folder)
            elif indexed:
                replaced.append(path)
    # A root inside a hidden folder of this one is left for its own walk.
    unseen = [other for other in others if other not in walked and is_inside(other, root)]
    away = [one for one in unplugged(walk, before, known) if one not in changes.offline]
    unread = walk.unreadable.keys() - {
        link for link in walk.broken & known.keys() if target_was_deleted(link, before.get(link))
    }
    spared = (*changes.offline, *changes.aside, *away, *unread, *unseen)
    inside = tuple(os.path.join(path, b"") for path in spared)
    gone = [path for path in known if not path.startswith(inside) and path not in unread]
    lost = replaced + [path for path in gone if known[path][-1] == "indexed"]
    if drive := swapped(walk, before, lost, kept):
        changes.aside[set_aside(store, drive)] = drive
        return _compare(store, root, changes, others)
    store.places.update(
        {
            path: place
            for path, place in walk.places.items()
            if path not in away and place != before.get(path)
        },
        [
            path
            for path in before.keys() - walk.places.keys()
            if not os.path.join(path, b"").startswith(inside)
        ],
    )
    changes.fresh |= fresh
    changes.unchanged += unchanged
    changes.unreadable |= {path: why for path, why in walk.unreadable.items() if path in unread}
    changes.offline += away
    changes.gone += gone
    return walked
