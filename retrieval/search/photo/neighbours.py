"""The tiers that follow the collection's graph, to views that share too little with the photo."""

from collections.abc import Iterator
from itertools import islice

from retrieval.search.matcher import Batch
from retrieval.search.photo.matcher import SETTLED, PhotoMatcher
from retrieval.search.photo.view import PhotoView

BATCH = 24  # pictures
MOST_BATCHES = 4


def closest(matcher: PhotoMatcher) -> Iterator[Batch[PhotoView]]:
    """The few pictures that alone keep a search from being settled."""
    if matcher.is_decided():
        yield Batch({matcher.view: dict(islice(matcher.untried(SETTLED).items(), BATCH))})


def neighbours(matcher: PhotoMatcher) -> Iterator[Batch[PhotoView]]:
    """The untried pictures that the graph reaches best, for as long as some are verified."""
    for _ in range(0 if matcher.view.is_mark else MOST_BATCHES):
        if not (fresh := dict(islice(matcher.untried().items(), BATCH))):
            return
        yield Batch({matcher.view: fresh})
        if not any(map(matcher.is_verified, fresh)):
            return
