"""Finds in the tiles of large pictures, as finds in those pictures."""

import heapq
from collections import defaultdict
from dataclasses import replace

from graphs.find import Find
from graphs.geometry import is_apart
from graphs.working import to_original
from index.ingest.detail import zoom_of
from index.vectors.searcher import Searcher, TileSearcher
from retrieval.search.scored import Scored, rescored

NO_DETAIL = "Nothing was verified. To find small things in large pictures, run `index --detail`."
LOOKED_AT = 10  # best pictures, of which one must be large for that note
UNVERIFIED_SHARE = 0.9  # of its score that a tile keeps: a picture has many, and some fit by chance


def with_tiles(scored: list[Scored], close: list[Scored], tiles: TileSearcher) -> list[Scored]:
    """A picture takes the standing of its best tile, where that is better, and the finds of all."""
    places, parts = tiles.places([entry.picture for entry in close]), defaultdict(list)
    for entry in scored:
        parts[entry.picture].append(entry)
    for entry in close:
        if entry.picture in places:
            parts[places[entry.picture][0]].append(
                _in_picture(entry, *places[entry.picture], tiles)
            )
    return [_joined(entries) if entries[1:] else entries[0] for entries in parts.values()]


def _in_picture(entry: Scored, picture: int, box: list[float], tiles: TileSearcher) -> Scored:
    def finds() -> list[Find]:
        sizes = [graph.size for _, graph in tiles.graphs([entry.picture])]
        return [find.moved(to_original(box, size)) for size in sizes for find in entry.finds()]

    score = entry.score * (1 if entry.verified else UNVERIFIED_SHARE)
    return rescored(
        Scored(picture, score, entry.verified, finds, {*entry.sources, "detail"}), score
    )


def _joined(entries: list[Scored]) -> Scored:
    best, *rest = sorted(entries, key=lambda entry: (not entry.verified, -entry.score))
    score = max(entry.score for entry in entries)

    def finds() -> list[Find]:
        kept = best.finds()
        for find in (find for entry in rest if entry.verified for find in entry.finds()):
            if find.verified and all(is_apart(find.box, other.box) for other in kept):
                kept = [*kept, find]
        return kept

    return rescored(replace(best, finds=finds), score)


def detail_notes(scored: list[Scored], searcher: Searcher, tiles: TileSearcher) -> list[str]:
    if tiles.count or any(entry.verified for entry in scored):
        return []
    best = heapq.nlargest(LOOKED_AT, scored, key=lambda entry: entry.score)
    holdings = (stored.held for _, stored in searcher.stored([entry.picture for entry in best]))
    return [NO_DETAIL] * any(map(zoom_of, holdings))
