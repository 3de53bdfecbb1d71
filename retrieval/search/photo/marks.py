"""The tiers for a mark: a logo, a stamp or a sign.

It may be small, in other colours, light where it was dark, and in a picture several times.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from operator import call

import numpy as np

from graphs.arrays import Floats
from graphs.find import Find
from graphs.geometry import box_under
from graphs.matching.photo.verification import VERIFIED_ODDS, LazyPlate, Verdict, verify
from graphs.matching.photo.views import (
    MarkLayout,
    cut_out,
    instances,
    mark_variants,
)
from graphs.scene import SceneGraph
from retrieval.search.candidates import Shortlist, jointly
from retrieval.search.matcher import Batch
from retrieval.search.photo.matcher import PhotoMatcher
from retrieval.search.photo.screening import screened
from retrieval.search.photo.view import PhotoView, ViewMatch, detail_evidence
from retrieval.search.sources import ByAppearance, by_structures

CANDIDATES, CUT_OUT_CANDIDATES = 200, 80  # more finds more, in proportionally more time
FEW_WANTED = 25  # hits, up to which screening leaves one full match for each of those
NEIGHBOURS = 500  # pictures that each index ranks
PROBES, PROBE_NEIGHBOURS, LISTS, SMALLEST = 150, 300, 4, 35  # as `by_structures` takes them
VIEW_WEIGHTS = np.array([0.5, 1], np.float32)  # the turned view compares colours, which may differ
CUT_OUTS = 6  # verified finds that are searched for in turn
TYPICAL_SUPPORT = 25.0  # they are chosen from about this support: a copy would show nothing new
WEIGHT = 8.0  # evidence for the root of a mark's support, past 1
LAYOUT_WEIGHT, CHANCE_LAYOUT = 30.0, 0.3  # ... and for the agreement of its layout, past this


@dataclass(frozen=True, eq=False)
class MarkView(PhotoView):
    inward: Floats  # (2, 3): from the mark's working pixels to this view's
    mark: MarkLayout

    def match(self, graph: SceneGraph, plate: LazyPlate) -> ViewMatch:
        first = self.verdict(graph, plate)

        def finds() -> list[Find]:
            return [
                replace(self._of_mark(find), score=_gain(min(one.support, first.support)))
                for one, find in instances(self.query, first, graph, plate)
            ]

        terms = {"mark": _gain(first.support), "detail": detail_evidence(first)}
        precedence = 1 if terms["mark"] else -1
        if find := first.find():
            agreement = self.mark.agreement(graph, find.after(self.inward))
            terms["layout"] = LAYOUT_WEIGHT * max(agreement - CHANCE_LAYOUT, 0)
        return ViewMatch(
            terms, first.support, first.verified, finds, precedence, measures=[first.measures]
        )

    def _of_mark(self, find: Find) -> Find:
        find = find.after(self.inward)
        return replace(find, box=box_under(self.mark.frame, find.transform))

    def verdict(self, graph: SceneGraph, plate: LazyPlate) -> Verdict:
        return verify(self.query, [self.side], graph, plate)


@dataclass(frozen=True, eq=False)
class CutOut(MarkView):
    """A verified find. It orders other pictures, and verifies none."""

    support: float  # its own, which is the most that it can give

    def verdict(self, graph: SceneGraph, plate: LazyPlate) -> Verdict:
        verdict = super().verdict(graph, plate)
        support, odds = min(verdict.support, self.support), min(verdict.odds, VERIFIED_ODDS)
        return replace(verdict, support=support, odds=odds)


def _gain(support: float) -> float:
    return WEIGHT * max(math.sqrt(support) - 1, 0)


def as_mark(matcher: PhotoMatcher) -> Iterator[Batch[PhotoView]]:
    if not (matcher.has_pixels and matcher.view.is_mark):
        return
    context, mark = matcher.context, matcher.view.query.graph
    variants = context.pool.map(call, mark_variants(matcher.reading.picture.rgb))
    views = [MarkView(query, inward, matcher.view.layout) for query, inward in variants]
    structures = by_structures(mark, PROBES, PROBE_NEIGHBOURS, LISTS, SMALLEST)
    rankings = context.ask(_by_appearance(views), structures)
    yield _likeliest(matcher, views, jointly(rankings, CANDIDATES, NEIGHBOURS))


def cut_outs(matcher: PhotoMatcher) -> Iterator[Batch[PhotoView]]:
    """Search with the verified finds, and try them on every picture that is still in doubt."""
    marks = {
        view: None
        for matches in matcher.matches.values()
        for view in matches
        if isinstance(view, MarkView)
    }
    tried = {
        picture: max(matches[view].support for view in marks.keys() & matches)
        for picture, matches in matcher.matches.items()
        if marks.keys() & matches
    }
    verified = {one: support for one, support in tried.items() if matcher.is_verified(one)}
    if len(verified) >= matcher.context.wanted or not (views := _cut_out(matcher, verified)):
        return
    rankings = [one.without(tried) for one in matcher.context.ask(_by_appearance(views))]
    fresh = jointly(rankings, CUT_OUT_CANDIDATES, NEIGHBOURS)
    yield _likeliest(matcher, marks, fresh)
    doubtful = [one for one in (*tried, *fresh) if not matcher.is_verified(one)]
    sources = {one: matcher.sources[one] for one in doubtful if one in matcher.sources}
    yield _likeliest(matcher, views, sources)


def _likeliest(
    matcher: PhotoMatcher, views: Iterable[MarkView], candidates: Shortlist
) -> Batch[PhotoView]:
    share = max(matcher.context.wanted / FEW_WANTED, 1) ** 0.5
    pairs: dict[PhotoView, Shortlist] = dict.fromkeys(views, candidates)
    return Batch(screened(matcher, pairs, round(share * len(candidates))))


def _cut_out(matcher: PhotoMatcher, supports: dict[int, float]) -> list[CutOut]:
    """Views made of the finds in some of these pictures."""
    searcher = matcher.context.searcher
    typical = sorted(
        supports, key=lambda one: abs(math.log(supports[one] / TYPICAL_SUPPORT + 1e-4))
    )
    return [
        CutOut(part, find.transform, matcher.view.layout, supports[picture])
        for picture, graph in searcher.graphs(typical[:CUT_OUTS])
        for find in matcher.ranking[picture].finds()[:1]
        if (plate := searcher.plate(picture, graph.size))
        and (part := cut_out(graph, plate, find.box))
    ]


def _by_appearance(views: list[MarkView] | list[CutOut]) -> ByAppearance:
    residuals = np.concatenate([view.side.residuals for view in views])
    return ByAppearance(residuals, VIEW_WEIGHTS, NEIGHBOURS)
