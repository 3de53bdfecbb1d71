"""Finds in the tiles of large pictures, as finds in those pictures."""

from collections import defaultdict
from dataclasses import replace

from graphs.find import Find, joined_finds
from graphs.working import to_original
from index.ingest.detail import zoom_of
from index.vectors.searcher import Searcher, TileSearcher
from retrieval.search.evidence import Evidence, Ranking, best_of, strongest

NO_DETAIL = "Nothing was verified. `contourdb index --detail` finds small things in large pictures."
LOOKED_AT = 10  # best pictures, of which one must be large for that note
UNVERIFIED_TILE = -1.0  # evidence: a picture has many tiles, and some fit by chance


def with_tiles(whole: Ranking, close: Ranking, tiles: TileSearcher) -> Ranking:
    """A picture takes the evidence of its best tile, where that is better, and the finds of all."""
    parts = defaultdict(list, {picture: [entry] for picture, entry in whole.items()})
    for tile, (picture, box) in tiles.places(list(close)).items():
        parts[picture].append(_in_picture(close[tile], picture, box, tiles))
    return {picture: _joined(entries) for picture, entries in parts.items()}


def _in_picture(entry: Evidence, picture: int, box: list[float], tiles: TileSearcher) -> Evidence:
    def finds() -> list[Find]:
        sizes = [graph.size for _, graph in tiles.graphs([entry.picture])]
        return [find.moved(to_original(box, size)) for size in sizes for find in entry.finds()]

    moved = replace(entry, picture=picture, finds=finds, sources={*entry.sources, "detail"})
    return moved if entry.verified else moved.plus(tile=UNVERIFIED_TILE)


def _joined(entries: list[Evidence]) -> Evidence:
    best, *rest = sorted(entries, key=strongest, reverse=True)

    def finds() -> list[Find]:
        others = (find for entry in rest if entry.verified for find in entry.finds())
        return joined_finds([*best.finds(), *(find for find in others if find.verified)])

    return replace(best, finds=finds) if rest else best


def detail_notes(ranking: Ranking, searcher: Searcher) -> list[str]:
    if any(entry.verified for entry in ranking.values()) or searcher.tiles().count:
        return []
    best = searcher.stored([entry.picture for entry in best_of(ranking, LOOKED_AT)])
    return [NO_DETAIL] if any(zoom_of(stored.held) for _, stored in best) else []
