"""Matching a photo to a scene graph: nearest nodes and like regions, then relaxation."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphs.appearance.signatures import planar_asmk
from graphs.arrays import Floats
from graphs.compiled import kernel, step
from graphs.matching.photo.correspondences import (
    COS,
    FROM_CHAIN,
    FROM_X,
    FROM_Y,
    SIN,
    SIZE,
    TO_CHAIN,
    TO_X,
    TO_Y,
    WEIGHT,
    node_matches,
    region_matches,
)
from graphs.matching.photo.query import PhotoQuery, Side, list_nodes, node_columns
from graphs.regions.distance import traits_of
from graphs.relaxation import relax
from graphs.scene import SceneGraph

RELAXATION_STEPS = 5
RUN = 8  # to a multiple of which a row is filled, which spares its loop a slow tail
TOLERANCE = 0.3  # of the distance between two matches, by which one may mispredict the other
SLACK = 7.0  # ... plus this many working pixels
OVERLAP = 20.0  # nodes nearer than this many level pixels share a patch, and say less of each other
ADJACENT_SUPPORT = 1.0  # extra support between matches that share a contour in both pictures
LIKENESS_WEIGHTS = (80, 40)  # by view, against the root of the support
UPRIGHT_WEIGHT = 0.9  # of that view's evidence: having no angles to agree, it errs more
WEAKER_VIEW = 0.5  # the share of the weaker view's evidence that is added to the stronger's
PALETTE_WEIGHT = 2.0
UPRIGHT_SUPPORT = 0.4  # what that view's support counts, against the other's


@dataclass(frozen=True, slots=True)
class Consensus:
    """One view's matches after relaxation."""

    matches: Floats  # (11, n): see `correspondences`
    agreement: Floats  # (n,): each match's support from the rest, 0 to about 1
    support: float  # about the number of matches that agree with each other
    likeness: float  # of the signatures


@dataclass(frozen=True, slots=True)
class PhotoMatch:
    evidence: float  # 0 or more
    likeness: float  # the evidence that there would be with no support
    supports: tuple[float, float]  # by view
    mirrored: bool
    consensus: Consensus  # of the better supported view

    @property
    def support(self) -> float:
        return self.supports[0] + UPRIGHT_SUPPORT * self.supports[1]


def match_photo(query: PhotoQuery, side: Side, picture: SceneGraph) -> PhotoMatch:
    """Score one picture. The score depends on it and the query alone, not on the collection."""
    looks, regions = picture.appearance, picture.regions
    tables = query.distance_table(side, 0), query.distance_table(side, 1)
    views = _match_views(
        (tables, side.nodes, side.planes, query.traits, side.regions.axis),
        (looks.codes, looks.signatures.view("<u8")[..., 0], regions.axis),
        node_columns(picture.segments),
        (regions.hue, regions.saturation, regions.axis, regions.length, regions.width),
    )
    turned, upright = (Consensus(*view) for view in views)
    weights = float(query.view_weights[0]), UPRIGHT_WEIGHT * float(query.view_weights[1])
    palette = PALETTE_WEIGHT * float(query.palette @ looks.palette)

    def evidence(supported: bool) -> float:
        weaker, stronger = sorted(
            weight * (supported * math.sqrt(view.support) + trust * view.likeness)
            for view, weight, trust in zip(
                (turned, upright), weights, LIKENESS_WEIGHTS, strict=True
            )
        )
        return stronger + WEAKER_VIEW * weaker + palette

    better = turned if turned.support >= UPRIGHT_SUPPORT * upright.support else upright
    supports = turned.support, upright.support
    return PhotoMatch(evidence(True), evidence(False), supports, side.mirrored, better)


def match_thinned(query: PhotoQuery, side: Side, picture: SceneGraph) -> PhotoMatch:
    """With a few of the side's nodes: cheap, and most pairs that are real stand out in it."""
    thinned = query.thinned(side)
    return match_photo(thinned, thinned.sides[0], picture)


@kernel
def _match_views(
    ours: Any, theirs: Any, segments: Any, regions: Any
) -> list[tuple[Floats, Floats, float, float]]:
    """Match and relax both views in one kernel, so that threads seldom wait for the GIL."""
    tables, nodes, planes, traits, axes = ours
    codes, signatures, their_axes = theirs
    their_nodes = list_nodes(*segments)
    pairs, views = region_matches(traits, traits_of(*regions), axes, their_axes), []
    for view in range(2):
        others = pairs[:, : pairs.shape[1] * (view == 0)]
        matches = node_matches(tables[view], codes[view], nodes, their_nodes, view == 0, others)
        agreement, support = _agree(matches)
        likeness = planar_asmk(planes[view], signatures[view : view + 1])[0]
        views.append((matches, agreement, support, float(likeness)))
    return views


@step
def _photo_support(compatibility: Floats, probability: Floats) -> Floats:
    """`compatibility` is symmetric, and only its lower triangle is read."""
    support = np.zeros(len(probability), np.float32)
    for i in range(len(support)):
        row, own, total = compatibility[i], probability[i], np.float32(0)
        for j in range(i):
            total += row[j] * probability[j]
            support[j] += row[j] * own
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
    """Fill `out`'s lower triangle with how far two matches agree: each one predicts the other."""
    from_x, from_y, to_x, to_y = matches[FROM_X], matches[FROM_Y], matches[TO_X], matches[TO_Y]
    cos, sin, size = matches[COS], matches[SIN], matches[SIZE]
    from_chain, to_chain = matches[FROM_CHAIN], matches[TO_CHAIN]
    zero, one, fineness = np.float32(0), np.float32(1), np.empty(len(size), np.float32)
    for i in range(len(size)):
        fineness[i] = one / (np.float32(OVERLAP) * size[i])
    for i in range(len(out)):
        row = out[i]
        for j in range(min((i + RUN - 1) & -RUN, len(row))):
            x, y = from_x[j] - from_x[i], from_y[j] - from_y[i]
            seen_x, seen_y = to_x[j] - to_x[i], to_y[j] - to_y[i]
            mine = (cos[i] * x - sin[i] * y - seen_x) ** 2 + (sin[i] * x + cos[i] * y - seen_y) ** 2
            yours = (cos[j] * x - sin[j] * y - seen_x) ** 2 + (
                sin[j] * x + cos[j] * y - seen_y
            ) ** 2
            distance = np.sqrt(seen_x * seen_x + seen_y * seen_y)
            allowed = np.float32(TOLERANCE) * distance + np.float32(SLACK)
            fit = max(zero, one - max(mine, yours) / (allowed * allowed))
            apart = min(one, distance * min(fineness[i], fineness[j]))
            adjacent = (from_chain[i] == from_chain[j]) & (to_chain[i] == to_chain[j])
            row[j] = fit * apart * (np.float32(1 + ADJACENT_SUPPORT) if adjacent else one)
