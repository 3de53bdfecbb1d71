"""How a large picture is divided, to be analysed closely."""

import itertools

from graphs.frame import WORKING_SIDE, working_size

MOST_ZOOM = 4.0  # of the working size: more finds smaller things, and costs as its square
LARGE = 1.5  # times its working size, from which a picture has detail to give
OVERLAP = 48  # pixels, at least, that neighbouring tiles share


def detail_zoom(width: int, height: int) -> float | None:
    """The zoom of a picture's tiles, never past its own pixels. None for a small picture."""
    zoom = max(width, height) / max(working_size(width, height))
    return min(zoom, MOST_ZOOM) if zoom >= LARGE else None


def tile_boxes(width: int, height: int) -> list[tuple[int, int, int, int]]:
    """The fewest overlapping tiles that cover a picture of this size."""

    def spans(side: int) -> list[tuple[int, int]]:
        count = max(-(-(side - OVERLAP) // WORKING_SIDE), 1)
        length = min(-(-(side - OVERLAP) // count) + OVERLAP, side)
        return [
            (start, start + length)
            for start in (i * (side - length) // max(count - 1, 1) for i in range(count))
        ]

    pairs = itertools.product(spans(height), spans(width))
    return [(x0, y0, x1, y1) for (y0, y1), (x0, x1) in pairs]
