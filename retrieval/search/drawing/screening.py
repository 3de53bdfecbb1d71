"""Choosing a batch. In a large collection, more candidates are first tried at the voted pose alone.

That costs a fifth of a full match.
"""

import numpy as np

from graphs.matching.shape.edge_table import Contours
from graphs.scene import SceneGraph
from retrieval.search.candidates import Candidates, Shortlist, fused, jointly
from retrieval.search.drawing.matcher import DrawingMatcher, DrawingView
from retrieval.search.expansion import RANKED

SHARE = 0.04  # of the pictures past `Settings.screened_from`,
MOST_SCREENED = 700  # ... before each batch


def choose(
    matcher: DrawingMatcher,
    view: DrawingView,
    rankings: list[Candidates],
    count: int,
    effort: int,
    most: int = MOST_SCREENED,
) -> Shortlist:
    """The best in all the rankings together. `effort` is a number of pictures, as for `votes`."""
    context, poses, screened = matcher.context, view.votes.poses, matcher.screened
    extra = int(np.clip(SHARE * (effort - context.settings.screened_from), 0, most))
    if not extra:
        return jointly(rankings, count, RANKED)

    def screen(picture: int, graph: SceneGraph) -> tuple[int, Contours, float]:
        context.check()
        contours = Contours.of(graph)
        return picture, contours, view.query.odds_at(contours, poses[picture])

    posed = [picture for picture in fused(rankings).best(count + extra) if picture in poses]
    unseen = (picture for picture in posed if picture not in screened)
    rows = list(context.searcher.map(context.pool, screen, unseen))
    screened |= {picture: odds for picture, _, odds in rows}
    by_fit = Candidates.of("", {one: screened[one] for one in posed if one in screened})
    chosen = jointly([*rankings, by_fit], count, RANKED)
    matcher.contours |= {picture: contours for picture, contours, _ in rows if picture in chosen}
    return chosen
