"""Resampling polylines."""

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
