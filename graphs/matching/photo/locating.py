"""From a photo's match to a find: a transform, a box, and whether it is verified."""

import cv2
import numpy as np

from graphs.arrays import Floats, Mask, square
from graphs.compiled import kernel
from graphs.find import Find
from graphs.fitting import centroid, fitted_map
from graphs.geometry import bounds, box_under, corners, intersection, transformed
from graphs.matching.photo.correspondences import FROM_X, FROM_Y, NODE, SIZE, TO_X, TO_Y
from graphs.matching.photo.match import SLACK, PhotoMatch
from graphs.matching.photo.query import PhotoQuery
from graphs.scene import SceneGraph

VERIFIED_SUPPORT = 8.0  # support past which unrelated pictures almost never go
LEAST_COINCIDENCE = 0.09  # ... and the contours must then coincide this much
SURE_SUPPORT = 20.0  # past this they need not agree: a solid thing's move with the viewpoint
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
    box = box_under(query.graph.frame, transform)
    if not query.partial:
        margin = BOX_MARGIN * matches[SIZE, inliers, None, None]
        box = intersection(box, bounds(np.array([contours - margin, contours + margin])))
    verified = match.support >= SURE_SUPPORT or (
        match.support >= VERIFIED_SUPPORT
        and coincidence(query.graph, picture, transform) >= LEAST_COINCIDENCE
    )
    pairs = np.stack([source[inliers], target[inliers]], axis=1)
    return Find(
        match.evidence,
        verified,
        intersection(box, picture.frame),
        transform,
        pairs,
        contours,
        _share_inside(query.points, cv2.convexHull(source[inliers], clockwise=False)[:, 0]),
    )


@kernel
def _fit_inliers(source: Floats, target: Floats, agreement: Floats) -> tuple[Floats, Mask]:
    """No match is an inlier where there are too few to fit a map to."""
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
    """Of points, the share that is in a convex polygon or within SLACK of it."""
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
    drawn, covered = np.zeros((2, picture.size[1], picture.size[0]), np.uint8)
    ends = np.rint(transformed(query.segments.ends[query.segments.level < 3], transform))
    cv2.polylines(drawn, ends.astype(np.int32), False, 1)
    cv2.fillConvexPoly(
        covered, np.rint(transformed(corners(query.frame), transform)).astype(np.int32), 1
    )
    drawn = cv2.dilate(drawn, square(3))
    x, y = picture.segments.midpoints[picture.segments.level == 0].astype(np.int32).T
    places = y * picture.size[0] + x
    inside = covered.take(places, mode="clip") > 0
    chance = min(np.count_nonzero(drawn) / (np.count_nonzero(covered) + 1), 0.9)
    share = np.count_nonzero(drawn.take(places[inside], mode="clip")) / (inside.sum() + 5)
    return float(max((share - chance) / (1 - chance), 0))
