"""Where an outline might lie in a picture: an oriented chamfer scan over place, size and slant."""

from dataclasses import dataclass

import numpy as np

from graphs.arrays import Bytes, Floats, Ints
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
PROBES = 40  # outline points that are scanned; a multiple of 4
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
    """Upright, stretched and tilted versions; or every 20 degrees."""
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
    peaks = np.empty((32 * PEAKS_PER_SIZE, 5), np.float32)
    found = 0
    cell = SMALLEST * max(size) / templates.long_side / CELLS * FIRST_CELL
    while (templates.extent * cell * CELLS * (1 - 2 * OVERHANG) < size).all() and cell < max(
        size
    ) / 4:
        grid = (DIRECTIONS, int(size[1] / cell) + 1 + 2 * BORDER, int(size[0] / cell) + 1 + BORDER)
        responses = np.zeros(grid, np.uint8)
        _respond(edges, cell, responses)
        for probes, factor in zip(templates.probes, SIZES_PER_GRID, strict=True):
            margin_x, margin_y = templates.extent * CELLS * factor * (0.5 - OVERHANG)
            found = _scan(
                responses, probes, int(margin_x), int(margin_y), cell, factor, peaks, found
            )
        cell *= 2**0.5
    peaks = peaks[:found]
    peaks = peaks[np.argsort(-peaks[:, _SCORE], kind="stable")]
    peaks = peaks[: _distinct(peaks, count)]
    linear = templates.linear[peaks[:, _VARIANT].astype(np.int64)] * peaks[:, _SIZE, None, None]
    return np.concatenate([linear, peaks[:, _X : _Y + 1, None]], axis=2)


@step
def _spread(source: Bytes, target: Bytes, stride: int) -> None:
    before, middle, after = source[: -2 * stride], source[stride:-stride], source[2 * stride :]
    inner = target[stride:-stride]
    for i in range(len(inner)):
        beside = np.uint16(np.uint16(max(before[i], after[i])) * np.uint16(SPREAD * 256)) >> 8
        inner[i] = max(middle[i], np.uint8(beside))


@kernel
def _respond(edges: Floats, cell: float, responses: Bytes) -> None:
    """For each direction and cell, 0 to 63: how well a stroke there would lie on an edge."""
    _, rows, columns = responses.shape
    flat = responses.reshape(-1)
    for j in range(edges.shape[1]):
        whole = min(edges[CHAIN_LENGTH, j] / (WHOLE_CHAIN * cell * CELLS), 1.0)
        worth = 63 * edges[WEIGHT, j] * np.sqrt(whole)
        angle = (
            np.arctan2(edges[ALONG_Y, j], edges[ALONG_X, j]) * DIRECTIONS / np.pi + 2 * DIRECTIONS
        )
        steps = int(2 * edges[HALF, j] / cell) + 1
        stride = 2 * edges[HALF, j] / (cell * steps)
        step_x, step_y = edges[ALONG_X, j] * stride, edges[ALONG_Y, j] * stride
        x, y = (
            edges[X, j] / cell - step_x * (steps - 1) / 2,
            edges[Y, j] / cell - step_y * (steps - 1) / 2,
        )
        for direction in range(int(angle - 0.5), int(angle - 0.5) + 3):
            value = np.uint8(worth * (1 - ((angle - direction) / ANGLE_REACH) ** 2))
            plane = ((direction & (DIRECTIONS - 1)) * rows + BORDER) * columns
            for i in range(steps):
                place = np.uint64(plane + int(y + i * step_y) * columns + int(x + i * step_x))
                flat[place] = max(flat[place], value)
    across = np.zeros(len(flat), np.uint8)
    _spread(flat, across, np.int64(1))
    _spread(across, flat, columns)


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
        for i in range(0, PROBES, 4):
            one, two = flat[starts[i] :], flat[starts[i + 1] :]
            three, four = flat[starts[i + 2] :], flat[starts[i + 3] :]
            for j in range(span):
                total[j] += np.uint8(one[j] + two[j] + three[j] + four[j])
        for j in range(span):
            inner[j] = max(inner[j], np.int32(np.int32(total[j]) << 8 | variant))
    top = 0
    for j in range(span):
        top = max(top, inner[j])
    bonus, floor, room = (
        SIZE_BONUS * np.log2(cell * factor),
        top // 4 * 3,
        min(found + PEAKS_PER_SIZE, len(peaks)),
    )
    begin = found
    for y in range(height):
        for x in range(margin_x, columns - BORDER - margin_x):
            at = (y + 1) * columns + x + 1
            value = best[at]
            if value <= floor or value < max(
                best[at - 1], best[at + 1], best[at - columns], best[at + columns]
            ):
                continue
            score, slot = (value >> 8) / (63 * PROBES) + bonus, found
            if found == room:  # this size has had its share: replace its worst
                slot = begin
                for i in range(begin, found):
                    slot = i if peaks[i, _SCORE] < peaks[slot, _SCORE] else slot
                if slot == found or peaks[slot, _SCORE] >= score:
                    continue
            found += slot == found
            peaks[slot, _SCORE], peaks[slot, _X], peaks[slot, _Y] = (
                score,
                (x + 0.5) * cell,
                (y + margin_y + 0.5) * cell,
            )
            peaks[slot, _SIZE], peaks[slot, _VARIANT] = cell * CELLS * factor, value & 255
    return found


@kernel
def _distinct(peaks: Floats, count: int) -> int:
    """Move to the front the best peaks that are not near a better one in place and size."""
    kept = 0
    for i in range(len(peaks)):
        fresh = kept < count
        for j in range(kept if fresh else 0):
            size = max(peaks[i, _SIZE], peaks[j, _SIZE])
            apart = (peaks[i, _X] - peaks[j, _X]) ** 2 + (peaks[i, _Y] - peaks[j, _Y]) ** 2
            fresh &= apart + 0.5 * (peaks[i, _SIZE] - peaks[j, _SIZE]) ** 2 > (APART * size) ** 2
        if fresh:
            for column in range(5):
                peaks[kept, column] = peaks[i, column]
            kept += 1
    return kept
