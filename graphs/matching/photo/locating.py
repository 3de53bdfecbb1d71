"""From a photo's match to a find: a transform and a box."""

from dataclasses import replace

import cv2
import numpy as np

from graphs.affine import centroid, fitted_map
from graphs.arrays import Bytes, Floats, Mask
from graphs.compiled import kernel
from graphs.find import Find
from graphs.geometry import bounds, box_under, corners, intersection, transformed
from graphs.matching.photo.correspondences import FROM_X, FROM_Y, NODE, SIZE, TO_X, TO_Y
from graphs.matching.photo.match import SLACK, PhotoMatch
from graphs.matching.photo.query import PhotoQuery
from graphs.scene import SceneGraph

LOCATED_SUPPORT = 1.0  # support below which a box would be a guess
LEAST_INLIERS = 4
SEED_AGREEMENT = 0.5  # of the best match's: those above it give the first transform,
INLIER_AGREEMENT = 0.2  # ... and those above this may then be inliers
REFITS = (0.2, 0.12)  # in each round, of an inlier's distance from the middle: how far it may miss
BOX_MARGIN = 10.0  # level pixels about each matched node that count as matched


def locate(query: PhotoQuery, picture: SceneGraph, match: PhotoMatch) -> Find | None:
    """Where the query lies in the picture, or None where too few matches agree to say."""
    if match.consensus.support < LOCATED_SUPPORT:
        return None
    matches = match.consensus.matches
    source, target = matches[FROM_X : FROM_Y + 1].T.copy(), matches[TO_X : TO_Y + 1].T.copy()
    source[:, 0] *= -1 if match.mirrored else 1
    transform, inliers = _fit_inliers(source, target, match.consensus.agreement)
    inliers &= matches[NODE] >= 0
    if inliers.sum() < LEAST_INLIERS:
        return None
    nodes = np.flatnonzero(picture.segments.described)
    contours = picture.segments.ends[nodes[matches[NODE, inliers].astype(np.int64)]]
    margin = BOX_MARGIN * matches[SIZE, inliers, None, None]
    find = Find(
        match.evidence,
        False,
        bounds(np.array([contours - margin, contours + margin])),
        transform,
        np.stack([source[inliers], target[inliers]], axis=1),
        contours,
        _share_inside(query.points, cv2.convexHull(source[inliers], clockwise=False)[:, 0]),
    )
    return boxed(query, find)


def boxed(query: PhotoQuery, find: Find) -> Find:
    """A part is boxed whole, and a photo as far as it matched. A box may pass a tile's edge."""
    box = box_under(query.frame, find.transform)
    return replace(find, box=box if query.partial else intersection(box, find.box))


@kernel
def _fit_inliers(source: Floats, target: Floats, agreement: Floats) -> tuple[Floats, Mask]:
    """The fitted affine map and its inliers. There are none if too few matches are left to fit."""
    best, inliers = agreement.max(), np.zeros(len(source), np.bool_)
    weights = np.empty(len(source), np.float32)
    for i in range(len(source)):
        weights[i] = agreement[i] ** 4 * (agreement[i] > SEED_AGREEMENT * best)
    for tolerance in REFITS:
        if np.count_nonzero(weights) < LEAST_INLIERS:
            return np.zeros((2, 3), np.float32), np.zeros_like(inliers)
        transform, middle = fitted_map(source, target, weights), centroid(target, weights)
        for i in range(len(source)):
            reach = miss = 0.0
            for axis in range(2):
                across, down, shift = transform[axis]
                reach += (target[i, axis] - middle[axis]) ** 2
                miss += (across * source[i, 0] + down * source[i, 1] + shift - target[i, axis]) ** 2
            near = np.sqrt(miss) < SLACK + tolerance * np.sqrt(reach)
            inliers[i] = near and agreement[i] > INLIER_AGREEMENT * best
            weights[i] = agreement[i] * inliers[i]
    return transform, inliers


@kernel
def _share_inside(points: Floats, hull: Floats) -> float:
    """The share of the points that lie in a convex polygon or within SLACK of it."""
    inside = np.ones(len(points), np.bool_)
    for side in range(len(hull)):
        x, y = hull[side - 1, 0], hull[side - 1, 1]
        across, down = hull[side, 0] - x, hull[side, 1] - y
        least = np.float32(-SLACK) * np.hypot(across, down)
        for i in range(len(points)):
            inside[i] &= (points[i, 1] - y) * across - (points[i, 0] - x) * down >= least
    return float(inside.sum() / len(points))


def coincidence(query: SceneGraph, picture: SceneGraph, transform: Floats) -> float:
    """How far past chance the picture's finest contours lie exactly on the query's, 0 to 1.

    This tells a cropped or rescaled copy from another view of the same thing.
    """
    drawn = np.zeros((picture.size[1] + 2, picture.size[0] + 2), np.bool_)
    _trace(query.segments.ends, query.segments.level, transform, drawn)
    covered = np.zeros(picture.size[::-1], np.uint8)
    frame = np.rint(transformed(corners(query.frame), transform)).astype(np.int32)
    cv2.fillConvexPoly(covered, frame, 1)
    chance = min(np.count_nonzero(drawn[1:-1, 1:-1]) / (np.count_nonzero(covered) + 1), 0.9)
    share = _share_on(picture.segments.ends, picture.segments.level, covered, drawn)
    return float(max((share - chance) / (1 - chance), 0))


@kernel
def _trace(ends: Floats, level: Bytes, transform: Floats, drawn: Mask) -> None:
    """Draw the three finest levels three pixels wide, on a sheet with a spare pixel all round."""
    height, width = drawn.shape[0] - 2, drawn.shape[1] - 2
    (a, b, shift_x), (c, d, shift_y) = transform[0], transform[1]
    for i in range(len(ends)):
        if level[i] > 2:
            break
        x = np.rint(a * ends[i, 0, 0] + b * ends[i, 0, 1] + shift_x)
        y = np.rint(c * ends[i, 0, 0] + d * ends[i, 0, 1] + shift_y)
        across = np.rint(a * ends[i, 1, 0] + b * ends[i, 1, 1] + shift_x) - x
        down = np.rint(c * ends[i, 1, 0] + d * ends[i, 1, 1] + shift_y) - y
        steps = min(max(abs(across), abs(down), 1), 8 * (width + height))
        for j in range(int(steps) + 1):
            column, row = np.rint(x + j * across / steps), np.rint(y + j * down / steps)
            if 0 <= column < width and 0 <= row < height:
                for beside in range(9):
                    drawn[np.uint32(row + beside // 3), np.uint32(column + beside % 3)] = True


@kernel
def _share_on(ends: Floats, level: Bytes, covered: Bytes, drawn: Mask) -> float:
    """The share of the finest covered segments whose midpoints lie on drawn pixels."""
    inside = on = 0
    for i in range(len(ends)):
        x = min(int(ends[i, 0, 0] + ends[i, 1, 0]) // 2, covered.shape[1] - 1)
        y = min(int(ends[i, 0, 1] + ends[i, 1, 1]) // 2, covered.shape[0] - 1)
        if not level[i] and covered[y, x]:
            inside, on = inside + 1, on + drawn[y + 1, x + 1]
    return on / (inside + 5)
