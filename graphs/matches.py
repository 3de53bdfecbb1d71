"""What every matcher returns."""

from dataclasses import dataclass

import numpy as np

from graphs.arrays import Floats


@dataclass(frozen=True, slots=True)
class Find:
    """One place in a picture that matches a query, in the working pixels of each."""

    score: float
    verified: bool
    box: Floats  # (4,): x0, y0, x1, y1
    transform: Floats  # (2, 3): affine map from the query to the picture
    pairs: Floats  # (n, 2, 2): a query point, and the picture's point that it matches
    contours: Floats  # (m, 2, 2): ends of the picture's matched segments


def fit_affine(source: Floats, target: Floats, weights: Floats, stiffness: float = 0.02) -> Floats:
    """The (2, 3) map that best takes weighted (n, 2) points to their partners.

    `stiffness` pulls it toward the best similarity, so that points in a line give a sane map.
    """
    share = (weights / weights.sum()).astype(np.float64)
    source_mean, target_mean = share @ source, share @ target
    weighted = (source - source_mean).T * share
    spread, joint = weighted @ (source - source_mean), (weighted @ (target - target_mean)).T
    size = spread[0, 0] + spread[1, 1] + 1e-6
    hand = -1 if joint[0, 0] * joint[1, 1] < joint[0, 1] * joint[1, 0] else 1
    cos, sin = joint[0, 0] + hand * joint[1, 1], joint[1, 0] - hand * joint[0, 1]
    pull = stiffness * np.array([[cos, -hand * sin], [sin, hand * cos]])
    linear = (joint + pull) @ np.linalg.inv(spread + stiffness * size * np.eye(2))
    return np.column_stack([linear, target_mean - linear @ source_mean]).astype(np.float32)
