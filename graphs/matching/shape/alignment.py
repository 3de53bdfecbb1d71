"""Laying an outline on a picture's contours, in order, rewarding it for staying on one chain."""

from dataclasses import dataclass

import numpy as np

from graphs.arrays import Floats, Ints, Longs, Mask, best_first
from graphs.compiled import kernel, step
from graphs.matching.shape.labels import (
    ACROSS,
    GAIN,
    INDEX,
    LABELS,
    LANES,
    ON_CHAIN,
    SEGMENT,
    SHIFT_X,
    gather_marked,
    mark_about,
    nearby,
    offer,
)
from graphs.sketch.outline import IMPORTANCE, POINT_X, POINT_Y, TANGENT_X, TANGENT_Y, Outline

REACHES = (0.11, 0.06)  # of the size, in each round: how far a point looks
SWERVE_COST = 8.0  # for a change of displacement between neighbours, by the size
CHAIN_COST = 0.3  # for changing chain
GAP_COST = 0.3  # for leaving the contours, and again for coming back
STIFFNESS = 0.015  # pull of the affine map toward the last one
WARP_RADIUS = 0.13  # of the size: how far one point's displacement drags others
SIZE_BONUS = 0.06  # for each doubling of size, when fits are compared
SMALL_SHARE = 0.36  # of the poses that are kept: the places held for small ones
STRETCH = 10  # points that share a list of the segments about them
WARP_DAMPING = 0.4  # matched points' worth of staying put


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
                cost = swerve * abs(labels[i, ACROSS, label] - labels[i - 1, ACROSS, other])
                cost += np.float32(CHAIN_COST) * (
                    labels[i, ON_CHAIN, label] != labels[i - 1, ON_CHAIN, other]
                )
                source = other if best[i - 1, other] - cost > value else source
                value = max(value, best[i - 1, other] - cost)
            best[i, label], back[i, label] = (
                value + labels[i, GAIN, label] * outline[i, IMPORTANCE],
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
        np.empty((INDEX + 1, room), np.float32),
        np.zeros((INDEX + 1, room), np.float32),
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
        count = nearby(edges, places, size, reach, wanted, order, near)
        labelled = fewer = 0
        for i in range(points):
            if not i % STRETCH:
                mark_about(near, count, places[i : i + STRETCH], reach, wanted)
                fewer = gather_marked(near, np.int64(INDEX + 1), wanted, count, order, nearer)
            for axis in range(2):
                tangent[axis] = (
                    transform[axis, 0] * outline[i, TANGENT_X]
                    + transform[axis, 1] * outline[i, TANGENT_Y]
                )
            length = np.sqrt(tangent[0] ** 2 + tangent[1] ** 2) + np.float32(1e-6)
            tangent[0], tangent[1] = tangent[0] / length, tangent[1] / length
            chosen[i] = offer(nearer, fewer, places[i], tangent, reach, gains, order, labels[i])
            labelled += chosen[i]
        rivals[pose] = rivals[pose] if turn else labelled / points
        scores[pose, turn] = _viterbi(labels, chosen, outline, follows, size, best, back)
        for i in range(points):
            matched, label = chosen[i] < LABELS, min(chosen[i], LABELS - 1)
            gain[pose, i] = labels[i, GAIN, label] if matched else 0
            segment[pose, i] = np.int32(labels[i, SEGMENT, label]) if matched else -1
            for axis in range(2):
                targets[pose, i, axis] = places[i, axis] + (
                    labels[i, SHIFT_X + axis, label] if matched else 0
                )
        _refit(outline, targets[pose], gain[pose], transform)
        _place(outline, transform, drag, targets[pose], gain[pose], pulls, places)
