"""How likely each segment is to lie where a person would draw a line.

A first guess goes by the segment, its looks and what is about it. It is then relaxed:
each segment is judged again by the belief in its neighbours, along its chain, across
gaps and on other levels. `fitting/boundaries.py` fits both steps.
"""

from dataclasses import replace

import cv2
import numpy as np

from graphs.appearance.descriptors import CODE_BYTES, DIMENSIONS
from graphs.arrays import Bytes, Floats, Ints, Mask
from graphs.codebook import codebook
from graphs.compiled import kernel, step
from graphs.contours.segments import BOUNDARY_STEPS, from_steps, to_steps
from graphs.perceptron import fitted
from graphs.scene import SceneGraph

CELL = np.float32(6)  # working pixels: of the field in which belief is pooled
COARSE = 4  # cells to one of the coarse field
NEAR, FAR = 13.0, 34.0  # working pixels to either side at which the two fields are read
AHEAD = 9.0  # ... and past each tip
FADE = (15.0, 70.0)  # working pixels along a chain over which a neighbour's say falls to a third

# A field has three values for each layer: mass, and mass times the cosine and the sine of twice the
# direction. The layers are all levels, level 0 and level 1.
_LAYERS = 3
OWN, ALONG, ABOUT = 14, 8, 16  # columns of each kind of measure


def boundary_probability(graph: SceneGraph) -> Floats:
    """(segments,): the graph's boundary probabilities, or else new ones rounded as if stored."""
    if graph.boundary is not None:
        return graph.boundary
    own = own_measures(graph)
    first = fitted("boundary-guess")(guess_measures(graph, own))
    belief = _belief(fitted("boundary-relaxed")(relaxed_measures(graph, own, first)))
    return from_steps(np.maximum(to_steps(belief, BOUNDARY_STEPS), 1), BOUNDARY_STEPS)


def with_boundaries(graph: SceneGraph) -> SceneGraph:
    """A copy of the graph that holds its `boundary_probability`."""
    return replace(graph, boundary=boundary_probability(graph))


def _belief(odds: Floats) -> Floats:
    return 1 / (1 + np.exp(np.minimum(-odds, 20)))


def own_measures(graph: SceneGraph) -> Floats:
    """(n, OWN): the measures of each segment itself and of its chain."""
    segments = graph.segments
    out = np.empty((len(segments), OWN), np.float32)
    _own(
        segments.ends, segments.strength, segments.contrast, segments.chain, segments.level,
        segments.light_right, segments.described, out,
    )  # fmt: skip
    return out


def guess_measures(graph: SceneGraph, own: Floats) -> Floats:
    """The inputs of the first guess: own measures, context and each node's turned descriptor.

    The context's belief starts from strength and contrast.
    """
    out = _with_context(graph, own, own[:, 2] + own[:, 3] - 1, DIMENSIONS)
    codes, centroids = graph.appearance.codes[0], codebook("code_centroids")[0]
    _looks(graph.segments.described, codes, centroids, out)
    return out


def relaxed_measures(graph: SceneGraph, own: Floats, odds: Floats) -> Floats:
    return _with_context(graph, own, odds, 0)


