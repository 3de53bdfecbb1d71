"""The k-structures that go into the index: large, bent, likely boundaries, as resampled curves."""

from dataclasses import dataclass

import numpy as np

from graphs.arrays import Floats, Ints, Longs, best_first
from graphs.compiled import kernel, shared
from graphs.contours.structures import find_structures
from graphs.contours.tracing import split_chains
from graphs.polylines import spread_evenly
from graphs.scene import Segments

MOST_STRUCTURES = 150  # a picture; each takes 16 bytes, and twice as many find no more
CURVE_POINTS = 8
MOST_CHAINS = 100
BOUNDARY_POWER = 1.5  # how much a likelier boundary is preferred
TOLERANCE = 5.0  # working pixels: chains are simplified again, so that four segments reach far
BRIDGE_COST = 0.7  # what each change of chain leaves of a structure's saliency
SIZE_POWER = 0.7  # how much a larger structure is preferred
BEND_POWER = 0.5  # ... and a more bent one,
ROUND_ENOUGH = 0.3  # ... up to this roundness
TWIN_GAP = 0.22  # of a curve's size: one whose landmarks are this near another's adds nothing
PLACE_X, PLACE_Y, PLACE_SIZE = range(3)  # columns of `Curves.places`
_PLACE_BITS, _SIZE_BITS = 11, 10
TAG_BITS = 2 * _PLACE_BITS + _SIZE_BITS


@dataclass(frozen=True, slots=True)
class Curves:
    descriptors: Floats  # (n, 2 * CURVE_POINTS): points about their mean, of length 1
    places: Floats  # (n, 3): the mean's x and y, and the length that was divided out

    @property
    def tags(self) -> Longs:
        """The places in 32 bits, so that a neighbour can vote without its picture being loaded."""
        x, y, size = np.rint(self.places).astype(np.int64).T
        return (x << _PLACE_BITS | y) << _SIZE_BITS | size.clip(1, 2**_SIZE_BITS - 1)


@shared
def place_of(tagged: int) -> tuple[float, float, float]:
    """The x, y and size in the low 32 bits of an id."""
    place, mask = tagged >> _SIZE_BITS, (1 << _PLACE_BITS) - 1
    return (
        float(place >> _PLACE_BITS & mask),
        float(place & mask),
        float(tagged & (1 << _SIZE_BITS) - 1),
    )


def describe_curves(points: Floats) -> Curves:
    """The curves of (n, CURVE_POINTS, 2) evenly spaced points, each run toward the bottom right."""
    backward = (points[:, 0] - points[:, -1]).sum(axis=1) > 0
    points = np.where(backward[:, None, None], points[:, ::-1], points)
    centres = np.full(CURVE_POINTS, 1 / CURVE_POINTS, np.float32) @ points
    centred = (points - centres[:, None]).reshape(len(points), 2 * CURVE_POINTS)
    sizes = np.sqrt(np.einsum("ij,ij->i", centred, centred)) + np.float32(1e-6)
    return Curves(centred / sizes[:, None], np.column_stack([centres, sizes]))


def indexed_curves(segments: Segments, boundary: Floats) -> Curves:
    """The most salient distinct k-structures, for k = 2, 3 and 4."""
    points, saliency = _curves(*simplified(segments, boundary, MOST_CHAINS, TOLERANCE))
    curves = describe_curves(points := points[best_first(saliency, 2 * MOST_STRUCTURES)])
    landmarks = np.hstack(
        [
            points[:, 0] + points[:, -1],
            points[:, 2] + points[:, -3],
            np.abs(points[:, 0] - points[:, -1]),
        ]
    )
    kept = np.empty(MOST_STRUCTURES, np.int64)
    kept = kept[
        : _distinct(np.ascontiguousarray(landmarks.T), curves.places[:, PLACE_SIZE].copy(), kept)
    ]
    return Curves(curves.descriptors[kept], curves.places[kept])


