"""The tiers in which the faiss indexes propose candidates for the photo as it is."""

import math
from collections.abc import Iterator

import numpy as np

from graphs.arrays import best_first
from retrieval.search.candidates import (
    Candidates,
    Shortlist,
    everything,
    first_places,
    merged,
    shortlist,
)
from retrieval.search.matcher import Batch
from retrieval.search.photo.matcher import PhotoMatcher
from retrieval.search.photo.screening import screened
from retrieval.search.photo.view import PhotoView
from retrieval.search.sources import ByEmbedding, ByRegions, CandidateSource, by_structures

# How many of each source's best are matched: more is surer, and proportionally slower.
LIKELIEST = 10  # by signature, at first,
BY_SIGNATURE = 38  # ... and where those do not settle it
BY_COARSE, BOXED_BY_COARSE = 6, 50  # the query's coarse levels match it where it is small
BY_STRUCTURES, BY_REGIONS, BY_MODEL = 3, 3, 16
IN_FULL = 15  # of all those, at least, once they are screened
FURTHER, WINDOW = 32, 8  # more by signature, while one of the last few was verified
MIRROR_SHARE = 0.9  # of its likeness that the mirror image keeps: most scenes are not mirrored

STRUCTURE_PROBES, STRUCTURE_NEIGHBOURS = 64, 30
SMALLEST_POSE = 0.2  # of the query's size, for a structure's vote
STRUCTURES_READ = 40_000  # so that their time does not grow with the collection
REGION_NEIGHBOURS, REGION_LISTS = 60, 12
ALL_LISTS_UP_TO = 5000  # pictures, past which fewer of those lists are read

Candidacy = dict[PhotoView, Shortlist]


def likeliest(matcher: PhotoMatcher) -> Iterator[Batch[PhotoView]]:
    candidates = _either_way(matcher, matcher.looks, slice(LIKELIEST))
    if matcher.context.options.thorough:
        named = merged(*proposed(matcher).values())
        candidates = dict.fromkeys(matcher.view.sides, everything(matcher.context.searcher, named))
    yield Batch(candidates)


def every_index(matcher: PhotoMatcher) -> Iterator[Batch[PhotoView]]:
    if not matcher.context.options.thorough:
        count = max(matcher.context.wanted - LIKELIEST, IN_FULL)
        yield Batch(screened(matcher, proposed(matcher), count))


def further_down(matcher: PhotoMatcher) -> Iterator[Batch[PhotoView]]:
    for place in range(BY_SIGNATURE, matcher.context.wanted, FURTHER):
        last = _either_way(matcher, matcher.looks, slice(place - WINDOW, place))
        if not any(map(matcher.is_verified, merged(*last.values()))):
            return
        yield Batch(_either_way(matcher, matcher.looks, slice(place, place + FURTHER)))


def other_sources(matcher: PhotoMatcher) -> dict[CandidateSource, int]:
    """Besides the signatures, each with the number of its best that are matched."""
    graph, context = matcher.view.query.graph, matcher.context
    smallest = SMALLEST_POSE * max(graph.size)
    structures = by_structures(
        graph, STRUCTURE_PROBES, STRUCTURE_NEIGHBOURS, 1, smallest, STRUCTURES_READ
    )
    lists = math.ceil(
        REGION_LISTS * ALL_LISTS_UP_TO / max(context.searcher.indexed, ALL_LISTS_UP_TO)
    )
    sources: dict[CandidateSource, int] = {
        structures: BY_STRUCTURES,
        ByRegions(graph.regions, REGION_NEIGHBOURS, lists): BY_REGIONS,
    }
    if context.probe is not None:
        sources[ByEmbedding(context.probe, BY_MODEL)] = BY_MODEL
    return sources


def proposed(matcher: PhotoMatcher) -> Candidacy:
    """The best of every source."""
    view, sources = matcher.view, other_sources(matcher)
    has_coarse = len(view.side.residuals) > 1 and matcher.context.uses("coarse levels")
    rankings = matcher.context.ask(*([matcher.by_appearance(1)] if has_coarse else []), *sources)
    coarse, others = rankings[: -len(sources)], rankings[-len(sources) :]
    matcher.coarse_looks = coarse
    batches: list[Candidacy] = [
        _either_way(matcher, matcher.looks, slice(BY_SIGNATURE)),
        _either_way(matcher, coarse, slice(BOXED_BY_COARSE if view.query.partial else BY_COARSE)),
        {view: shortlist(*zip(others, sources.values(), strict=True))},
    ]
    return {side: merged(*(batch.get(side, {}) for batch in batches)) for side in view.sides}


def _either_way(matcher: PhotoMatcher, rankings: list[Candidates], places: slice) -> Candidacy:
    """These places in one ranking of both sides. The mirror image is tried where it is likelier."""
    if not rankings:
        return {}
    shares = zip(rankings, (1, MIRROR_SHARE), strict=False)
    scores = np.concatenate([share * one.scores for one, share in shares])
    order = best_first(scores, len(scores))
    pictures = np.concatenate([one.pictures for one in rankings])[order]
    best = first_places(pictures)[places]
    chosen = pictures[best], pictures[best[order[best] >= len(rankings[0].pictures)]]
    return {
        side: dict.fromkeys(some.tolist(), frozenset({rankings[0].source}))
        for side, some in zip(matcher.view.sides, chosen, strict=False)
    }
