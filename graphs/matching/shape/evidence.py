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
    CONTRAST,
    HALF,
    LEVEL,
    STRENGTH,
    X,
    Y,
)
from graphs.matching.shape.labels import extent_of
from graphs.relaxation import relax
from graphs.sketch.outline import (
    BEND,
    IMPORTANCE,
    POINT_X,
    POINT_Y,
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

INNER_BAND = (0.04, 0.2)  # of the size: depths in the silhouette that are inside it, yet near
OUTER_BAND = (-0.22, -0.06)  # ... and outside it
ON_STROKE = 0.06  # of the size: how far outside the silhouette a contour is still on it
SAMPLED_AT = 0.6  # of a segment's half length, either way from its middle


class Measure(IntEnum):
    """The columns of the evidence. Their names, in lower case, are the keys of their weights."""

    FIRST_FIT = 0  # the alignment's score in its first round
    LAST_FIT = 1
    RIVALS = 2  # segments that a point could choose from
    SUPPORT = 3  # after relaxation
    SIZE = 4
    STRETCH = 5
    SHEAR = 6
    COVERAGE = 7  # share of the outline that is matched
    STRENGTH = 8  # of the matched segments
    CONTRAST = 9
    AGREEMENT = 10  # in direction
    BREAKS = 11  # changes of chain
    EXPLAINED = 12  # share of the matched chains that the outline lies on
    POLARITY = 13  # how steadily one side is the lighter
    FLIPS = 14  # changes of that side
    BENDS = 15  # share of the outline's bending that unbroken chains follow
    LONGEST_GAP = 16
    WEAKEST_PART = 17  # the mean gain of the worst quarter
    RESIDUAL = 18  # distance from the warped points to their contours
    WARP = 19  # ... and to where the affine map alone puts them
    COARSE = 20  # mean pyramid level
    CROSSING = 21  # contours that cross the silhouette
    INNER_EDGES = 22
    OUTER_EDGES = 23
    ENCLOSED = 24  # contours that are wholly inside it
    BOUNDARY = 25  # the matched segments' probability of being one
    OWNED = 26  # share of the picture's likely boundaries that lie on the silhouette or in it
    MIRRORED = 27
    TILT = 28
    LENGTH = 29  # of the drawing, by its size
    PLAIN_LAYOUT = 30  # cosines of the drawing's layout and the picture's, at this pose
    SHARP_LAYOUT = 31
    AS_FRAME = 32  # 1 for the pose that lays the drawing on the whole frame,
    PLAIN_FRAME = 33  # ... and then the cosines of those layouts
    SHARP_FRAME = 34
    AS_SUBJECT = 35  # likewise for the picture's subject
    PLAIN_SUBJECT = 36
    SHARP_SUBJECT = 37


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
    """(poses, len(Measure)), with the layouts' columns left at 0; and the (poses, 4) boxes."""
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
    """`outline` is an `Outline.table`."""
    for pose in range(len(out)):
        row = out[pose]
        row[Measure.FIRST_FIT], row[Measure.LAST_FIT] = found.scores[pose]
        row[Measure.RIVALS] = found.rivals[pose]
        row[Measure.LENGTH] = np.log(outline[0, SPACING] * len(outline))
        for i in range(len(outline)):
            row[Measure.SUPPORT] += support[pose, i] * outline[i, IMPORTANCE] / len(outline)
    _judge_pose(found.transforms, found.warped, width, height, boxes, out)
    _judge_continuity(outline, follows, edges[CHAIN], found.segment, found.gain, out)
    _judge_segments(outline, follows, edges, found.transforms, found.segment, out)
    _judge_warp(outline, found.transforms, found.warped, found.targets, found.segment, out)
    _judge_surroundings(silhouette, edges, found.transforms, out)


@step
def _compatibility(follows: Mask, chain: Floats, segment: Ints, shifts: Floats) -> Floats:
    """(2 * NEIGHBOURS + 1, points): between each point and those along from it."""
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
    """Size, stretch, shear and hand. Where in the picture it lies says nothing."""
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
        out[pose, Measure.SHEAR] = abs(
            linear[0, 0] * linear[0, 1] + linear[1, 0] * linear[1, 1]
        ) / (across * down)
        out[pose, Measure.MIRRORED] = linear[0, 0] * linear[1, 1] < linear[0, 1] * linear[1, 0]
        out[pose, Measure.TILT] = abs(linear[0, 1]) / down + abs(linear[1, 0]) / across


@step
def _matched(outline: Floats, chosen: Ints) -> float:
    """The summed importance of the points that lie on a segment."""
    total = 1e-3
    for i in range(len(outline)):
        total += outline[i, IMPORTANCE] * (chosen[i] >= 0)
    return total


@step
def _judge_continuity(
    outline: Floats, follows: Mask, chain: Floats, segment: Ints, gain: Floats, out: Floats
) -> None:
    """How much of the outline is matched, and how unbroken."""
    points, quarter = len(outline), len(outline) // 4
    for pose in range(len(segment)):
        chosen, gains, row = segment[pose], gain[pose], out[pose]
        bending, weakest = 1e-3, 1.0
        breaks = bends = window = 0.0
        gap = longest = 0
        for i in range(points):
            window += gains[i] - (gains[i - quarter] if i >= quarter else 0)
            weakest = min(weakest, window / quarter) if i >= quarter > 0 else weakest
            gap = gap + 1 if chosen[i] < 0 else 0
            bend = outline[i, IMPORTANCE] * outline[i, BEND]
            longest, bending = max(longest, gap), bending + bend
            if chosen[i] < 0:
                continue
            if follows[i] and chosen[i - 1] >= 0 and chain[chosen[i - 1]] == chain[chosen[i]]:
                bends += bend * min(gains[i], gains[i - 1])
            else:
                breaks += outline[i, IMPORTANCE]
        matched = _matched(outline, chosen)
        row[Measure.COVERAGE], row[Measure.BREAKS] = matched / points, breaks / matched
        row[Measure.BENDS], row[Measure.LONGEST_GAP] = bends / bending, longest / points
        row[Measure.WEAKEST_PART] = weakest


@step
def _explained(outline: Floats, edges: Floats, chosen: Ints, used: Floats) -> float:
    """`used` has, by chain, the length that the outline lies on. It is left at zero."""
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
    outline: Floats, follows: Mask, edges: Floats, transforms: Floats, segment: Ints, out: Floats
) -> None:
    """What kind of segments the outline lies on."""
    used = np.zeros(edges.shape[1], np.float32)
    for pose in range(len(transforms)):
        linear, chosen, row = transforms[pose], segment[pose], out[pose]
        strength = contrast = boundary = agreement = polarity = flips = coarse = last_side = 0.0
        for i, j in enumerate(chosen):
            if j < 0:
                continue
            across, down, weight = (
                outline[i, TANGENT_X],
                outline[i, TANGENT_Y],
                outline[i, IMPORTANCE],
            )
            tangent_x = linear[0, 0] * across + linear[0, 1] * down
            tangent_y = linear[1, 0] * across + linear[1, 1] * down
            stretch = np.sqrt(tangent_x * tangent_x + tangent_y * tangent_y) + 1e-6
            cosine = (tangent_x * edges[ALONG_X, j] + tangent_y * edges[ALONG_Y, j]) / stretch
            side = 1.0 if cosine > 0 else -1.0
            used[int(edges[CHAIN, j])] += outline[i, SPACING] * stretch
            strength += weight * np.sqrt(edges[STRENGTH, j])
            contrast += weight * np.sqrt(edges[CONTRAST, j])
            boundary += weight * edges[BOUNDARY, j]
            agreement += weight * abs(cosine)
            polarity += weight * side
            flips += weight * (follows[i] and side != last_side)
            coarse += weight * edges[LEVEL, j]
            last_side = side
        matched = _matched(outline, chosen)
        row[Measure.STRENGTH], row[Measure.CONTRAST] = strength / matched, contrast / matched
        row[Measure.AGREEMENT], row[Measure.COARSE] = agreement / matched, coarse / matched
        row[Measure.POLARITY], row[Measure.FLIPS] = abs(polarity) / matched, flips / matched
        row[Measure.BOUNDARY] = boundary / matched
        row[Measure.EXPLAINED] = _explained(outline, edges, chosen, used) / matched


