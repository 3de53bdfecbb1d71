"""The tier that follows the collection's links, to views that share too little with the photo."""

from collections.abc import Iterator

from graphs.arrays import Floats
from index.vectors.searcher import Searcher
from retrieval.search.candidates import shortlist
from retrieval.search.expansion import expand
from retrieval.search.matcher import Batch
from retrieval.search.photo.matcher import PhotoMatcher
from retrieval.search.photo.view import PhotoView
from retrieval.search.sources import ByLinks

MATCHED = 24  # new pictures


def linked(matcher: PhotoMatcher) -> Iterator[Batch[PhotoView]]:
    for ranking in expand(matcher.ranking, matcher.context, _like_links):
        if fresh := shortlist((ranking.without(matcher.matches), MATCHED)):
            yield Batch({matcher.view: fresh})


def _like_links(pictures: list[int], weights: Floats, _: Searcher) -> ByLinks:
    return ByLinks({one: w for one, w in zip(pictures, weights.tolist(), strict=True) if w > 0})
