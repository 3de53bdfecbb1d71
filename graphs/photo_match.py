"""Matching a photo to a scene graph: nearest nodes, relaxation, then a transform and a box."""

from dataclasses import dataclass

import numpy as np

from graphs.appearance import TABLE_UNIT, signature_likeness
from graphs.arrays import Bytes, Floats, Ints
from graphs.compiled import kernel
from graphs.matches import Find, fit_affine
from graphs.photo_query import ANGLE, CHAIN, SCALE, PhotoQuery, Side, X, Y, node_table
from graphs.polylines import bounds, corners, intersection, transformed
from graphs.region_match import colour_points
from graphs.relaxation import relax
from graphs.scene import Regions, SceneGraph

RELAXATION_STEPS = 5
TOLERANCE = 0.3  # of the distance between two matches, by which one may mispredict the other
SLACK = 7.0  # ... plus this many working pixels
OVERLAP = 20.0  # nodes nearer than this many level pixels share a patch, and say less of each other
SELECTIVITY = 0.5  # how fast a match's weight falls with its descriptor distance
ADJACENT_SUPPORT = 1.0  # extra support between matches that share a contour in both pictures
REGION_WEIGHT = 1.0  # of a pair of like regions, against a perfect pair of nodes
REGION_TOLERANCE = 0.5  # in colour and proportions, past which two regions are not paired

LIKENESS_WEIGHTS = np.array([80, 20], np.float32)  # by view, against the root of the support
UPRIGHT_WEIGHT = 0.9  # of that view's evidence: having no angles to agree, it errs more
WEAKER_VIEW = 0.25  # the share of the weaker view's evidence that is added to the stronger's
PALETTE_WEIGHT = 2.0
UPRIGHT_SUPPORT = 0.4  # what that view's support counts toward verification
VERIFIED_SUPPORT = 7.0  # support past which unrelated pictures almost never go
LOCATED_SUPPORT = 1.0  # support below which a box would be a guess
BOX_MARGIN = 10.0  # level pixels about each matched node that count as matched

# Rows of a table of matches.
FROM_X, FROM_Y, TO_X, TO_Y, COS, SIN, SIZE, FROM_CHAIN, TO_CHAIN, WEIGHT, NODE = range(11)


@dataclass(frozen=True, slots=True)
class Consensus:
    """One view's matches after relaxation."""

    matches: Floats  # (11, n): see the rows above; NODE is -1 for a pair of regions
    agreement: Floats  # (n,): each match's support from the rest, 0 to about 1
    support: float  # about the number of matches that agree with each other


@dataclass(frozen=True, slots=True)
class PhotoMatch:
    evidence: float  # 0 or more
    support: float  # of both views
    mirrored: bool
    consensus: Consensus  # of the better supported view


def match_photo(
    query: PhotoQuery, side: Side, picture: SceneGraph, regions: bool = True
) -> PhotoMatch:
    """Score one picture. The score depends on these two alone, not on the rest of a collection."""
    nodes, looks = node_table(picture.nodes), picture.appearance
    pairs = _region_matches(side.regions, picture.regions if regions else Regions.none())
    found, likeness = [], []
    for view in range(2):
        table = query.distance_table(side, view)
        matches = _node_matches(table, looks.codes[view], side.nodes, nodes, view == 0)
        found.append(_consensus(np.concatenate([matches, pairs], axis=1) if view == 0 else matches))
        likeness.append(
            signature_likeness(side.residuals[0, view], looks.signatures[view, None])[0]
        )
    supports = np.array([view.support for view in found])
    views = (
        (np.sqrt(supports) + LIKENESS_WEIGHTS * likeness) * query.view_weights * (1, UPRIGHT_WEIGHT)
    )
    palette = query.colourfulness * (query.graph.appearance.palette / 255) @ looks.palette / 255
    evidence = views.max() + WEAKER_VIEW * views.min() + PALETTE_WEIGHT * palette
    supports *= (1, UPRIGHT_SUPPORT)
    return PhotoMatch(
        float(evidence), float(supports.sum()), side.mirrored, found[supports.argmax()]
    )


def locate(query: PhotoQuery, picture: SceneGraph, match: PhotoMatch) -> Find | None:
    """Where the query lies in the picture, or None where too few matches agree to say."""
    if match.consensus.support < LOCATED_SUPPORT:
        return None
    matches, agreement = match.consensus.matches, match.consensus.agreement
    source, target = matches[FROM_X : FROM_Y + 1].T.copy(), matches[TO_X : TO_Y + 1].T
    source[:, 0] *= -1 if match.mirrored else 1
    weights = agreement**4 * (agreement > 0.5 * agreement.max(initial=0))
    for tolerance in (0.2, 0.12):
        if np.count_nonzero(weights) < 4:
            return None
        transform = fit_affine(source, target, weights)
        reach = np.linalg.norm(target - np.average(target, axis=0, weights=weights), axis=1)
        miss = np.linalg.norm(transformed(source, transform) - target, axis=1)
        inliers = (miss < SLACK + tolerance * reach) & (agreement > 0.2 * agreement.max())
        weights = agreement * inliers
    inliers &= matches[NODE] >= 0
    if inliers.sum() < 4:
        return None
    contours = picture.nodes.ends[matches[NODE, inliers].astype(np.int64)]
    box = bounds(transformed(corners(_frame(query.graph)), transform))
    if not query.partial:
        margin = BOX_MARGIN * matches[SIZE, inliers, None, None]
        box = intersection(box, bounds(np.array([contours - margin, contours + margin])))
    verified = match.support >= VERIFIED_SUPPORT
    pairs = np.stack([source[inliers], target[inliers]], axis=1)
    return Find(
        match.evidence, verified, intersection(box, _frame(picture)), transform, pairs, contours
    )


