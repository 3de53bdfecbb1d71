"""Whether two frames show the same content, apart from their size and compression.

The larger is brought to the smaller's size, and every pixel is compared. Compression leaves small
errors wherever there is contrast, so a difference counts when it is too large for that, or when it
stands alone.
"""

import math
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from graphs.arrays import Bytes, Floats, Mask, square

TILE = 768  # pixels compared at a time, which bounds the memory
ASPECT_SLACK = 1.05  # pixels by which a side may be rounded

# A difference is measured in allowances. Each is grey levels, plus so many for each step of
# compression, plus a share of the contrast about that place.
FINE = (1.5, 0.25, 0.1)  # at the scale of a stroke of small print
BROAD = (2.0, 0.12, 0.05)  # over an area
NOISE = (0.4, 0.12, 0.04)  # as the root mean square over a tile
COLOUR = (3.5, 0.5, 0.4)
MOST_FINE = 2.7  # allowances anywhere
LONE_FINE = 1.7  # ... and where it stands alone, which is when it is
LONE_RATIO = 5.0  # ... this many times what the tile has elsewhere
CLIPPED = 0.02, 0.12  # of a colour's saturation, which a gamut may clip: without and with a profile
RESAVED_LOSS = 8  # under it, a JPEG that is saved again at its own quality hardly changes
LEAST_SHARPNESS = 0.78  # of the sharper one's fine detail
LEAST_SATURATION = 0.6  # of the more colourful one's

# Flat artwork is drawn afresh at each size, which moves its edges by up to a pixel.
LARGEST_ICON = 256
FLAT_SHARE = 0.6  # of its pixels, which equal their neighbours
EDGE_SLACK = 40  # levels by which a pixel may lie outside the range of the other's neighbourhood

# The ways in which programs shrink pictures. None is bilinear with no smoothing, as OpenCV's is.
_METHODS = (*Image.Resampling, None)

Tile = tuple[slice, slice]  # rows and columns


@dataclass(frozen=True, slots=True)
class Frame:
    pixels: Bytes  # (h, w, 3 or 4)
    loss: float  # about the step to which compression rounded its coarse detail
    profiled: bool  # its colours were converted, which magnifies that rounding


def content_gap(large: Frame, small: Frame) -> float:
    """Their mean squared difference where they show the same content, and else infinity.

    It is infinity too if `large` is the smaller.
    """
    (height, width), (rows, columns) = large.pixels.shape[:2], small.pixels.shape[:2]
    zoom = (rows + columns) / (height + width)
    if zoom > 1 or max(abs(rows - zoom * height), abs(columns - zoom * width)) > ASPECT_SLACK * (
        zoom < 1
    ):
        return math.inf
    loss, clipped = (
        math.hypot(zoom * large.loss, small.loss),
        CLIPPED[large.profiled or small.profiled],
    )
    if zoom == 1 and large.loss == small.loss < RESAVED_LOSS:
        loss /= 3
    method, total = _likeliest_method(large.pixels, small.pixels) if zoom < 1 else None, 0.0
    for tile in _tiles(columns, rows, TILE):
        ours, theirs = _resampled(large.pixels, small.pixels, tile, method), small.pixels[tile]
        if not _tiles_agree(ours, theirs, loss, clipped):
            icon = zoom < 0.9 and max(rows, columns) <= LARGEST_ICON
            if not icon or not _redrawn(large.pixels, small.pixels):
                return math.inf
        total += _squared_difference(ours, theirs)
    return total / (rows * columns)


