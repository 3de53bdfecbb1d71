"""The one test of whether a photo's match is real.

Nodes agree between unrelated pictures too: on edges, rings and letters, and perfectly on a
watermark or a frame (Weyand et al. 2015). So a match must also predict the detail of all that the
two pictures have in common, and the more exactly its own nodes fit, the more of that must agree.
A small fitted perceptron weighs the measures of both. `fitting/verification.py` fits it.
"""

import cmath
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from graphs.arrays import Floats, Mask
from graphs.find import Find
from graphs.geometry import distances_to, onto_unit_square, transformed
from graphs.matching.photo.correspondences import WEIGHT
from graphs.matching.photo.detail import CLEAR_LEAD, Detail, compare_detail
from graphs.matching.photo.locating import boxed, locate
from graphs.matching.photo.match import PhotoMatch, match_photo
from graphs.matching.photo.query import PhotoQuery, Side
from graphs.perceptron import fitted
from graphs.plate import Plate
from graphs.scene import SceneGraph

MIRROR_HANDICAP = 0.97  # most scenes are not mirrored, and many are nearly symmetric
EXAMINED = 2.5  # support from which a match is put to the test: less finds more, and takes longer
UNEXAMINED = -6.0  # the odds of one with less
VERIFIED_ODDS = 1.0  # higher verifies fewer, right and wrong
DOUBTED_SUPPORT, LEAST_SUPPORT = 40.0, 2.5  # the most that is kept just under those odds, and far
MATCHED_REACH = 30  # working pixels from a matched node within which a window is on the match
OVERLAY_SUPPORT, OVERLAY_ODDS = 8.0, -2.0  # a match with more support and worse odds is an overlay,
OVERLAY_MISS = 3.0  # ... if its middling node is within so many working pixels
MOST_MASKS = 2  # times that a query is matched again, blind to the overlays found so far
EXACT_MISS = 2.0  # working pixels

LazyPlate = Callable[[], Plate | None]


@dataclass(frozen=True, slots=True)
class Verdict:
    evidence: float
    likeness: float  # the evidence that there would be with no support
    support: float  # as much of the match's as the odds bear out
    find: Callable[[], Find | None]  # worked out when it is first asked for
    odds: float = UNEXAMINED  # the log-odds that the match is real
    measures: Floats | None = None  # from which they came
    overlay: Floats | None = None  # (n, 2): points of the query that lie on one
    detail: Detail | None = None  # where it was examined

    @property
    def verified(self) -> bool:
        return self.odds > VERIFIED_ODDS


def verify(query: PhotoQuery, sides: list[Side], graph: SceneGraph, plate: LazyPlate) -> Verdict:
    """The verdict on the side of the query that best matches a picture.

    `plate` gives that picture's plate. With none, nothing is verified.
    """
    match = max((match_photo(query, side, graph) for side in sides), key=_evidence)
    located = cache(partial(locate, query, graph, match))
    find = located() if match.support >= EXAMINED else None
    if not (find and query.plate and (theirs := plate())):
        return Verdict(_evidence(match), match.likeness, match.support, located)
    detail = compare_detail(query.plate, theirs, find.transform)
    pose = pose_measures(replace(find, transform=detail.transform), query.plate, theirs)
    measures = np.array(
        node_measures(match, find) + pose + detail_measures(detail, find), np.float32
    )
    odds = float(fitted("verification")(measures[None])[0])
    support = match.support
    if odds < VERIFIED_ODDS:
        support = min(
            support, max(DOUBTED_SUPPORT * math.exp((odds - VERIFIED_ODDS) / 2), LEAST_SUPPORT)
        )
    kept = (match.evidence - match.likeness) * math.sqrt(support / match.support)
    evidence = _evidence(replace(match, evidence=match.likeness + kept))
    is_refuted = match.support >= OVERLAY_SUPPORT and odds < OVERLAY_ODDS
    is_overlay = is_refuted and not query.partial and np.median(_misses(find)) < OVERLAY_MISS
    refined = replace(find, transform=detail.transform, verified=odds > VERIFIED_ODDS)
    return Verdict(
        evidence,
        match.likeness,
        support,
        partial(boxed, query, refined),
        odds,
        measures,
        _exact_points(find) if is_overlay else None,
        detail,
    )


