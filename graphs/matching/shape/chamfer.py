"""Where an outline might lie in a picture: an oriented chamfer scan over place, size and slant."""

from dataclasses import dataclass

import numpy as np

from graphs.arrays import Bytes, Floats, Ints, Longs
from graphs.compiled import kernel, step
from graphs.geometry import linear_map
from graphs.matching.shape.edge_table import (
    ALONG_X,
    ALONG_Y,
    CHAIN_LENGTH,
    HALF,
    WEIGHT,
    WHOLE_CHAIN,
    X,
    Y,
)
from graphs.sketch.outline import Outline

CELLS = 15.0  # across an object of the smaller size that a grid serves: more is stricter and slower
SIZES_PER_GRID = (1.0, 2**0.25)  # grids are a factor of root 2 apart
DIRECTIONS = 8
PROBES = 40  # outline points that are scanned; a multiple of 8
SMALLEST = 0.1  # of the picture's long side: the least that an object's long side may be
STRETCH = 1.25  # the change of proportions that is scanned for, either way
TILT = np.radians(14)  # ... and of angle
OVERHANG = 0.12  # share of an object's side that may lie outside the picture
SPREAD = 0.62  # what an edge is worth one cell away
SIZE_BONUS = 0.045  # for each doubling of size, since small poses fit by chance more often
PEAKS_PER_SIZE = 24
BORDER = 16  # cells about a grid, so that probes never leave it
FIRST_CELL = 1.08  # times the cell of the smallest size, which alignment can shrink from
ANGLE_REACH = 1.7  # directions away at which an edge is worth nothing
APART = 0.17  # of the size: peaks that are nearer than this in place and size are one

_SCORE, _X, _Y, _SIZE, _VARIANT = range(5)  # columns of a peak
_ACROSS, _DOWN, _DIRECTION = range(3)  # ... and of a probe


@dataclass(frozen=True, slots=True)
class Templates:
    """An outline under each linear map that the scan tries."""

    linear: Floats  # (variants, 2, 2)
    probes: Ints  # (sizes, variants, PROBES, 3): x and y in cells, then direction
    extent: Floats  # (2,): the least width and height of any variant, in units of size
    long_side: float


def make_templates(outline: Outline, mirror: bool, any_rotation: bool) -> Templates:
    """The outline's templates: upright, stretched and tilted, or else turned every 20 degrees."""
    root = STRETCH**0.5
    forms = [(1.0, 0.0), (root, 0.0), (1 / root, 0.0), (1.0, TILT), (1.0, -TILT)]
    if any_rotation:
        forms = [
            (stretch, turn)
            for turn in np.radians(np.arange(0, 360, 20))
            for stretch in (1, root, 1 / root)
        ]
    linear = np.array([linear_map(hand, *form) for hand in (1, -1)[: 1 + mirror] for form in forms])
    chosen = np.searchsorted(np.cumsum(outline.weights), (np.arange(PROBES) + 0.5) / PROBES)
    points = outline.points[chosen] @ linear.swapaxes(1, 2)
    tangents = outline.tangents[chosen] @ linear.swapaxes(1, 2)
    direction = np.rint(np.arctan2(tangents[..., 1], tangents[..., 0]) * DIRECTIONS / np.pi)
    probes = [
        np.dstack([np.rint(points * CELLS * size), direction % DIRECTIONS])
        for size in SIZES_PER_GRID
    ]
    extent = np.ptp(points, axis=1).min(axis=0)
    return Templates(linear, np.array(probes, np.int32), extent, float(outline.extent.max()))


def find_poses(templates: Templates, edges: Floats, size: tuple[int, int], count: int) -> Floats:
    """The best distinct poses: (n, 2, 3) maps from the outline to the picture."""
    angles = np.arctan2(edges[ALONG_Y], edges[ALONG_X]) * np.float32(DIRECTIONS / np.pi)
    cell = SMALLEST * max(size) / templates.long_side / CELLS * FIRST_CELL
    peaks = _all_peaks(
        edges, angles + 2 * DIRECTIONS, templates.probes, templates.extent, cell, *size
    )
    order = np.argsort(-peaks[:, _SCORE], kind="stable")
    return _distinct_poses(peaks, order, templates.linear, count)