@step
def _judge_warp(
    outline: Floats, transforms: Floats, warped: Floats, targets: Floats, segment: Ints, out: Floats
) -> None:
    """How far the outline had to bend, and how far it still misses."""
    for pose in range(len(transforms)):
        linear, row, residual, warp = transforms[pose], out[pose], 0.0, 0.0
        size = size_of(linear)
        for i in range(len(outline)):
            x, y, missed, moved = outline[i, POINT_X], outline[i, POINT_Y], 0.0, 0.0
            for axis in range(2):
                rigid = linear[axis, 0] * x + linear[axis, 1] * y + linear[axis, 2]
                missed += (targets[pose, i, axis] - warped[pose, i, axis]) ** 2
                moved += (warped[pose, i, axis] - rigid) ** 2
            weight = outline[i, IMPORTANCE] * (segment[pose, i] >= 0)
            residual, warp = residual + weight * np.sqrt(missed), warp + weight * np.sqrt(moved)
        scale = _matched(outline, segment[pose]) * size
        row[Measure.RESIDUAL], row[Measure.WARP] = residual / scale, warp / scale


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
def _judge_surroundings(depth: Floats, edges: Floats, transforms: Floats, out: Floats) -> None:
    """How the other contours lie against the silhouette, whose signed distance is `depth`.

    An object's outline is crossed by few contours, and encloses many whole.
    """
    count, zero = edges.shape[1], np.float32(0)
    points, masses = np.empty((2, 2 * count), np.float32), np.empty((2, 2 * count), np.float32)
    stops, chains = np.empty(count + 1, np.int64), 0  # of each chain's points
    for j in range(count):
        for end in range(2):
            reach, i = np.float32(SAMPLED_AT * (2 * end - 1)) * edges[HALF, j], 2 * j + end
            points[0, i] = edges[X, j] + reach * edges[ALONG_X, j]
            points[1, i] = edges[Y, j] + reach * edges[ALONG_Y, j]
            masses[0, i] = edges[HALF, j] * edges[BOUNDARY, j]
            masses[1, i] = masses[0, i] * edges[BOUNDARY, j]
        chains += j > 0 and edges[CHAIN, j] != edges[CHAIN, j - 1]
        stops[chains] = 2 * j + 2
    total, depths, cells = (
        masses[1].sum() + 1e-3,
        np.empty(2 * count, np.float32),
        np.empty(2 * count, np.int32),
    )
    sums = np.zeros((2 * count + 1, 2))  # running, of the mass inside and outside
    shallow, deep = np.float32(INNER_BAND[0]), np.float32(INNER_BAND[1])
    far, close = np.float32(OUTER_BAND[0]), np.float32(OUTER_BAND[1])
    for pose in range(len(transforms)):
        linear, row = transforms[pose], out[pose]
        _depths(depth, linear, points, cells, depths)
        inner, outer, owned = zero, zero, np.float32(1e-3)
        for i in range(len(depths)):
            inner += masses[0, i] if (depths[i] > shallow) & (depths[i] < deep) else zero
            outer += masses[0, i] if (depths[i] > far) & (depths[i] < close) else zero
            owned += masses[1, i] if depths[i] > np.float32(-ON_STROKE) else zero
        inside = outside = crossing = enclosed = 0.0
        for i in range(len(depths)):
            inside += masses[0, i] * np.float32(depths[i] > shallow)
            outside += masses[0, i] * np.float32(depths[i] < close)
            sums[i + 1, 0], sums[i + 1, 1] = inside, outside
        start = 0
        for stop in stops[: chains + 1]:
            inside, outside = sums[stop, 0] - sums[start, 0], sums[stop, 1] - sums[start, 1]
            crossing, start = crossing + min(inside, outside), stop
            enclosed += inside * (outside == 0)
        size = size_of(linear)
        row[Measure.CROSSING] = np.sqrt(crossing / size)
        row[Measure.INNER_EDGES] = np.sqrt(inner / size)
        row[Measure.OUTER_EDGES] = np.sqrt(outer / size)
        row[Measure.ENCLOSED] = np.sqrt(enclosed / size)
        row[Measure.OWNED] = np.sqrt(owned / total)
