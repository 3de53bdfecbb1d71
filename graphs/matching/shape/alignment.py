"""Laying an outline on a picture's contours, in order, rewarding it for staying on one chain."""

from dataclasses import dataclass

import numpy as np

from graphs.arrays import Floats, Ints, Longs, Mask, best_first
from graphs.compiled import kernel, step
from graphs.matching.shape.edge_table import (
    ALONG_X,
    ALONG_Y,
    CHAIN,
    CHAIN_LENGTH,
    HALF,
    WEIGHT,
    WHOLE_CHAIN,
    X,
    Y,
)
from graphs.sketch.outline import IMPORTANCE, POINT_X, POINT_Y, TANGENT_X, TANGENT_Y, Outline

LABELS = 6  # segments among which each outline point chooses
REACHES = (0.11, 0.06)  # of the size, in each round: how far a point looks
LEAST_COSINE = 0.72  # between a stroke and a segment that it may lie on
DISTANCE_COST = 0.35  # of a point's gain, at the end of its reach
SWERVE_COST = 8.0  # for a change of displacement between neighbours, by the size
CHAIN_COST = 0.3  # for changing chain
GAP_COST = 0.3  # for leaving the contours, and again for coming back
STIFFNESS = 0.015  # pull of the affine map toward the last one
WARP_RADIUS = 0.13  # of the size: how far one point's displacement drags others
SIZE_BONUS = 0.06  # for each doubling of size, when fits are compared
SMALL_SHARE = 0.36  # of the poses that are kept: the places held for small ones
SHORTEST_CHAIN = 0.12  # of WHOLE_CHAIN: a segment of a shorter one is not offered
LENGTHWISE_COST = 5  # of a shift along the stroke, on top of what any shift costs
LEAST_GAIN = 0.05  # under which a segment is not worth offering
STRETCH = 10  # points that share a list of the segments about them
LANES = 16  # such a list is padded to a multiple of this, which spares a loop its slow tail
WARP_DAMPING = 0.4  # matched points' worth of staying put

# Columns of a point's candidate label.
_GAIN, _SHIFT_X, _SHIFT_Y, _ACROSS, _CHAIN, _SEGMENT = range(6)
_INDEX = CHAIN + 1  # the row after those that are copied from the edge table


@dataclass(frozen=True, slots=True)
class Alignments:
    """Several poses of one outline in one picture, in working pixels."""

    transforms: Floats  # (poses, 2, 3): affine maps from the outline
    warped: Floats  # (poses, points, 2): each point under the map and a smooth warp
    targets: Floats  # (poses, points, 2): the contour point that it chose, else as warped
    segment: Ints  # (poses, points): the segment that it chose, or -1
    gain: Floats  # (poses, points): 0 to 1
    scores: Floats  # (poses, rounds): gains less costs, for each point
    rivals: Floats  # (poses,): how many labels a point had to choose from in the first round

    @property
    def sizes(self) -> Floats:
        """(poses,): the outline's size in the picture."""
        return sizes_of(self.transforms)

    def fits(self, turn: int) -> Floats:
        """(poses,): that round's scores, allowing for small poses fitting by chance more often."""
        return np.asarray(self.scores[:, turn] + SIZE_BONUS * np.log2(self.sizes + 1), np.float32)

    @property
    def boxes(self) -> Floats:
        """(poses, 4)."""
        points = np.ascontiguousarray(self.warped.swapaxes(1, 2))
        return np.concatenate([points.min(axis=2), points.max(axis=2)], axis=1)


def sizes_of(poses: Floats) -> Floats:
    return np.sqrt(np.abs(poses[:, 0, 0] * poses[:, 1, 1] - poses[:, 0, 1] * poses[:, 1, 0]))


def best_with_small(scores: Floats | Longs, small: Mask, count: int) -> Longs:
    """The `count` best, with a share kept for small poses, which large ones would crowd out."""
    order = best_first(scores, len(scores))
    reserved = small[order] & (np.cumsum(small[order]) <= SMALL_SHARE * count)
    return order[best_first(reserved * 1, count)]


def warp_kernel(outline: Outline) -> Floats:
    """(points, points): how much each point's displacement moves each other point."""
    gaps = np.square(outline.points[:, None] - outline.points).sum(axis=2)
    return np.exp(gaps / np.float32(-2 * WARP_RADIUS**2))


