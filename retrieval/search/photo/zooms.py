"""The tier for a photo that matches nothing well: its scene may be much nearer or farther."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import call

import numpy as np

from graphs.find import Find
from graphs.matching.photo.query import PhotoQuery, Side
from graphs.matching.photo.verification import verify
from graphs.matching.photo.views import Variant, zoomed_variants
from graphs.scene import SceneGraph
from retrieval.search.candidates import merged, shortlist
from retrieval.search.evidence import best_of
from retrieval.search.matcher import Batch
from retrieval.search.photo.matcher import PhotoMatcher
from retrieval.search.photo.view import LazyPlate, PhotoView, ViewMatch
from retrieval.search.sources import ByAppearance

WEAK_SUPPORT = 3.5  # where no picture has this much, the query is zoomed,
RECONSIDERED = 50  # ... and tried on so many of the best,
PROPOSED = 8  # ... and on so many that each zoom proposes,
NEIGHBOURS = 100  # ... of its nearest signatures


@dataclass(frozen=True, eq=False)
class Zooms(PhotoView):
    """The photo at all its zooms together. It orders pictures, and verifies none."""

    zooms: list[Variant]

    @property
    def matched(self) -> list[tuple[PhotoQuery, Side]]:
        return [*super().matched, *((query, query.sides[0]) for query, _ in self.zooms)]

    def match(self, graph: SceneGraph, plate: LazyPlate) -> ViewMatch:
        """Chance favours a picture at one zoom, and the true one at all, with support at one."""
        own, *verdicts = every = [
            verify(query, [side], graph, plate) for query, side in self.matched
        ]
        gains = [verdict.evidence - verdict.likeness for verdict in every]
        pooled = sum(verdict.evidence for verdict in every) / len(every) + max(gains)
        best = int(np.argmax(gains[1:]))

        def finds() -> list[Find]:
            find = verdicts[best].find()
            return [find.after(self.zooms[best].inward)] if find else []

        precedence = 1 if gains[1 + best] > gains[0] else -1
        return ViewMatch({"zooms": pooled - own.evidence}, 0, False, finds, precedence)


def zoomed(matcher: PhotoMatcher) -> Iterator[Batch[PhotoView]]:
    context, photo = matcher.context, matcher.view
    if not context.can_reorder or not matcher.has_pixels or photo.is_mark:
        return
    if matcher.best_support() >= WEAK_SUPPORT:
        return
    zooms = list(context.pool.map(call, zoomed_variants(matcher.reading.picture.rgb)))
    residuals = np.array([query.sides[0].residuals[0] for query, _ in zooms])
    rankings = context.ask(ByAppearance(residuals, photo.query.view_weights, NEIGHBOURS))
    best = {entry.picture: entry.sources for entry in best_of(matcher.ranking, RECONSIDERED)}
    candidates = merged(best, shortlist(*((ranking, PROPOSED) for ranking in rankings)))
    others = {one: sources for one, sources in candidates.items() if one not in matcher.own}
    yield Batch(dict.fromkeys([photo, Zooms(photo.query, zooms)], others))
