"""Search by photo: relaxation on each candidate, further passes, and one score."""

from collections.abc import Callable, Container
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Self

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
from retrieval.search.candidates import Candidates, Shortlist, compare_all, everything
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
    ask,
)
from retrieval.search.waves import WHOLE_PHOTO, Proposal
from retrieval.search.zooms import RECONSIDERED, WEAK_SUPPORT, with_zooms

LEAST_RUNNER_UP = 1.0  # evidence
UNVERIFIED_WEIGHT = 25.0  # evidence for likeness alone: never more than verifying it would give
RIVALS = 5  # best verified pictures that are checked for being a copy
COPY_COINCIDENCE = 0.6  # past which a picture is a copy of a drawing
COPY_BONUS = 2.0  # share of its evidence that a perfect copy gains
MOST_ATTEMPTS = 3  # each after the first is blind to the overlays that were found so far
FEWEST_NODES = 24  # a query with fewer is too bare to rank pictures by,
BARE_COPY = 0.8  # ... and finds only those that score this much
BARE_NOTE = "This picture has next to no contours to match."


@dataclass(frozen=True, slots=True)
class SceneSearch(Search):
    query: PhotoQuery
    options: Options
    thumbnail: Callable[[int], bytes | None]  # of a picture
    rgb: Bytes | None = None  # the query's pixels, for further passes
    file: bytes | None = None  # ... and its file, which will be no hit
    zooms: bool = True  # tiles are close views already
    supports: dict[int, float] = field(default_factory=dict)  # by picture, as they are found
    overlays: list[Floats] = field(default_factory=list)  # points of the query, as they are found

    def compare(self, picture: int, graph: SceneGraph) -> Scored:
        return _finished(self._past_overlays(lambda search: search._pair(picture, graph)))

    def run(self, searcher: Searcher, pool: Executor, embedding: Floats | None) -> list[Scored]:
        scored = self._past_overlays(lambda search: search._attempt(searcher, pool, embedding))
        return [one for one in scored if one.verified or one.score >= BARE_COPY or not self.notes()]

    def for_tiles(self, tiles: Searcher) -> Self:
        return replace(self, thumbnail=tiles.thumbnail, zooms=False)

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
            blind = search.query.without(np.concatenate(search.overlays))
            search = replace(search, query=blind, overlays=[], supports={})
        return attempt(search)

    def _pair(self, picture: int, graph: SceneGraph) -> Scored:
        entry = self._relax(picture, graph, True)
        if (rgb := self._clear_pixels()) is None or not is_mark(self.query):
            return entry
        return Mark(self.query.graph, rgb, self.thumbnail, Inline()).compare(entry, graph)

    def _attempt(
        self, searcher: Searcher, pool: Executor, embedding: Floats | None
    ) -> list[Scored]:
        count, own = self.options.top + 1, searcher.held_at(self.file)
        proposed = Proposal(self.query, searcher, pool, count, embedding)

        def supports() -> list[float]:
            return [support for picture, support in self.supports.items() if picture not in own]

        def relax_all(pictures: Shortlist, mirrored: Container[int] = ()) -> dict[int, Scored]:
            if not pictures:
                return {}
            wanted = product(
                self.query.sides[: 1 + any(one in mirrored for one in pictures)], range(2)
            )
            list(pool.map(self.query.distance_table, *zip(*wanted, strict=True)))

            def relax(picture: int, graph: SceneGraph) -> Scored:
                return self._relax(picture, graph, picture in mirrored)

            return {one.picture: one for one in compare_all(searcher, pool, pictures, relax, count)}

        if self.options.thorough:
            scored = relax_all(sources := everything(searcher, proposed.ask_the_rest()), sources)
        else:
            scored = proposed.verified(relax_all, supports)
        self._favour_copies(searcher, pool, scored, own)
        for candidates, _ in proposed.straight:
            _add_unverified(scored, candidates, max(count, RECONSIDERED))
        self._look_again(searcher, pool, scored, own)
        whole = not (self.query.partial or self.notes() or is_mark(self.query))
        follow_links(scored, own, self.supports, searcher, relax_all, whole)
        return [_finished(entry) for entry in scored.values()]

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
            Mark(self.query.graph, rgb, self.thumbnail, pool).improve(
                searcher, pool, scored, self.options.top + 1
            )
        elif (
            self.zooms
            and not self.options.confident
            and all(self.supports.get(one, 0) < WEAK_SUPPORT for one in others)
        ):
            scored |= with_zooms(self.query, rgb, searcher, pool, others, own)

    def copies(self, searcher: Searcher, pool: Executor, count: int) -> list[Scored]:
        """Pictures that hold the very same marks as a drawing does, at any size."""
        query, copies = self.query, []
        looks = ByAppearance(
            query.sides[0].residuals[:1], query.view_weights, WHOLE_PHOTO.neighbours
        )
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
