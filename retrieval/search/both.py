"""Pixels that were taken for a drawing are looked for as a photo too, in case that was wrong."""

from concurrent.futures import Executor
from dataclasses import replace

from graphs.arrays import Floats
from graphs.geometry import chained, inverse
from index.vectors.searcher import Searcher
from retrieval.query import Query
from retrieval.search.scene import BARE_COPY, SceneSearch
from retrieval.search.scored import Scored, doubted, filled_by_finds, rescored

COPY_CANDIDATES = 8  # pictures that are checked for being a copy of a clear drawing
FILLED = 0.8  # share of a picture in a find's box, from which the picture is that artwork


def as_photo(
    query: Query, photo: Query, searcher: Searcher, pool: Executor, embedding: Floats | None
) -> list[Scored]:
    """For a clear drawing, its copies alone."""
    rgb = photo.picture.rgb
    search = SceneSearch(photo.photo(pool), query.options, searcher.thumbnail, rgb, query.file)
    if query.unclear:
        return search.run(searcher, pool, embedding)
    return search.copies(searcher, pool, COPY_CANDIDATES)


def without_artwork(scored: list[Scored], searcher: Searcher) -> list[Scored]:
    """Icons of one set share most of their outline. Only the photo reading may verify those."""
    filled = filled_by_finds(scored, searcher, FILLED)
    return [doubted(entry) if entry.picture in filled else entry for entry in scored]


def with_photo_hits(
    query: Query, photo: Query, scored: list[Scored], found: list[Scored], modelled: bool
) -> list[Scored]:
    """What is verified as a photo outranks whatever only has the outline."""
    best = max((entry.score for entry in scored), default=0)
    merged = {entry.picture: entry for entry in scored}
    for entry in found:
        outlined = merged.get(entry.picture)
        first = entry.verified or entry.score >= BARE_COPY
        if modelled and not first:  # the model has ranked such pictures already
            continue
        score = best + (1 - best) * entry.score if first else entry.score
        if outlined is None or score > outlined.score:
            kept = outlined if outlined and outlined.verified else reframed(entry, photo, query)
            merged[entry.picture] = rescored(kept, score)
    return list(merged.values())


def reframed(entry: Scored, photo: Query, query: Query) -> Scored:
    """With its finds in the working pixels of `query`, which may show a part of `photo`."""
    back = chained(query.outward[:2], inverse(photo.outward))
    return replace(entry, finds=lambda: [find.after(back) for find in entry.finds()])