def align(
    outline: Outline, drag: Floats, edges: Floats, poses: Floats, kept: int, small: float, sure: int
) -> Alignments:
    """Choose contour points by Viterbi and refit each pose.

    Then again for the first `sure` poses, and for the `kept` best of the rest.
    """
    shape = (len(poses), len(outline.points))
    found = Alignments(
        transforms=poses.copy(),
        warped=np.zeros((*shape, 2), np.float32),
        targets=np.zeros((*shape, 2), np.float32),
        segment=np.empty(shape, np.int32),
        gain=np.zeros(shape, np.float32),
        scores=np.empty((len(poses), len(REACHES)), np.float32),
        rivals=np.empty(len(poses), np.float32),
    )
    arrays = [getattr(found, name) for name in found.__slots__]
    _align(outline.table, outline.follows, drag, edges, 0, *arrays)
    best = best_with_small(found.fits(0)[sure:], found.sizes[sure:] < small, kept)
    best = np.concatenate([np.arange(sure), sure + best])
    arrays = [array.take(best, axis=0) for array in arrays]
    _align(outline.table, outline.follows, drag, edges, 1, *arrays)
    return Alignments(*arrays)


@step
def _bounds(places: Floats) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    """The middle of their box, and half its width and height."""
    left = top = np.float32(1e9)
    right = bottom = np.float32(-1e9)
    for i in range(len(places)):
        left, right = min(left, places[i, 0]), max(right, places[i, 0])
        top, bottom = min(top, places[i, 1]), max(bottom, places[i, 1])
    half = np.float32(0.5)
    return (
        half * (left + right),
        half * (top + bottom),
        half * (right - left),
        half * (bottom - top),
    )


@step
def _about(table: Floats, count: int, places: Floats, reach: float, wanted: Mask) -> None:
    """Mark those of a table's first segments that may be within reach of these places."""
    x, y, wide, high = _bounds(places)
    wide, high = wide + np.float32(reach), high + np.float32(reach)
    xs, ys, along_x, along_y, halves = (
        table[X],
        table[Y],
        table[ALONG_X],
        table[ALONG_Y],
        table[HALF],
    )
    for j in range(count):
        wanted[j] = (abs(xs[j] - x) < wide + halves[j] * abs(along_x[j])) & (
            abs(ys[j] - y) < high + halves[j] * abs(along_y[j])
        )


@step
def _gather(table: Floats, rows: int, wanted: Mask, count: int, chosen: Ints, out: Floats) -> int:
    """Copy the first rows of the marked columns. `chosen` is left with their numbers."""
    found = 0
    for j in range(count):
        chosen[np.uint32(found)] = j
        found += wanted[j]
    for i in range(found):
        for row in range(rows):
            out[row, i] = table[row, np.uint32(chosen[i])]
    return found


@step
def _nearby(
    edges: Floats,
    places: Floats,
    size: float,
    reach: float,
    wanted: Mask,
    chosen: Ints,
    near: Floats,
) -> int:
    """Copy the segments about these places to `near`: rows X to CHAIN, then their index."""
    count, whole = edges.shape[1], np.float32(1 / (WHOLE_CHAIN * size))
    _about(edges, count, places, reach, wanted)
    for j in range(count):
        wanted[j] &= edges[CHAIN_LENGTH, j] * whole > np.float32(SHORTEST_CHAIN)
    count = _gather(edges, np.int64(_INDEX + 1), wanted, count, chosen, near)
    for i in range(count):  # the last row that was copied is CHAIN_LENGTH
        near[WEIGHT, i] *= np.sqrt(min(near[_INDEX, i] * whole, np.float32(1)))
        near[_INDEX, i] = chosen[i]
    return count


