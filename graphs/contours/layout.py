"""A layout: how much contour runs each way in each cell of a window.

Unlike an alignment it compares both ways, so contours that the drawing lacks count against it.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from graphs.arrays import Floats, Ints, Mask, unit_rows
from graphs.compiled import kernel, step
from graphs.contours.pyramid import sixteenths
from graphs.geometry import onto_unit_square
from graphs.scene import SceneGraph

CELLS, DIRECTIONS = 12, 8
SIZE = CELLS * CELLS * DIRECTIONS
SPILL = 0.13  # of a cell's mass that goes to each neighbour
# A sharp layout has lost these shares of its cell's mean, and of the mean of the cells about it.
CELL_SHARE, AROUND_SHARE, AROUND = 0.4, 0.5, 2
PLAIN, SHARP = range(2)
FRAME, SUBJECT = range(2)
WHOLES = ("frames", "subjects")  # the names of their indexes
FAINTEST = 0.01  # weight under which a line is left out
RIM = 9  # working pixels: a line this near the frame, and along it, is a border or a scan's edge
STRAY = 0.01  # of the contours' mass that may lie past each side of the subject's box
MARGIN = 0.06  # of each side, added to that box
INDEXED_CELLS = 8
INDEXED_SIZE = INDEXED_CELLS * INDEXED_CELLS * DIRECTIONS
_BINS = 256
_MIRRORED = np.arange(SIZE).reshape(CELLS, CELLS, -1)[:, ::-1, -np.arange(DIRECTIONS)].ravel()
_X, _Y, _ACROSS, _DOWN, _MASS, _STEPS, _ANGLE = range(7)  # rows of a table of lines


@dataclass(frozen=True, slots=True)
class Lines:
    ends: Floats  # (n, 2, 2)
    weights: Floats  # (n,)

    @classmethod
    def of_picture(cls, graph: SceneGraph, boundary: Floats) -> Self:
        """A picture's segments, weighted by `boundary`, each one's boundary probability."""
        weights = np.empty_like(boundary)
        _weigh(graph.segments.ends, boundary, *graph.size, weights)
        return cls(graph.segments.ends, weights)

    @classmethod
    def of_strokes(cls, strokes: list[Floats]) -> Self:
        samples = [np.concatenate([stroke[:-1:6], stroke[-1:]]) for stroke in strokes]
        ends = np.concatenate([np.stack([one[:-1], one[1:]], axis=1) for one in samples])
        return cls(ends, np.ones(len(ends), np.float32))

    def subject(self) -> Floats:
        """The box around nearly all of the lines' mass."""
        box = np.empty(4, np.float32)
        _subject(self.ends, self.weights, box)
        return box

    def layouts(self, maps: Floats) -> Floats:
        """(n, 2, SIZE): plain and sharp layouts of what each (2, 3) map puts on the unit square."""
        out = np.empty((len(maps), 2, CELLS, CELLS * DIRECTIONS), np.float32)
        _lay_out(self.ends, self.weights, maps, out)
        return out.reshape(len(maps), 2, SIZE)

    def wholes(self, frame: Floats) -> tuple[Floats, Floats]:
        """The maps of a picture's FRAME and SUBJECT onto the unit square, and their layouts."""
        maps = np.array([onto_unit_square(frame), onto_unit_square(self.subject())])
        return maps, self.layouts(maps)


def mirror_layout(layout: Floats) -> Floats:
    """(SIZE,): the layout of the mirror image."""
    return layout.take(_MIRRORED)


def layout_index_form(layouts: Floats) -> Floats:
    """(n, INDEXED_SIZE) unit vectors, from (n, 2, SIZE) layouts."""
    grids = layouts[:, SHARP].reshape(-1, CELLS, CELLS, DIRECTIONS)
    small = [cv2.resize(grid, (INDEXED_CELLS,) * 2).ravel() for grid in grids]
    return unit_rows(np.array(small))


