"""What an alignment says for and against the outline really being there."""

from enum import IntEnum

import numpy as np

from graphs.arrays import Floats, Ints, Mask
from graphs.compiled import kernel, step
from graphs.matching.shape.alignment import Alignments, size_of
from graphs.matching.shape.edge_table import (
    ALONG_X,
    ALONG_Y,
    BOUNDARY,
    CHAIN,
    CHAIN_LENGTH,
    HALF,
    X,
    Y,
)
from graphs.matching.shape.labels import extent_of
from graphs.relaxation import relax
from graphs.sketch.outline import (
    IMPORTANCE,
    SILHOUETTE_ZOOM,
    SPACING,
    TANGENT_X,
    TANGENT_Y,
    Outline,
)

RELAXATION_STEPS = 2
NEIGHBOURS = 4  # points either way along a stroke that lend support
SHIFT_TOLERANCE = 0.05  # of the size: neighbours displaced this differently lend none
LARGE = 0.8  # of the frame: being larger still is no further evidence
BOX_MARGIN = 0.06  # of each side: the matched contour is often the inner of two

ON_STROKE = 0.06  # of the size: how far outside the silhouette a contour is still on it
SAMPLED_AT = 0.6  # of a segment's half length, either way from its middle


class Measure(IntEnum):
    """What is known of a pose, from which a fitted score gives its log-odds."""

    FIT = 0  # the alignment's gains less its costs
    SUPPORT = 1  # after relaxation
    SIZE = 2
    STRETCH = 3
    MIRRORED = 4
    COVERAGE = 5  # share of the outline that is matched
    AGREEMENT = 6  # in direction, with the matched segments
    BOUNDARY = 7  # their probability of being one
    EXPLAINED = 8  # share of the matched chains that the outline lies on
    OWNED = 9  # share of the picture's likely boundaries that lie on the silhouette or in it
    LENGTH = 10  # of the drawing, by its size
    PLAIN_LAYOUT = 11  # cosines of the drawing's layout and the picture's, at this pose
    SHARP_LAYOUT = 12
    AS_FRAME = 13  # 1 for the pose that lays the drawing on the whole frame,
    PLAIN_FRAME = 14  # ... and then the cosines of those layouts
    SHARP_FRAME = 15
    AS_SUBJECT = 16  # likewise for the picture's subject
    PLAIN_SUBJECT = 17
    SHARP_SUBJECT = 18


def drawing_support(outline: Outline, edges: Floats, found: Alignments) -> Floats:
    """(poses, points): after relaxation, how well each point's neighbours bear its match out.

    A neighbour supports a match if it lies on the same chain and is displaced the same way.
    """
    support = np.empty_like(found.gain)
    _relax_poses(outline.follows, edges[CHAIN], found, support)
    return support


def gather_evidence(
    outline: Outline, edges: Floats, size: tuple[int, int], found: Alignments, support: Floats
) -> tuple[Floats, Floats]:
    """The (poses, len(Measure)) measures, with layout columns left 0, and the (poses, 4) boxes."""
    out = np.zeros((len(support), len(Measure)), np.float32)
    boxes = np.empty((len(support), 4), np.float32)
    _judge(
        outline.table, outline.follows, outline.silhouette, edges, *size, found, support, boxes, out
    )
    return out, boxes


@kernel
def _judge(
    outline: Floats, follows: Mask, silhouette: Floats, edges: Floats, width: int, height: int,
    found: Alignments, support: Floats, boxes: Floats, out: Floats,
) -> None:  # fmt: skip
    """Fill in each pose's measures and box. `outline` is an `Outline.table`."""
    for pose in range(len(out)):
        row = out[pose]
        row[Measure.FIT] = found.scores[pose]
        row[Measure.LENGTH] = np.log(outline[0, SPACING] * len(outline))
        for i in range(len(outline)):
            row[Measure.SUPPORT] += support[pose, i] * outline[i, IMPORTANCE] / len(outline)
    _judge_pose(found.transforms, found.warped, width, height, boxes, out)
    _judge_segments(outline, edges, found.transforms, found.segment, out)
    _judge_ownership(silhouette, edges, found.transforms, out)