@step
def _offer(
    near: Floats,
    count: int,
    place: Floats,
    tangent: Floats,
    reach: float,
    gains: Floats,
    order: Ints,
    labels: Floats,
) -> int:
    """Fill `labels` with the best segments for one point. Returns how many there are."""
    xs, ys, along_x, along_y = near[X], near[Y], near[ALONG_X], near[ALONG_Y]
    halves, worth = near[HALF], near[WEIGHT]
    x, y, tangent_x, tangent_y = place[0], place[1], tangent[0], tangent[1]
    zero, one, closeness = np.float32(0), np.float32(1), np.float32(1 / (reach * reach))
    for j in range(-(-count // LANES) * LANES):
        slide = min(max((x - xs[j]) * along_x[j] + (y - ys[j]) * along_y[j], -halves[j]), halves[j])
        shift_x, shift_y = xs[j] + slide * along_x[j] - x, ys[j] + slide * along_y[j] - y
        lengthwise = shift_x * tangent_x + shift_y * tangent_y
        far = (
            shift_x * shift_x
            + shift_y * shift_y
            + np.float32(LENGTHWISE_COST) * lengthwise * lengthwise
        ) * closeness
        cosine = abs(along_x[j] * tangent_x + along_y[j] * tangent_y)
        agreement = (cosine - np.float32(LEAST_COSINE)) * np.float32(1 / (1 - LEAST_COSINE))
        gains[j] = (
            worth[j] * agreement * (one - np.float32(DISTANCE_COST) * far) if far < one else zero
        )
    offered = worthy = 0
    for j in range(count):
        order[np.uint32(worthy)] = j
        worthy += gains[j] > np.float32(LEAST_GAIN)
    for turn in range(worthy):
        j, slot = order[turn], offered
        if offered == LABELS:
            slot = 0
            for i in range(1, LABELS):
                slot = i if labels[_GAIN, i] < labels[_GAIN, slot] else slot
            if labels[_GAIN, slot] >= gains[j]:
                continue
        offered += slot == offered
        slide = min(max((x - xs[j]) * along_x[j] + (y - ys[j]) * along_y[j], -halves[j]), halves[j])
        shift_x, shift_y = xs[j] + slide * along_x[j] - x, ys[j] + slide * along_y[j] - y
        labels[_GAIN, slot], labels[_SHIFT_X, slot], labels[_SHIFT_Y, slot] = (
            gains[j],
            shift_x,
            shift_y,
        )
        labels[_ACROSS, slot] = shift_x * tangent_y - shift_y * tangent_x
        labels[_CHAIN, slot], labels[_SEGMENT, slot] = near[CHAIN, j], near[_INDEX, j]
    return offered


@step
def _viterbi(
    labels: Floats,
    offered: Ints,
    outline: Floats,
    follows: Mask,
    size: float,
    best: Floats,
    back: Ints,
) -> float:
    """The best choice for each point, left in `offered`; LABELS means none. Returns the score."""
    swerve = np.float32(SWERVE_COST / size)
    top, top_label = np.float32(0), LABELS
    for i in range(len(offered)):
        gap = np.float32(GAP_COST if follows[i] else 0)
        before = offered[i - 1] if follows[i] else 0
        resting, resting_label = top - gap, top_label
        if follows[i] and best[i - 1, LABELS] >= resting:
            resting, resting_label = best[i - 1, LABELS], LABELS
        entry, entry_label = (best[i - 1, LABELS] - gap, LABELS) if follows[i] else (top, top_label)
        best[i, LABELS], back[i, LABELS] = resting, resting_label
        top, top_label = resting, LABELS
        for label in range(offered[i]):
            value, source = entry, entry_label
            for other in range(before):
                cost = swerve * abs(labels[i, _ACROSS, label] - labels[i - 1, _ACROSS, other])
                cost += np.float32(CHAIN_COST) * (
                    labels[i, _CHAIN, label] != labels[i - 1, _CHAIN, other]
                )
                source = other if best[i - 1, other] - cost > value else source
                value = max(value, best[i - 1, other] - cost)
            best[i, label], back[i, label] = (
                value + labels[i, _GAIN, label] * outline[i, IMPORTANCE],
                source,
            )
            if best[i, label] > top:
                top, top_label = best[i, label], label
    for i in range(len(offered) - 1, -1, -1):
        offered[i], top_label = top_label, back[i, top_label]
    return float(top / len(offered))


@step
def _refit(outline: Floats, targets: Floats, gain: Floats, transform: Floats) -> None:
    """Move the affine map toward the chosen points, by least squares with a pull to stay."""
    total = mean_x = mean_y = 1e-6
    for i in range(len(outline)):
        total, mean_x, mean_y = (
            total + gain[i],
            mean_x + gain[i] * outline[i, POINT_X],
            mean_y + gain[i] * outline[i, POINT_Y],
        )
    mean_x, mean_y = mean_x / total, mean_y / total
    for axis in range(2):
        xx = yy = STIFFNESS * len(outline)
        xy = by_x = by_y = shift = 0.0
        for i in range(len(outline)):
            x, y = outline[i, POINT_X] - mean_x, outline[i, POINT_Y] - mean_y
            miss = targets[i, axis] - transform[axis, 2]
            miss = gain[i] * (
                miss
                - transform[axis, 0] * outline[i, POINT_X]
                - transform[axis, 1] * outline[i, POINT_Y]
            )
            xx, xy, yy = xx + gain[i] * x * x, xy + gain[i] * x * y, yy + gain[i] * y * y
            by_x, by_y, shift = by_x + miss * x, by_y + miss * y, shift + miss
        change_x = (yy * by_x - xy * by_y) / (xx * yy - xy * xy)
        change_y = (xx * by_y - xy * by_x) / (xx * yy - xy * xy)
        transform[axis, 0] += change_x
        transform[axis, 1] += change_y
        transform[axis, 2] += shift / total - change_x * mean_x - change_y * mean_y


@step
def _place(
    outline: Floats,
    transform: Floats,
    drag: Floats,
    targets: Floats,
    gain: Floats,
    pulls: Floats,
    places: Floats,
) -> None:
    """Put each point under the map, then drag it as the matched points near it are displaced."""
    for i in range(len(outline)):
        for axis in range(2):
            places[i, axis] = (
                transform[axis, 0] * outline[i, POINT_X]
                + transform[axis, 1] * outline[i, POINT_Y]
                + transform[axis, 2]
            )
            pulls[axis, i] = gain[i] * (targets[i, axis] - places[i, axis])
    for i in range(len(outline)):
        weight, pull_x, pull_y = np.float32(WARP_DAMPING), np.float32(0), np.float32(0)
        for j in range(len(outline)):
            weight += drag[i, j] * gain[j]
            pull_x, pull_y = pull_x + drag[i, j] * pulls[0, j], pull_y + drag[i, j] * pulls[1, j]
        places[i, 0] += pull_x / weight
        places[i, 1] += pull_y / weight


@kernel
def _align(
    outline: Floats,
    follows: Mask,
    drag: Floats,
    edges: Floats,
    turn: int,
    transforms: Floats,
    warped: Floats,
    targets: Floats,
    segment: Ints,
    gain: Floats,
    scores: Floats,
    rivals: Floats,
) -> None:
    """One round. `outline` is an `Outline.table`."""
    points = len(outline)
    room = edges.shape[1] + LANES
    near, nearer = (
        np.empty((_INDEX + 1, room), np.float32),
        np.zeros((_INDEX + 1, room), np.float32),
    )
    gains, wanted, order = (
        np.empty(room, np.float32),
        np.empty(room, np.bool_),
        np.empty(room, np.int32),
    )
    labels, chosen = np.empty((points, 6, LABELS), np.float32), np.empty(points, np.int32)
    best, back = (
        np.empty((points, LABELS + 1), np.float32),
        np.empty((points, LABELS + 1), np.int32),
    )
    pulls, tangent = np.empty((2, points), np.float32), np.empty(2, np.float32)
    for pose in range(len(transforms)):
        transform, places = transforms[pose], warped[pose]
        size = np.sqrt(
            abs(transform[0, 0] * transform[1, 1] - transform[0, 1] * transform[1, 0]) + 1e-6
        )
        if not turn:
            _place(outline, transform, drag, targets[pose], gain[pose], pulls, places)
        reach = REACHES[turn] * size + 1
        count = _nearby(edges, places, size, reach, wanted, order, near)
        labelled = fewer = 0
        for i in range(points):
            if not i % STRETCH:
                _about(near, count, places[i : i + STRETCH], reach, wanted)
                fewer = _gather(near, np.int64(_INDEX + 1), wanted, count, order, nearer)
            for axis in range(2):
                tangent[axis] = (
                    transform[axis, 0] * outline[i, TANGENT_X]
                    + transform[axis, 1] * outline[i, TANGENT_Y]
                )
            length = np.sqrt(tangent[0] ** 2 + tangent[1] ** 2) + np.float32(1e-6)
            tangent[0], tangent[1] = tangent[0] / length, tangent[1] / length
            chosen[i] = _offer(nearer, fewer, places[i], tangent, reach, gains, order, labels[i])
            labelled += chosen[i]
        rivals[pose] = rivals[pose] if turn else labelled / points
        scores[pose, turn] = _viterbi(labels, chosen, outline, follows, size, best, back)
        for i in range(points):
            matched, label = chosen[i] < LABELS, min(chosen[i], LABELS - 1)
            gain[pose, i] = labels[i, _GAIN, label] if matched else 0
            segment[pose, i] = np.int32(labels[i, _SEGMENT, label]) if matched else -1
            for axis in range(2):
                targets[pose, i, axis] = places[i, axis] + (
                    labels[i, _SHIFT_X + axis, label] if matched else 0
                )
        _refit(outline, targets[pose], gain[pose], transform)
        _place(outline, transform, drag, targets[pose], gain[pose], pulls, places)
