"""The tier for pictures that may show the photo's scene from much nearer or farther."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from operator import call

from graphs.find import Find
from graphs.matching.photo.query import PhotoQuery, Side
from graphs.matching.photo.verification import LazyPlate, verify
from graphs.matching.photo.views import Variant, zoomed_variants
from graphs.scene import SceneGraph
from retrieval.search.evidence import best_of
from retrieval.search.matcher import Batch
from retrieval.search.photo.matcher import PhotoMatcher
from retrieval.search.photo.view import PhotoView, ViewMatch

TRIED_SHARE = 1 / 6  # of the pictures that are wanted, on which the zooms are tried,
FEWEST_TRIED, MOST_TRIED = 12, 50  # ... within these
FEWEST_PROMISING = 4  # unverified pictures that the graph must reach, where something matches


@dataclass(frozen=True, eq=False)
class Zooms(PhotoView):
    """The photo at all its zooms together."""

    zooms: list[Variant]
    orders: bool  # it is tried on all the best pictures, so its evidence may reorder them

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
        best = max(range(len(verdicts)), key=lambda i: (verdicts[i].verified, gains[1 + i]))

        def finds() -> list[Find]:
            find = verdicts[best].find()
            return [find.after(self.zooms[best].inward)] if find else []

        return ViewMatch(
            {"zooms": pooled - own.evidence} if self.orders else {},
            0,
            verdicts[best].verified,
            finds,
            precedence=1 if gains[1 + best] > gains[0] else -1,
            measures=[verdict.measures for verdict in verdicts],
        )


def zoomed(matcher: PhotoMatcher) -> Iterator[Batch[PhotoView]]:
    context, photo = matcher.context, matcher.view
    if not context.has_graph or not matcher.has_pixels or photo.is_mark:
        return
    count = min(max(round(TRIED_SHARE * context.wanted), FEWEST_TRIED), MOST_TRIED)
    if is_lost := matcher.is_lost():
        best = best_of(matcher.ranking, count + len(matcher.own))
        candidates = {entry.picture: entry.sources for entry in best}
    elif len(promising := matcher.promising()) >= FEWEST_PROMISING:
        candidates = dict(islice(promising.items(), count))
    else:
        return
    zooms = list(
        context.pool.map(call, zoomed_variants(matcher.reading.picture.rgb, photo.query.partial))
    )
    others = {one: sources for one, sources in candidates.items() if one not in matcher.own}
    yield Batch(dict.fromkeys([photo, Zooms(photo.query, zooms, is_lost)], others))
