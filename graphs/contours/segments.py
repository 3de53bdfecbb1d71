"""Contour segments of one pyramid level: edges, chains, straight pieces, and which to keep."""

import numpy as np
from numpy.typing import NDArray

from graphs.arrays import Bytes, Floats, Ints, Mask
from graphs.compiled import kernel
from graphs.contours.pyramid import BINS, CELL, GRADIENT_UNIT, Level
from graphs.contours.tracing import FIRST, LAST, ON_CHAIN, split_chains, trace_chains
from graphs.scene import Segments

EDGE_THRESHOLDS = (3.0, 7.0)  # Canny's, in grey levels across two pixels: lower is slower
SHORTEST_CHAIN = 6  # pixels
STRAIGHTNESS = 1.5  # pixels that a chain may stray from its segments
FULL_STRENGTH = 200.0  # the gradient of a black-to-white edge
SIDE_OFFSET = 6.0  # how far from a segment its two sides are compared, in pixels
TEXTURE_WEIGHT = 4.0  # of a difference in gradient energy, against one in colour
LONG_NODE = 20  # pixels past which length makes a segment no better a carrier of appearance
CHROMA_WEIGHT = 3  # of a difference in Lab's a or b, against one in lightness
STEPS = 63  # strength and contrast are kept as square roots in this many steps
BOUNDARY_STEPS = 255  # ... and the boundary probability: fewer cost drawings accuracy

# By level: segments that carry appearance, and segments kept for the sake of whole outlines.
NODES = (260, 260, 160, 80, 60, 40)
OUTLINE_SEGMENTS = (520, 360, 0, 0, 0, 0)

# Rows of the pieces' measures. _RIGHTWARD is the gradient toward a piece's right.
_STRENGTH, _CONTRAST, _RIGHTWARD = range(3)
_TAN_22 = np.float32(np.tan(np.pi / 8))


def find_segments(level: Level, depth: int) -> Segments:
    """The segments worth keeping from the pyramid level at this depth, in working pixels."""
    edges, firm = np.zeros(level.dx.shape, np.uint8), np.zeros(level.dx.shape, np.bool_)
    _ridges(level.dx, level.dy, edges, firm)
    points, starts = trace_chains(edges, SHORTEST_CHAIN, seeds=firm)
    pieces = split_chains(points, starts, STRAIGHTNESS)
    measures = np.empty((3, len(pieces)), np.float32)
    energy = level.directions @ np.full(BINS, 1 / CELL**2, np.float32)
    _measure(points, pieces, level.dx, level.dy, level.colours, energy, measures)
    strength, contrast = from_steps(to_steps(measures[[_STRENGTH, _CONTRAST]]))
    length, chain = (pieces[:, LAST] - pieces[:, FIRST]).astype(np.float32), pieces[:, ON_CHAIN]
    kept = described = _top(np.minimum(length, LONG_NODE) * np.sqrt(strength), NODES[depth])
    if OUTLINE_SEGMENTS[depth]:
        mass = np.bincount(chain, length * np.sqrt(contrast * np.sqrt(strength)))
        saliency = mass / np.sqrt(np.maximum(np.bincount(chain), 1))
        kept = described | _top(saliency.astype(np.float32).take(chain), OUTLINE_SEGMENTS[depth])
    rows = np.flatnonzero(kept)
    tips = points.take(pieces.take(rows, axis=0)[:, [FIRST, LAST]], axis=0)
    return Segments(
        ends=np.rint((tips + 0.5) * level.scale - 0.5).astype(np.float32),
        strength=strength[rows],
        contrast=contrast[rows],
        chain=chain[rows],
        level=np.full(len(rows), depth, np.uint8),
        light_right=measures[_RIGHTWARD, rows] > 0,
        described=described[rows],
    )


def to_steps(values: Floats, most: int = STEPS) -> NDArray[np.uint8]:
    """Quantise values from 0 to 1 for storage, as square roots in `most` steps."""
    return np.rint(np.sqrt(np.minimum(values, 1)) * most).astype(np.uint8)


