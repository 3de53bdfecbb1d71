"""Many neighbours for many probes, from faiss's inverted lists of 4-bit codes.

faiss decodes a list again for each probe and keeps a heap, which is slow for hundreds of
neighbours. Here a list is decoded once for all its probes, and a bound that tightens takes the
heap's place. Pictures that are out of scope are passed over, with no bitmap of every tagged id.
"""

from collections.abc import Iterable
from typing import NamedTuple
from weakref import WeakKeyDictionary

import faiss
import numpy as np
from numba import carray
from numpy.typing import NDArray

from graphs.arrays import Floats, Longs, Mask, rising
from graphs.compiled import kernel, pointer, step
from index.vectors.codecs import FaissIndex

Source = tuple[FaissIndex, Mask, int]  # with its allowed pictures, and what is added to its ids

DIMENSIONS = 16
BLOCK = 512  # codes that are decoded at a time
RUN = 32  # distances that are passed over at once if none is within the bound
BINS = 64  # of the distances, when a bound is tightened
FARTHEST = 4.0  # squared: no two unit vectors are farther apart

_known_places: WeakKeyDictionary[FaissIndex, Longs] = WeakKeyDictionary()


class Visits(NamedTuple):
    """The lists that are read, each with a run of the probes that read it."""

    lists: Longs
    starts: Longs  # (lists + 1,)
    probes: Longs
    residuals: Floats  # each of those probes, less that list's centre


class Filter(NamedTuple):
    """Which of an index's entries may be returned, and under which ids."""

    allowed: Mask  # by picture
    shift: int  # the bits of an id that lie below its picture
    added: int  # to each id


class Nearest(NamedTuple):
    """The nearest entries found so far, with a row for each probe."""

    distances: Floats  # squared
    ids: Longs
    bounds: Floats  # (probes,): the distance from which an entry is passed over
    filled: Longs  # (probes,): how much of the row is in use


def scan(
    sources: Iterable[Source], shift: int, probes: Floats, count: int, lists: int
) -> tuple[Floats, Longs]:
    """(probes, count) squared distances and ids, nearest first; a missing id is -1."""
    distances = np.full((len(probes), 2 * count + RUN), np.inf, np.float32)
    ids = np.full(distances.shape, -1)
    bounds, filled = np.full(len(probes), FARTHEST, np.float32), np.zeros(len(probes), np.int64)
    nearest = Nearest(distances, ids, bounds, filled)
    visits = None
    for index, allowed, added in sources if len(probes) else ():
        visits = _visits(index, probes, lists) if visits is None else visits
        low, span = faiss.vector_to_array(index.sq.trained).reshape(2, DIMENSIONS)
        grid = np.array([low + span / 30, span / 15])  # a code stands for the middle of its step
        places = _places(index, visits.lists)
        _scan_lists(places, visits, Filter(allowed, shift, added), grid, count, nearest)
    order = rising(distances)[:, :count] + distances.shape[1] * np.arange(len(probes))[:, None]
    return distances.take(order), ids.take(order)


def _visits(index: FaissIndex, probes: Floats, lists: int) -> Visits:
    homes = index.quantizer.search(probes, lists)[1].ravel()
    order = np.argsort(homes, kind="stable")
    numbers, starts = np.unique(homes[order], return_index=True)
    visitors = order // lists
    residuals = probes[visitors] - index.quantizer.reconstruct_batch(homes[order])
    return Visits(numbers, np.append(starts, len(order)), visitors, residuals)


def _places(index: FaissIndex, lists: Longs) -> Longs:
    """(n, 3): each list's length, and the addresses of its codes and ids, which never move."""
    if (known := _known_places.get(index)) is None:
        known = _known_places.setdefault(index, np.full((index.nlist, 3), -1))
    inverted = index.invlists
    for number in lists[(known[lists] < 0).any(axis=1)].tolist():
        size = inverted.list_size(number)
        known[number] = (
            (size, int(inverted.get_codes(number)), int(inverted.get_ids(number))) if size else 0
        )
    return known[lists]


