"""Search by drawing."""

from retrieval.search.drawing import indexes, lookalikes
from retrieval.search.drawing.matcher import DrawingMatcher
from retrieval.search.matcher import Method

TIERS = [
    indexes.voted,  # the drawing, bent toward its first finds, on what its structures vote for
    lookalikes.lookalikes,  # ... on the pictures that look like the best finds
    lookalikes.deeper,  # ... and on more of those, in a large collection
]

DRAWING = Method(DrawingMatcher, TIERS, in_tiles=True, work="drawing")
