"""The further passes of a search for a logo or a stamp. Scores are raw evidence."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from itertools import islice
from operator import call

import numpy as np

from graphs.arrays import Bytes
from graphs.find import Find
from graphs.matching.photo.verification import Verdict
from graphs.matching.photo.views import (
    View,
    cut_out,
    has_layout,
    instances,
    mark_views,
)
from graphs.scene import SceneGraph
from index.decoding.jpeg import plate_of
from index.vectors.searcher import Searcher
from retrieval.search.candidates import Shortlist, jointly
from retrieval.search.scored import Scored, doubted, score_of
from retrieval.search.sources import ByAppearance, CandidateSource, ask, by_structures

MARK_CANDIDATES, EXAMPLE_CANDIDATES = 200, 80  # more finds more, in proportionally more time
NEIGHBOURS = 1000  # pictures that each index ranks
MARK_PROBES, MARK_NEIGHBOURS, MARK_LISTS, SMALLEST_MARK = 150, 300, 4, 35
VIEW_WEIGHTS = np.array([0.5, 1], np.float32)  # the turned view compares colours, which may differ
EXAMPLES = 6  # verified finds that are cut out and searched for in turn
TYPICAL_SUPPORT = 25.0  # they are chosen from about this support: a copy would show nothing new
UNMISTAKABLE = 35.0  # support from which even a part of a mark is verified
MARK_WEIGHT = 8.0  # evidence for the root of a mark's support,
CHANCE_SUPPORT = 1.0  # ... past this


@dataclass(frozen=True, slots=True)
class Sighting:
    """A picture's best match with any view of a mark."""

    support: float
    verified: bool
    refuted: bool  # its nodes match, and its layout does not
    view: View
    graph: SceneGraph


@dataclass(frozen=True, slots=True)
class Example:
    """A verified find, as a view. It orders other pictures, and verifies none."""

    view: View
    support: float  # the most that it can give


class Mark:
    """A mark may be small, in other colours, light where it was dark, and there several times."""

    def __init__(
        self,
        graph: SceneGraph,
        rgb: Bytes,
        thumbnail: Callable[[int], bytes | None],
        pool: Executor,
    ) -> None:
        self._graph, self._thumbnail = graph, thumbnail
        self._views = list(pool.map(call, mark_views(rgb)))

    def compare(self, entry: Scored, graph: SceneGraph) -> Scored:
        """A picture's standing by the plain match, with what the views add."""
        return self._scored(entry, self._sight(entry.picture, graph))

    def improve(
        self, searcher: Searcher, pool: Executor, scored: dict[int, Scored], count: int
    ) -> None:
        """`count` hits are wanted."""
        structures = by_structures(
            self._graph, MARK_PROBES, MARK_NEIGHBOURS, MARK_LISTS, SMALLEST_MARK
        )
        sources = _propose(searcher, pool, MARK_CANDIDATES, {}, self._views, structures)
        seen = dict(searcher.map(pool, lambda one, graph: (one, self._sight(one, graph)), sources))

        def follow(picture: int, graph: SceneGraph) -> tuple[int, Sighting]:
            best = seen.get(picture) or self._sight(picture, graph)
            for example in () if best.verified else examples:
                support = min(self._verdict(example.view, picture, graph).support, example.support)
                if support > best.support:
                    best = Sighting(support, False, best.refuted, example.view, graph)
            return picture, best

        enough = sum(one.verified for one in seen.values()) >= count
        if not enough and (examples := self._examples(seen)):
            views = [example.view for example in examples]
            sources |= _propose(searcher, pool, EXAMPLE_CANDIDATES, sources, views)
            seen |= dict(searcher.map(pool, follow, sources))
        for picture, sighting in seen.items():
            entry = scored.get(picture) or Scored(picture, 0, sources=sources[picture])
            scored[picture] = self._scored(entry, sighting)

    def _verdict(self, view: View, picture: int, graph: SceneGraph) -> Verdict:
        return view.verdict(graph, lambda: plate_of(self._thumbnail(picture), graph.size))

    def _sight(self, picture: int, graph: SceneGraph) -> Sighting:
        def sighting(view: View) -> Sighting:
            verdict = self._verdict(view, picture, graph)
            if not (verdict.verified and (find := verdict.find())):
                return Sighting(verdict.support, False, False, view, graph)
            sound = self._bears_out(verdict.support, graph, find.after(view.inward))
            return Sighting(verdict.support, sound, not sound, view, graph)

        return max(map(sighting, self._views), key=lambda one: (one.verified, one.support))

    def _bears_out(self, support: float, graph: SceneGraph, find: Find) -> bool:
        return support >= UNMISTAKABLE or has_layout(self._graph, graph, find)

    def _examples(self, seen: dict[int, Sighting]) -> list[Example]:
        verified = [one for one in seen.values() if one.verified]
        verified.sort(key=lambda one: abs(np.log(one.support / TYPICAL_SUPPORT)))
        return [
            Example(view, one.support)
            for one in verified[:EXAMPLES]
            for _, find in islice(instances(one.view, one.graph, self._graph.frame), 1)
            if (view := cut_out(one.graph, find))
        ]

    def _scored(self, entry: Scored, sighting: Sighting) -> Scored:
        def finds() -> list[Find]:
            kept: list[Find] = []
            for support, find in instances(sighting.view, sighting.graph, self._graph.frame):
                clear = not kept or (
                    find.verified and self._bears_out(support, sighting.graph, find)
                )
                score = score_of(_gain(min(support, sighting.support)))
                kept.append(replace(find, score=score, verified=sighting.verified and clear))
            return kept or doubted(entry).finds()

        gain, decided = _gain(sighting.support), sighting.verified or sighting.refuted
        if not gain or (entry.verified and not decided):
            return replace(entry, score=entry.score + gain)
        return replace(entry, score=entry.score + gain, verified=sighting.verified, finds=finds)


def _gain(support: float) -> float:
    return MARK_WEIGHT * max(math.sqrt(support) - math.sqrt(CHANCE_SUPPORT), 0)


def _propose(
    searcher: Searcher,
    pool: Executor,
    count: int,
    tried: Shortlist,
    views: list[View],
    *others: CandidateSource,
) -> Shortlist:
    residuals = np.concatenate([view.query.sides[0].residuals for view in views])
    rankings = ask(searcher, pool, ByAppearance(residuals, VIEW_WEIGHTS, NEIGHBOURS), *others)
    known = np.array(list(tried), np.int64)
    return jointly([ranking.without(known) for ranking in rankings], count, NEIGHBOURS)
