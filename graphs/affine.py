"""Fitting an affine map to pairs of points."""

import numpy as np

from graphs.arrays import Floats
from graphs.compiled import kernel, step

STIFFNESS = 0.02  # how far a map is pulled toward a similarity


def fit_affine(source: Floats, target: Floats, weights: Floats) -> Floats:
    """The (2, 3) map that best takes weighted (n, 2) points to their partners."""
    return fitted_map(*(np.array(part, np.float32) for part in (source, target, weights)))


@kernel
def fitted_map(source: Floats, target: Floats, weights: Floats) -> Floats:
    """The least-squares (2, 3) affine map from `source` to `target`.

    The map is pulled toward the best similarity, so that collinear points give a sane one.
    """
    ours, theirs = centroid(source, weights), centroid(target, weights)
    spread, joint, total = np.zeros((2, 2)), np.zeros((2, 2)), weights.sum()
    for k in range(len(source)):
        for i in range(2):
            for j in range(2):
                weighted = weights[k] / total * (source[k, j] - ours[j])
                spread[i, j] += (source[k, i] - ours[i]) * weighted
                joint[i, j] += (target[k, i] - theirs[i]) * weighted
    hand = -1 if joint[0, 0] * joint[1, 1] < joint[0, 1] * joint[1, 0] else 1
    cos, sin = joint[0, 0] + hand * joint[1, 1], joint[1, 0] - hand * joint[0, 1]
    ridge = STIFFNESS * (spread[0, 0] + spread[1, 1] + 1e-6)
    wide, high, skew = spread[0, 0] + ridge, spread[1, 1] + ridge, spread[0, 1]
    matrix = np.empty((2, 3), np.float32)
    for i, pull in enumerate(((cos, -hand * sin), (sin, hand * cos))):
        x, y = joint[i, 0] + STIFFNESS * pull[0], joint[i, 1] + STIFFNESS * pull[1]
        across = (x * high - y * skew) / (wide * high - skew * skew)
        down = (y * wide - x * skew) / (wide * high - skew * skew)
        matrix[i, 0], matrix[i, 1] = across, down
        matrix[i, 2] = theirs[i] - across * ours[0] - down * ours[1]
    return matrix


@step
def centroid(points: Floats, weights: Floats) -> tuple[float, float]:
    x = y = total = 0.0
    for i in range(len(points)):
        x, y, total = (
            x + weights[i] * points[i, 0],
            y + weights[i] * points[i, 1],
            total + weights[i],
        )
    return x / total, y / total