@kernel
def _weigh(ends: Floats, boundary: Floats, width: int, height: int, weights: Floats) -> None:
    for i in range(len(ends)):
        left, right = min(ends[i, 0, 0], ends[i, 1, 0]), max(ends[i, 0, 0], ends[i, 1, 0])
        top, bottom = min(ends[i, 0, 1], ends[i, 1, 1]), max(ends[i, 0, 1], ends[i, 1, 1])
        clear = min(right, bottom, width - 1 - left, height - 1 - top) >= RIM
        weights[i] = boundary[i] * boundary[i] * clear


@kernel
def _subject(ends: Floats, weights: Floats, box: Floats) -> None:
    masses = np.empty(_BINS, np.float32)
    for axis in range(2):
        low, high, total = 1e4, -1e4, 1e-9
        for i in range(len(ends)):
            low = min(low, ends[i, 0, axis], ends[i, 1, axis])
            high = max(high, ends[i, 0, axis], ends[i, 1, axis])
        low, pitch = low * (len(ends) > 0), (max(high - low, 0) + 1e-3) / (_BINS - 1)
        masses[:] = 0
        for i in range(len(ends)):
            across, down = ends[i, 1, 0] - ends[i, 0, 0], ends[i, 1, 1] - ends[i, 0, 1]
            mass = weights[i] * np.sqrt(across * across + down * down)
            total += 2 * mass
            for tip in range(2):
                masses[int((ends[i, tip, axis] - low) / pitch)] += mass
        first, last, passed = 0, 0, 0.0
        for i in range(_BINS):
            passed += masses[i]
            first, last = first + (passed < STRAY * total), last + (passed < (1 - STRAY) * total)
        box[axis], box[axis + 2] = low + min(first, last) * pitch, low + (last + 1) * pitch
    longest = max(box[2] - box[0], box[3] - box[1])
    for axis in range(2):
        margin = MARGIN * max(box[axis + 2] - box[axis], longest / 2)
        box[axis], box[axis + 2] = box[axis] - margin, box[axis + 2] + margin


@step
def _bring_in(lines: Floats, count: int, inward: Floats, brought: Floats, near: Mask) -> None:
    """Map each line, as even steps, into a grid that has a spare cell on each side."""
    side, half, one = np.float32(CELLS), np.float32(0.5), np.float32(1)
    a, b, c = side * inward[0, 0], side * inward[0, 1], side * inward[0, 2] + half
    d, e, f = side * inward[1, 0], side * inward[1, 1], side * inward[1, 2] + half
    for i in range(count):
        left, top = a * lines[_X, i] + b * lines[_Y, i] + c, d * lines[_X, i] + e * lines[_Y, i] + f
        wide = a * lines[_ACROSS, i] + b * lines[_DOWN, i]
        high = d * lines[_ACROSS, i] + e * lines[_DOWN, i]
        brought[_X, i], brought[_Y, i] = left, top
        brought[_ACROSS, i], brought[_DOWN, i] = wide, high
    for i in range(count):
        left, top = brought[_X, i], brought[_Y, i]
        wide, high = brought[_ACROSS, i], brought[_DOWN, i]
        low = min(max(left, left + wide), max(top, top + high))
        near[i] = (low >= 0) & (max(min(left, left + wide), min(top, top + high)) <= side + one)
    for i in range(count):
        wide, high = brought[_ACROSS, i], brought[_DOWN, i]
        length = np.sqrt(wide * wide + high * high)
        steps = min(np.floor(length * np.float32(1.5)) + one, np.float32(8 * CELLS))
        brought[_MASS, i], brought[_STEPS, i] = lines[_MASS, i] * length / steps, steps
        brought[_ANGLE, i] = sixteenths(wide, high) * np.float32(DIRECTIONS / 8)


