"""Poses of an outline in one picture, and which of them are distinct finds."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from graphs.arrays import Floats, Ints, Longs, best_first
from graphs.compiled import kernel, step

MOST_FINDS = 12  # in one picture
RIVAL_COVER, RIVAL_OVERLAP = 0.5, 0.1  # of the smaller box, and IoU, past which two are one find
VOTING_OVERLAP = 0.4  # IoU past which a pose has a say in a better one's box
WEAKEST_FURTHER_FIND = -5.5  # log-odds below which only a picture's best find is kept


@dataclass(frozen=True, slots=True)
class Placements:
    """Poses of the outline in one picture, each aligned and judged."""

    transforms: Floats  # (n, 2, 3): affine maps from the outline
    targets: Floats  # (n, points, 2): the contour point that each outline point chose
    segment: Ints  # (n, points): the segment that it chose, or -1
    support: Floats  # (n, points): after relaxation
    evidence: Floats  # (n, len(Measure))
    own: Floats  # (n,): log-odds that the outline is there, from its shape alone
    odds: Floats  # (n,): the same, or with the fit of its `Adapted` form
    boxes: Floats  # (n, 4)

    def __len__(self) -> int:
        return len(self.odds)

    def __getitem__(self, which: list[int] | Longs) -> Self:
        rows = np.asarray(which)
        return type(self)(*(getattr(self, name).take(rows, axis=0) for name in self.__slots__))

    def __add__(self, other: Self) -> Self:
        pairs = ((getattr(self, name), getattr(other, name)) for name in self.__slots__)
        return type(self)(*map(np.concatenate, pairs))


def distinct(tried: Placements) -> Placements:
    """Drop poses that a better one mostly covers, and let them vote on its box."""
    kept, voted = _distinct(tried.boxes, tried.odds, best_first(tried.odds, len(tried)))
    (placed := tried[kept]).boxes[:] = voted
    return placed


@kernel
def _distinct(boxes: Floats, odds: Floats, order: Longs) -> tuple[Longs, Floats]:
    kept, voted, count = np.empty(MOST_FINDS, np.int64), np.zeros((MOST_FINDS, 4), np.float32), 0
    for pose in order:
        if count == MOST_FINDS or (count and odds[pose] < WEAKEST_FURTHER_FIND):
            break
        alone = True
        for better in kept[:count]:
            cover, overlap = _shared(boxes[pose], boxes[better])
            alone &= cover <= RIVAL_COVER or overlap <= RIVAL_OVERLAP
        if alone:
            total = 0.0
            for other in range(len(odds)):
                say = _shared(boxes[pose], boxes[other])[1] > VOTING_OVERLAP or other == pose
                vote = say * np.exp(min(odds[other] - odds[pose], 0))
                total += vote
                for side in range(4):
                    voted[count, side] += vote * boxes[other, side]
            for side in range(4):
                voted[count, side] /= total
            kept[count] = pose
            count += 1
    return kept[:count], voted[:count]


@step
def _shared(one: Floats, other: Floats) -> tuple[float, float]:
    """What two boxes have in common, as a share of the smaller and of their union."""
    wide = min(one[2], other[2]) - max(one[0], other[0])
    common = max(wide, 0) * max(min(one[3], other[3]) - max(one[1], other[1]), 0)
    ours, theirs = (
        (one[2] - one[0]) * (one[3] - one[1]),
        (other[2] - other[0]) * (other[3] - other[1]),
    )
    return common / (min(ours, theirs) + 1e-6), common / (ours + theirs - common + 1)