def node_measures(match: PhotoMatch, find: Find) -> list[float]:
    """How many nodes agree, and how exactly."""
    weights, agreement = match.consensus.matches[WEIGHT], match.consensus.agreement
    shares = weights * agreement**2
    strokes = (find.contours[:, 1] - find.contours[:, 0]) @ np.array([1, 1j])
    return [
        *np.log1p([*match.supports, len(find.pairs)]),
        shares @ np.log(weights + 1e-3) / shares.sum(),  # how alike their descriptors are
        np.log(np.median(_misses(find)) + 0.5),
        abs(np.exp(2j * np.angle(strokes)).mean()),  # 1 where they all run one way
        find.coverage,
    ]


def pose_measures(find: Find, ours: Plate, theirs: Plate) -> list[float]:
    """Whether it stays upright and in its place in the frame, as all that the frame brings does."""
    (a, b), (c, d) = find.transform[:, :2].tolist()
    hand = math.copysign(1, a * d - b * c)
    turning, straining = complex(hand * a + d, hand * c - b), complex(hand * a - d, hand * c + b)
    here, there = (
        transformed(find.pairs[:, end], onto_unit_square(plate.frame)) - 0.5
        for end, plate in enumerate((ours, theirs))
    )
    drifts = np.abs(here * [hand, 1] - there).mean(axis=0)
    sizes = [abs(cmath.phase(turning)), abs(straining) / (abs(turning) + 1e-6), *np.sort(drifts)]
    return [math.log(size + 0.004) for size in sizes]


def detail_measures(detail: Detail, find: Find) -> list[float]:
    """How much of the detail agrees past chance: at best, at worst, on the match and off it."""
    both, either = detail.detailed.all(axis=0), detail.detailed.any(axis=0)
    on = distances_to(detail.places, find.pairs[:, 0]) < MATCHED_REACH

    def mean(values: Floats | Mask, among: Mask, default: float = 0) -> float:
        return float((values[among].sum() + default) / (among.sum() + 1))

    def low(among: Mask, share: float) -> float:
        return (
            float(np.sort(detail.correlation[among])[int(share * among.sum())])
            if among.any()
            else 0
        )

    matched = mean(detail.correlation, both & on)
    return [
        np.log(np.maximum(detail.lead - CLEAR_LEAD, 0).sum() + 0.1),
        mean(detail.lead, both),
        mean(detail.lead > CLEAR_LEAD, both),
        mean(detail.correlation, both),
        matched,
        mean(detail.correlation, both & ~on, matched),
        _best_correlation(detail),
        low(both, 0.25),
        low(either, 0.05),
        mean(both, either),
        np.log1p(both.sum()),
    ]


def _best_correlation(detail: Detail) -> float:
    """The mean of the best sixteenth of the windows that lead chance."""
    correlations = np.sort(detail.correlation * (detail.lead > CLEAR_LEAD / 2))
    return float(correlations[-max(len(correlations) // 16, 1) :].mean())


def _evidence(match: PhotoMatch) -> float:
    return match.evidence * (MIRROR_HANDICAP if match.mirrored else 1)


def _misses(find: Find) -> Floats:
    return np.linalg.norm(transformed(find.pairs[:, 0], find.transform) - find.pairs[:, 1], axis=1)


def _exact_points(find: Find) -> Floats:
    """The query's matched points, without those that agreed with the rest by chance."""
    misses = _misses(find)
    return find.pairs[misses <= max(1.5 * float(np.median(misses)), EXACT_MISS), 0]
