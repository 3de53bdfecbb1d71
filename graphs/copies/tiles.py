"""Two frames side by side, a tile at a time, on the grid of blocks of the one that is the copy."""

from itertools import pairwise, product

import numpy as np

from graphs.arrays import Floats
from graphs.copies.compression import BLOCK, Frame
from graphs.copies.resampling import FILTERS, Filter, Tile, resampled

SIDE = 256  # pixels: the weights for resampling grow with its square
UNIT = 2 * BLOCK  # pixels: of a block of colour


def tiles_of(frame: Frame) -> list[Tile]:
    def spans(length: int, lacking: int) -> list[slice]:
        units = -(-(length + lacking) // UNIT)
        stops = np.linspace(0, units, -(-units * UNIT // SIDE) + 1).astype(int) * UNIT - lacking
        return [slice(*ends) for ends in pairwise(stops.clip(0, length).tolist())]

    rows, columns = map(spans, frame.pixels.shape[:2], frame.grid, strict=True)
    return list(product(rows, columns))


def busiest(frame: Frame) -> Tile:
    """The tile with most contrast, which says most about how the frame was made."""

    def contrast(tile: Tile) -> int:
        return int(np.abs(np.diff(frame.pixels[tile][::4, :, 1].astype(np.int16))).sum())

    def in_whole_units(span: slice, lacking: int) -> slice:
        start, stop = (
            span.start + -(span.start + lacking) % UNIT,
            span.stop - (span.stop + lacking) % UNIT,
        )
        return slice(start, stop) if start < stop else span

    rows, columns = map(in_whole_units, max(tiles_of(frame), key=contrast), frame.grid, strict=True)
    return rows, columns


def likeliest_filter(source: Frame, copy: Frame) -> Filter | None:
    """The filter that resizes the source closest to the copy, or None if their sizes are equal."""
    shape, tile = copy.pixels.shape, busiest(copy)
    if source.pixels.shape[:2] == shape[:2]:
        return None

    def gap(how: Filter) -> float:
        green = resampled(source.pixels[..., 1:2], shape, tile, how)
        return float(np.square(green - copy.pixels[tile][..., 1:2]).sum())

    return min(FILTERS, key=gap)


def side_by_side(
    source: Frame, copy: Frame, tile: Tile, how: Filter | None
) -> tuple[Floats, Floats]:
    """The source at the copy's size, and the copy. The source's edge fills both to whole units."""
    ours = resampled(source.pixels, copy.pixels.shape, tile, how) if how else source.pixels[tile]
    padding = [
        ((span.start + lacking) % UNIT, -(span.stop + lacking) % UNIT)
        for span, lacking in zip(tile, copy.grid, strict=True)
    ]
    one, other = (
        np.pad(pixels, [*padding, (0, 0)], "edge").astype(np.float32)
        for pixels in (ours, copy.pixels[tile])
    )
    outside = np.pad(np.zeros(ours.shape[:2], bool), padding, constant_values=True)
    channels = min(one.shape[2], other.shape[2])
    other[outside, :channels] = one[outside, :channels]
    return one, other