@step
def _compatibility(follows: Mask, chain: Floats, segment: Ints, shifts: Floats) -> Floats:
    """(2 * NEIGHBOURS + 1, points): each point's compatibility with its neighbours on a stroke."""
    out = np.zeros((2 * NEIGHBOURS + 1, len(segment)), np.float32)
    for i in range(len(segment)):
        for j in range(i + 1, min(i + NEIGHBOURS + 1, len(segment))):
            if not follows[j]:
                break
            one, other = segment[i], segment[j]
            if min(one, other) >= 0 and chain[one] == chain[other]:
                apart = (shifts[i, 0] - shifts[j, 0]) ** 2 + (shifts[i, 1] - shifts[j, 1]) ** 2
                out[NEIGHBOURS + j - i, i] = out[NEIGHBOURS + i - j, j] = max(1 - apart, 0)
    return out


@step
def _gather(compatibility: Floats, probability: Floats) -> Floats:
    total = np.zeros(len(probability), np.float32)
    for way in range(2 * NEIGHBOURS + 1):
        first = max(NEIGHBOURS - way, 0)
        sums, weights = total[first:], compatibility[way, first:]
        others = probability[max(way - NEIGHBOURS, 0) :]
        for i in range(min(len(sums), len(others))):
            sums[i] += weights[i] * others[i]
    return total


@kernel
def _relax_poses(follows: Mask, chain: Floats, found: Alignments, out: Floats) -> None:
    points, shifts = len(follows), np.empty((len(follows), 2), np.float32)
    for pose in range(len(out)):
        gain, zoom = found.gain[pose], 1 / (SHIFT_TOLERANCE * size_of(found.transforms[pose]))
        for i in range(points):
            for axis in range(2):
                shifts[i, axis] = zoom * (
                    found.targets[pose, i, axis] - found.warped[pose, i, axis]
                )
        compatibility = _compatibility(follows, chain, found.segment[pose], shifts)
        level = relax(gain, _gather, compatibility, RELAXATION_STEPS)
        for i in range(points):
            level[i] = min(level[i] * points, 1) * gain[i] / (2 * NEIGHBOURS)
        for i, support in enumerate(_gather(compatibility, level)):
            out[pose, i] = support


@step
def _judge_pose(
    transforms: Floats, warped: Floats, width: int, height: int, boxes: Floats, out: Floats
) -> None:
    """Fill in each pose's box, size, stretch and mirroring. Its position is no evidence."""
    for pose in range(len(transforms)):
        linear, (x, y, wide, high) = transforms[pose], extent_of(warped[pose])
        for axis, (middle, half, side) in enumerate(((x, wide, width), (y, high, height))):
            reach = float(half) * (1 + 2 * BOX_MARGIN)
            low, far = max(float(middle) - reach, -0.5), min(float(middle) + reach, side - 0.5)
            boxes[pose, axis], boxes[pose, axis + 2] = low, max(far, low)
        across, down = np.hypot(linear[0, 0], linear[1, 0]), np.hypot(linear[0, 1], linear[1, 1])
        out[pose, Measure.SIZE] = np.log(
            min(max(float(2 * wide + 1) / width, float(2 * high + 1) / height), LARGE)
        )
        out[pose, Measure.STRETCH] = abs(np.log(across / down))
        out[pose, Measure.MIRRORED] = linear[0, 0] * linear[1, 1] < linear[0, 1] * linear[1, 0]


@step
def _explained(outline: Floats, edges: Floats, chosen: Ints, used: Floats) -> float:
    """The share of each point's matched chain that the outline lies on, summed by importance.

    `used` has, by chain, the length that the outline lies on, and is left at zero.
    """
    explained = 0.0
    for i, j in enumerate(chosen):
        if j >= 0:
            share = used[int(edges[CHAIN, j])] / edges[CHAIN_LENGTH, j]
            explained += outline[i, IMPORTANCE] * min(share, 1)
    for j in chosen:
        used[int(edges[CHAIN, max(j, 0)])] = 0
    return explained


