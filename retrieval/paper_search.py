"""The two papers' searches, as published."""

from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from graphs.contour_match import MODEL_SIDE, MODEL_TOLERANCE, Network, build_network, match_contours
from graphs.matches import Find, fit_affine
from graphs.outline import Outline
from graphs.polylines import bounds
from graphs.region_match import PAIRING_THRESHOLD, match_regions
from graphs.scene import Regions, SceneGraph
from index.corpus import Corpus
from index.errors import PictureError
from retrieval.candidates import (
    RESCORING_LISTS,
    RESCORING_NEIGHBOURS,
    Candidates,
    by_regions,
    everything,
    shortlist,
)
from retrieval.ranking import Scored, best_of
from retrieval.shape_search import SEARCHED_WHOLE

RESCORED = 300  # pictures from the index that are matched exactly


def _pictures(corpus: Corpus, ranking: Candidates, top: int, thorough: bool) -> dict[int, set[str]]:
    named = shortlist((ranking, max(RESCORED, top + 1)))
    return everything(corpus, named) if thorough or corpus.count <= SEARCHED_WHOLE else named


def search_regions(
    query: Regions, corpus: Corpus, pool: Executor, top: int, thorough: bool
) -> list[Scored]:
    """Candidates from the 260-d index, scored exactly by equations 7 and 8."""
    sources = _pictures(
        corpus, by_regions(corpus, query, RESCORING_NEIGHBOURS, RESCORING_LISTS), top, thorough
    )

    def verify(picture: int, graph: SceneGraph) -> Scored:
        return compare_regions(query, graph, picture, sources[picture])

    return best_of(corpus.map(pool, verify, sources), top + 1)


def compare_regions(query: Regions, graph: SceneGraph, picture: int, sources: set[str]) -> Scored:
    match = match_regions(query, graph.regions)
    # A picture with no regions ranks below one whose regions all went unpaired.
    score = max(1 - match.distance / PAIRING_THRESHOLD, 1e-6) if len(graph.regions) else 0

    def finds() -> list[Find]:
        if not len(match.pairs):
            return []
        ours, theirs = query.axis[match.pairs[:, 0]], graph.regions.axis[match.pairs[:, 1]]
        source, target = ours.mean(axis=1), theirs.mean(axis=1)
        transform = fit_affine(source, target, np.ones(len(source), np.float32))
        legs = np.stack([theirs[:, :-1], theirs[:, 1:]], axis=2).reshape(-1, 2, 2)
        return [
            Find(score, False, bounds(theirs), transform, np.stack([source, target], axis=1), legs)
        ]

    return Scored(picture, score, sources, False, finds)


def model_network(outline: Outline, levels: tuple[int, ...]) -> Network:
    network = build_network(outline.segments(MODEL_SIDE, MODEL_TOLERANCE), levels)
    if not network.context.any():
        raise PictureError(
            f"The drawing has no {min(levels)} adjacent segments, which --method contours needs."
        )
    return network


def search_contours(
    outline: Outline,
    levels: tuple[int, ...],
    voted: Candidates,
    corpus: Corpus,
    pool: Executor,
    top: int,
    thorough: bool,
) -> list[Scored]:
    model, sources = model_network(outline, levels), _pictures(corpus, voted, top, thorough)

    def verify(picture: int, graph: SceneGraph) -> Scored:
        return compare_contours(outline, model, levels, graph, picture, sources[picture])

    return best_of(corpus.map(pool, verify, sources), top + 1)


def compare_contours(
    outline: Outline,
    model: Network,
    levels: tuple[int, ...],
    graph: SceneGraph,
    picture: int,
    sources: set[str],
) -> Scored:
    find = match_contours(model, graph.segments, levels)
    if find is None:
        return Scored(picture, 0, sources)
    pairs = find.pairs.copy()
    pairs[:, 0] = pairs[:, 0] * (outline.size / MODEL_SIDE) + outline.centre
    found = replace(
        find,
        pairs=pairs,
        transform=fit_affine(pairs[:, 0], pairs[:, 1], np.ones(len(pairs), np.float32)),
    )
    return Scored(picture, find.score, sources, False, lambda: [found])
