"""Choosing among many candidates by a cheap match, of a few of each view's nodes."""

import heapq

from graphs.matching.photo.match import match_thinned
from graphs.scene import SceneGraph
from retrieval.search.candidates import Shortlist
from retrieval.search.photo.matcher import PhotoMatcher
from retrieval.search.photo.view import PhotoView

SUPPORT_WEIGHT = 5.0  # of the root of its support, against the likeness of the signatures
SURE = 4.0  # support from which a pair is kept, however many others are


def screened(
    matcher: PhotoMatcher, candidates: dict[PhotoView, Shortlist], count: int
) -> dict[PhotoView, Shortlist]:
    """Of the pairs that are not matched yet, the sure ones and the `count` likeliest others."""
    context, views = matcher.context, matcher.unmatched(candidates)
    is_off = context.options.thorough or not context.uses("screening")
    if is_off or sum(map(len, views.values())) <= count:
        return candidates

    def promise(view: PhotoView, _: int, graph: SceneGraph) -> float | None:
        match = match_thinned(view.query, view.side, graph)
        promised: float = match.likeness + SUPPORT_WEIGHT * match.support**0.5
        return promised if match.support < SURE else None

    promises = {
        (view, picture): value
        for picture, values in matcher.on_graphs(promise, views)
        for view, value in values.items()
        if value is not None
    }
    dropped = set(heapq.nsmallest(len(promises) - count, promises, key=promises.__getitem__))
    return {
        view: {one: by for one, by in some.items() if (view, one) not in dropped}
        for view, some in candidates.items()
    }