def _tiles(columns: int, rows: int, side: int) -> list[Tile]:
    def spans(length: int) -> list[slice]:
        stops = np.linspace(0, length, -(-length // side) + 1).astype(int).tolist()
        return [slice(*ends) for ends in pairwise(stops)]

    return list(product(spans(rows), spans(columns)))


def _squared_difference(one: Bytes, other: Bytes) -> float:
    """In lightness, since compression blurs colour."""
    ours, theirs = (
        cv2.cvtColor(np.ascontiguousarray(pixels), cv2.COLOR_RGB2GRAY) for pixels in (one, other)
    )
    return float(cv2.norm(ours, theirs, cv2.NORM_L2SQR))


def _likeliest_method(large: Bytes, small: Bytes) -> Image.Resampling | None:
    """The way in which the picture was shrunk, judged where it has most contrast."""
    tiles = _tiles(small.shape[1], small.shape[0], TILE // 3)
    tile = max(
        tiles, key=lambda tile: np.abs(np.diff(small[tile][::4, :, 1].astype(np.int16))).sum()
    )
    return min(
        _METHODS,
        key=lambda method: _squared_difference(_resampled(large, small, tile, method), small[tile]),
    )


def _resampled(large: Bytes, small: Bytes, tile: Tile, method: Image.Resampling | None) -> Bytes:
    """What the large picture has for a tile of the small one."""
    if large.shape[:2] == small.shape[:2]:
        return large[tile]
    (down, across), zoom = tile, np.divide(large.shape[1::-1], small.shape[1::-1])
    box = np.array([(across.start, down.start), (across.stop, down.stop)]) * zoom
    low, high = np.maximum(box[0] - 4 * zoom, 0).astype(int), (box[1] + 4 * zoom).astype(int)
    part = Image.fromarray(large[low[1] : high[1], low[0] : high[0]])
    x0, y0, x1, y1 = np.minimum(box - low, part.size).ravel().tolist()
    size = across.stop - across.start, down.stop - down.start
    if method is None:
        return np.asarray(
            part.transform(
                size, Image.Transform.EXTENT, (x0, y0, x1, y1), Image.Resampling.BILINEAR
            )
        )
    return np.asarray(part.resize(size, method, (x0, y0, x1, y1)))


def _planes(pixels: Bytes) -> tuple[Floats, Floats, Floats | None]:
    """Lightness and two planes of chroma, as seen on white; and the alpha."""
    colour, alpha = pixels[..., :3].astype(np.float32), None
    if pixels.shape[2] == 4:
        alpha = pixels[..., 3].astype(np.float32)
        colour = np.asarray(255 + (colour - 255) * (alpha[..., None] / 255), np.float32)
    light, red, blue = cv2.split(cv2.cvtColor(colour, cv2.COLOR_RGB2YCrCb))
    return light, _shrunk(cv2.merge([red, blue]) - np.float32(0.5), 2), alpha


def _blur(values: Floats, sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(values, (0, 0), sigma))


def _shrunk(values: Floats, times: int) -> Floats:
    size = -(-values.shape[1] // times), -(-values.shape[0] // times)
    return np.asarray(cv2.resize(values, size, interpolation=cv2.INTER_AREA))


def _contrast(values: Floats, sigma: float) -> Floats:
    return np.sqrt(_blur(np.square(values - _blur(values, sigma)), sigma))


def _allowance(terms: tuple[float, float, float], loss: float, contrast: Floats) -> Floats:
    return np.float32(terms[0] + terms[1] * loss) + np.float32(terms[2]) * contrast


def _tiles_agree(one: Bytes, other: Bytes, loss: float, clipped: float) -> bool:
    if np.array_equal(one, other):
        return True
    (light, chroma, alpha), (their_light, their_chroma, their_alpha) = _planes(one), _planes(other)
    saturation = np.asarray(cv2.resize(np.abs(chroma).sum(axis=2), light.shape[::-1]))
    excess = _contrast((light + their_light) / 2, 2) + saturation * np.float32(clipped / FINE[2])
    if alpha is not None or their_alpha is not None:
        ours, theirs = (
            np.full_like(light, 255) if plane is None else plane for plane in (alpha, their_alpha)
        )
        if not _lightness_agrees(ours, theirs, loss, _contrast(ours, 2)):
            return False
    return _lightness_agrees(light, their_light, loss, excess) and _colour_agrees(
        chroma, their_chroma, loss, _shrunk(excess, 2)
    )


def _lightness_agrees(one: Floats, other: Floats, loss: float, contrast: Floats) -> bool:
    difference = _blur(one - other, 1)
    fine = np.abs(difference) / _allowance(FINE, loss, contrast)
    worst = fine.max()
    if worst > MOST_FINE or (worst > LONE_FINE and worst > LONE_RATIO * np.percentile(fine, 99.5)):
        return False
    broad, about = (_blur(_shrunk(plane, 4), 3) for plane in (difference, contrast))
    if (np.abs(broad) > _allowance(BROAD, loss, about)).any():
        return False
    if np.square(difference / _allowance(NOISE, loss, contrast)).mean() > 1:
        return False
    details = [np.square(_blur(plane, 0.7) - _blur(plane, 1.6)).mean() for plane in (one, other)]
    return (
        _ratio(np.sqrt(np.add(details, (NOISE[0] / 2 + NOISE[1] / 4 * loss) ** 2)))
        >= LEAST_SHARPNESS
    )


def _colour_agrees(one: Floats, other: Floats, loss: float, contrast: Floats) -> bool:
    allowed = _allowance(COLOUR, loss, _contrast((one + other) / 2, 1.5).sum(axis=2) + contrast / 8)
    if (np.abs(_blur(one - other, 1.25)).max(axis=2) > allowed).any():
        return False
    broad, about = (_blur(_shrunk(plane, 2), 3) for plane in (one - other, contrast))
    if (np.abs(broad).max(axis=2) > 1.5 * _allowance(BROAD, loss, about)).any():
        return False
    saturations = [np.sqrt(np.square(_blur(plane, 2)).sum(axis=2).mean()) for plane in (one, other)]
    return _ratio(np.add(saturations, NOISE[0] + NOISE[1] / 2 * loss)) >= LEAST_SATURATION


def _ratio(two: NDArray[Any]) -> float:
    return float(two.min() / two.max())


def _redrawn(large: Bytes, small: Bytes) -> bool:
    """Whether flat artwork has the same colours, and every edge within a pixel of its place."""
    if large.shape[2] != small.shape[2] or _flat(large).mean() < FLAT_SHARE:
        return False
    ours, theirs = (
        np.asarray(
            Image.fromarray(pixels)
            .convert("RGBA")
            .convert("RGBa")
            .resize(small.shape[1::-1], Image.Resampling.BOX)
        )
        for pixels in (large, small)
    )
    for one, other in ((ours, theirs), (theirs, ours)):
        low, high = (np.int16(change(one, square(3))) for change in (cv2.erode, cv2.dilate))
        slack = np.minimum(high - low + FINE[0], EDGE_SLACK)
        if ((other < low - slack) | (other > high + slack)).any():
            return False
    moved = np.abs(_blur(ours.astype(np.float32) - theirs, 1)).max(axis=2)
    return (
        bool(moved.max() <= LONE_RATIO / 2 * np.percentile(moved[~_flat(ours)], 75))
        if not _flat(ours).all()
        else True
    )


def _flat(pixels: Bytes) -> Mask:
    return np.asarray(cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, square(3)).max(axis=2) <= 1)
