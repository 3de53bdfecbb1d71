"""Whether a photo's match is real, or comes from an overlay or from detail that repeats.

Watermarks, time stamps and frames match perfectly between unrelated photos (Weyand et al. 2015),
and one page of text matches any other. A match that could be either is put to the pixels.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphs.arrays import Floats, Mask
from graphs.find import Find
from graphs.geometry import bounds, distances_to, transformed
from graphs.matching.photo.locating import VERIFIED_SUPPORT, locate
from graphs.matching.photo.match import PhotoMatch, match_photo
from graphs.matching.photo.query import PhotoQuery, Side
from graphs.matching.photo.registration import Plate, Registration, found_share, register
from graphs.matching.photo.relation import ARTWORK_AGREEMENT, LEAST_CELLS, may_be_other_artwork
from graphs.scene import SceneGraph

MIRROR_HANDICAP = 0.97  # most scenes are not mirrored, and many are nearly symmetric
SUSPECT_SUPPORT = 4.0  # from which a false match could outrank a true one
REFUTED_SUPPORT = 1.0  # what a match keeps once the pixels have spoken against it

MOST_MASKS = 2  # times that a query is matched again, blind to the overlays found so far

REPETITIVE = 0.77  # pages of text are above this, and nearly all photos below
LEAST_REPEATED = 0.3  # share of the cells that must agree where the detail repeats

# An overlay is upright and of about the same size in both pictures,
MOST_TILT = 0.25  # radians
MOST_ZOOM = 1.8
MOST_MISS = 4.5  # working pixels by which its middling point is off
# ... and it lies along one edge of both,
EDGE_BAND = 0.17  # of a side
AT_AN_EDGE, ALL_AT_AN_EDGE = 0.88, 0.95  # of its points
# ... or at the same place in both,
FIXED, FIXED_MISS = 0.012, 2.7  # of the sides, and working pixels
# ... or is exactly upright and rigid, and a small part of the query.
EXACT_TILT, EXACT_MISS, EXACT_PART = 0.03, 2.0, 0.45
EXPLAINED_REACH = 24  # working pixels about a matched node that count as matched
REMNANT, BESIDE = 0.22, 45  # share of the query, and working pixels from a known overlay
LEAST_REST = 0.25  # share of the cells that must agree where either picture has detail,
LEAST_MUTUAL_REST = 0.45  # ... and where both have


@dataclass(frozen=True, slots=True)
class Verdict:
    evidence: float
    likeness: float  # the evidence that there would be with no support
    support: float
    verified: bool
    find: Callable[[], Find | None]  # worked out when it is first asked for
    overlay: Floats | None = None  # (n, 2): points of the query that lie on one


def verify(
    query: PhotoQuery,
    sides: list[Side],
    graph: SceneGraph,
    plate: Callable[[], Plate | None],
) -> Verdict:
    """The verdict on the side of the query that best matches a picture.

    `plate` gives that picture's plate.
    """
    match = max((match_photo(query, side, graph) for side in sides), key=_evidence)
    located = cache(partial(locate, query, graph, match))
    if match.support < SUSPECT_SUPPORT or not (find := located()):
        return Verdict(_evidence(match), match.likeness, match.support, False, located)
    repetitive = query.repetition(bounds(find.pairs[:, 0])) > REPETITIVE
    overlaid = _could_be_overlay(query, graph, find)
    if _is_remnant(query, find, overlaid):
        return _refuted(match, find, _overlay_points(find))
    artwork = query.plate and may_be_other_artwork(query.plate, query.graph, graph, find.transform)
    if (repetitive or overlaid or artwork) and query.plate and (theirs := plate()):
        seen = register(query.plate, theirs, find.transform)
        if (
            repetitive
            and len(seen.nearby) >= LEAST_CELLS
            and found_share(seen.nearby) < LEAST_REPEATED
        ):
            return _refuted(
                match, find, _overlay_points(find) if overlaid and _is_small(find) else None
            )
        if overlaid and _rest_disagrees(seen, query.graph.size, graph.size):
            return _refuted(match, find, _overlay_points(find))
        if artwork and theirs.is_flat and found_share(seen.nearby) < ARTWORK_AGREEMENT:
            return _refuted(match, find, None)
    return Verdict(_evidence(match), match.likeness, match.support, find.verified, located)


def _evidence(match: PhotoMatch) -> float:
    return match.evidence * (MIRROR_HANDICAP if match.mirrored else 1)


def _refuted(match: PhotoMatch, find: Find, overlay: Floats | None) -> Verdict:
    kept = (match.evidence - match.likeness) * (REFUTED_SUPPORT / match.support) ** 0.5
    evidence = _evidence(replace(match, evidence=match.likeness + kept))
    overlay = overlay if match.support >= VERIFIED_SUPPORT else None  # else it may be no overlay
    return Verdict(
        evidence,
        match.likeness,
        REFUTED_SUPPORT,
        False,
        lambda: replace(find, verified=False),
        overlay,
    )


def _could_be_overlay(query: PhotoQuery, graph: SceneGraph, find: Find) -> bool:
    across, down = find.transform[:, 0].tolist()  # a bar says little of the other column
    zoom = abs(across)
    if not 1 / MOST_ZOOM < zoom < MOST_ZOOM or find.transform[1, 1] < 0:
        return False
    tilt, miss = abs(down) / zoom, float(np.median(_misses(find))) / max(zoom, 1)
    if tilt > MOST_TILT:
        return False
    ours, theirs = find.pairs[:, 0] / query.graph.size, find.pairs[:, 1] / graph.size
    ours[:, 0] = ours[:, 0] if across > 0 else 1 - ours[:, 0]
    at_edge = _at_one_edge(ours, theirs).mean()
    drift = np.median(np.linalg.norm(ours - theirs, axis=1))
    if miss > MOST_MISS:  # as a frame is, about pictures of other proportions
        return bool(at_edge >= ALL_AT_AN_EDGE)
    return bool(
        at_edge >= AT_AN_EDGE
        or (miss <= FIXED_MISS and drift <= FIXED * max(zoom, 1 / zoom))
        or (tilt <= EXACT_TILT and miss <= EXACT_MISS and _explained(query, find) <= EXACT_PART)
    )


def _is_remnant(query: PhotoQuery, find: Find, overlaid: bool) -> bool:
    """Whether a small match is more of a known overlay: beside it, or itself like an overlay."""
    if not len(query.masked) or _explained(query, find) > REMNANT:
        return False
    beside = distances_to(find.pairs[:, 0], query.masked) < BESIDE
    return overlaid or float(beside.mean()) >= AT_AN_EDGE


def _misses(find: Find) -> Floats:
    return np.linalg.norm(transformed(find.pairs[:, 0], find.transform) - find.pairs[:, 1], axis=1)


def _overlay_points(find: Find) -> Floats:
    """The query's points that lie on the overlay, without those that agreed with it by chance."""
    misses = _misses(find)
    return find.pairs[misses <= max(1.5 * float(np.median(misses)), EXACT_MISS), 0]


