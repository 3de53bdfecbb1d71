"""The segments that each point of a placed outline may lie on."""

import numpy as np

from graphs.arrays import Floats, Ints, Mask
from graphs.compiled import step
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

LABELS = 6  # segments among which each outline point chooses
LEAST_COSINE = 0.72  # between a stroke and a segment that it may lie on
DISTANCE_COST = 0.35  # of a point's gain, at the end of its reach
SHORTEST_CHAIN = 0.12  # of WHOLE_CHAIN: a segment of a shorter one is not offered
LENGTHWISE_COST = 5  # of a shift along the stroke, on top of what any shift costs
LEAST_GAIN = 0.05  # under which a segment is not worth offering
LANES = 16  # such a list is padded to a multiple of this, which spares a loop its slow tail
# Columns of a point's candidate label.
GAIN, SHIFT_X, SHIFT_Y, ACROSS, ON_CHAIN, SEGMENT = range(6)
INDEX = CHAIN + 1  # the row after those that are copied from the edge table


@step
def extent_of(places: Floats) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    """The middle of the box around these places, and half its width and height."""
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
def flag_in_reach(table: Floats, count: int, places: Floats, reach: float, wanted: Mask) -> None:
    """Set `wanted` for the first `count` segments: whether each may be in reach of the places."""
    x, y, wide, high = extent_of(places)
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
def gather_wanted(
    table: Floats, rows: int, wanted: Mask, count: int, chosen: Ints, out: Floats
) -> int:
    """Copy the first `rows` of the wanted columns to `out`, and their indices to `chosen`."""
    found = 0
    for j in range(count):
        chosen[np.uint32(found)] = j
        found += wanted[j]
    for i in range(found):
        for row in range(rows):
            out[row, i] = table[row, np.uint32(chosen[i])]
    return found


@step
def nearby(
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
    flag_in_reach(edges, count, places, reach, wanted)
    for j in range(count):
        wanted[j] &= edges[CHAIN_LENGTH, j] * whole > np.float32(SHORTEST_CHAIN)
    count = gather_wanted(edges, np.int64(INDEX + 1), wanted, count, chosen, near)
    for i in range(count):  # the last row that was copied is CHAIN_LENGTH
        near[WEIGHT, i] *= np.sqrt(min(near[INDEX, i] * whole, np.float32(1)))
        near[INDEX, i] = chosen[i]
    return count


@step
def offer(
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
                slot = i if labels[GAIN, i] < labels[GAIN, slot] else slot
            if labels[GAIN, slot] >= gains[j]:
                continue
        offered += slot == offered
        slide = min(max((x - xs[j]) * along_x[j] + (y - ys[j]) * along_y[j], -halves[j]), halves[j])
        shift_x, shift_y = xs[j] + slide * along_x[j] - x, ys[j] + slide * along_y[j] - y
        labels[GAIN, slot], labels[SHIFT_X, slot], labels[SHIFT_Y, slot] = (
            gains[j],
            shift_x,
            shift_y,
        )
        labels[ACROSS, slot] = shift_x * tangent_y - shift_y * tangent_x
        labels[ON_CHAIN, slot], labels[SEGMENT, slot] = near[CHAIN, j], near[INDEX, j]
    return offered
