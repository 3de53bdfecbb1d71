"""Matching a photo to a scene graph: nearest nodes, relaxation, then a transform and a box."""

from dataclasses import dataclass

import cv2
import numpy as np

from graphs.appearance.signatures import asmk
from graphs.arrays import Floats, square, unit_rows
from graphs.compiled import kernel, step
from graphs.find import Find
from graphs.geometry import bounds, box_under, corners, fit_affine, intersection, transformed
from graphs.matching.photo.correspondences import (
    COS,
    FROM_CHAIN,
    FROM_X,
    FROM_Y,
    NODE,
    SIN,
    SIZE,
    TO_CHAIN,
    TO_X,
    TO_Y,
    WEIGHT,
    node_matches,
    region_matches,
)
from graphs.matching.photo.query import PhotoQuery, Side, node_table
from graphs.relaxation import relax
from graphs.scene import SceneGraph

RELAXATION_STEPS = 5
TOLERANCE = 0.3  # of the distance between two matches, by which one may mispredict the other
SLACK = 7.0  # ... plus this many working pixels
OVERLAP = 20.0  # nodes nearer than this many level pixels share a patch, and say less of each other
ADJACENT_SUPPORT = 1.0  # extra support between matches that share a contour in both pictures
LIKENESS_WEIGHTS = np.array([80, 40], np.float32)  # by view, against the root of the support
UPRIGHT_WEIGHT = 0.9  # of that view's evidence: having no angles to agree, it errs more
WEAKER_VIEW = 0.5  # the share of the weaker view's evidence that is added to the stronger's
PALETTE_WEIGHT = 2.0
UPRIGHT_SUPPORT = 0.4  # what that view's support counts toward verification
VERIFIED_SUPPORT = 8.0  # support past which unrelated pictures almost never go
LEAST_COINCIDENCE = 0.09  # ... and the contours must then coincide this much
SURE_SUPPORT = 20.0  # past this they need not agree: a solid thing's move with the viewpoint
LOCATED_SUPPORT = 1.0  # support below which a box would be a guess
LEAST_INLIERS = 4
SEED_AGREEMENT = 0.5  # of the best match's: those above it give the first transform,
INLIER_AGREEMENT = 0.2  # ... and those above this may then be inliers
REFITS = (0.2, 0.12)  # in each round, of an inlier's distance from the middle: how far it may miss
BOX_MARGIN = 10.0  # level pixels about each matched node that count as matched


@dataclass(frozen=True, slots=True)
class Consensus:
    """One view's matches after relaxation."""

    matches: Floats  # (11, n): see `correspondences`
    agreement: Floats  # (n,): each match's support from the rest, 0 to about 1
    support: float  # about the number of matches that agree with each other


@dataclass(frozen=True, slots=True)
class PhotoMatch:
    evidence: float  # 0 or more
    likeness: float  # the evidence that there would be with no support
    support: float  # of both views
    mirrored: bool
    consensus: Consensus  # of the better supported view


def match_photo(query: PhotoQuery, side: Side, picture: SceneGraph) -> PhotoMatch:
    """Score one picture. The score depends on these two alone, not on the rest of a collection."""
    nodes, looks = node_table(picture.segments), picture.appearance
    pairs = region_matches(query.traits, side.regions, picture.regions)
    found, likeness = [], []
    for view in range(2):
        table = query.distance_table(side, view)
        matches = node_matches(table, looks.codes[view], side.nodes, nodes, view == 0)
        found.append(_consensus(np.concatenate([matches, pairs], axis=1) if view == 0 else matches))
        likeness.append(asmk(side.residuals[0, view], looks.signatures[view, None])[0])
    supports = np.array([view.support for view in found])
    views = np.array([np.sqrt(supports), (0, 0)]) + LIKENESS_WEIGHTS * likeness
    views *= query.view_weights * (1, UPRIGHT_WEIGHT)
    palette = query.colourfulness * (query.graph.appearance.palette / 255) @ looks.palette / 255
    evidence, plain = views.max(axis=1) + WEAKER_VIEW * views.min(axis=1) + PALETTE_WEIGHT * palette
    supports *= (1, UPRIGHT_SUPPORT)
    return PhotoMatch(
        float(evidence),
        float(plain),
        float(supports.sum()),
        side.mirrored,
        found[supports.argmax()],
    )


