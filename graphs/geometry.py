"""Affine maps and boxes."""

import numpy as np

from graphs.arrays import Floats, Mask

SAME_PLACE = 0.3  # of the smaller box that two share, from which they are one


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


def inverse(transform: Floats) -> Floats:
    """(2, 3): the map that undoes the one in the first two rows."""
    (a, b, x), (c, d, y) = transform[:2].tolist()
    undone = np.array([[d, -b, b * y - d * x], [-c, a, c * x - a * y]], np.float32)
    return undone / (a * d - b * c or 1)


def squared_gaps(one: Floats, other: Floats) -> Floats:
    """(n, m): squared distances between each of (n, 2) points and each of (m, 2)."""
    return np.square(one[:, 0, None] - other[:, 0]) + np.square(one[:, 1, None] - other[:, 1])


def distances_to(points: Floats, targets: Floats) -> Floats:
    """(n,): the distance from each point to the nearest of `targets`."""
    return np.sqrt(squared_gaps(points, targets).min(axis=1, initial=np.inf))


def onto_unit_square(box: Floats) -> Floats:
    """(2, 3): the map from a box onto the unit square, which mirrors if x0 is past x1."""
    x0, y0, x1, y1 = box.tolist()
    wide, high = x1 - x0, y1 - y0
    return np.array([[1 / wide, 0, -x0 / wide], [0, 1 / high, -y0 / high]], np.float32)


def chained(first: Floats, then: Floats) -> Floats:
    """(..., 2, 3): the affine maps that apply `first` and after it `then`."""
    both = then[..., :2] @ first
    both[..., 2] += then[..., 2]
    return both


def inside(points: Floats, box: Floats) -> Mask:
    return np.asarray(((points >= box[:2]) & (points <= box[2:])).all(axis=-1))


def box_under(box: Floats, matrix: Floats) -> Floats:
    """The bounding box of a box under an affine map."""
    return bounds(transformed(corners(box), matrix))


def is_apart(one: Floats, other: Floats) -> bool:
    """Whether two boxes overlap so little that they count as different places."""
    common = box_areas(intersection(one, other))
    return bool(common < SAME_PLACE * min(box_areas(one), box_areas(other)))
