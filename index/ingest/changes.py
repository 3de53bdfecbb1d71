"""Comparing folders with the store: which files are new or changed, and which have gone."""

import os
from dataclasses import dataclass, field

from index.ingest.scan import Walk
from index.paths import Stamp, is_inside, is_online
from index.store.store import Store


@dataclass
class Changes:
    fresh: dict[bytes, Stamp] = field(default_factory=dict)  # new, changed or back again
    gone: list[bytes] = field(default_factory=list)
    offline: list[bytes] = field(default_factory=list)  # roots
    unreadable: dict[bytes, str] = field(default_factory=dict)  # folders and links, with reasons
    unchanged: int = 0  # pictures' files


def find_changes(store: Store, roots: list[bytes]) -> Changes:
    """Nothing under an offline root or an unreadable folder counts as gone."""
    changes = Changes()
    nested = [root for root in store.roots.all() if any(is_inside(root, given) for given in roots)]
    changes.offline = sorted(root for root in {*roots, *nested} if not is_online(root))
    walked: set[bytes] = set()
    online = sorted({*roots, *nested} - set(changes.offline))
    for root in online:
        if root not in walked:  # else an outer root has covered it
            _compare(
                store, Walk(root), changes, walked, [other for other in online if other != root]
            )
    return changes


def _compare(
    store: Store, walk: Walk, changes: Changes, walked: set[bytes], others: list[bytes]
) -> None:
    known = store.files.stamps_under(walk.root)
    for folder, files in walk.folders():
        walked.add(folder)
        for path, stamp in files.items():
            row = known.pop(path, None)
            if row is None or row[:-1] != stamp:
                changes.fresh[path] = stamp
            else:
                changes.unchanged += row[-1] == "indexed"
    changes.unreadable |= walk.unreadable
    # A root inside a hidden folder of this one is left for its own walk.
    unseen = [other for other in others if other not in walked and is_inside(other, walk.root)]
    spared = tuple(
        os.path.join(path, b"") for path in (*changes.offline, *walk.unreadable, *unseen)
    )
    changes.gone += [
        path for path in known if not path.startswith(spared) and path not in walk.unreadable
    ]
