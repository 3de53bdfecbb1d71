"""The two papers' searches, as published."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from graphs.arrays import Floats
from graphs.fitting import fit_affine
from graphs.matching.published.contours import (
    DRAWING_SIDE,
    DRAWING_TOLERANCE,
    build_network,
    match_contours,
    picture_segments,
)
from graphs.matching.published.regions import match_regions, region_find
from graphs.matching.shape.match import ShapeQuery
from graphs.regions.distance import PAIRING_THRESHOLD
from graphs.scene import Regions, SceneGraph
from index.errors import PictureError
from index.vectors.searcher import Searcher
from retrieval.options import Options
from retrieval.search.candidates import (
    SEARCHED_WHOLE,
    Candidates,
    compare_all,
    everything,
    shortlist,
)
from retrieval.search.scored import Scored, Search
from retrieval.search.shape_run import vote
from retrieval.search.sources import ByRegions, ask

RESCORED = 300  # pictures from the index that are matched exactly
RESCORING_NEIGHBOURS, RESCORING_LISTS = 300, 32  # for each query region


@dataclass(frozen=True, slots=True)
class RegionSearch(Search):
    """Candidates from the 260-d index, scored exactly by equations 7 and 8."""

    regions: Regions
    options: Options

    def compare(self, picture: int, graph: SceneGraph) -> Scored:
        match = match_regions(self.regions, graph.regions)
        # A picture with no regions ranks below one whose regions all went unpaired.
        score = max(1 - match.distance / PAIRING_THRESHOLD, 1e-6) if len(graph.regions) else 0
        if not len(match.pairs):
            return Scored(picture, score)
        return Scored(
            picture, score, finds=lambda: [region_find(self.regions, graph.regions, match, score)]
        )

    def run(self, searcher: Searcher, pool: Executor, embedding: Floats | None) -> list[Scored]:
        (ranking,) = ask(
            searcher, pool, ByRegions(self.regions, RESCORING_NEIGHBOURS, RESCORING_LISTS)
        )
        return _rescore(self, ranking, self.options, searcher, pool)


class ContourSearch(Search):
    """Candidates by the structure index's votes, scored by equations 1 to 6."""

    def __init__(self, query: ShapeQuery, options: Options) -> None:
        self.query, self.options = query, options
        segments = query.outline.segments(DRAWING_SIDE, DRAWING_TOLERANCE)
        self.drawing = build_network(segments, options.ks)
        if not self.drawing.context.any():
            raise PictureError(
                f"The drawing has no {min(options.ks)} adjacent segments, "
                "which --method contours needs."
            )

    def compare(self, picture: int, graph: SceneGraph) -> Scored:
        find = match_contours(self.drawing, picture_segments(graph), self.options.ks)
        outline = self.query.outline
        if find is None:
            return Scored(picture, 0)
        pairs = find.pairs.copy()
        pairs[:, 0] = pairs[:, 0] * (outline.size / DRAWING_SIDE) + outline.centre
        transform = fit_affine(pairs[:, 0], pairs[:, 1], np.ones(len(pairs), np.float32))
        found = replace(find, pairs=pairs, transform=transform)
        return Scored(picture, find.score, finds=lambda: [found])

    def run(self, searcher: Searcher, pool: Executor, embedding: Floats | None) -> list[Scored]:
        return _rescore(self, vote(self.query, searcher, pool), self.options, searcher, pool)


def _rescore(
    search: Search, ranking: Candidates, options: Options, searcher: Searcher, pool: Executor
) -> list[Scored]:
    sources = shortlist((ranking, max(RESCORED, options.top + 1)))
    if options.thorough or searcher.count <= SEARCHED_WHOLE:
        sources = everything(searcher, sources)
    return compare_all(searcher, pool, sources, search.compare, options.top + 1)