@kernel
def _scan_lists(
    places: Longs, visits: Visits, scope: Filter, grid: Floats, count: int, nearest: Nearest
) -> None:
    allowed, shift, added = scope
    distances, ids, bounds, filled = nearest
    decoded, gaps = np.empty((DIMENSIONS, BLOCK), np.float32), np.empty(BLOCK, np.float32)
    words, kept = np.empty((2, BLOCK), np.uint32), np.empty(BLOCK, np.int64)
    for visit in range(len(places)):
        halves = carray(pointer(places[visit, 1]), 2 * places[visit, 0], np.uint32)
        theirs = carray(pointer(places[visit, 2]), places[visit, 0], np.int64)
        for start in range(0, len(theirs), BLOCK):
            size = 0
            for i in range(start, min(start + BLOCK, len(theirs))):
                words[0, size], words[1, size] = halves[2 * i], halves[2 * i + 1]
                kept[size] = theirs[i] + added
                size += allowed[min(theirs[i] >> shift, len(allowed) - 1)]
            _decode(words, size, grid, decoded)
            for row in range(visits.starts[visit], visits.starts[visit + 1]):
                probe = visits.probes[row]
                _measure(decoded, visits.residuals[row], gaps[:size])
                bounds[probe], filled[probe] = _keep(
                    gaps[:size],
                    kept,
                    count,
                    bounds[probe],
                    filled[probe],
                    distances[probe],
                    ids[probe],
                )


@step
def _decode(words: NDArray[np.uint32], size: int, grid: Floats, decoded: Floats) -> None:
    for axis in range(DIMENSIONS):
        word, row, bits = words[axis // 8], decoded[axis], np.uint32(4 * (axis % 8))
        for j in range(size):
            row[j] = grid[0, axis] + grid[1, axis] * np.float32(np.int32(word[j] >> bits & 15))


@step
def _measure(decoded: Floats, residual: Floats, gaps: Floats) -> None:
    for j in range(len(gaps)):
        gap = np.float32(0)
        for axis in range(DIMENSIONS):
            gap += (decoded[axis, j] - residual[axis]) * (decoded[axis, j] - residual[axis])
        gaps[j] = gap


@step
def _keep(
    gaps: Floats,
    kept: Longs,
    count: int,
    bound: np.float32,
    filled: int,
    distances: Floats,
    ids: Longs,
) -> tuple[np.float32, int]:
    """Add the distances within the bound to a probe's. Returns the new bound and length."""
    for start in range(0, len(gaps), RUN):
        run, within = gaps[start : start + RUN], np.int32(0)
        for j in range(len(run)):
            within += np.int32(run[j] < bound)
        if within:
            for j in range(len(run)):
                distances[filled], ids[filled] = run[j], kept[start + j]
                filled += run[j] < bound
            if filled >= 2 * count:
                bound, filled = _tighten(count, filled, distances, ids)
            distances[filled], ids[filled] = np.inf, -1
    return bound, filled


@step
def _tighten(count: int, filled: int, distances: Floats, ids: Longs) -> tuple[np.float32, int]:
    """Cut a probe's neighbours to `count` or a few more. Returns the new bound and length.

    Only among hundreds that tie may a nearer one be lost.
    """
    tally, zoom = np.zeros(BINS + 1, np.int64), np.float32(BINS / (distances[:filled].max() + 1e-9))
    for i in range(filled):
        tally[int(distances[i] * zoom)] += 1
    last, room = 0, count + count // 2
    while room - tally[last] > count // 2:
        room, last = room - tally[last], last + 1
    place, bound = 0, np.float32(0)
    for i in range(filled):
        distance, which, level = distances[i], ids[i], int(distances[i] * zoom)
        distances[i], ids[i] = np.inf, -1
        if level < last or (level == last and room):
            distances[place], ids[place], bound = distance, which, max(bound, distance)
            place, room = place + 1, room - (level == last)
    return bound, place
