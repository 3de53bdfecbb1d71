"""Choosing among many candidates by a glance: a match of a few of a view's nodes.

It costs a seventh of a full match, and nearly all that will be verified stand out in it.
"""

import heapq

from graphs.matching.photo.match import match_photo
from graphs.scene import SceneGraph
from retrieval.search.candidates import Shortlist
from retrieval.search.photo.matcher import PhotoMatcher
from retrieval.search.photo.view import PhotoView

SUPPORT_WEIGHT = 5.0  # of the root of a glance's support, against the likeness of the signatures


def at_a_glance(
    matcher: PhotoMatcher, candidates: dict[PhotoView, Shortlist], count: int
) -> dict[PhotoView, Shortlist]:
    """The candidates, with only the `count` likeliest of the pairs that are not matched yet."""
    context, views = matcher.context, matcher.unmatched(candidates)
    if sum(map(len, views.values())) <= count or not context.uses("glances"):
        return candidates
    glances = {view: view.query.thinned(view.side) for view in candidates}

    def promise(view: PhotoView, _: int, graph: SceneGraph) -> float:
        match = match_photo(glances[view], glances[view].sides[0], graph)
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
