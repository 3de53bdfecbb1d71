"""The tiers that cross over from the drawing to photos: those that look like its best finds."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from graphs.arrays import Floats
from graphs.contours.layout import SUBJECT
from index.vectors.searcher import Searcher
from retrieval.search.candidates import Candidates, Shortlist, fused
from retrieval.search.drawing.matcher import DrawingMatcher, DrawingView
from retrieval.search.drawing.screening import choose
from retrieval.search.drawing.sources import votes
from retrieval.search.evidence import best_of
from retrieval.search.expansion import (
    EXAMPLES,
    RANKED,
    Likeness,
    expand,
    like_embeddings,
    like_signatures,
)
from retrieval.search.matcher import Batch
from retrieval.search.sources import ByLayout, by_stored_appearance

BATCH = 60  # pictures
LEAST_BATCHES, MOST_BATCHES = 2, 6
FEWEST_LEADERS = 24  # best pictures, or as many as are wanted,
NEW_LEADERS = 0.2  # ... of which a batch must bring more than this share, or it is the last
FRUITFUL = 3.0  # log-odds over the median picture's: a batch with such a find is not the last

PROVED = 10  # verified finds, from which a search goes deeper
DEEP_SIZES = 4, 5  # powers of 10 pictures, between which its batches grow from none to the most
DEEP_BATCH, DEEP_SCREENED = 100, 2000  # pictures
DEEP_VOTES = 2  # times the neighbours and the lists
NEAR_A_FIND = 100  # pictures


def lookalikes(matcher: DrawingMatcher) -> Iterator[Batch[DrawingView]]:
    context, view = matcher.context, _voted_again(matcher)
    count = max(BATCH, math.ceil((context.wanted - len(matcher.matches)) / LEAST_BATCHES))
    for done in range(1, MOST_BATCHES + 1):
        candidates = choose(matcher, view, _fresh(matcher, view), count, context.searcher.count)
        yield Batch({view: candidates})
        is_spent = done >= LEAST_BATCHES and not _is_fruitful(matcher, candidates)
        if is_spent or _leaders_stood(matcher, candidates):
            return


def deeper(matcher: DrawingMatcher) -> Iterator[Batch[DrawingView]]:
    """A large collection hides more of what has been verified in it.

    A rough drawing gets no such search, which would only bring it better false finds.
    """
    size = matcher.context.searcher.count
    batches = round(np.interp(math.log10(size), DEEP_SIZES, (0, MOST_BATCHES)))
    if not batches or not matcher.has_verified(PROVED):
        return
    view, nearest = _voted_again(matcher, DEEP_VOTES), dict[int, Candidates]()
    for _ in range(batches):
        rankings = [*_fresh(matcher, view), _near_each_find(matcher, nearest)]
        candidates = choose(matcher, view, rankings, DEEP_BATCH, size, DEEP_SCREENED)
        yield Batch({view: candidates})
        if _leaders_stood(matcher, candidates):
            return


def _fresh(matcher: DrawingMatcher, view: DrawingView) -> list[Candidates]:
    """The unmatched pictures by their votes, and by each likeness to the best finds."""

    def like_subjects(pictures: list[int], weights: Floats, _: Searcher) -> ByLayout:
        fits = matcher.fits
        subjects = [fits[picture].contours.wholes[1][SUBJECT] for picture in pictures]
        return ByLayout(SUBJECT, np.tensordot(weights, subjects, 1)[None], RANKED)

    likenesses: list[Likeness] = [like_signatures, like_subjects]
    if matcher.context.probe is not None:
        likenesses.append(like_embeddings)
    rankings = [view.votes, *expand(matcher.ranking, matcher.context, *likenesses)]
    return [ranking.without(matcher.matches) for ranking in rankings]


def _near_each_find(matcher: DrawingMatcher, known: dict[int, Candidates]) -> Candidates:
    """A thing has several looks, and their mean is near to none. `known` is kept, by find."""
    context, best = matcher.context, [one.picture for one in best_of(matcher.ranking, EXAMPLES)]
    if new := [picture for picture in best if picture not in known]:
        source = by_stored_appearance(np.array(new), context.searcher, NEAR_A_FIND)
        known |= zip(new, source.rankings(context.searcher, context.pool), strict=True)
    each = [known[picture].first(NEAR_A_FIND).without(matcher.matches) for picture in best]
    return replace(fused(each), source=each[0].source)


def _voted_again(matcher: DrawingMatcher, depth: int = 1) -> DrawingView:
    """The bent drawing has votes of its own."""
    view = matcher.view
    if not view.adapted or not matcher.context.uses("second vote"):
        return view
    voted = votes(view.adapted.query, matcher.context, depth=depth)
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