@kernel
def _all_peaks(
    edges: Floats,
    angles: Floats,
    probes: Ints,
    extent: Floats,
    cell: float,
    width: int,
    height: int,
) -> Floats:
    """The peaks of scans on ever coarser grids, for as long as the outline fits the picture."""
    peaks, found = np.empty((32 * PEAKS_PER_SIZE, 5), np.float32), 0
    inner = CELLS * (1 - 2 * OVERHANG)
    while cell < min(
        width / (extent[0] * inner), height / (extent[1] * inner), max(width, height) / 4
    ):
        grid = (DIRECTIONS, int(height / cell) + 1 + 2 * BORDER, int(width / cell) + 1 + BORDER)
        responses = np.zeros(grid, np.uint8)
        _respond(edges, angles, cell, responses)
        for size, factor in enumerate(SIZES_PER_GRID):
            margin_x, margin_y = (
                int(extent[0] * inner * factor / 2),
                int(extent[1] * inner * factor / 2),
            )
            found = _scan(responses, probes[size], margin_x, margin_y, cell, factor, peaks, found)
        cell *= 2**0.5
    return peaks[:found]


@step
def _spread(source: Bytes, target: Bytes, stride: int) -> None:
    before, middle, after = source[: -2 * stride], source[stride:-stride], source[2 * stride :]
    inner = target[stride:-stride]
    for i in range(len(inner)):
        beside = np.uint16(np.uint16(max(before[i], after[i])) * np.uint16(SPREAD * 256)) >> 8
        inner[i] = max(middle[i], np.uint8(beside))


@step
def _respond(edges: Floats, angles: Floats, cell: float, responses: Bytes) -> None:
    """For each direction and cell, 0 to 63: how well a stroke there would lie on an edge."""
    _, rows, columns = responses.shape
    flat, count = responses.reshape(-1), edges.shape[1]
    one, half, zoom = np.float32(1), np.float32(0.5), np.float32(1 / cell)
    values, lines = np.empty((3, count), np.uint8), np.empty((5, count), np.float32)
    for j in range(count):
        whole = min(edges[CHAIN_LENGTH, j] * zoom * np.float32(1 / (WHOLE_CHAIN * CELLS)), one)
        worth, off = (
            np.float32(63) * edges[WEIGHT, j] * np.sqrt(whole),
            angles[j] - np.floor(angles[j] - half),
        )
        for way in range(3):
            away = (off - np.float32(way)) * np.float32(1 / ANGLE_REACH)
            values[way, j] = np.int32(worth * (one - away * away))
    for j in range(count):
        length = (zoom + zoom) * edges[HALF, j]
        steps = np.floor(length) + one
        across, down = edges[ALONG_X, j] * length / steps, edges[ALONG_Y, j] * length / steps
        lines[0, j] = edges[X, j] * zoom - across * (steps - one) * half
        lines[1, j] = edges[Y, j] * zoom - down * (steps - one) * half
        lines[2, j], lines[3, j], lines[4, j] = across, down, steps
    for j in range(count):
        x, y, direction = lines[0, j], lines[1, j], int(angles[j] - half)
        for _ in range(int(lines[4, j])):
            at = (BORDER + int(y)) * columns + int(x)
            for way in range(3):
                place = np.uint64(((direction + way) & (DIRECTIONS - 1)) * rows * columns + at)
                flat[place] = max(flat[place], values[way, j])
            x, y = x + lines[2, j], y + lines[3, j]
    spread = np.zeros(len(flat), np.uint8)
    _spread(flat, spread, np.int64(1))
    _spread(spread, flat, columns)


