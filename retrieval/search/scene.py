"""Search by photo: candidates from every index, relaxation on each, and one fused score."""

import math
from collections.abc import Callable, Container
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from graphs.arrays import Bytes, Floats
from graphs.matching.photo.locating import coincidence
from graphs.matching.photo.query import PhotoQuery
from graphs.matching.photo.verification import verify
from graphs.matching.photo.views import is_mark
from graphs.scene import SceneGraph
from index.decoding.jpeg import plate_of
from index.parallel import Inline, Result
from index.vectors.searcher import Searcher
from retrieval.options import Options
from retrieval.search.candidates import Candidates, Shortlist, compare_all, everything, shortlist
from retrieval.search.following import follow_links
from retrieval.search.marks import Mark
from retrieval.search.scored import (
    Scored,
    Search,
    best_of,
    evidence_of,
    rescored,
    runner_up,
    score_of,
)
from retrieval.search.sources import (
    ByAppearance,
    ByEmbedding,
    ByRegions,
    CandidateSource,
    ask,
    by_structures,
)
from retrieval.search.zooms import RECONSIDERED, WEAK_SUPPORT, with_zooms

LEAST_RUNNER_UP = 1.0  # evidence
HAMMING_NEIGHBOURS = 200  # for each probe and view; they are then scored by ASMK
UNVERIFIED_WEIGHT = 25.0  # evidence for likeness alone: never more than verifying it would give
RIVALS = 5  # best verified pictures that are checked for being a copy
COPY_COINCIDENCE = 0.6  # past which a picture is a copy of a drawing
COPY_BONUS = 2.0  # share of its evidence that a perfect copy gains
STRUCTURE_PROBES, STRUCTURE_NEIGHBOURS = 64, 30
SMALLEST_POSE = 0.2  # of the query's size, for a structure's vote
STRUCTURES_READ = 40_000  # so that their time does not grow with the collection
REGION_NEIGHBOURS, REGION_LISTS = 60, 12
ALL_LISTS_UP_TO = 5000  # pictures, past which fewer of those lists are read
FIRST_TRIED = 12  # of the likeliest. The rest are left once one has enough support,
DECISIVE = 15.0  # ... which is this,
LAST_CHANCE = 6  # ... and so many in a row have failed
FOLLOWED, FOLLOW_WINDOW = 32, 8  # more are verified while one of the last few was
MOST_ATTEMPTS = 3  # each after the first is blind to the overlays that were found so far
FEWEST_NODES = 24  # a query with fewer is too bare to rank pictures by,
BARE_COPY = 0.8  # ... and finds only those that score this much
BARE_NOTE = "This picture has next to no contours to match."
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


WHOLE_PHOTO = Quota()
BOXED_PART = Quota(appearance=30, small=50, mirrored=8)


@dataclass(frozen=True, slots=True)
class Proposal:
    sources: Shortlist
    mirrored: set[int]  # those of it that the mirror image is tried on too
    likeliest: set[int]  # those that are tried first,
    turned_over: set[int]  # ... and of those, on which the mirror image is
    rankings: list[Candidates]  # each source's; the first is the whole query's appearance


