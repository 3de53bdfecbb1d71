"""Laying an outline on a picture's contours, in order, rewarding it for staying on one chain."""

import math
from typing import NamedTuple

import numpy as np

from graphs.arrays import Floats, Ints, Longs, Mask
from graphs.compiled import kernel, shared, step
from graphs.matching.shape.labels import (
    ACROSS,
    GAIN,
    INDEX,
    LABELS,
    LANES,
    ON_CHAIN,
    SEGMENT,
    SHIFT_X,
    flag_in_reach,
    gather_wanted,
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


class Alignments(NamedTuple):
    """Several poses of one outline in one picture, in working pixels."""

    transforms: Floats  # (poses, 2, 3): affine maps from the outline
    warped: Floats  # (poses, points, 2): each point under the map and a smooth warp
    targets: Floats  # (poses, points, 2): the contour point that it chose, else as warped
    segment: Ints  # (poses, points): the segment that it chose, or -1
    gain: Floats  # (poses, points): 0 to 1
    scores: Floats  # (poses,): gains less costs, for each point


@shared
def size_of(pose: Floats) -> float:
    """The outline's size in the picture."""
    return math.sqrt(abs(pose[0, 0] * pose[1, 1] - pose[0, 1] * pose[1, 0]) + 1e-6)


@kernel
def best_with_small(scores: Floats, poses: Floats, small: float, count: int) -> Longs:
    """The `count` best, with a share kept for poses under a size, which large ones crowd out."""
    taken, chosen, found = np.zeros(len(scores), np.bool_), np.empty(len(scores), np.int64), 0
    for largest, room in ((small, int(SMALL_SHARE * count)), (1e9, count)):
        while found < room:
            best = -1
            for i in range(len(scores)):
                if not taken[i] and (best < 0 or scores[i] > scores[best]):
                    best = i if size_of(poses[i]) < largest else best
            if best < 0:
                break
            taken[best], chosen[found] = True, best
            found += 1
    return chosen[:found]


def warp_kernel(outline: Outline) -> Floats:
    """(points, points): how much each point's displacement moves each other point."""
    gaps = np.square(outline.points[:, None] - outline.points).sum(axis=2)
    return np.exp(gaps / np.float32(-2 * WARP_RADIUS**2))


def align(
    outline: Outline, drag: Floats, edges: Floats, poses: Floats, kept: int, small: float, sure: int
) -> Alignments:
    """Choose contour points by Viterbi and refit each pose.

    A second round does the same for the first `sure` poses and the `kept` best of the rest.
    """
    shape = (len(poses), len(outline.points))
    found = Alignments(
        transforms=poses.copy(),
        warped=np.zeros((*shape, 2), np.float32),
        targets=np.zeros((*shape, 2), np.float32),
        segment=np.empty(shape, np.int32),
        gain=np.zeros(shape, np.float32),
        scores=np.empty(len(poses), np.float32),
    )
    best = _align(outline.table, outline.follows, drag, edges, kept, small, sure, found)
    return Alignments._make([array.take(best, axis=0) for array in found])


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
def _place(outline: Floats, transform: Floats, places: Floats) -> None:
    for axis in range(2):
        across, down, shift = transform[axis, 0], transform[axis, 1], transform[axis, 2]
        for i in range(len(outline)):
            places[i, axis] = across * outline[i, POINT_X] + down * outline[i, POINT_Y] + shift


@step
def _warp(drag: Floats, targets: Floats, gain: Floats, pulls: Floats, places: Floats) -> None:
    """Drag each point as the matched points near it are displaced."""
    for i in range(len(places)):
        for axis in range(2):
            pulls[axis, i] = gain[i] * (targets[i, axis] - places[i, axis])
    for i in range(len(places)):
        weight, pull_x, pull_y = np.float32(WARP_DAMPING), np.float32(0), np.float32(0)
        for j in range(len(places)):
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
    kept: int,
    small: float,
    sure: int,
    found: Alignments,
) -> Longs:
    """Align the poses in `found`, and return the indices of those that had both rounds.

    `outline` is an `Outline.table`.
    """
    points, (transforms, warped, targets, segment, gain, scores) = len(outline), found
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
    due, fits = np.arange(len(transforms)), np.empty(len(transforms), np.float32)
    for turn in range(len(REACHES)):
        if turn:
            best_fits = best_with_small(fits[sure:], transforms[sure:], small, kept)
            due = due[: sure + len(best_fits)]
            for i in range(len(best_fits)):
                due[sure + i] = sure + best_fits[i]
        for pose in due:
            transform, places = transforms[pose], warped[pose]
            size = size_of(transform)
            if not turn:
                _place(outline, transform, places)
            reach = REACHES[turn] * size + 1
            count = nearby(edges, places, size, reach, wanted, order, near)
            fewer = 0
            for i in range(points):
                if not i % STRETCH:
                    flag_in_reach(near, count, places[i : i + STRETCH], reach, wanted)
                    fewer = gather_wanted(near, np.int64(INDEX + 1), wanted, count, order, nearer)
                for axis in range(2):
                    tangent[axis] = (
                        transform[axis, 0] * outline[i, TANGENT_X]
                        + transform[axis, 1] * outline[i, TANGENT_Y]
                    )
                length = np.sqrt(tangent[0] ** 2 + tangent[1] ** 2) + np.float32(1e-6)
                tangent[0], tangent[1] = tangent[0] / length, tangent[1] / length
                chosen[i] = offer(nearer, fewer, places[i], tangent, reach, gains, order, labels[i])
            scores[pose] = _viterbi(labels, chosen, outline, follows, size, best, back)
            for i in range(points):
                matched, label = chosen[i] < LABELS, min(chosen[i], LABELS - 1)
                gain[pose, i] = labels[i, GAIN, label] if matched else 0
                segment[pose, i] = np.int32(labels[i, SEGMENT, label]) if matched else -1
                for axis in range(2):
                    targets[pose, i, axis] = places[i, axis] + (
                        labels[i, SHIFT_X + axis, label] if matched else 0
                    )
            _refit(outline, targets[pose], gain[pose], transform)
            _place(outline, transform, places)
            _warp(drag, targets[pose], gain[pose], pulls, places)
            fits[pose] = scores[pose] + SIZE_BONUS * np.log2(size_of(transform) + 1)
    return due
