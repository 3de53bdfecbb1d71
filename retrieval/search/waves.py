"""A photo's candidates from every index, and how many of them need to be verified."""

import math
from collections.abc import Callable, Container, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace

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

FIRST_TRIED = 10  # by appearance. The search ends there if the matches are all among
LEADERS = 6  # ... so many of them,
DECISIVE = 15.0  # ... and one has this support
FOLLOWED, FOLLOW_WINDOW = 32, 8  # more are verified while one of the last few was
STRUCTURE_PROBES, STRUCTURE_NEIGHBOURS = 64, 30
SMALLEST_POSE = 0.2  # of the query's size, for a structure's vote
STRUCTURES_READ = 40_000  # so that their time does not grow with the collection
REGION_NEIGHBOURS, REGION_LISTS = 60, 12
ALL_LISTS_UP_TO = 5000  # pictures, past which fewer of those lists are read
NEARLY = 0.8  # of a picture's likeness, that its mirror image needs to be tried at first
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


@dataclass
class Proposal:
    """For `count` hits. `embedding` proposes further candidates.

    The likeliest pictures by appearance often settle a search, so no other index is asked before
    they have been tried.
    """

    query: PhotoQuery
    searcher: Searcher
    pool: Executor
    count: int
    embedding: Floats | None = None
    # Each source's ranking with its quota, once it has been asked. Appearance is first.
    straight: list[tuple[Candidates, int]] = field(default_factory=list)
    mirrored: list[tuple[Candidates, int]] = field(default_factory=list)  # for the mirror image

    def __post_init__(self) -> None:
        self._quota = BOXED_PART if self.query.partial else WHOLE_PHOTO
        ours, *turned_over = ask(self.searcher, self.pool, self._by_appearance(0))
        self._flipped = any(
            one.scores[:1].sum() >= FLIPPED * ours.scores[:1].sum() for one in turned_over
        )
        self.straight.append((ours, self._quota.appearance))
        share = self._quota.appearance if self._flipped else self._quota.mirrored
        self.mirrored += [(ranking, share) for ranking in turned_over]

    def ask_the_rest(self) -> Shortlist:
        """Returns the pictures that every source proposes. It is called once."""
        query, quota = self.query, self._quota
        others = _other_sources(query.graph, self.searcher, quota, self.embedding)
        coarse = [self._by_appearance(1)] if len(query.sides[0].residuals) > 1 else []
        rankings = ask(self.searcher, self.pool, *coarse, *(source for source, _ in others))
        small, rest = rankings[: -len(others)], rankings[-len(others) :]
        self.straight += [(ranking, quota.small) for ranking in small[:1]]
        self.straight += zip(rest, (share for _, share in others), strict=True)
        share = quota.small if self._flipped else quota.mirrored * quota.small // 16
        self.mirrored += [(ranking, share) for ranking in small[1:]]
        return shortlist(*self.straight, *self.mirrored)

    def verified(self, relax: Relax, supports: Callable[[], Iterable[float]]) -> dict[int, Scored]:
        """The likeliest; unless they settle it, the rest; then more while matches last."""
        (looks, quota), scored, turned = self.straight[0], dict[int, Scored](), set[int]()
        if not self.query.partial and self.embedding is None:
            first, turned = self._likeliest()
            scored = relax(dict.fromkeys(first, frozenset({looks.source})), turned)
            matches = {one for one in scored if scored[one].verified}
            if max(supports(), default=0) >= DECISIVE and matches <= set(looks.best(LEADERS)):
                return scored
        sources = self.ask_the_rest()
        mirrored = shortlist(*self.mirrored).keys()
        rest = (one for one in sources if one not in scored or one in mirrored - turned)
        scored = {one: replace(entry, sources=sources[one]) for one, entry in scored.items()}
        scored |= relax({one: sources[one] for one in rest}, mirrored)
        for place in range(quota, self.count, FOLLOWED):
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

    def _by_appearance(self, probe: int) -> ByAppearance:
        """For each side."""
        residuals = np.array([side.residuals[probe] for side in self.query.sides])
        neighbours = max(self.count, self._quota.neighbours)
        return ByAppearance(residuals, self.query.view_weights, neighbours)

    def _likeliest(self) -> tuple[list[int], set[int]]:
        """The best by appearance either way round, and those that are to be tried mirrored."""
        looks = self.straight[0][0]
        first, least = looks.best(FIRST_TRIED), looks.scores[:FIRST_TRIED].min(initial=np.inf)
        ours = dict(zip(first, looks.scores.tolist(), strict=False))
        turned = [
            picture
            for ranking, quota in self.mirrored
            for picture, score in zip(ranking.best(quota), ranking.scores.tolist(), strict=False)
            if score >= max(least, NEARLY * ours.get(picture, 0))
        ]
        return list(dict.fromkeys(first + turned)), set(turned)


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
