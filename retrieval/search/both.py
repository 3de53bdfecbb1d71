"""Pixels that were taken for a drawing are looked for as a photo too, in case that was wrong."""

from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from graphs.arrays import Floats
from graphs.find import Find
from graphs.geometry import inverse, transformed
from index.vectors.searcher import Searcher
from retrieval.query import Query
from retrieval.search.scene import BARE_COPY, SceneSearch
from retrieval.search.scored import Scored, rescored

COPY_CANDIDATES = 8  # pictures that are checked for being a copy of a clear drawing


def with_photo_hits(
    query: Query,
    photo: Query,
    searcher: Searcher,
    pool: Executor,
    embedding: Floats | None,
    scored: list[Scored],
) -> list[Scored]:
    """What is verified as a photo outranks whatever only has the outline.

    For a clear drawing that is its copies alone.
    """
    search = SceneSearch(photo.photo(pool), query.options, searcher.thumbnail)
    if query.unclear:
        found = search.run(searcher, pool, embedding)
    else:
        found = search.copies(searcher, pool, COPY_CANDIDATES)
    best = max((entry.score for entry in scored), default=0)
    merged = {entry.picture: entry for entry in scored}
    for entry in found:
        outlined = merged.get(entry.picture)
        first = entry.verified or entry.score >= BARE_COPY
        if embedding is not None and not first:  # the model has ranked such pictures already
            continue
        score = best + (1 - best) * entry.score if first else entry.score
        if outlined is None or score > outlined.score:
            kept = outlined if outlined and outlined.verified else reframed(entry, photo, query)
            merged[entry.picture] = rescored(kept, score)
    return list(merged.values())


def reframed(entry: Scored, photo: Query, query: Query) -> Scored:
    """With its finds in the working pixels of `query`, which may show a part of `photo`."""
    back = np.linalg.inv(photo.outward) @ query.outward

    def moved(find: Find) -> Find:
        pairs = np.stack([transformed(find.pairs[:, 0], inverse(back)), find.pairs[:, 1]], axis=1)
        return replace(find, transform=find.transform @ back, pairs=pairs)

    return replace(entry, finds=lambda: list(map(moved, entry.finds())))
