"""The further passes of a search for a logo or a stamp. Scores are raw evidence."""

import math
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial
from operator import call

import numpy as np

from graphs.arrays import Bytes
from graphs.find import Find
from graphs.matching.photo.query import PhotoQuery
from graphs.matching.photo.views import (
    View,
    cut_out,
    has_layout,
    instances,
    mark_views,
)
from graphs.scene import SceneGraph
from index.vectors.searcher import Searcher
from retrieval.search.candidates import Shortlist, jointly
from retrieval.search.scored import Scored, score_of
from retrieval.search.sources import ByAppearance, CandidateSource, ask, by_structures

MARK_CANDIDATES, EXAMPLE_CANDIDATES = 200, 80  # more finds more, in proportionally more time
NEIGHBOURS = 1000  # pictures that each index ranks
MARK_PROBES, MARK_NEIGHBOURS, MARK_LISTS, SMALLEST_MARK = 150, 300, 4, 35
EXAMPLES = 4  # verified finds that are cut out and searched for in turn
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


@dataclass(slots=True)
class MarkRun:
    """A mark may be small, in other colours, light where it was dark, and there several times."""

    query: PhotoQuery
    searcher: Searcher
    pool: Executor
    sources: Shortlist = field(default_factory=dict)
    seen: dict[int, Sighting] = field(default_factory=dict)

    def improve(self, rgb: Bytes, scored: dict[int, Scored]) -> None:
        views = list(self.pool.map(call, mark_views(rgb)))
        structures = by_structures(
            self.query.graph, MARK_PROBES, MARK_NEIGHBOURS, MARK_LISTS, SMALLEST_MARK
        )
        self._propose(MARK_CANDIDATES, views, structures)
        self._match([(view, np.inf, -1) for view in views], self.sources)
        if examples := self._examples():
            self._propose(EXAMPLE_CANDIDATES, [view for view, *_ in examples])
            unsure = (
                one for one in self.sources if one not in self.seen or not self.seen[one].verified
            )
            fresh = [one for one in self.sources if one not in self.seen]
            self._match([(view, np.inf, -1) for view in views], fresh)
            self._match(examples, list(unsure))
        for picture, sighting in self.seen.items():
            entry = scored.get(picture) or Scored(picture, 0, sources=self.sources[picture])
            scored[picture] = self._scored(entry, sighting)

    def _propose(self, count: int, views: list[View], *others: CandidateSource) -> None:
        residuals = np.concatenate([view.query.sides[0].residuals for view in views])
        looks = ByAppearance(residuals, np.array([0.5, 1], np.float32), NEIGHBOURS)
        rankings = ask(self.searcher, self.pool, looks, *others)
        tried = np.array(list(self.sources), np.int64)
        self.sources |= jointly([one.without(tried) for one in rankings], count, NEIGHBOURS)

    def _match(self, views: list[tuple[View, float, int]], pictures: Iterable[int]) -> None:
        """Each view has the most support that it can give, and the picture that it was cut from."""

        def sight(picture: int, graph: SceneGraph) -> tuple[int, Sighting]:
            sightings = [self.seen[picture]] if picture in self.seen else []
            for view, most, origin in views:
                if origin != picture:
                    verdict = view.verdict(graph, partial(self.searcher.plate, picture, graph))
                    find = verdict.find() if verdict.verified and origin < 0 else None
                    verified = bool(
                        find and self._bears_out(verdict.support, graph, find.after(view.inward))
                    )
                    support, refuted = min(verdict.support, most), bool(find) and not verified
                    sightings.append(Sighting(support, verified, refuted, view, graph))
            return picture, max(sightings, key=lambda one: (one.verified, one.support))

        self.seen |= dict(self.searcher.map(self.pool, sight, pictures))

    def _bears_out(self, support: float, graph: SceneGraph, find: Find) -> bool:
        return support >= UNMISTAKABLE or has_layout(self.query.graph, graph, find)

    def _examples(self) -> list[tuple[View, float, int]]:
        verified = {picture: one for picture, one in self.seen.items() if one.verified}
        order = sorted(verified, key=lambda at: abs(np.log(verified[at].support / TYPICAL_SUPPORT)))
        examples = []
        for picture in order[:EXAMPLES]:
            one = verified[picture]
            _, find = next(instances(one.view, one.graph, self.query.graph.frame))
            if view := cut_out(one.graph, find):
                examples.append((view, one.support, picture))
        return examples

    def _scored(self, entry: Scored, sighting: Sighting) -> Scored:
        def gain(support: float) -> float:
            return MARK_WEIGHT * max(math.sqrt(support) - math.sqrt(CHANCE_SUPPORT), 0)

        def finds() -> list[Find]:
            found = instances(sighting.view, sighting.graph, self.query.graph.frame)
            return [
                replace(
                    find,
                    score=score_of(gain(min(support, sighting.support))),
                    verified=sighting.verified
                    and (
                        not i or (find.verified and self._bears_out(support, sighting.graph, find))
                    ),
                )
                for i, (support, find) in enumerate(found)
            ] or entry.finds()

        score = entry.score + gain(sighting.support)
        if not gain(sighting.support) or (
            entry.verified and not (sighting.verified or sighting.refuted)
        ):
            return replace(entry, score=score)
        return replace(entry, score=score, verified=sighting.verified, finds=finds)
