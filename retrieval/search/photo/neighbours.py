"""The tier that follows the collection's graph from a photo's first matches."""

from collections.abc import Iterator
from itertools import islice

from retrieval.search.matcher import Batch
from retrieval.search.photo.matcher import PhotoMatcher
from retrieval.search.photo.view import PhotoView

BATCH = 24  # pictures


def closest(matcher: PhotoMatcher) -> Iterator[Batch[PhotoView]]:
    """The few pictures that alone keep a search from being settled."""
    if matcher.is_decided():
        yield Batch({matcher.view: dict(islice(matcher.untried().items(), BATCH))})