def _with_context(graph: SceneGraph, own: Floats, odds: Floats, spare: int) -> Floats:
    segments = graph.segments
    out = np.empty((len(own), OWN + ALONG + ABOUT + spare), np.float32)
    rows, columns = (int(side / CELL) + 3 for side in graph.size[::-1])
    field = np.zeros((rows, columns, 3 * _LAYERS), np.float32)
    coarse = np.zeros((rows // COARSE + 1, columns // COARSE + 1, 3), np.float32)
    _along(segments.ends, segments.chain, own, odds, out)
    _spread(segments.ends, segments.level, _belief(odds), field, coarse)
    _about(segments.ends, field, np.asarray(cv2.blur(coarse, (2, 2))), out)
    return out


@step
def _length(ends: Floats, i: int) -> np.float32:
    across, down = ends[i, 1, 0] - ends[i, 0, 0], ends[i, 1, 1] - ends[i, 0, 1]
    return np.float32(np.sqrt(across * across + down * down) + np.float32(0.5))


@kernel
def _own(
    ends: Floats,
    strength: Floats,
    contrast: Floats,
    chain: Ints,
    level: Bytes,
    light_right: Mask,
    described: Mask,
    out: Floats,
) -> None:
    sums = np.zeros((len(ends) + 1, 6), np.float32)  # by chain; the last row is the picture's
    for i in range(len(ends)):
        length = _length(ends, i)
        out[i, 0], out[i, 1] = np.log(strength[i] + 0.01), np.log(contrast[i] + 0.01)
        for row in (np.int64(chain[i]), len(ends)):
            sums[row, 0] += length
            sums[row, 1] += length * out[i, 0]
            sums[row, 2] += length * out[i, 1]
            sums[row, 3] += length if light_right[i] else -length
            sums[row, 4] += 1
    whole = sums[len(ends)]
    for i in range(len(ends)):
        row, mine = out[i], sums[chain[i]]
        row[2], row[3] = row[0] - whole[1] / whole[0], row[1] - whole[2] / whole[0]
        row[4], row[5] = mine[1] / mine[0] - row[0], mine[2] / mine[0] - row[1]
        row[6], row[7] = np.log(_length(ends, i)), np.log(mine[0])
        row[8], row[9] = np.log(mine[4]), abs(mine[3]) / mine[0]
        row[10], row[11], row[12] = level[i], level[i] == 0, described[i]
        row[13] = abs(ends[i, 1, 0] - ends[i, 0, 0]) / _length(ends, i)


@kernel
def _looks(described: Mask, codes: Bytes, centroids: Floats, out: Floats) -> None:
    node, first = 0, out.shape[1] - DIMENSIONS
    for i in range(len(out)):
        for part in range(CODE_BYTES):
            for j in range(8):
                value = centroids[part, j, codes[node, part]] if described[i] else 0
                out[i, first + 8 * part + j] = value
        node += described[i]


@kernel
def _along(ends: Floats, chain: Ints, own: Floats, odds: Floats, out: Floats) -> None:
    """The belief that reaches each segment from before it and from after it on its chain."""
    count = len(ends)
    carried = np.zeros((2, len(FADE), count), np.float32)
    sums = np.zeros((count + 1, 2), np.float32)
    kept = np.empty((len(FADE), count), np.float32)
    for i in range(count):
        length = _length(ends, i)
        for row in (np.int64(chain[i]), count):
            sums[row, 0] += length
            sums[row, 1] += length * odds[i]
        for reach in range(len(FADE)):
            kept[reach, i] = np.exp(-length / np.float32(FADE[reach]))
    for reach in range(len(FADE)):
        for way in range(2):
            value = np.float32(0)
            for turn in range(count):
                i = count - 1 - turn if way else turn
                value *= turn > 0 and chain[i] == chain[i + 2 * way - 1]
                carried[way, reach, i] = value
                value = kept[reach, i] * value + (1 - kept[reach, i]) * (odds[i] + 3)
    for i in range(count):
        row = out[i]
        for j in range(OWN):
            row[j] = own[i, j]
        row[OWN], row[OWN + 1] = odds[i], sums[chain[i], 1] / sums[chain[i], 0]
        row[OWN + 2], row[OWN + 3] = sums[count, 1] / sums[count, 0], np.log(sums[count, 0])
        for reach in range(len(FADE)):
            before, after = carried[0, reach, i], carried[1, reach, i]
            row[OWN + 4 + 2 * reach] = min(before, after)
            row[OWN + 5 + 2 * reach] = max(before, after)


@step
def _cell(field: Floats, x: float, y: float) -> tuple[np.uint32, np.uint32]:
    """The row and column that hold a place."""
    rows, columns, _ = field.shape
    return np.uint32(min(max(int(y), 0), rows - 2)), np.uint32(min(max(int(x), 0), columns - 2))


@step
def _line(ends: Floats, i: int) -> tuple[np.float32, ...]:
    """A segment's start and vector in cells, then the cosine and sine of twice its angle."""
    x, y = ends[i, 0, 0] / CELL, ends[i, 0, 1] / CELL
    across, down = ends[i, 1, 0] / CELL - x, ends[i, 1, 1] / CELL - y
    share = np.float32(1) / (across * across + down * down + np.float32(1e-6))
    return (
        x,
        y,
        across,
        down,
        (across * across - down * down) * share,
        (across + across) * down * share,
    )


@kernel
def _spread(ends: Floats, level: Bytes, belief: Floats, field: Floats, coarse: Floats) -> None:
    one, half = np.float32(1), np.float32(0.5)
    for i in range(len(ends)):
        left, top, across, down, cos, sin = _line(ends, i)
        cells = _length(ends, i) / CELL
        pitch = one / np.float32(int(cells) + 1)
        mass, layer = belief[i] * cells * pitch, np.uint32(3 + 3 * level[i])
        for j in range(int(cells) + 1):
            along = (np.float32(j) + half) * pitch
            x, y = left + across * along, top + down * along
            row, column = _cell(field, x, y)
            for corner in range(4):
                at_x, at_y = column + np.uint32(corner % 2), row + np.uint32(corner // 2)
                share = mass * (one - abs(x - np.float32(at_x))) * (one - abs(y - np.float32(at_y)))
                _add(field, at_y, at_x, np.uint32(0), share, cos, sin)
                if layer < 3 * _LAYERS:
                    _add(field, at_y, at_x, layer, share, cos, sin)
            row, column = _cell(coarse, x / np.float32(COARSE), y / np.float32(COARSE))
            _add(coarse, row, column, np.uint32(0), mass, cos, sin)


@step
def _add(
    field: Floats, row: int, column: int, layer: int, mass: float, cos: float, sin: float
) -> None:
    field[row, column, layer] += mass
    field[row, column, layer + np.uint32(1)] += mass * cos
    field[row, column, layer + np.uint32(2)] += mass * sin


@step
def _read(field: Floats, layer: int, x: float, y: float, cos: float, sin: float) -> np.complex64:
    """The mass at a place that runs along a direction, and as the imaginary part, across it."""
    row, column = _cell(field, x + np.float32(0.5), y + np.float32(0.5))
    mass = field[row, column, 3 * layer]
    lean = field[row, column, 3 * layer + 1] * cos + field[row, column, 3 * layer + 2] * sin
    return np.complex64(complex(mass + lean, mass - lean))


@kernel
def _about(ends: Floats, field: Floats, coarse: Floats, out: Floats) -> None:
    """The belief on each segment, to either side of it, and past each tip."""
    zoom, first = np.float32(1 / COARSE), OWN + ALONG
    near, far, ahead = np.float32(NEAR), np.float32(FAR), np.float32(AHEAD)
    for i in range(len(ends)):
        left, top, across, down, cos, sin = _line(ends, i)
        length = _length(ends, i)
        unit_x, unit_y, steps = across / length, down / length, min(int(length / 12) + 1, 4)
        pitch = np.float32(1) / np.float32(steps)
        on = finest = second = near_left = near_right = np.complex64(0)
        for j in range(steps):
            along = (np.float32(j) + np.float32(0.5)) * pitch
            x, y = left + across * along, top + down * along
            on += _read(field, 0, x, y, cos, sin)
            finest += _read(field, 1, x, y, cos, sin)
            second += _read(field, 2, x, y, cos, sin)
            near_left += _read(field, 0, x + near * unit_y, y - near * unit_x, cos, sin)
            near_right += _read(field, 0, x - near * unit_y, y + near * unit_x, cos, sin)
        x, y = (left + across / np.float32(2)) * zoom, (top + down / np.float32(2)) * zoom
        side_x, side_y = far * zoom * unit_y, -far * zoom * unit_x
        far_left = _read(coarse, 0, x + side_x, y + side_y, cos, sin)
        far_right = _read(coarse, 0, x - side_x, y - side_y, cos, sin)
        before = _read(field, 0, left - ahead * unit_x, top - ahead * unit_y, cos, sin)
        after = _read(
            field, 0, left + across + ahead * unit_x, top + down + ahead * unit_y, cos, sin
        )
        for j, value in enumerate((finest, second, on - finest - second)):
            out[i, first + 2 * j], out[i, first + 2 * j + 1] = (
                value.real * pitch,
                value.imag * pitch,
            )
        pairs = (
            (near_left.real * pitch, near_right.real * pitch),
            (near_left.imag * pitch, near_right.imag * pitch),
            (far_left.real, far_right.real),
            (far_left.imag, far_right.imag),
            (before.real, after.real),
        )
        for j, (one, other) in enumerate(pairs):
            out[i, first + 6 + 2 * j], out[i, first + 7 + 2 * j] = min(one, other), max(one, other)
        for j in range(first, first + ABOUT):
            out[i, j] = np.sqrt(max(out[i, j], np.float32(0)))