def simplified(
    segments: Segments, boundary: Floats, chains: int, tolerance: float
) -> tuple[Segments, Floats]:
    """The weightiest runs of joined segments, split afresh; and each new segment's mean weight."""
    fresh = np.ones(len(segments), np.bool_)
    fresh[1:] = (segments.ends[1:, 0] != segments.ends[:-1, 1]).any(axis=1)
    run, lengths = np.cumsum(fresh) - 1, segments.lengths
    mass = boundary**BOUNDARY_POWER * lengths
    chosen = np.zeros(len(segments), np.bool_)
    chosen[best_first(np.bincount(run, mass), chains)] = True
    long = np.flatnonzero(chosen[run])
    tips = np.column_stack([fresh[long], np.ones(len(long), np.bool_)]).ravel()
    points: Ints = segments.ends[long].reshape(-1, 2)[tips].astype(np.int32)
    owner = np.repeat(long, 2)[tips]
    starts = np.append(np.flatnonzero(np.diff(run[owner], prepend=-1)), len(points))
    first, last, chain = split_chains(points, starts.astype(np.int32), tolerance).T
    mass, travelled = np.cumsum(mass[owner]), np.cumsum(lengths[owner])
    simple = Segments.plain(
        np.stack([points[first], points[last]], axis=1).astype(np.float32), chain
    )
    simple.level[:] = segments.level[owner[first]]
    return simple, (mass[last] - mass[first]) / np.maximum(travelled[last] - travelled[first], 1)


def _curves(segments: Segments, weight: Floats) -> tuple[Floats, Floats]:
    """Every k-structure as (n, CURVE_POINTS, 2) points, and its saliency."""
    paths = [
        np.hstack([found, np.full((len(found), 4 - k), -1)])
        for k, found in find_structures(segments).items()
    ]
    padded = np.concatenate(paths)
    points, saliency = (
        np.empty((len(padded), CURVE_POINTS, 2), np.float32),
        np.empty(len(padded), np.float32),
    )
    _trace_paths(segments.ends.reshape(-1, 2), weight * segments.lengths, padded, points, saliency)
    return points, saliency


@kernel
def _trace_paths(
    tips: Floats, mass: Floats, paths: Longs, points: Floats, saliency: Floats
) -> None:
    corners = np.empty((8, 2), np.float32)
    for i in range(len(paths)):
        count, total, penalty = 0, 0.0, 1.0
        for tip in paths[i]:
            if tip < 0:
                break
            if count and (
                corners[count - 1, 0] != tips[tip, 0] or corners[count - 1, 1] != tips[tip, 1]
            ):
                penalty *= BRIDGE_COST
            for axis in range(2):
                corners[count, axis], corners[count + 1, axis] = (
                    tips[tip, axis],
                    tips[tip ^ 1, axis],
                )
            count, total = count + 2, total + mass[tip // 2]
        length = spread_evenly(corners[:count], points[i]) + 1e-6
        xx = xy = yy = x = y = 0.0
        for j in range(CURVE_POINTS):
            across, down = points[i, j, 0] - corners[0, 0], points[i, j, 1] - corners[0, 1]
            x, y, xx, xy, yy = (
                x + across,
                y + down,
                xx + across**2,
                xy + across * down,
                yy + down**2,
            )
        xx, xy, yy = xx - x * x / CURVE_POINTS, xy - x * y / CURVE_POINTS, yy - y * y / CURVE_POINTS
        roundness = np.sqrt(max(xx * yy - xy * xy, 0)) / (
            xx + yy + 1e-6
        )  # 0 for a line, 0.5 for a ring
        saliency[i] = (
            penalty
            * total
            / length
            * (xx + yy) ** (SIZE_POWER / 2)
            * min(roundness, ROUND_ENOUGH) ** BEND_POWER
        )


@kernel
def _distinct(landmarks: Floats, sizes: Floats, kept: Longs) -> int:
    """Keep, in order, the curves whose (6, n) landmarks are not near those of one already kept."""
    chosen = np.empty((6, len(kept)), np.float32)
    count = 0
    for i in range(len(sizes)):
        limit, twins = np.float32((TWIN_GAP * sizes[i]) ** 2), 0
        for j in range(count):
            distance = np.float32(0)
            for row in range(6):
                gap = chosen[row, j] - landmarks[row, i]
                distance += gap * gap
            twins += int(distance < limit)
        if not twins and count < len(kept):
            for row in range(6):
                chosen[row, count] = landmarks[row, i]
            kept[count] = i
            count += 1
    return count
