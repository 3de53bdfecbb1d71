"""From a map of thin lines to chains of pixels, and from chains to straight pieces."""

import numpy as np

from graphs.arrays import Bytes, Ints, Longs, Mask
from graphs.compiled import kernel, step

# Columns of a straight piece: its first and last point, and its chain.
FIRST, LAST, ON_CHAIN = range(3)

STEP_X = np.array([1, 1, 0, -1, -1, -1, 0, 1])
STEP_Y = np.array([0, 1, 1, 1, 0, -1, -1, -1])
_TURNS = np.array([0, 1, -1, 2, -2, 3, -3, 4])  # straight on is tried first
_WAYS = (np.arange(8)[:, None] + _TURNS) & 7
# By heading and by set of 8 neighbours: the way to go.
_ONWARD = np.take_along_axis(
    _WAYS, (np.arange(256)[:, None] >> _WAYS[:, None] & 1).argmax(axis=2), 1
)


@step
def _follow(lines: Bytes, ink: int, x: int, y: int, heading: int, points: Ints, count: int) -> int:
    """Walk from (x, y) as straight as the line allows, erasing it. Returns the new point count."""
    while True:
        around = 0
        for i in range(8):
            around |= (lines[np.uint64(y + STEP_Y[i]), np.uint64(x + STEP_X[i])] == ink) << i
        if not around:
            return count
        found = _ONWARD[heading, around]
        # A diagonal step cuts a corner, whose pixel would be left as a stub.
        lines[y, x + STEP_X[found]] *= lines[y, x + STEP_X[found]] != ink
        lines[y + STEP_Y[found], x] *= lines[y + STEP_Y[found], x] != ink
        heading = found
        x, y = x + STEP_X[found], y + STEP_Y[found]
        lines[y, x] = 0
        points[count, 0], points[count, 1] = x, y
        count += 1


@kernel
def _trace(lines: Bytes, seeds: Longs, shortest: int, points: Ints, starts: Ints) -> int:
    chains, flat = 0, lines.reshape(-1)
    for seed in seeds:
        ink = flat[seed]
        if not ink:
            continue
        y, x = seed // lines.shape[1], seed % lines.shape[1]
        first = np.int64(starts[chains])
        flat[seed], points[first, 0], points[first, 1] = 0, x, y
        count = _follow(lines, ink, x, y, np.int64(1), points, first + 1)
        for i in range((count - first) // 2):
            for axis in range(2):
                early, late = points[first + i, axis], points[count - 1 - i, axis]
                points[first + i, axis], points[count - 1 - i, axis] = late, early
        count = _follow(lines, ink, x, y, np.int64(4), points, count)
        if count - first >= shortest:
            chains += 1
            starts[chains] = count
    return chains


def trace_chains(lines: Bytes, shortest: int, seeds: Mask | None = None) -> tuple[Ints, Ints]:
    """Erase the non-zero pixels of `lines` into chains of at least `shortest` pixels.

    Returns (n, 2) points as x, y, and where each chain starts, with n as the last entry.
    A chain keeps to pixels of one value, and passes through one of `seeds` if they are given.
    The outermost rows and columns are ignored.
    """
    lines[0] = lines[-1] = lines[:, 0] = lines[:, -1] = 0
    room = np.count_nonzero(lines) + 1
    points, starts = np.empty((room, 2), np.int32), np.zeros(room, np.int32)
    chains = _trace(
        lines, np.flatnonzero(lines != 0 if seeds is None else seeds), shortest, points, starts
    )
    return points[: starts[chains]], starts[: chains + 1]


@step
def _farthest(points: Ints, first: int, last: int, tolerance: float) -> int:
    """The point farthest from the chord, or -1 if all are within `tolerance` of it."""
    chord_x, chord_y = points[last, 0] - points[first, 0], points[last, 1] - points[first, 1]
    chord = chord_x * chord_x + chord_y * chord_y
    worst, farthest = tolerance * tolerance * max(chord, 1), -1
    for i in range(first + 1, last):
        x, y = points[i, 0] - points[first, 0], points[i, 1] - points[first, 1]
        along = x * chord_x + y * chord_y
        if along <= 0:
            miss = (x * x + y * y) * max(chord, 1)
        elif along >= chord:
            miss = ((x - chord_x) ** 2 + (y - chord_y) ** 2) * chord
        else:
            miss = (x * chord_y - y * chord_x) ** 2
        if miss > worst:
            worst, farthest = miss, i
    return farthest


@kernel
def _split(points: Ints, starts: Ints, tolerance: float, pieces: Ints, pending: Ints) -> int:
    count = 0
    for chain in range(len(starts) - 1):
        first, depth = np.int64(starts[chain]), 1
        pending[0] = starts[chain + 1] - 1
        while depth:
            last = np.int64(pending[depth - 1])
            corner = _farthest(points, first, last, tolerance)
            if corner >= 0:
                pending[depth] = corner
                depth += 1
            else:
                pieces[count, FIRST], pieces[count, LAST] = first, last
                pieces[count, ON_CHAIN] = chain
                count += 1
                first = last
                depth -= 1
    return count


def split_chains(points: Ints, starts: Ints, tolerance: float) -> Ints:
    """Douglas-Peucker. Returns a row for each straight piece: first point, last point, chain."""
    pieces = np.empty((len(points), 3), np.int32)
    count = _split(points, starts, tolerance, pieces, np.empty(len(points) + 1, np.int32))
    return pieces[:count]
