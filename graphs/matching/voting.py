"""Neighbours from the structure index vote for pictures and poses."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from graphs.arrays import Floats, Longs
from graphs.compiled import kernel, step
from graphs.contours.curves import (
    CURVE_POINTS,
    PLACE_SIZE,
    PLACE_X,
    PLACE_Y,
    TAG_BITS,
    Curves,
    describe_curves,
    place_of,
)
from graphs.geometry import linear_map
from graphs.polylines import resample
from graphs.sketch.outline import Outline

PARTS = 32  # into which a query is divided; a pose scores for each part that some vote covers
ARC_LENGTHS = (0.25, 0.35, 0.5, 0.7, 0.95, 1.25, 1.7)  # of the drawing's size
ARC_STEP = 0.08  # of the size: the least between the starts of arcs
MOST_ARCS = 700  # over all the mirrorings and turns of a drawing
TURNS = 15  # at which a drawing votes when it may be at any angle
AGREEMENT = 0.45  # of the size: votes farther apart than this are for different poses
DISTANCE_COST = 25.0  # how fast a vote's weight falls with its squared descriptor distance
CROWD_WEIGHT = 3.0  # of the sum of a pose's votes, against the parts that they cover
SIZE_BONUS = 0.3  # power of a pose's size in its score: small poses gather votes by chance
LARGEST = 600.0  # working pixels: the size past which a pose cannot fit a picture
SIZE_WEIGHT = 0.6  # of a difference in size between two votes, against one in place
FAINTEST_VOTE = 0.02  # weight under which a vote is not worth counting
LEADING_VOTE = 0.4  # of a picture's strongest: weaker votes support a pose and propose none
RING_GAP = 0.1  # of the size: a stroke whose ends are closer is a ring

# Columns of a vote. A picture's best pose has the first four, with its score for _WEIGHT.
_X, _Y, _SIZE, _WEIGHT, _FIRST_PART, _PART_COUNT = range(6)
_BITS = (1 << np.arange(PARTS)).astype(np.uint32)


@dataclass(frozen=True, slots=True)
class Probes:
    """Curves of a query under one linear map. Places are about its middle, in units of its size."""

    curves: Curves
    parts: Longs  # (n, 2): the first part that each covers, and how many
    linear: Floats  # (2, 2)


def outline_probes(outline: Outline, mirror: bool, any_rotation: bool) -> list[Probes]:
    """Arcs of every length from every start, since a picture's contours may break anywhere."""
    turns = np.arange(TURNS if any_rotation else 1) * 2 * np.pi / TURNS
    maps = [linear_map(hand, 1, turn) for hand in (1, -1)[: 1 + mirror] for turn in turns]
    lengths = [resample(stroke, 2)[1] for stroke in outline.strokes]
    step = max(ARC_STEP, sum(lengths) * len(ARC_LENGTHS) * min(len(maps), 6) / MOST_ARCS)
    arcs, parts, behind = [np.zeros((0, CURVE_POINTS, 2), np.float32)], [np.zeros((0, 2))], 0.0
    for stroke, length in zip(outline.strokes, lengths, strict=True):
        closed = np.linalg.norm(stroke[0] - stroke[-1]) < RING_GAP < length / 4
        dense = resample(stroke, 257)[0]
        for span in sorted({min(span, length) for span in ARC_LENGTHS if length >= ARC_LENGTHS[0]}):
            starts = np.arange(0, length if closed else length - span + step / 2, step)
            along = (starts[:, None] + np.linspace(0, span, CURVE_POINTS)) * 256 / length
            arcs.append(dense[np.rint(along % 256 if closed else along.clip(0, 256)).astype(int)])
            parts.append(np.column_stack([behind + starts, np.full(len(starts), span)]))
        behind += length
    covered = np.rint(np.concatenate(parts) * PARTS / behind).astype(np.int64).clip([0, 1])
    return [
        Probes(describe_curves(np.concatenate(arcs) @ linear.T), covered, linear) for linear in maps
    ]


def scene_probes(curves: Curves, size: tuple[int, int]) -> Probes:
    """The probes of a photo: its own most salient structures."""
    places = ((curves.places - [size[0] / 2, size[1] / 2, 0]) / max(size)).astype(np.float32)
    parts = np.column_stack([np.arange(len(places)) % PARTS, np.ones(len(places), np.int64)])
    return Probes(Curves(curves.descriptors, places), parts, np.eye(2, dtype=np.float32))


