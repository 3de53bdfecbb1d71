"""Whether a frame shows anything that its source, once shrunk and compressed, would not.

Compression rounds each cosine component to a step. A retouch shows as one block that is off by
more than that, a change of tone or sharpness as one frequency that is off throughout.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from graphs.arrays import Floats, square
from graphs.copies.compression import (
    BLOCK,
    Frame,
    blocks,
    components,
    expected_loss,
    gain,
    strong_sums,
    ycc,
)
from graphs.copies.direction import is_source, making
from graphs.copies.tiles import likeliest_filter, side_by_side, tiles_of

ASPECT_SLACK = 1.05  # pixels by which a side may be rounded
UNEVENNESS = 2.5  # times its likely step, which a newer codec takes in busy places

# Besides its steps, a block may be off by its slack, which is the sum of three things.
LIGHT_SLACK, COLOUR_SLACK = 0.8, 1.5  # levels
SAME_SIZE, KNOWN_FILTER, RESIZED, COLOUR = 0.03, 0.06, 0.15, 0.4  # shares of its contrast
LEAK = 0.5  # share of its error in colour and of its own rounding, which clipping mixes in
EXPLAINED = 1.05  # times the expected loss, up to which the filter that shrank it is taken as known
MOST_IN_A_BLOCK = 1.8  # times its slack
LOSS_SPREAD = 1.5  # times the expected loss, which a picture that is rounded twice reaches
MOST_IN_A_BAND = 1.6  # times what its steps and slack allow at one frequency
SHARPNESS = 0.925, 1.13  # the least and the most gain in fine detail,
SATURATION = 0.87, 1.12  # ... and in colour


class Plane(NamedTuple):
    """A tile's lightness, alpha or colour, as (blocks, 64) components."""

    source: Floats
    copy: Floats
    steps: Floats  # (64,)
    slack: Floats  # (blocks,): in levels


def copy_gap(source: Frame, copy: Frame) -> float:
    """The frames' mean squared difference if `copy` was made from `source`, and else infinity."""
    if not _is_reduction(source.pixels.shape[:2], copy.pixels.shape[:2]):
        return math.inf
    how = likeliest_filter(source, copy)
    forth = making(source, copy, how)
    if not is_source(source, copy, how, forth):
        return math.inf
    if np.array_equal(source.pixels, copy.pixels):
        return 0
    # Flat artwork compresses far better than its bytes suggest, which its small difference shows.
    steps = copy.steps * (1 if copy.stated else UNEVENNESS * min(forth.cost, 1))
    steps[:, 0] = np.minimum(steps[:, 0], copy.steps[:, 0])  # they keep a block's mean well
    share = SAME_SIZE if not how else KNOWN_FILTER if forth.cost <= EXPLAINED else RESIZED
    total, detail, colour = 0.0, np.zeros(2, np.float32), np.zeros(2, np.float32)
    for tile in tiles_of(copy):
        given, made = side_by_side(source, copy, tile, how)
        light, blue, red, *alpha = _planes(given, made, steps, share)
        if not all(map(_agrees, (light, blue, red, *alpha))):
            return math.inf
        total += float(np.square(light.source - light.copy).sum())
        detail += strong_sums(light.source, light.copy, copy.steps[0])
        colour += _colourfulness(blue) + _colourfulness(red)
    kept = SHARPNESS[0] <= gain(detail) <= SHARPNESS[1]
    if not (kept and SATURATION[0] <= gain(colour) <= SATURATION[1]):
        return math.inf
    return total / math.prod(copy.pixels.shape[:2])


def _is_reduction(large: tuple[int, ...], small: tuple[int, ...]) -> bool:
    zoom = sum(small) / sum(large)
    stretch = np.abs(np.subtract(small, np.multiply(zoom, large))).max()
    return large == small or (zoom < 1 and stretch <= ASPECT_SLACK)


def _planes(given: Floats, made: Floats, steps: Floats, share: float) -> Iterator[Plane]:
    """The planes of a tile to compare. Colour is at half size, as most files store it."""
    (ours, our_alpha), (theirs, their_alpha) = _on_white(given), _on_white(made)
    leak: Floats = np.sqrt(
        blocks(np.square(ours[1:] - theirs[1:]).sum(axis=0)).mean(axis=2)
    ).ravel()
    yield _plane(ours[0], theirs[0], steps[0], LIGHT_SLACK + LEAK * leak, share)
    for pair in zip(ours[1:], theirs[1:], strict=True):
        one, other = (cv2.resize(side, None, None, 0.5, 0.5, cv2.INTER_AREA) for side in pair)
        yield _plane(one, other, steps[1], COLOUR_SLACK, COLOUR)
    if min(our_alpha.min(), their_alpha.min()) < 255:
        yield _plane(our_alpha, their_alpha, steps[0], LIGHT_SLACK, share)


def _on_white(pixels: Floats) -> tuple[Floats, Floats]:
    """The lightness and colour of pixels laid over white, and their alpha."""
    if pixels.shape[2] == 3:
        return ycc(pixels), np.full(pixels.shape[:2], 255, np.float32)
    shown = np.asarray(255 + (pixels[..., :3] - 255) * (pixels[..., 3:] / 255), np.float32)
    return ycc(shown), pixels[..., 3]


def _plane(
    given: Floats, made: Floats, steps: Floats, slack: Floats | float, share: float
) -> Plane:
    source = components(given)
    contrast = _levels(source[:, 1:]).reshape(len(given) // BLOCK, -1)
    about = cv2.dilate(contrast, square(3)).ravel()
    return Plane(source, components(made), steps, slack + share * about)


def _levels(values: Floats) -> Floats:
    """(blocks,): the root mean square of the pixels that have these components."""
    return np.sqrt(np.einsum("ij,ij->i", values, values)) / BLOCK


def _agrees(plane: Plane) -> bool:
    error, steps = np.abs(plane.copy - plane.source), plane.steps
    rounding, beyond = _levels(np.minimum(error, steps / 2)), _levels(np.maximum(error - steps, 0))
    if (beyond > MOST_IN_A_BLOCK * (plane.slack + LEAK * rounding)).any():
        return False
    loss = expected_loss(plane.source, steps).mean(axis=0)
    loss[0] = (steps[0] / 2) ** 2 + (BLOCK / 2) ** 2  # a flat area's mean is rounded all one way
    allowed = LOSS_SPREAD**2 * loss + loss.mean() / 2 + np.square(plane.slack).mean()
    return bool((np.square(error).mean(axis=0) <= MOST_IN_A_BAND**2 * allowed).all())


def _colourfulness(plane: Plane) -> Floats:
    """(2,): the source's and the copy's sum of the block colours that compression keeps well."""
    sizes = np.abs([plane.source[:, 0], plane.copy[:, 0]])
    return sizes[:, sizes.mean(axis=0) > 1.5 * plane.steps[0] + 2 * BLOCK].sum(axis=1)
