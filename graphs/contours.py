"""Contour segments of one pyramid level: edges, chains, straight pieces, and which to keep."""

import cv2
import numpy as np
from numpy.typing import NDArray

from graphs.arrays import Floats, Ints, Mask, best_first
from graphs.compiled import kernel
from graphs.pyramid import BINS, CELL, GRADIENT_UNIT, Level
from graphs.scene import Segments
from graphs.tracing import split_chains, trace_chains

EDGE_THRESHOLDS = (3.0, 7.0)  # Canny's, in grey levels across two pixels: lower is slower
SHORTEST_CHAIN = 6  # pixels
STRAIGHTNESS = 1.5  # pixels that a chain may stray from its segments
FULL_STRENGTH = 200.0  # the gradient of a black-to-white edge
SIDE_OFFSET = 6.0  # how far from a segment its two sides are compared, in pixels
TEXTURE_WEIGHT = 1.0  # of a difference in gradient energy, against one in colour
STEPS = 63  # strength and contrast are kept as square roots in this many steps

# By level: segments that carry appearance, and segments kept for the sake of whole outlines.
NODES = (260, 260, 160, 80, 60, 40)
OUTLINE_SEGMENTS = (520, 360, 0, 0, 0, 0)


def find_segments(level: Level, depth: int) -> Segments:
    """The segments worth keeping of the level at this depth, in working pixels."""
    low, high = (threshold * GRADIENT_UNIT for threshold in EDGE_THRESHOLDS)
    edges = np.asarray(cv2.Canny(level.dx, level.dy, low, high, L2gradient=True))
    points, starts = trace_chains(edges, SHORTEST_CHAIN)
    pieces = split_chains(points, starts, STRAIGHTNESS)
    measures = np.empty((3, len(pieces)), np.float32)
    energy = level.directions @ np.full(BINS, 1 / CELL**2, np.float32)
    _measure(points, pieces, level.dx, level.dy, level.colours, energy, measures)
    strength, contrast = from_steps(to_steps(measures[:2]))
    ends = np.rint((points[pieces[:, :2]] + 0.5) * level.scale - 0.5).astype(np.float32)
    length = (pieces[:, 1] - pieces[:, 0]).astype(np.float32)
    chain = pieces[:, 2]
    described = _top(np.minimum(length, 20) * np.sqrt(strength), NODES[depth])
    mass = np.bincount(chain, length * np.sqrt(contrast * np.sqrt(strength)))
    saliency = mass / np.maximum(np.bincount(chain), 1) ** 0.5
    outline = _top(saliency[chain].astype(np.float32), OUTLINE_SEGMENTS[depth])
    depths = np.full(len(pieces), depth, np.uint8)
    found = Segments(ends, strength, contrast, chain, depths, measures[2] > 0, described)
    return found[described | outline]


def to_steps(values: Floats) -> NDArray[np.uint8]:
    """Values from 0 to 1 as stored."""
    return np.rint(np.sqrt(np.minimum(values, 1)) * STEPS).astype(np.uint8)


def from_steps(steps: NDArray[np.uint8]) -> Floats:
    return np.square(steps.astype(np.float32) / np.float32(STEPS))


def _top(scores: Floats, count: int) -> Mask:
    chosen = np.zeros(len(scores), np.bool_)
    chosen[best_first(scores, count)] = True
    return chosen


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
    """Fill in three rows: each piece's strength, its contrast, and its gradient to the right."""
    rows, columns = energy.shape
    for i in range(len(pieces)):
        first, last = pieces[i, 0], pieces[i, 1]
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
        difference = light**2 + 9 * (green_red**2 + blue_yellow**2)
        difference += (4 * TEXTURE_WEIGHT * texture) ** 2
        measures[0, i] = magnitude / (samples * GRADIENT_UNIT * FULL_STRENGTH)
        measures[1, i] = np.sqrt(difference) / (samples * 255)
        measures[2, i] = rightward