@kernel
def _scan(
    responses: Bytes,
    probes: Ints,
    margin_x: int,
    margin_y: int,
    cell: float,
    factor: float,
    peaks: Floats,
    found: int,
) -> int:
    """Slide every variant over the grid as one long row, and add the local maxima to `peaks`."""
    _, rows, columns = responses.shape
    flat = responses.reshape(-1)
    height = rows - 2 * BORDER - 2 * margin_y
    if height <= 0:
        return found
    first, span = (BORDER + margin_y) * columns, height * columns
    total, best = np.empty(span, np.uint16), np.zeros(span + 2 * columns + 2, np.int32)
    inner = best[columns + 1 :]
    starts = np.empty(PROBES, np.int64)
    for variant in range(len(probes)):
        for i in range(PROBES):
            x, y = probes[variant, i, _ACROSS], probes[variant, i, _DOWN]
            direction = probes[variant, i, _DIRECTION]
            starts[i] = min(max(first + (direction * rows + y) * columns + x, 0), len(flat) - span)
        total[:] = 0
        for i in range(0, PROBES, 8):  # four responses fit a byte
            one, two, three = flat[starts[i] :], flat[starts[i + 1] :], flat[starts[i + 2] :]
            four, five, six = flat[starts[i + 3] :], flat[starts[i + 4] :], flat[starts[i + 5] :]
            seven, eight = flat[starts[i + 6] :], flat[starts[i + 7] :]
            for j in range(span):
                early = np.uint16(np.uint8(one[j] + two[j] + three[j] + four[j]))
                total[j] += early + np.uint16(np.uint8(five[j] + six[j] + seven[j] + eight[j]))
        for j in range(span):
            inner[j] = max(inner[j], np.int32(np.int32(total[j]) << 8 | variant))
    top = np.int32(0)
    for j in range(span):
        top = max(top, inner[j])
    tops = np.empty(span, np.int32)  # the local maxima, and else 0
    above, before, after, below = (
        best[1:],
        best[columns:],
        best[columns + 2 :],
        best[2 * columns + 1 :],
    )
    for j in range(span):
        tops[j] = inner[j] * (inner[j] >= max(above[j], before[j], after[j], below[j]))
    bonus, floor = SIZE_BONUS * np.log2(cell * factor), np.int32(top // 4 * 3)
    begin, room, worst = found, min(found + PEAKS_PER_SIZE, len(peaks)), found
    for y in range(height if room > found else 0):
        row, highest = (
            tops[y * columns + margin_x : max((y + 1) * columns - BORDER - margin_x, 0)],
            np.int32(0),
        )
        for x in range(len(row)):
            highest = max(highest, row[x])
        for x in range(len(row) if highest > floor else 0):
            if row[x] <= floor:
                continue
            slot = found if found < room else worst
            found += found < room
            peaks[slot, _SCORE] = (row[x] >> 8) / (63 * PROBES) + bonus
            peaks[slot, _X], peaks[slot, _Y] = (
                (x + margin_x + 0.5) * cell,
                (y + margin_y + 0.5) * cell,
            )
            peaks[slot, _SIZE], peaks[slot, _VARIANT] = cell * CELLS * factor, row[x] & 255
            if found == room:  # this size has had its share: a further peak must beat its worst
                worst = begin + int(peaks[begin:found, _SCORE].argmin())
                floor = np.int32(round((peaks[worst, _SCORE] - bonus) * 63 * PROBES) << 8 | 255)
    return found


@kernel
def _distinct_poses(peaks: Floats, order: Longs, linear: Floats, count: int) -> Floats:
    """The poses of the best peaks that are not near a better one in place and size."""
    poses, kept = np.empty((count, 2, 3), np.float32), 0
    xs, ys, sizes = (
        np.empty(count, np.float32),
        np.empty(count, np.float32),
        np.empty(count, np.float32),
    )
    for i in order:
        x, y, size, near = peaks[i, _X], peaks[i, _Y], peaks[i, _SIZE], 0
        for j in range(kept):
            apart = (x - xs[j]) ** 2 + (y - ys[j]) ** 2 + np.float32(0.5) * (size - sizes[j]) ** 2
            near += apart <= (np.float32(APART) * max(size, sizes[j])) ** 2
        if not near and kept < count:
            xs[kept], ys[kept], sizes[kept] = x, y, size
            for axis in range(2):
                for column in range(2):
                    poses[kept, axis, column] = size * linear[int(peaks[i, _VARIANT]), axis, column]
                poses[kept, axis, 2] = peaks[i, _X + axis]
            kept += 1
    return poses[:kept]
