"""A photo's candidates from every index, and how many of them need to be verified."""

import math
from collections.abc import Callable, Container, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from graphs.arrays import Floats
from graphs.matching.photo.query import PhotoQuery
from graphs.scene import SceneGraph
from index.vectors.searcher import Searcher
from retrieval.search.candidates import Candidates, Shortlist, shortlist
from retrieval.search.scored import Scored
from retrieval.search.sources import (
    ByAppearance,
    ByEmbedding,
    ByRegions,
    CandidateSource,
    ask,
    by_structures,
)

Relax = Callable[[Shortlist, Container[int]], dict[int, Scored]]  # on the latter, mirrored too

FIRST_TRIED = 12  # by appearance. The search ends there if the matches are all among
LEADERS = 6  # ... so many of them,
DECISIVE = 15.0  # ... and one has this support
FOLLOWED, FOLLOW_WINDOW = 32, 8  # more are verified while one of the last few was
STRUCTURE_PROBES, STRUCTURE_NEIGHBOURS = 64, 30
SMALLEST_POSE = 0.2  # of the query's size, for a structure's vote
STRUCTURES_READ = 40_000  # so that their time does not grow with the collection
REGION_NEIGHBOURS, REGION_LISTS = 60, 12
ALL_LISTS_UP_TO = 5000  # pictures, past which fewer of those lists are read
FLIPPED = 1.3  # a mirror image that looks this much likelier gets as large a share


@dataclass(frozen=True, slots=True)
class Quota:
    """How many of each source's best are verified: more is surer, and proportionally slower."""

    appearance: int = 36
    small: int = 6  # for the query's coarse levels, which match it where it is small
    mirrored: int = 4
    structures: int = 3
    regions: int = 3
    model: int = 16
    neighbours: int = 200  # by Hamming distance, for each probe and view; ASMK then scores them


WHOLE_PHOTO = Quota()
BOXED_PART = Quota(appearance=30, small=50, mirrored=8, neighbours=800)


@dataclass(frozen=True, slots=True)
class Proposal:
    straight: list[tuple[Candidates, int]]  # each source's, with its quota; appearance is first
    mirrored: list[tuple[Candidates, int]]  # for the mirror image
    hasty: bool  # a sure match may end the search early

    @property
    def sources(self) -> Shortlist:
        return shortlist(*self.straight, *self.mirrored)

    def verified(
        self, relax: Relax, supports: Callable[[], Iterable[float]], count: int
    ) -> dict[int, Scored]:
        """The likeliest; unless they settle it, the rest; then more while matches last."""
        sources, (looks, quota), scored = self.sources, self.straight[0], dict[int, Scored]()
        mirrored, turned = shortlist(*self.mirrored).keys(), set[int]()
        if self.hasty:
            first, turned = self._likeliest()
            scored = relax({one: sources[one] for one in sources if one in first}, turned)
            matches = {one for one in scored if scored[one].verified}
            if max(supports(), default=0) >= DECISIVE and matches <= set(looks.best(LEADERS)):
                return scored
        rest = (one for one in sources if one not in scored or one in mirrored - turned)
        scored |= relax({one: sources[one] for one in rest}, mirrored)
        for place in range(quota, count, FOLLOWED):
            ranked = looks.best(place + FOLLOWED)
            if not any(
                scored[one].verified
                for one in ranked[place - FOLLOW_WINDOW : place]
                if one in scored
            ):
                break
            more = (picture for picture in ranked[place:] if picture not in sources)
            scored |= relax(dict.fromkeys(more, frozenset({looks.source})), ())
        return scored

    def _likeliest(self) -> tuple[set[int], set[int]]:
        """The best by appearance either way round, and each other source's best besides."""
        looks = self.straight[0][0]
        least, first = looks.scores[:FIRST_TRIED].min(initial=np.inf), set(looks.best(FIRST_TRIED))
        turned = {
            picture
            for ranking, quota in self.mirrored[:1]
            for picture in ranking.best(int((ranking.scores[:quota] >= least).sum()))
        }
        for ranking, quota in self.straight[1:]:
            first.update([one for one in ranking.best(quota) if one not in first][:1])
        return first | turned, turned


def propose(
    query: PhotoQuery,
    searcher: Searcher,
    pool: Executor,
    count: int,
    embedding: Floats | None = None,
) -> Proposal:
    """For `count` hits. `embedding` proposes further candidates."""
    quota = BOXED_PART if query.partial else WHOLE_PHOTO
    others = _other_sources(query.graph, searcher, quota, embedding)
    residuals, probes = (
        np.concatenate([side.residuals for side in query.sides]),
        len(query.sides[0].residuals),
    )
    looks = ByAppearance(residuals, query.view_weights, max(count, quota.neighbours))
    rankings = ask(searcher, pool, looks, *(source for source, _ in others))
    ours, turned_over = rankings[:probes], rankings[probes : len(residuals)]
    shares = [quota.appearance, quota.small]
    straight = list(zip(ours, shares, strict=False))
    straight += zip(rankings[len(residuals) :], (share for _, share in others), strict=True)
    if not turned_over or turned_over[0].scores[:1].sum() < FLIPPED * ours[0].scores[:1].sum():
        shares = [quota.mirrored, quota.mirrored * quota.small // 16]
    mirrored = list(zip(turned_over, shares, strict=False))
    return Proposal(straight, mirrored, hasty=not query.partial and embedding is None)


def _other_sources(
    graph: SceneGraph, searcher: Searcher, quota: Quota, embedding: Floats | None
) -> list[tuple[CandidateSource, int]]:
    """Each with its quota."""
    smallest = SMALLEST_POSE * max(graph.size)
    structures = by_structures(
        graph, STRUCTURE_PROBES, STRUCTURE_NEIGHBOURS, 1, smallest, STRUCTURES_READ
    )
    lists = math.ceil(REGION_LISTS * min(ALL_LISTS_UP_TO / searcher.indexed, 1))
    sources: list[tuple[CandidateSource, int]] = [
        (structures, quota.structures),
        (ByRegions(graph.regions, REGION_NEIGHBOURS, lists), quota.regions),
    ]
    if embedding is not None:
        sources.append((ByEmbedding(embedding, quota.model), quota.model))
    return sources
