"""The pairs of pictures that are worth matching for structure from motion."""

import os
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

import numpy as np

from index.parallel import Inline
from index.paths import is_inside
from index.store.holdings import Holding
from index.store.selection import Condition
from index.store.store import Store
from index.vectors.searcher import Searcher
from retrieval.search.sources import by_stored_appearance

BATCH = 32  # pictures that share a scan of the signatures


class Pairs(list[tuple[str, str]]):
    """Pairs of paths relative to `folder`, or of keys. Each pair is listed once."""

    folder: str


def nearest_pairs(store: Store, searcher: Searcher, where: Condition, count: int) -> Pairs:
    """Each picture with its `count` nearest. The pages of a document are left out."""
    files = defaultdict[int, list[Holding]](list)
    for held in store.holdings.chosen(where):
        files[held.picture].append(held)
    paged = [picture for picture in files if files[picture][0].page]
    searcher = searcher.without(np.array(paged, np.int64))
    paths = [held.path for some in files.values() for held in some if held.state != "added"]
    roots = [root for root in store.roots.all() if any(is_inside(path, root) for path in paths)]
    folder = os.path.commonpath(roots) if roots else b""

    def name(held: Holding) -> str:
        is_key = held.state == "added"
        return os.fsdecode(held.path if is_key else os.path.relpath(held.path, folder))

    found = {
        (min(ends), max(ends))
        for picture, nearest in _nearest(searcher, count)
        for held in files[picture]
        for other in nearest
        if files[other] and (ends := (name(held), name(files[other][0])))
    }
    pairs = Pairs(sorted(found))
    pairs.folder = os.fsdecode(folder)
    return pairs


def _nearest(searcher: Searcher, count: int) -> Iterator[tuple[int, list[int]]]:
    """The best matches first, and then the nearest signatures."""
    pictures = searcher.pictures()
    for start in range(0, len(pictures), BATCH):
        some = pictures[start : start + BATCH]
        matched = defaultdict[int, list[int]](list)
        for one, other, *_ in sorted(searcher.ties(some), key=lambda tie: -tie[2]):
            matched[one].append(other)
        alike = by_stored_appearance(some, searcher, 4 * count).rankings(searcher, Inline())
        for picture, ranking in zip(some.tolist(), alike, strict=True):
            others = dict.fromkeys([*matched[picture], *ranking.best(count + 1)])
            yield picture, list(islice((one for one in others if one != picture), count))
