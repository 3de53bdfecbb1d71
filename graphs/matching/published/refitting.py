"""Laying a drawing on a picture's segments from a rough pose, by iterated closest points."""

import numpy as np

from graphs.affine import fitted_map
from graphs.arrays import Floats, Longs
from graphs.compiled import kernel, step
from graphs.find import Find
from graphs.geometry import bounds, intersection
from graphs.scene import Segments
from graphs.sketch.outline import (
    IMPORTANCE,
    POINT_X,
    POINT_Y,
    SPACING,
    TANGENT_X,
    TANGENT_Y,
    Outline,
)

REACHES = (0.14, 0.105, 0.08, 0.06)  # of the size, in each round: a miss that costs 1
TURN = 0.45  # the sine of an angle that costs 1
BOUNDARY_POWER = 0.5  # how much a likelier boundary is preferred
ANCHOR = 0.03  # of a perfect fit's pull, with which each point keeps to the rough pose
CHAIN_POWER = 0.3  # how much a chain counts less for running on where the drawing does not
MATCHED = 0.6  # the fit from which a point is taken to lie on its segment

# Rows of `segment_table`: the midpoint, the unit direction, half the length, and so on.
X, Y, ALONG_X, ALONG_Y, HALF, COST, CHAIN = range(7)


def segment_table(segments: Segments, boundary: Floats) -> Floats:
    lengths = np.maximum(segments.lengths, 1e-3)
    cost = -BOUNDARY_POWER * np.log(np.maximum(boundary, 1e-3))
    rows = [*segments.midpoints.T, *segments.vectors.T / lengths, lengths / 2, cost, segments.chain]
    return np.array(rows, np.float32)


def refitted(
    outline: Outline, rough: Floats, segments: Segments, table: Floats, frame: Floats
) -> Find:
    """The find that results from refining `rough`, the drawing's middle and size.

    As in the paper, the box is that of the matches.
    """
    x, y, size = rough.tolist()
    start = np.array([[size, 0, x], [0, size, y]], np.float32)
    pose, targets, chosen, fit, score = _refit(outline.table, table, start)
    matched = fit > MATCHED
    matched = matched if matched.sum() > 3 else fit >= 0
    linear = pose[:, :2] / np.float32(outline.size)
    source = outline.points[matched] * np.float32(outline.size) + outline.centre
    return Find(
        score,
        False,
        intersection(bounds(targets[matched]), frame),
        np.column_stack([linear, pose[:, 2] - linear @ outline.centre]),
        np.stack([source, targets[matched]], axis=1),
        segments.ends[np.unique(chosen[matched])],
        float((fit > MATCHED).mean()),
    )


@kernel
def _refit(
    outline: Floats, table: Floats, start: Floats
) -> tuple[Floats, Floats, Longs, Floats, float]:
    """The pose; each point's target, segment and fit from 0 to 1; and the score."""
    count, points = len(outline), outline[:, POINT_X : POINT_Y + 1].copy()
    targets, chosen = np.empty_like(points), np.empty(count, np.int64)
    fit, costs = np.empty(count, np.float32), np.empty(table.shape[1], np.float32)
    pose, size = start, 0.0
    for turn in range(len(REACHES)):
        if turn:
            pose = fitted_map(points, targets, fit + np.float32(ANCHOR))
        size = np.sqrt(abs(pose[0, 0] * pose[1, 1] - pose[0, 1] * pose[1, 0]))
        for i in range(count):
            reach = np.float32(REACHES[turn] * size + 1)
            chosen[i] = _closest(outline[i], pose, table, reach, costs, targets[i])
            fit[i] = np.exp(-costs[chosen[i]])
            for axis in range(2):
                held = start[axis, axis] * points[i, axis] + start[axis, 2]
                targets[i, axis] += (held - targets[i, axis]) * ANCHOR / (fit[i] + ANCHOR)
    return pose, targets, chosen, fit, _score(outline, table, chosen, fit, size)


@step
def _closest(
    point: Floats, pose: Floats, table: Floats, reach: float, costs: Floats, target: Floats
) -> int:
    """The segment that costs least. `target` becomes its nearest place."""
    x = pose[0, 0] * point[POINT_X] + pose[0, 1] * point[POINT_Y] + pose[0, 2]
    y = pose[1, 0] * point[POINT_X] + pose[1, 1] * point[POINT_Y] + pose[1, 2]
    across = pose[0, 0] * point[TANGENT_X] + pose[0, 1] * point[TANGENT_Y]
    down = pose[1, 0] * point[TANGENT_X] + pose[1, 1] * point[TANGENT_Y]
    per_turn = np.float32(1 / TURN**2) / (across * across + down * down + np.float32(1e-6))
    per_miss = np.float32(1) / (reach * reach)
    for j in range(len(costs)):
        from_x, from_y = x - table[X, j], y - table[Y, j]
        along = abs(from_x * table[ALONG_X, j] + from_y * table[ALONG_Y, j]) - table[HALF, j]
        past, beside = (
            max(along, np.float32(0)),
            from_x * table[ALONG_Y, j] - from_y * table[ALONG_X, j],
        )
        sine = across * table[ALONG_Y, j] - down * table[ALONG_X, j]
        costs[j] = (
            (past * past + beside * beside) * per_miss + sine * sine * per_turn + table[COST, j]
        )
    j = int(costs.argmin())
    along = (x - table[X, j]) * table[ALONG_X, j] + (y - table[Y, j]) * table[ALONG_Y, j]
    along = min(max(along, -table[HALF, j]), table[HALF, j])
    target[0] = table[X, j] + along * table[ALONG_X, j]
    target[1] = table[Y, j] + along * table[ALONG_Y, j]
    return j


@step
def _score(outline: Floats, table: Floats, chosen: Longs, fit: Floats, size: float) -> float:
    lengths = np.full(int(table[CHAIN].max()) + 1, 1e-3)  # by chain,
    used = np.zeros_like(lengths)  # ... and how much of that the drawing lies on
    for j in range(table.shape[1]):
        lengths[int(table[CHAIN, j])] += 2 * table[HALF, j]
    for i, j in enumerate(chosen):
        used[int(table[CHAIN, j])] += outline[i, IMPORTANCE] * fit[i] * outline[i, SPACING] * size
    score = 0.0
    for i, j in enumerate(chosen):
        chain = int(table[CHAIN, j])
        score += (
            outline[i, IMPORTANCE] * fit[i] * min(used[chain] / lengths[chain], 1) ** CHAIN_POWER
        )
    return score / len(outline)
