"""What an alignment says for and against the outline really being there."""

import numpy as np

from graphs.alignment import Alignments
from graphs.arrays import Floats, Ints, Longs, Mask
from graphs.compiled import kernel, step
from graphs.edge_table import (
    ALONG_X,
    ALONG_Y,
    CHAIN,
    CHAIN_LENGTH,
    CONTRAST,
    HALF,
    LEVEL,
    STRENGTH,
    WEIGHT,
    X,
    Y,
)
from graphs.outline import SILHOUETTE_ZOOM, Outline
from graphs.relaxation import relax

RELAXATION_STEPS = 2
NEIGHBOURS = 4  # points either way along a stroke that lend support
SHIFT_TOLERANCE = 0.05  # of the size: neighbours displaced this differently lend none
LARGE = 0.8  # of the frame: being larger still is no further evidence

EVIDENCE = (
    "first_fit", "last_fit", "rivals", "support", "size", "stretch", "shear", "coverage",
    "strength", "contrast", "agreement", "breaks", "explained", "polarity", "flips", "bends",
    "longest_gap", "weakest_part", "residual", "warp", "coarse", "crossing", "inner_edges",
    "outer_edges", "enclosed",
)  # fmt: skip
_MEASURED = EVIDENCE.index("coverage")


def drawing_support(outline: Outline, edges: Floats, found: Alignments) -> Floats:
    """(poses, points): after relaxation, how well each point's neighbours bear its match out.

    A neighbour supports a match if it lies on the same chain and is displaced the same way.
    """
    support, strokes = np.empty_like(found.gain), np.cumsum(~outline.follows, dtype=np.int64)
    shifts = (found.targets - found.warped) / (SHIFT_TOLERANCE * found.sizes[:, None, None])
    _relax_poses(strokes, edges[CHAIN], found.segment, shifts, found.gain, support)
    return support


def gather_evidence(
    outline: Outline,
    edges: Floats,
    size: tuple[int, int],
    found: Alignments,
    boxes: Floats,
    support: Floats,
) -> Floats:
    """(poses, len(EVIDENCE))."""
    table = np.empty((len(boxes), len(EVIDENCE)), np.float32)
    table[:, :2], table[:, 2], table[:, 3] = found.scores, found.rivals, support @ outline.weights
    _judge_pose(found.transforms, boxes, size[0], size[1], table[:, 4:_MEASURED])
    _judge_fit(
        outline.model, outline.follows, edges, found.transforms, found.warped, found.targets,
        found.segment, found.gain, table[:, _MEASURED:-4],
    )  # fmt: skip
    _judge_surroundings(outline.silhouette, edges, found.transforms, table[:, -4:])
    return table


@step
def _compatibility(stroke: Longs, chain: Floats, segment: Ints, shifts: Floats) -> Floats:
    """(points, 2 * NEIGHBOURS + 1): between each point and those along from it."""
    out = np.zeros((len(segment), 2 * NEIGHBOURS + 1), np.float32)
    for i in range(len(segment)):
        for j in range(i + 1, min(i + NEIGHBOURS + 1, len(segment))):
            one, other = segment[i], segment[j]
            if min(one, other) >= 0 and stroke[i] == stroke[j] and chain[one] == chain[other]:
                apart = (shifts[i, 0] - shifts[j, 0]) ** 2 + (shifts[i, 1] - shifts[j, 1]) ** 2
                out[i, NEIGHBOURS + j - i] = out[j, NEIGHBOURS + i - j] = max(1 - apart, 0)
    return out


@step
def _gather(compatibility: Floats, probability: Floats) -> Floats:
    total = np.zeros(len(probability), np.float32)
    for i in range(len(probability)):
        for j in range(max(i - NEIGHBOURS, 0), min(i + NEIGHBOURS + 1, len(probability))):
            total[i] += compatibility[i, NEIGHBOURS + j - i] * probability[j]
    return total


@kernel
def _relax_poses(
    stroke: Longs, chain: Floats, segment: Ints, shifts: Floats, gain: Floats, out: Floats
) -> None:
    poses, points = gain.shape
    for pose in range(poses):
        compatibility = _compatibility(stroke, chain, segment[pose], shifts[pose])
        level = relax(gain[pose], _gather, compatibility, RELAXATION_STEPS)
        for i in range(points):
            level[i] = min(level[i] * points, 1) * gain[pose, i] / (2 * NEIGHBOURS)
        for i, support in enumerate(_gather(compatibility, level)):
            out[pose, i] = support


@kernel
def _judge_pose(transforms: Floats, boxes: Floats, width: int, height: int, out: Floats) -> None:
    """Size, stretch and shear. Where in the picture it lies says nothing."""
    for pose in range(len(transforms)):
        linear, box = transforms[pose], boxes[pose]
        across, down = np.hypot(linear[0, 0], linear[1, 0]), np.hypot(linear[0, 1], linear[1, 1])
        out[pose, 0] = np.log(
            min(max((box[2] - box[0] + 1) / width, (box[3] - box[1] + 1) / height), LARGE)
        )
        out[pose, 1] = abs(np.log(across / down))
        out[pose, 2] = abs(linear[0, 0] * linear[0, 1] + linear[1, 0] * linear[1, 1]) / (
            across * down
        )


