"""Choosing among many candidates by a cheap match, of a few of each view's nodes."""

import heapq

from graphs.matching.photo.match import match_thinned
from graphs.scene import SceneGraph
from retrieval.search.candidates import Shortlist
from retrieval.search.photo.matcher import PhotoMatcher
from retrieval.search.photo.view import PhotoView

SUPPORT_WEIGHT = 5.0  # of the root of its support, against the likeness of the signatures


def screened(
    matcher: PhotoMatcher, candidates: dict[PhotoView, Shortlist], count: int
) -> dict[PhotoView, Shortlist]:
    """The candidates, with only the `count` likeliest of the pairs that are not matched yet."""
    context, views = matcher.context, matcher.unmatched(candidates)
    if sum(map(len, views.values())) <= count or not context.uses("screening"):
        return candidates
    thinned = {view: view.query.thinned(view.side) for view in candidates}

    def promise(view: PhotoView, _: int, graph: SceneGraph) -> float:
        match = match_thinned(thinned[view], graph)
        return float(match.likeness + SUPPORT_WEIGHT * match.support**0.5)

    promises = {
        (view, picture): value
        for picture, values in matcher.on_graphs(promise, views)
        for view, value in values.items()
    }
    dropped = set(heapq.nsmallest(len(promises) - count, promises, key=promises.__getitem__))
    return {
        view: {one: by for one, by in some.items() if (view, one) not in dropped}
        for view, some in candidates.items()
    }
