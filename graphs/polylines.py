"""Measuring and resampling polylines."""

import numpy as np

from graphs.arrays import Floats
from graphs.compiled import kernel, step


@step
def _leg(points: Floats, i: int) -> float:
    step_x, step_y = points[i, 0] - points[i - 1, 0], points[i, 1] - points[i - 1, 1]
    return np.float64(np.sqrt(step_x * step_x + step_y * step_y))


@kernel
def spread_evenly(points: Floats, spread: Floats) -> float:
    """Fill `spread` with points at equal steps along (n, 2) points. Returns the length."""
    length = 0.0
    for i in range(1, len(points)):
        length += _leg(points, i)
    i, behind, leg = 1, 0.0, _leg(points, np.int64(1))
    for j in range(len(spread)):
        goal = length * j / (len(spread) - 1)
        while i < len(points) - 1 and behind + leg < goal:
            i, behind, leg = i + 1, behind + leg, _leg(points, i + 1)
        share = (goal - behind) / max(leg, 1e-9)
        for axis in range(2):
            spread[j, axis] = points[i - 1, axis] + share * (points[i, axis] - points[i - 1, axis])
    return length


def resample(points: Floats, count: int) -> tuple[Floats, float]:
    """`count` points spread evenly from the first of (n, 2) points to the last, and the length."""
    spread = np.empty((count, 2), np.float32)
    return spread, spread_evenly(np.ascontiguousarray(points, np.float32), spread)


def linear_map(hand: int, stretch: float, turn: float) -> Floats:
    """(2, 2): mirror if `hand` is -1, widen by `stretch` and lower by as much, then turn."""
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    return np.asarray(rotation * [hand * stretch, 1 / stretch], np.float32)


def transformed(points: Floats, matrix: Floats) -> Floats:
    """(..., 2) points under the affine map in the first two rows of `matrix`."""
    moved = points.reshape(-1, 2) @ matrix[:2, :2].T + matrix[:2, 2]
    return moved.astype(np.float32, copy=False).reshape(points.shape)


def bounds(points: Floats) -> Floats:
    """The box x0, y0, x1, y1 about (..., 2) points."""
    flat = points.reshape(-1, 2)
    return np.concatenate([flat.min(axis=0), flat.max(axis=0)])


def corners(box: Floats) -> Floats:
    """(4, 2): a box's corners, clockwise from the top left."""
    return box[[[0, 1], [2, 1], [2, 3], [0, 3]]]


def box_areas(boxes: Floats) -> Floats:
    return np.maximum(boxes[..., 2] - boxes[..., 0], 0) * np.maximum(
        boxes[..., 3] - boxes[..., 1], 0
    )


def intersection(one: Floats, other: Floats) -> Floats:
    """The common part of (..., 4) boxes; its area is 0 where they do not meet."""
    low, high = np.maximum(one[..., :2], other[..., :2]), np.minimum(one[..., 2:], other[..., 2:])
    return np.concatenate([low, np.maximum(low, high)], axis=-1)


def box_overlap(one: Floats, other: Floats) -> Floats:
    """Intersection over union of (..., 4) boxes."""
    common = box_areas(intersection(one, other))
    union = box_areas(one) + box_areas(other) - common
    return np.asarray(common / np.maximum(union, 1e-9), np.float32)