def _frame(graph: SceneGraph) -> Floats:
    return np.array([0, 0, *graph.size], np.float32) - np.float32(0.5)


def _consensus(matches: Floats) -> Consensus:
    compatibility = np.empty((matches.shape[1],) * 2, np.float32)
    _compatibility(matches, compatibility)
    probability = relax(matches[WEIGHT], compatibility.dot, RELAXATION_STEPS)
    agreement = compatibility @ probability
    return Consensus(matches, agreement, float(matches[WEIGHT] @ np.square(agreement)))


def _region_matches(query: Regions, picture: Regions) -> Floats:
    matches = np.empty((11, 2 * len(query)), np.float32)
    traits = [_traits(query), _traits(picture)]
    return matches[:, : _pair_regions(traits[0], traits[1], query.axis, picture.axis, matches)]


def _traits(regions: Regions) -> Floats:
    """(n, 4): what stays the same from view to view: colour, slenderness and straightness."""
    span = np.hypot(*(regions.axis[:, -1] - regions.axis[:, 0]).T) + regions.width
    slender = np.log(regions.length / np.maximum(regions.width, 1))
    return np.column_stack([3 * colour_points(regions), 0.5 * slender, 2 * span / regions.length])


@kernel
def _pair_regions(
    query: Floats, picture: Floats, from_axes: Floats, to_axes: Floats, matches: Floats
) -> int:
    """Pair each query region with its likest, once for each way round."""
    count = 0
    for i in range(len(query)):
        nearest, least = -1, REGION_TOLERANCE**2
        for j in range(len(picture)):
            distance = 0.0
            for trait in range(4):
                distance += (query[i, trait] - picture[j, trait]) ** 2
            if distance < least:
                nearest, least = j, distance
        for way in range(-1, 2 if nearest >= 0 else -1, 2):
            one, other = from_axes[i], to_axes[nearest]
            chord = complex(one[-1, 0] - one[0, 0], one[-1, 1] - one[0, 1])
            onto = complex(other[-1, 0] - other[0, 0], other[-1, 1] - other[0, 1])
            turn = way * onto * chord.conjugate() / (abs(chord) ** 2 + 1)
            for axis in range(2):
                matches[FROM_X + axis, count] = (one[3, axis] + one[4, axis]) / 2
                matches[TO_X + axis, count] = (other[3, axis] + other[4, axis]) / 2
            matches[COS, count], matches[SIN, count], matches[SIZE, count] = turn.real, turn.imag, 1
            matches[FROM_CHAIN, count] = matches[TO_CHAIN, count] = -1 - count
            matches[WEIGHT, count] = REGION_WEIGHT * (1 - least / REGION_TOLERANCE**2)
            matches[NODE, count] = -1
            count += 1
    return count


def _node_matches(
    table: Bytes, codes: Bytes, query: Floats, picture: Floats, turned: bool
) -> Floats:
    """Mutually nearest nodes, each with the similarity transform that it implies."""
    for_query, for_picture = (
        np.full(query.shape[1], 2**30, np.int32),
        np.empty(len(codes), np.int32),
    )
    matches = np.empty((11, len(codes)), np.float32)
    if not len(for_query):
        return matches[:, :0]
    _nearest_nodes(table, codes, for_query, for_picture)
    return matches[
        :, : _keep_mutual(for_query, for_picture, query, picture, turned, matches)
    ].copy()


@kernel
def _nearest_nodes(table: Bytes, codes: Bytes, for_query: Ints, for_picture: Ints) -> None:
    """Each node's nearest in the other picture, as distance * 4096 + index."""
    for j in range(len(codes)):
        code = codes[j]
        first, second, third = table[0, code[0]], table[1, code[1]], table[2, code[2]]
        fourth, fifth, sixth = table[3, code[3]], table[4, code[4]], table[5, code[5]]
        seventh, eighth = table[6, code[6]], table[7, code[7]]
        best = np.int32(2**30)
        for i in range(len(for_query)):
            early = np.uint16(first[i]) + second[i] + third[i] + fourth[i]
            distance = (
                np.int32(np.uint16(early + fifth[i] + sixth[i] + seventh[i] + eighth[i])) << 12
            )
            best = min(best, np.int32(distance | i))
            for_query[i] = min(for_query[i], np.int32(distance | j))
        for_picture[j] = best


@kernel
def _keep_mutual(
    for_query: Ints,
    for_picture: Ints,
    query: Floats,
    picture: Floats,
    turned: bool,
    matches: Floats,
) -> int:
    count = 0
    for j in range(len(for_picture)):
        i = for_picture[j] & 4095
        if for_query[i] & 4095 != j:
            continue
        angle = picture[ANGLE, j] - query[ANGLE, i] if turned else 0.0
        scale = picture[SCALE, j] / query[SCALE, i]
        matches[FROM_X, count], matches[FROM_Y, count] = query[X, i], query[Y, i]
        matches[TO_X, count], matches[TO_Y, count] = picture[X, j], picture[Y, j]
        matches[COS, count], matches[SIN, count] = scale * np.cos(angle), scale * np.sin(angle)
        matches[SIZE, count], matches[NODE, count] = picture[SCALE, j], j
        matches[FROM_CHAIN, count], matches[TO_CHAIN, count] = query[CHAIN, i], picture[CHAIN, j]
        matches[WEIGHT, count] = np.exp(-SELECTIVITY * (for_picture[j] >> 12) / TABLE_UNIT)
        count += 1
    return count


@kernel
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
