"""The tier that follows the collection's graph, to views that share too little with the photo."""

from collections.abc import Iterator
from itertools import islice

from retrieval.search.matcher import Batch
from retrieval.search.photo.matcher import PhotoMatcher
from retrieval.search.photo.view import PhotoView

BATCH = 24  # pictures
MOST_BATCHES = 4


def neighbours(matcher: PhotoMatcher) -> Iterator[Batch[PhotoView]]:
    """The untried pictures that the graph reaches best, for as long as some are verified."""
    for _ in range(MOST_BATCHES):
        untried = (row for row in matcher.promising().items() if row[0] not in matcher.matches)
        if not (fresh := dict(islice(untried, BATCH))):
            return
        yield Batch({matcher.view: fresh})
        if not any(map(matcher.is_verified, fresh)):
            return
