"""The tier for a photo that shares a watermark, a stamp or a frame with unrelated pictures."""

from collections.abc import Iterator

import numpy as np

from graphs.matching.photo.verification import MOST_MASKS
from retrieval.search.matcher import Batch
from retrieval.search.photo.indexes import every_index, further_down, likeliest
from retrieval.search.photo.matcher import PhotoMatcher
from retrieval.search.photo.view import PhotoView, Whole


def masked(matcher: PhotoMatcher) -> Iterator[Batch[PhotoView]]:
    """An overlay hides the true match and fills the shortlist, so the search starts again."""
    for _ in range(MOST_MASKS):
        if not (overlays := matcher.overlays()):
            return
        matcher.restart(Whole(matcher.view.query.without(np.concatenate(overlays))))
        for tier in (likeliest, every_index, further_down):
            yield from tier(matcher)