def _explained(query: PhotoQuery, find: Find) -> float:
    return float((distances_to(query.points, find.pairs[:, 0]) < EXPLAINED_REACH).mean())


def _is_small(find: Find) -> bool:
    """Whether a find covers little of the query: a credit line, say, and not a page of text."""
    return find.coverage <= EXACT_PART


def _at_one_edge(ours: NDArray[Any], theirs: NDArray[Any]) -> Mask:
    """Which pairs of points, as shares of their pictures' sides, lie along one edge of both."""
    early, late = np.maximum(ours, theirs) < EDGE_BAND, np.minimum(ours, theirs) > 1 - EDGE_BAND
    return np.asarray((early | late).any(axis=1))


def _rest_disagrees(seen: Registration, size: tuple[int, int], other: tuple[int, int]) -> bool:
    ours, theirs = seen.places / size, transformed(seen.places, seen.transform) / other
    if np.linalg.det(seen.transform[:, :2]) < 0:
        ours[:, 0] = 1 - ours[:, 0]
    rest = ~_at_one_edge(ours, theirs)
    return any(
        cells.sum() >= LEAST_CELLS and found_share(seen.nearby[cells]) < least
        for cells, least in ((rest, LEAST_REST), (rest & seen.mutual, LEAST_MUTUAL_REST))
    )