def count_votes(
    probes: Probes, distances: Floats, ids: Longs, smallest: float
) -> tuple[Longs, Floats, Floats]:
    """The pictures that got votes, and the score and (2, 3) map of the best pose in each.

    `distances` and `ids` are each probe's neighbours, nearest first, with -1 for none. A vote
    weighs by how near the neighbour is, and by how rare one so near is, which its rank tells.
    Votes for a size under `smallest` working pixels are dropped.
    """
    neighbours = ids.shape[1]
    rarity = np.log(2 * neighbours / (np.arange(neighbours) + 1 + 0.01 * neighbours))
    weights = np.exp(np.float32(-DISTANCE_COST) * distances) * rarity.astype(np.float32)
    starts, votes = (
        np.zeros((int(ids.max(initial=0)) >> TAG_BITS) + 3, np.int64),
        np.empty((ids.size, 6), np.float32),
    )
    _cast(
        np.ascontiguousarray(ids),
        weights,
        probes.curves.places,
        probes.parts,
        float(smallest),
        starts,
        votes,
    )
    pictures = np.flatnonzero(np.diff(starts[:-1]))
    best = np.zeros((len(pictures), 4), np.float32)
    _tally(votes, np.append(starts[pictures], starts[-2]), best)
    poses = np.concatenate(
        [probes.linear * best[:, _SIZE, None, None], best[:, _X : _Y + 1, None]], axis=2
    )
    return pictures, best[:, _WEIGHT], poses


@kernel
def _cast(
    ids: Longs,
    weights: Floats,
    places: Floats,
    parts: Longs,
    smallest: float,
    starts: Longs,
    votes: Floats,
) -> None:
    """Fill in `votes` by picture, in a counting sort: picture p's run from `starts[p]`."""
    for placing in range(2):
        for probe in range(len(ids)):
            for rank in range(ids.shape[1]):
                x, y, size = place_of(ids[probe, rank])
                size, picture = size / places[probe, PLACE_SIZE], ids[probe, rank] >> TAG_BITS
                if (
                    picture < 0
                    or weights[probe, rank] <= FAINTEST_VOTE
                    or not smallest <= size < LARGEST
                ):
                    continue
                if placing:
                    row = starts[picture + 1]
                    votes[row, _X], votes[row, _Y] = (
                        x - places[probe, PLACE_X] * size,
                        y - places[probe, PLACE_Y] * size,
                    )
                    votes[row, _SIZE], votes[row, _WEIGHT] = size, weights[probe, rank]
                    votes[row, _FIRST_PART], votes[row, _PART_COUNT] = (
                        parts[probe, 0],
                        parts[probe, 1],
                    )
                starts[picture + 2 - placing] += 1
        for picture in range(1, 1 if placing else len(starts)):
            starts[picture] += starts[picture - 1]


@kernel
def _tally(votes: Floats, starts: Longs, best: Floats) -> None:
    """Fill in each picture's best pose: where votes that agree cover most of the query."""
    most = 0
    for picture in range(len(best)):
        most = max(most, starts[picture + 1] - starts[picture])
    own, masks = np.empty((4, most), np.float32), np.empty(most, np.uint32)
    weights, agreeing = np.empty(most, np.float32), np.empty(most + 1, np.uint32)
    covered = np.empty(PARTS, np.float32)
    for picture in range(len(best)):
        count, strongest = starts[picture + 1] - starts[picture], np.float32(0)
        for i in range(count):
            vote = votes[starts[picture] + i]
            own[_X, i], own[_Y, i], own[_SIZE, i], own[_WEIGHT, i] = vote[:4]
            run = (1 << min(int(vote[_PART_COUNT]), PARTS)) - 1 << (
                int(vote[_FIRST_PART]) & PARTS - 1
            )
            masks[i], strongest = (
                (run | run >> PARTS) & (1 << PARTS) - 1,
                max(strongest, vote[_WEIGHT]),
            )
        for i in range(count):
            if own[_WEIGHT, i] < LEADING_VOTE * strongest:
                continue
            covered[:] = 0
            x = y = size = total = np.float32(0)
            for j in agreeing[: _agreeing(own, count, i, weights, agreeing)]:
                weight, mask = weights[j], masks[j]
                for part in range(PARTS):
                    covered[part] = max(
                        covered[part], weight if np.uint32(mask & _BITS[part]) else np.float32(0)
                    )
                x, y = x + weight * own[_X, j], y + weight * own[_Y, j]
                size, total = size + weight * own[_SIZE, j], total + weight
            score = CROWD_WEIGHT * np.sqrt(total) + covered.sum()
            score *= (size / total / np.float32(LARGEST)) ** np.float32(SIZE_BONUS)
            if score > best[picture, _WEIGHT]:
                best[picture, _X], best[picture, _Y] = x / total, y / total
                best[picture, _SIZE], best[picture, _WEIGHT] = size / total, score


@step
def _agreeing(
    votes: Floats, count: int, i: int, weights: Floats, agreeing: NDArray[np.uint32]
) -> int:
    """List the (4, n) votes that are for about the same pose as one of them, and weigh them."""
    x, y, size, found = votes[_X, i], votes[_Y, i], votes[_SIZE, i], 0
    for j in range(count):
        apart = (x - votes[_X, j]) ** 2 + (y - votes[_Y, j]) ** 2
        apart += np.float32(SIZE_WEIGHT) * (size - votes[_SIZE, j]) ** 2
        apart /= np.float32(AGREEMENT**2) * size * votes[_SIZE, j]
        weight = votes[_WEIGHT, j] * (np.float32(1) - np.float32(0.5) * apart)
        weights[j] = weight if apart < np.float32(1) else np.float32(0)
    for j in range(count):
        agreeing[np.uint32(found)] = j
        found += weights[j] > np.float32(0)
    return found