@step
def _draw(brought: Floats, chosen: Ints, grid: Floats) -> None:
    edge, half, one = np.float32(CELLS + 1), np.float32(0.5), np.float32(1)
    flat, width = grid.reshape(-1), np.uint32((CELLS + 2) * DIRECTIONS)
    for i in chosen:
        way, pitch = np.uint32(brought[_ANGLE, i]), one / brought[_STEPS, i]
        later = (brought[_ANGLE, i] - np.float32(way)) * brought[_MASS, i]
        earlier = brought[_MASS, i] - later
        first, second = np.uint32(way % DIRECTIONS), np.uint32((way + 1) % DIRECTIONS)
        wide, high = brought[_ACROSS, i] * pitch, brought[_DOWN, i] * pitch
        x, y = brought[_X, i] + half * wide, brought[_Y, i] + half * high
        for _ in range(np.int32(brought[_STEPS, i])):
            if (min(x, y) >= 0) & (max(x, y) < edge):
                column, row = np.int32(x), np.int32(y)
                right, below = x - np.float32(column), y - np.float32(row)
                for corner in range(4):
                    share = (right if corner % 2 else one - right) * (
                        below if corner // 2 else one - below
                    )
                    cell = np.uint64(
                        (row + corner // 2) * width + (column + corner % 2) * DIRECTIONS
                    )
                    flat[cell + first] += share * earlier
                    flat[cell + second] += share * later
            x, y = x + wide, y + high


@step
def _sharpen(plain: Floats, around: Floats, sharp: Floats) -> None:
    around[:] = 0
    for row in range(CELLS):
        for other in range(max(row - AROUND, 0), min(row + AROUND + 1, CELLS)):
            for i in range(CELLS * DIRECTIONS):
                around[row, i + AROUND * DIRECTIONS] += plain[other, i]
        for column in range(0, CELLS * DIRECTIONS, DIRECTIONS):
            mean = np.float32(0)
            for i in range(DIRECTIONS):
                mean += plain[row, column + i] * np.float32(CELL_SHARE / DIRECTIONS)
            for i in range(DIRECTIONS):
                sharp[row, column + i] = plain[row, column + i] - mean
        for shift in range(0, (2 * AROUND + 1) * DIRECTIONS, DIRECTIONS):
            for i in range(CELLS * DIRECTIONS):
                share = np.float32(AROUND_SHARE * (1 - CELL_SHARE) / (2 * AROUND + 1) ** 2)
                sharp[row, i] -= share * around[row, i + shift]


@kernel
def _lay_out(ends: Floats, weights: Floats, maps: Floats, out: Floats) -> None:
    grid = np.empty((CELLS + 2, (CELLS + 2) * DIRECTIONS), np.float32)
    around = np.empty((CELLS, (CELLS + 2 * AROUND) * DIRECTIONS), np.float32)
    lines, count = np.empty((_MASS + 1, len(ends)), np.float32), 0
    for i in range(len(ends)):
        lines[_X, count], lines[_Y, count] = ends[i, 0, 0], ends[i, 0, 1]
        lines[_MASS, count] = weights[i]
        lines[_ACROSS, count] = ends[i, 1, 0] - ends[i, 0, 0]
        lines[_DOWN, count] = ends[i, 1, 1] - ends[i, 0, 1]
        count += weights[i] >= FAINTEST
    brought, near = np.empty((_ANGLE + 1, count), np.float32), np.empty(count, np.bool_)
    chosen = np.empty(count, np.int32)
    for window in range(len(maps)):
        _bring_in(lines, count, maps[window], brought, near)
        grid[:] = found = 0
        for i in range(count):
            chosen[np.uint32(found)] = i
            found += near[i]
        _draw(brought, chosen[:found], grid)
        plain = out[window, PLAIN]
        for row in range(CELLS):
            above, here, below = grid[row], grid[row + 1], grid[row + 2]
            for i in range(CELLS * DIRECTIONS):
                at = i + DIRECTIONS
                beside = above[at] + below[at] + here[i] + here[at + DIRECTIONS]
                plain[row, i] = np.sqrt(max(here[at] + np.float32(SPILL) * beside, np.float32(0)))
        _sharpen(plain, around, out[window, SHARP])
        for kind in range(2):
            values, power = out[window, kind].reshape(-1), np.float32(1e-12)
            for i in range(SIZE):
                power += values[i] * values[i]
            for i in range(SIZE):
                values[i] /= np.sqrt(power)


@step
def cosines(one: Floats, other: Floats) -> tuple[np.float32, np.float32]:
    """The plain and the sharp cosine between two (2, SIZE) layouts."""
    plain = sharp = np.float32(0)
    for i in range(SIZE):
        plain += one[PLAIN, i] * other[PLAIN, i]
        sharp += one[SHARP, i] * other[SHARP, i]
    return plain, sharp