@kernel
def _judge_fit(
    model: Floats,
    follows: Mask,
    edges: Floats,
    transforms: Floats,
    warped: Floats,
    targets: Floats,
    segment: Ints,
    gain: Floats,
    out: Floats,
) -> None:
    """The evidence from "coverage" to "coarse". See `Outline.model` for its columns."""
    points = len(model)
    used = np.zeros(edges.shape[1], np.float32)  # by chain: length that the outline lies on
    for pose in range(len(transforms)):
        linear, chosen = transforms[pose], segment[pose]
        size = np.sqrt(abs(linear[0, 0] * linear[1, 1] - linear[0, 1] * linear[1, 0]) + 1e-6)
        matched, bending, weakest = 1e-3, 1e-3, 1.0
        strength = contrast = agreement = breaks = explained = polarity = flips = 0.0
        bends = residual = warp = coarse = last_side = window = 0.0
        gap = longest = 0
        for i in range(points):
            j, weight = chosen[i], model[i, 4]
            window += gain[pose, i] - (gain[pose, i - points // 4] if i >= points // 4 else 0)
            weakest = min(weakest, window / (points // 4)) if i >= points // 4 > 0 else weakest
            gap = gap + 1 if j < 0 else 0
            longest, bending = max(longest, gap), bending + weight * model[i, 5]
            if j < 0:
                continue
            tangent_x = linear[0, 0] * model[i, 2] + linear[0, 1] * model[i, 3]
            tangent_y = linear[1, 0] * model[i, 2] + linear[1, 1] * model[i, 3]
            stretch = np.sqrt(tangent_x * tangent_x + tangent_y * tangent_y) + 1e-6
            cosine = (tangent_x * edges[ALONG_X, j] + tangent_y * edges[ALONG_Y, j]) / stretch
            side = 1.0 if cosine > 0 else -1.0
            carried = (
                follows[i] and chosen[i - 1] >= 0 and edges[CHAIN, chosen[i - 1]] == edges[CHAIN, j]
            )
            used[int(edges[CHAIN, j])] += model[i, 6] * stretch
            matched += weight
            strength += weight * np.sqrt(edges[STRENGTH, j])
            contrast += weight * np.sqrt(edges[CONTRAST, j])
            agreement += weight * abs(cosine)
            breaks += weight * (not carried)
            polarity += weight * side
            flips += weight * (follows[i] and side != last_side)
            bends += weight * model[i, 5] * carried * min(gain[pose, i], gain[pose, i - 1])
            coarse += weight * edges[LEVEL, j]
            last_side, missed, moved = side, 0.0, 0.0
            for axis in range(2):
                rigid = (
                    linear[axis, 0] * model[i, 0] + linear[axis, 1] * model[i, 1] + linear[axis, 2]
                )
                missed += (targets[pose, i, axis] - warped[pose, i, axis]) ** 2
                moved += (warped[pose, i, axis] - rigid) ** 2
            residual, warp = residual + weight * np.sqrt(missed), warp + weight * np.sqrt(moved)
        for i in range(points):
            if chosen[i] >= 0:
                explained += model[i, 4] * min(
                    used[int(edges[CHAIN, chosen[i]])] / edges[CHAIN_LENGTH, chosen[i]], 1
                )
        for i in range(points):
            used[int(edges[CHAIN, max(chosen[i], 0)])] = 0
        means = (strength, contrast, agreement, breaks, explained, abs(polarity), flips)
        out[pose, 0] = matched / points
        for i in range(len(means)):
            out[pose, 1 + i] = means[i] / matched
        out[pose, 8], out[pose, 9], out[pose, 10] = bends / bending, longest / points, weakest
        out[pose, 11], out[pose, 12] = residual / (matched * size), warp / (matched * size)
        out[pose, 13] = coarse / matched


@kernel
def _judge_surroundings(depth: Floats, edges: Floats, transforms: Floats, out: Floats) -> None:
    """How the other contours lie against the silhouette, whose signed distance is `depth`.

    An object's outline is crossed by few contours, and encloses many whole.
    """
    count, middle = edges.shape[1], len(depth) / 2
    inside, outside = np.zeros(count, np.float32), np.zeros(count, np.float32)  # by chain
    for pose in range(len(transforms)):
        linear = transforms[pose]
        determinant = linear[0, 0] * linear[1, 1] - linear[0, 1] * linear[1, 0]
        size, zoom = np.sqrt(abs(determinant)) + 1e-3, SILHOUETTE_ZOOM / (determinant + 1e-6)
        inner = outer = crossing = enclosed = 0.0
        for j in range(count):
            mass = edges[HALF, j] * edges[WEIGHT, j] * edges[WEIGHT, j]
            for end in range(-1, 2, 2):
                x = edges[X, j] + 0.6 * end * edges[HALF, j] * edges[ALONG_X, j] - linear[0, 2]
                y = edges[Y, j] + 0.6 * end * edges[HALF, j] * edges[ALONG_Y, j] - linear[1, 2]
                column = (linear[1, 1] * x - linear[0, 1] * y) * zoom + middle
                row = (linear[0, 0] * y - linear[1, 0] * x) * zoom + middle
                within = depth[
                    int(min(max(row, 0), len(depth) - 1)), int(min(max(column, 0), len(depth) - 1))
                ]
                inside[int(edges[CHAIN, j])] += mass * (within > 0.04)
                outside[int(edges[CHAIN, j])] += mass * (within < -0.06)
                inner += mass * (0.04 < within < 0.2)
                outer += mass * (-0.22 < within < -0.06)
        for chain in range(int(edges[CHAIN, count - 1]) + 1):
            crossing += min(inside[chain], outside[chain])
            enclosed += inside[chain] * (outside[chain] == 0)
            inside[chain] = outside[chain] = 0
        out[pose, 0], out[pose, 1] = np.sqrt(crossing / size), np.sqrt(inner / size)
        out[pose, 2], out[pose, 3] = np.sqrt(outer / size), np.sqrt(enclosed / size)