def locate(query: PhotoQuery, picture: SceneGraph, match: PhotoMatch) -> Find | None:
    """Where the query lies in the picture, or None where too few matches agree to say."""
    if match.consensus.support < LOCATED_SUPPORT:
        return None
    matches, agreement = match.consensus.matches, match.consensus.agreement
    source, target = matches[FROM_X : FROM_Y + 1].T.copy(), matches[TO_X : TO_Y + 1].T
    source[:, 0] *= -1 if match.mirrored else 1
    weights = agreement**4 * (agreement > SEED_AGREEMENT * agreement.max(initial=0))
    for tolerance in REFITS:
        if np.count_nonzero(weights) < LEAST_INLIERS:
            return None
        transform = fit_affine(source, target, weights)
        reach = np.linalg.norm(target - np.average(target, axis=0, weights=weights), axis=1)
        miss = np.linalg.norm(transformed(source, transform) - target, axis=1)
        inliers = (miss < SLACK + tolerance * reach) & (
            agreement > INLIER_AGREEMENT * agreement.max()
        )
        weights = agreement * inliers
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
        _coverage(query, pairs[:, 0]),
    )


def _coverage(query: PhotoQuery, matched: Floats) -> float:
    """The share of the query's nodes that lie among the matched ones."""
    hull = cv2.convexHull(np.ascontiguousarray(matched), clockwise=False)[:, 0]
    sides = np.roll(hull, -1, axis=0) - hull
    inward = unit_rows(np.column_stack([-sides[:, 1], sides[:, 0]]))
    depths = query.points @ inward.T - (hull * inward).sum(axis=1)
    return float((depths.min(axis=1) >= -SLACK).mean())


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


def _consensus(matches: Floats) -> Consensus:
    agreement, support = _agree(matches)
    return Consensus(matches, agreement, support)


@step
def _photo_support(compatibility: Floats, probability: Floats) -> Floats:
    support = np.empty(len(probability), np.float32)
    for i in range(len(support)):
        total = np.float32(0)
        for j in range(len(support)):
            total += compatibility[i, j] * probability[j]
        support[i] = total
    return support


@kernel
def _agree(matches: Floats) -> tuple[Floats, float]:
    compatibility = np.empty((matches.shape[1], matches.shape[1]), np.float32)
    _compatibility(matches, compatibility)
    probability = relax(matches[WEIGHT], _photo_support, compatibility, RELAXATION_STEPS)
    agreement, support = _photo_support(compatibility, probability), 0.0
    for i in range(len(agreement)):
        support += matches[WEIGHT, i] * agreement[i] * agreement[i]
    return agreement, support


@step
def _compatibility(matches: Floats, out: Floats) -> None:
    """Two matches support each other as far as each one's transform predicts the other."""
    from_x, from_y, to_x, to_y = matches[FROM_X], matches[FROM_Y], matches[TO_X], matches[TO_Y]
    cos, sin, size = matches[COS], matches[SIN], matches[SIZE]
    from_chain, to_chain = matches[FROM_CHAIN], matches[TO_CHAIN]
    zero, one = np.float32(0), np.float32(1)
    for i in range(len(out)):
        row = out[i]
        for j in range(len(row)):
            x, y = from_x[j] - from_x[i], from_y[j] - from_y[i]
            seen_x, seen_y = to_x[j] - to_x[i], to_y[j] - to_y[i]
            mine = (cos[i] * x - sin[i] * y - seen_x) ** 2 + (sin[i] * x + cos[i] * y - seen_y) ** 2
            yours = (cos[j] * x - sin[j] * y - seen_x) ** 2 + (
                sin[j] * x + cos[j] * y - seen_y
            ) ** 2
            distance = np.sqrt(seen_x * seen_x + seen_y * seen_y)
            allowed = np.float32(TOLERANCE) * distance + np.float32(SLACK)
            fit = max(zero, one - max(mine, yours) / (allowed * allowed))
            apart = min(one, distance / (np.float32(OVERLAP) * max(size[i], size[j])))
            adjacent = (from_chain[i] == from_chain[j]) & (to_chain[i] == to_chain[j])
            row[j] = fit * apart * (np.float32(1 + ADJACENT_SUPPORT) if adjacent else one)
