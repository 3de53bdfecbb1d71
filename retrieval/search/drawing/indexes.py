"""The tier in which the faiss indexes propose candidates for the drawing itself."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from graphs.contours.layout import SUBJECT
from graphs.matching.shape import adaptation
from graphs.matching.shape.adaptation import Adapted
from retrieval.search.candidates import (
    Candidates,
    Shortlist,
    everything,
    jointly,
    merged,
    shortlist,
)
from retrieval.search.drawing.matcher import FULL_STRENGTH_AT, DrawingMatcher, DrawingView
from retrieval.search.drawing.screening import choose
from retrieval.search.drawing.sources import layouts, votes
from retrieval.search.evidence import best_of
from retrieval.search.expansion import RANKED
from retrieval.search.matcher import Batch
from retrieval.search.sources import ByEmbedding

# Each picture costs about 2 ms on one core.
VOTED = 100  # pictures that are best in all the rankings together,
WHOLE = 12  # ... and those whose frames, and whose subjects, are likest the drawing
PREVIEWED = 16  # pictures that are tried early, for someone who is waiting
TRIED = 60  # pictures on which the drawing is tried as it is, to be adapted
MOST_EFFORT = 10_000  # pictures: this tier often settles a search, so it grows no slower past them

Batches = Iterator[Batch[DrawingView]]


def voted(matcher: DrawingMatcher) -> Batches:
    context, view = matcher.context, matcher.view
    if context.chosen is not None and context.searcher.count <= len(context.chosen):
        yield Batch({view: everything(context.searcher, {})})
        return
    wholes = layouts(view.query, context)
    yield from _preview(matcher, view, [wholes[SUBJECT]])
    effort = min(context.searcher.count, MOST_EFFORT)
    view = replace(view, votes=votes(view.query, context, effort))
    rankings = [view.votes, wholes[SUBJECT]]
    if context.probe is not None:
        rankings += context.ask(ByEmbedding(context.probe, RANKED))
    yield from _preview(matcher, view, rankings)
    candidates = merged(
        choose(matcher, view, rankings, VOTED, effort),
        shortlist(*((whole, WHOLE) for whole in wholes)),
    )
    if context.chosen is None:
        if context.searcher.count >= FULL_STRENGTH_AT and context.uses("adaptation"):
            yield from _trial(matcher, view, dict(islice(candidates.items(), TRIED)))
            view = replace(view, adapted=_adapted(matcher))
        candidates = everything(context.searcher, candidates) if context.tries_all else candidates
    matcher.restart(view)
    yield Batch({view: candidates})


def _preview(matcher: DrawingMatcher, view: DrawingView, rankings: list[Candidates]) -> Batches:
    if matcher.context.show:
        yield from _trial(matcher, view, jointly(rankings, PREVIEWED, RANKED))


def _trial(matcher: DrawingMatcher, view: DrawingView, candidates: Shortlist) -> Batches:
    matcher.restart(view)
    yield Batch({view: candidates}, is_trial=True)


def _adapted(matcher: DrawingMatcher) -> Adapted:
    placed = matcher.placed
    best = (one.picture for one in best_of(matcher.ranking, adaptation.EXAMPLES))
    return Adapted(
        matcher.view.query, [matcher.best_placement(one) for one in best if one in placed]
    )