@step
def _judge_segments(
    outline: Floats, edges: Floats, transforms: Floats, segment: Ints, out: Floats
) -> None:
    """How much of the outline lies on segments, and on what kind."""
    used = np.zeros(edges.shape[1], np.float32)
    for pose in range(len(transforms)):
        linear, chosen, row = transforms[pose], segment[pose], out[pose]
        matched, boundary, agreement = 1e-3, 0.0, 0.0
        for i, j in enumerate(chosen):
            if j < 0:
                continue
            across, down = outline[i, TANGENT_X], outline[i, TANGENT_Y]
            tangent_x = linear[0, 0] * across + linear[0, 1] * down
            tangent_y = linear[1, 0] * across + linear[1, 1] * down
            stretch = np.sqrt(tangent_x * tangent_x + tangent_y * tangent_y) + 1e-6
            cosine = (tangent_x * edges[ALONG_X, j] + tangent_y * edges[ALONG_Y, j]) / stretch
            used[int(edges[CHAIN, j])] += outline[i, SPACING] * stretch
            matched += outline[i, IMPORTANCE]
            boundary += outline[i, IMPORTANCE] * edges[BOUNDARY, j]
            agreement += outline[i, IMPORTANCE] * abs(cosine)
        row[Measure.COVERAGE] = matched / len(outline)
        row[Measure.AGREEMENT], row[Measure.BOUNDARY] = agreement / matched, boundary / matched
        row[Measure.EXPLAINED] = _explained(outline, edges, chosen, used) / matched


@step
def _depths(depth: Floats, linear: Floats, points: Floats, cells: Ints, out: Floats) -> None:
    """How far inside the silhouette (2, n) points of the picture lie, under a pose."""
    determinant = linear[0, 0] * linear[1, 1] - linear[0, 1] * linear[1, 0]
    zoom, side = np.float32(SILHOUETTE_ZOOM / (determinant + 1e-6)), np.int32(len(depth))
    a, b, c, d = linear[1, 1] * zoom, linear[0, 1] * zoom, linear[0, 0] * zoom, linear[1, 0] * zoom
    from_x, from_y, flat = linear[0, 2], linear[1, 2], depth.reshape(-1)
    zero, middle, last = np.float32(0), np.float32(side / 2), np.float32(side - 1)
    for j in range(len(out)):
        x, y = points[0, j] - from_x, points[1, j] - from_y
        column, row = a * x - b * y + middle, c * y - d * x + middle
        cells[j] = np.int32(min(max(row, zero), last)) * side + np.int32(
            min(max(column, zero), last)
        )
    for j in range(len(out)):
        out[j] = flat[np.uint32(cells[j])]


@step
def _judge_ownership(depth: Floats, edges: Floats, transforms: Floats, out: Floats) -> None:
    """Fill in `Measure.OWNED` for each pose, from two samples of each segment.

    `depth` is the signed distance into the silhouette.
    """
    count = 2 * edges.shape[1]
    points, masses = np.empty((2, count), np.float32), np.empty(count, np.float32)
    for i in range(count):
        j = i // 2
        reach = np.float32(SAMPLED_AT * (2 * (i % 2) - 1)) * edges[HALF, j]
        points[0, i] = edges[X, j] + reach * edges[ALONG_X, j]
        points[1, i] = edges[Y, j] + reach * edges[ALONG_Y, j]
        masses[i] = edges[HALF, j] * edges[BOUNDARY, j] ** 2
    total, depths, cells = masses.sum() + 1e-3, np.empty_like(masses), np.empty(count, np.int32)
    for pose in range(len(transforms)):
        _depths(depth, transforms[pose], points, cells, depths)
        owned = np.float32(1e-3)
        for i in range(count):
            owned += masses[i] if depths[i] > np.float32(-ON_STROKE) else np.float32(0)
        out[pose, Measure.OWNED] = np.sqrt(owned / total)
