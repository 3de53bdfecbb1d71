"""The tier that crosses over from the drawing to photos: those that look like its best finds."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from graphs.arrays import Floats
from graphs.contours.layout import SUBJECT
from index.vectors.searcher import Searcher
from retrieval.search.candidates import Shortlist
from retrieval.search.drawing.matcher import DrawingMatcher, DrawingView
from retrieval.search.drawing.screening import choose
from retrieval.search.drawing.sources import votes
from retrieval.search.evidence import best_of
from retrieval.search.expansion import RANKED, Likeness, expand, like_embeddings, like_signatures
from retrieval.search.matcher import Batch
from retrieval.search.sources import ByLayout

BATCH = 60  # pictures
LEAST_BATCHES, MOST_BATCHES = 2, 6
FEWEST_LEADERS = 24  # best pictures, or as many as are wanted,
NEW_LEADERS = 0.2  # ... of which a batch must bring more than this share, or it is the last
FRUITFUL = 3.0  # log-odds over the median picture's: a batch with such a find is not the last


def lookalikes(matcher: DrawingMatcher) -> Iterator[Batch[DrawingView]]:
    context, view = matcher.context, _voted_again(matcher)

    def like_subjects(pictures: list[int], weights: Floats, _: Searcher) -> ByLayout:
        fits = matcher.fits
        subjects = [fits[picture].contours.wholes[1][SUBJECT] for picture in pictures]
        return ByLayout(SUBJECT, np.tensordot(weights, subjects, 1)[None], RANKED)

    likenesses: list[Likeness] = [like_signatures, like_subjects]
    if context.probe is not None:
        likenesses.append(like_embeddings)
    count = max(BATCH, math.ceil((context.wanted - len(matcher.matches)) / LEAST_BATCHES))
    for done in range(1, MOST_BATCHES + 1):
        rankings = [view.votes, *expand(matcher.ranking, context, *likenesses)]
        fresh = [ranking.without(matcher.matches) for ranking in rankings]
        candidates = choose(matcher, view, fresh, count, context.searcher.count)
        yield Batch({view: candidates})
        is_spent = done >= LEAST_BATCHES and not _is_fruitful(matcher, candidates)
        if is_spent or _leaders_stood(matcher, candidates):
            return


def _voted_again(matcher: DrawingMatcher) -> DrawingView:
    """The bent drawing has votes of its own."""
    view = matcher.view
    if not view.adapted or not matcher.context.uses("second vote"):
        return view
    voted = votes(view.adapted.query, matcher.context)
    poses = view.votes.poses | view.adapted.as_drawn(voted.poses)
    return replace(view, votes=replace(voted, poses=poses))


def _leaders_stood(matcher: DrawingMatcher, batch: Shortlist) -> bool:
    """Never where more hits are wanted than one batch could bring."""
    leaders = best_of(matcher.ranking, max(matcher.context.wanted, FEWEST_LEADERS))
    if len(leaders) > BATCH:
        return False
    return sum(entry.picture in batch for entry in leaders) <= NEW_LEADERS * len(leaders)


def _is_fruitful(matcher: DrawingMatcher, batch: Shortlist) -> bool:
    odds = {picture: fit.total for picture, fit in matcher.fits.items()}
    least = np.median([*odds.values()] or [0]) + FRUITFUL
    return any(odds.get(picture, -np.inf) >= least for picture in batch)
