"""Search by photo. A tier passes where it does not apply, so most searches run only the first."""

from retrieval.search.matcher import Method
from retrieval.search.photo import indexes, marks, masks, neighbours, zooms
from retrieval.search.photo.matcher import CopyMatcher, PhotoMatcher

TIERS = [
    indexes.likeliest,  # the photo and its mirror image, on the nearest signatures
    neighbours.closest,  # ... on those that the collection's graph ties closely to its matches
    indexes.every_index,  # ... on what its coarse levels, structures and regions propose
    indexes.further_down,  # ... on more signatures, while they match
    masks.masked,  # all that again without a watermark or a frame
    marks.as_mark,  # a logo on a plain ground, in negative, and small
    marks.cut_outs,  # its best finds, as views of it
    zooms.zoomed,  # from farther and nearer, on the doubtful pictures that the graph leads to
]

PHOTO = Method(PhotoMatcher, TIERS, in_tiles=True, work="photo")
COPY = Method(CopyMatcher, [indexes.likeliest], in_tiles=True, work="photo")