def from_steps(steps: NDArray[np.uint8], most: int = STEPS) -> Floats:
    return np.square(steps.astype(np.float32) / np.float32(most))


def _top(scores: Floats, count: int) -> Mask:
    """A mask of the `count` highest scores; ties go to the earlier."""
    if len(scores) <= count:
        return np.ones(len(scores), np.bool_)
    least = np.partition(scores, -count)[-count]
    chosen = scores > least
    chosen[np.flatnonzero(scores == least)[: count - np.count_nonzero(chosen)]] = True
    return chosen


@kernel
def _ridges(dx: NDArray[np.int16], dy: NDArray[np.int16], edges: Bytes, firm: Mask) -> None:
    """Canny's thinning and two thresholds. Tracing from the firm pixels is his hysteresis."""
    height, width = dx.shape
    low = np.float32((EDGE_THRESHOLDS[0] * GRADIENT_UNIT) ** 2)
    high = np.float32((EDGE_THRESHOLDS[1] * GRADIENT_UNIT) ** 2)
    power = np.zeros((3, width), np.float32)  # the squared gradient of three rows in turn
    for y in range(height - 1):
        above, here, below = power[(y + 2) % 3], power[y % 3], power[(y + 1) % 3]
        for x in range(width):
            gx, gy = np.float32(dx[y + 1, x]), np.float32(dy[y + 1, x])
            below[x] = gx * gx + gy * gy
        for i in range(width - 2):
            gx, gy, own = np.float32(dx[y, i + 1]), np.float32(dy[y, i + 1]), here[i + 1]
            falling = (own > above[i]) & (own > below[i + 2])
            rising = (own > above[i + 2]) & (own > below[i])
            across = (own > here[i]) & (own >= here[i + 2])
            down = (own > above[i + 1]) & (own >= below[i + 1])
            peak = rising if gx * gy < 0 else falling
            peak = across if abs(gy) < _TAN_22 * abs(gx) else peak
            peak = down if abs(gx) < _TAN_22 * abs(gy) else peak
            edges[y, i + 1], firm[y, i + 1] = peak & (own > low), peak & (own > high)


@kernel
def _measure(
    points: Ints,
    pieces: Ints,
    dx: NDArray[np.int16],
    dy: NDArray[np.int16],
    colours: Floats,
    energy: Floats,
    measures: Floats,
) -> None:
    rows, columns = energy.shape
    for i in range(len(pieces)):
        first, last = pieces[i, FIRST], pieces[i, LAST]
        right_x, right_y = points[first, 1] - points[last, 1], points[last, 0] - points[first, 0]
        reach = SIDE_OFFSET / np.sqrt(right_x * right_x + right_y * right_y + 1e-6)
        magnitude = rightward = light = green_red = blue_yellow = texture = 0.0
        samples = 0
        for j in range(first, last + 1, 2):
            x, y = points[j, 0], points[j, 1]
            gx, gy = np.float32(dx[y, x]), np.float32(dy[y, x])
            magnitude += np.sqrt(gx * gx + gy * gy)
            rightward += gx * right_x + gy * right_y
            for side in range(-1, 2, 2):
                row = min(max(int((y + side * reach * right_y + 0.5) / CELL), 0), rows - 1)
                column = min(max(int((x + side * reach * right_x + 0.5) / CELL), 0), columns - 1)
                light += side * colours[row, column, 0]
                green_red += side * colours[row, column, 1]
                blue_yellow += side * colours[row, column, 2]
                texture += side * energy[row, column]
            samples += 1
        difference = light**2 + CHROMA_WEIGHT**2 * (green_red**2 + blue_yellow**2)
        difference += (TEXTURE_WEIGHT * texture) ** 2
        measures[_STRENGTH, i] = magnitude / (samples * GRADIENT_UNIT * FULL_STRENGTH)
        measures[_CONTRAST, i] = np.sqrt(difference) / (samples * 255)
        measures[_RIGHTWARD, i] = rightward