@dataclass(frozen=True, slots=True)
class SceneSearch(Search):
    query: PhotoQuery
    options: Options
    thumbnail: Callable[[int], bytes | None]  # of a picture
    rgb: Bytes | None = None  # the query's pixels, for further passes
    file: bytes | None = None  # ... and its file, which will be no hit
    supports: dict[int, float] = field(default_factory=dict)  # by picture, as they are found
    overlays: list[Floats] = field(default_factory=list)  # points of the query, as they are found

    @property
    def quota(self) -> Quota:
        return BOXED_PART if self.query.partial else WHOLE_PHOTO

    def compare(self, picture: int, graph: SceneGraph) -> Scored:
        return _finished(self._past_overlays(lambda search: search._pair(picture, graph)))

    def run(self, searcher: Searcher, pool: Executor, embedding: Floats | None) -> list[Scored]:
        scored = self._past_overlays(lambda search: search._attempt(searcher, pool, embedding))
        return [one for one in scored if one.verified or one.score >= BARE_COPY or not self.notes()]

    def prominence(self, scores: Floats) -> Floats:
        evidence = evidence_of(scores)
        return evidence / max(runner_up(evidence), LEAST_RUNNER_UP)

    def notes(self) -> list[str]:
        return [BARE_NOTE] * (len(self.query.points) < FEWEST_NODES)

    def _past_overlays(self, attempt: Callable[["SceneSearch"], Result]) -> Result:
        """An overlay hides the true match, and fills the shortlist with pictures that share it."""
        search = replace(self, overlays=[], supports={})
        for _ in range(MOST_ATTEMPTS - 1):
            outcome = attempt(search)
            if not search.overlays:
                return outcome
            search = replace(
                search, query=search.query.without(np.concatenate(search.overlays)), overlays=[]
            )
        return attempt(search)

    def _pair(self, picture: int, graph: SceneGraph) -> Scored:
        entry = self._relax(picture, graph, True)
        if (rgb := self._clear_pixels()) is None or not is_mark(self.query):
            return entry
        return Mark(self.query.graph, rgb, self.thumbnail, Inline()).compare(entry, graph)

    def _attempt(
        self, searcher: Searcher, pool: Executor, embedding: Floats | None
    ) -> list[Scored]:
        proposed, count = self.propose(searcher, pool, embedding), self.options.top + 1
        own = searcher.held_at(self.file)

        def relax_all(pictures: Shortlist, mirrored: Container[int] = ()) -> dict[int, Scored]:
            wanted = product(
                self.query.sides[: 1 + any(one in mirrored for one in pictures)], range(2)
            )
            list(pool.map(self.query.distance_table, *zip(*wanted, strict=True)))

            def relax(picture: int, graph: SceneGraph) -> Scored:
                return self._relax(picture, graph, picture in mirrored)

            return {one.picture: one for one in compare_all(searcher, pool, pictures, relax, count)}

        if self.options.thorough:
            scored = relax_all(sources := everything(searcher, proposed.sources), sources)
        else:
            scored = self._in_waves(proposed, own, embedding is not None, relax_all)
        self._favour_copies(searcher, pool, scored, own)
        for candidates in proposed.rankings:
            _add_unverified(scored, candidates, max(count, RECONSIDERED))
        self._look_again(searcher, pool, scored, own)
        whole = not (self.query.partial or self.notes() or is_mark(self.query))
        follow_links(scored, own, self.supports, searcher, relax_all, whole)
        return [_finished(entry) for entry in scored.values()]

    def _in_waves(
        self,
        proposed: Proposal,
        own: set[int],
        modelled: bool,
        relax_all: Callable[[Shortlist, set[int]], dict[int, Scored]],
    ) -> dict[int, Scored]:
        """The likeliest, then unless they settle it the rest, then more while matches last."""
        sources, ranked = proposed.sources, proposed.rankings[0].pictures.tolist()
        scored = relax_all(
            {one: sources[one] for one in sources if one in proposed.likeliest},
            proposed.turned_over,
        )

        def lasting(place: int, window: int) -> bool:
            return any(
                scored[last].verified for last in ranked[place - window : place] if last in scored
            )

        sure = any(support >= DECISIVE for one, support in self.supports.items() if one not in own)
        if sure and not (self.query.partial or modelled or lasting(FIRST_TRIED, LAST_CHANCE)):
            return scored
        untried = proposed.mirrored - proposed.turned_over
        scored |= relax_all(
            {one: sources[one] for one in sources if one not in scored or one in untried},
            proposed.mirrored,
        )
        for place in range(self.quota.appearance, self.options.top + 1, FOLLOWED):
            if not lasting(place, FOLLOW_WINDOW):
                break
            more = (
                picture for picture in ranked[place : place + FOLLOWED] if picture not in sources
            )
            scored |= relax_all(dict.fromkeys(more, frozenset({"appearance"})), set())
        return scored

    def _clear_pixels(self) -> Bytes | None:
        """Those from which to make other views: none with an overlay, which they would see."""
        return None if self.overlays or len(self.query.marks) or self.notes() else self.rgb

    def _look_again(
        self, searcher: Searcher, pool: Executor, scored: dict[int, Scored], own: set[int]
    ) -> None:
        if (rgb := self._clear_pixels()) is None:
            return
        others = {picture: entry for picture, entry in scored.items() if picture not in own}
        if is_mark(self.query):
            Mark(self.query.graph, rgb, self.thumbnail, pool).improve(searcher, pool, scored)
        elif not self.options.confident and all(
            self.supports.get(one, 0) < WEAK_SUPPORT for one in others
        ):
            scored |= with_zooms(self.query, rgb, searcher, pool, others, own)

    def propose(
        self, searcher: Searcher, pool: Executor, embedding: Floats | None = None
    ) -> Proposal:
        quota, sides, others = (
            self.quota,
            self.query.sides,
            self._other_sources(searcher, embedding),
        )
        residuals, probes = (
            np.concatenate([side.residuals for side in sides]),
            len(sides[0].residuals),
        )
        neighbours = max(self.options.top + 1, HAMMING_NEIGHBOURS)
        looks = ByAppearance(residuals, self.query.view_weights, neighbours)
        rankings = ask(searcher, pool, looks, *(source for source, _ in others))
        straight, turned_over = rankings[:probes], rankings[probes : len(residuals)]
        shares = [quota.appearance, quota.small]
        proposals = list(zip(straight, shares, strict=False))
        proposals += zip(rankings[len(residuals) :], (share for _, share in others), strict=True)
        if (
            not turned_over
            or turned_over[0].scores[:1].sum() < FLIPPED * straight[0].scores[:1].sum()
        ):
            shares = [quota.mirrored, quota.mirrored * quota.small // 16]
        mirrors = list(zip(turned_over, shares, strict=False))
        rankings = [ranking for ranking, _ in proposals]
        least = straight[0].scores[:FIRST_TRIED].min(initial=np.inf)
        turned = shortlist(
            *(
                (one, min(share, np.count_nonzero(one.scores >= least)))
                for one, share in mirrors[:1]
            )
        )
        first = shortlist((straight[0], FIRST_TRIED), *((one, 1) for one in rankings[1:]))
        sources = shortlist(*proposals, *mirrors)
        return Proposal(sources, set(shortlist(*mirrors)), {*first, *turned}, set(turned), rankings)

    def _other_sources(
        self, searcher: Searcher, embedding: Floats | None
    ) -> list[tuple[CandidateSource, int]]:
        """Each with its quota."""
        quota, graph = self.quota, self.query.graph
        smallest = SMALLEST_POSE * max(graph.size)
        structures = by_structures(
            graph, STRUCTURE_PROBES, STRUCTURE_NEIGHBOURS, 1, smallest, STRUCTURES_READ
        )
        sources: list[tuple[CandidateSource, int]] = [(structures, quota.structures)]
        lists = math.ceil(REGION_LISTS * min(ALL_LISTS_UP_TO / searcher.indexed, 1))
        sources.append((ByRegions(graph.regions, REGION_NEIGHBOURS, lists), quota.regions))
        if embedding is not None:
            sources.append((ByEmbedding(embedding, quota.model), quota.model))
        return sources

    def copies(self, searcher: Searcher, pool: Executor, count: int) -> list[Scored]:
        """Pictures that hold the very same marks as a drawing does, at any size."""
        query, copies = self.query, []
        looks = ByAppearance(query.sides[0].residuals[:1], query.view_weights, HAMMING_NEIGHBOURS)
        for picture, graph in searcher.graphs(ask(searcher, pool, looks)[0].best(count)):
            entry = self._relax(picture, graph, mirrored=False)
            if entry.verified and self._coincidence(entry, graph) > COPY_COINCIDENCE:
                copies.append(replace(_finished(entry), sources={"appearance"}))
        return copies

    def _relax(self, picture: int, graph: SceneGraph, mirrored: bool) -> Scored:
        """The score is raw evidence."""
        sides = self.query.sides[: 1 + mirrored]
        verdict = verify(
            self.query,
            sides,
            graph,
            lambda: plate_of(self.thumbnail(picture), graph.size),
        )
        self.supports[picture] = verdict.support
        if verdict.overlay is not None:
            self.overlays.append(verdict.overlay)
        return Scored(
            picture,
            verdict.evidence,
            verdict.verified,
            lambda: list(filter(None, [verdict.find()])),
        )

    def _favour_copies(
        self, searcher: Searcher, pool: Executor, scored: dict[int, Scored], own: set[int]
    ) -> None:
        """Raise those of the best pictures whose contours coincide with the query's."""

        def favour(picture: int, graph: SceneGraph) -> None:
            scored[picture].score *= 1 + COPY_BONUS * self._coincidence(scored[picture], graph) ** 4

        best = [entry.picture for entry in best_of(scored.values(), 0) if entry.verified]
        held = (
            picture
            for picture, stored in searcher.stored(list(own))
            if stored.held.path != self.file
        )
        hidden = own.difference(held)  # the query's own picture is a hit only through its copies
        list(searcher.map(pool, favour, [one for one in best if one not in hidden][:RIVALS]))

    def _coincidence(self, entry: Scored, graph: SceneGraph) -> float:
        return coincidence(self.query.graph, graph, entry.finds()[0].transform)


def _add_unverified(scored: dict[int, Scored], candidates: Candidates, count: int) -> None:
    """Past the shortlist a picture has only the evidence of its signatures."""
    if candidates.source == "appearance":
        for picture, score in zip(candidates.best(count), candidates.scores.tolist(), strict=False):
            entry = Scored(picture, UNVERIFIED_WEIGHT * score, sources={candidates.source})
            scored.setdefault(picture, entry)


def _finished(entry: Scored) -> Scored:
    return rescored(entry, score_of(entry.score))
