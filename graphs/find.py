"""What every matcher returns."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from graphs.arrays import Floats
from graphs.geometry import bounds, box_under, chained, inverse, is_apart, transformed

SAME_POSE = 0.05  # of the reach from a find, by which its transform may miss another piece of it


@dataclass(frozen=True, slots=True)
class Find:
    """One place in a picture that matches a query, in the working pixels of each."""

    score: float
    verified: bool
    box: Floats  # (4,): x0, y0, x1, y1
    transform: Floats  # (2, 3): affine map from the query to the picture
    pairs: Floats  # (n, 2, 2): a query point, and the picture's point that it matches
    contours: Floats  # (m, 2, 2): ends of the picture's matched segments
    coverage: float  # the share of the query that it accounts for

    def moved(self, then: Floats) -> Self:
        """This find, carried into another picture by the affine map `then`."""
        return replace(
            self,
            box=box_under(self.box, then),
            transform=chained(self.transform, then[:2]),
            pairs=np.stack([self.pairs[:, 0], transformed(self.pairs[:, 1], then)], axis=1),
            contours=transformed(self.contours, then),
        )

    def after(self, first: Floats) -> Self:
        """This find, for another query that the (2, 3) map `first` takes to the present query."""
        pairs = np.stack([transformed(self.pairs[:, 0], inverse(first)), self.pairs[:, 1]], axis=1)
        return replace(self, transform=chained(first, self.transform), pairs=pairs)

    def with_piece(self, other: Self) -> Self | None:
        """This find with more of itself, such as the next tile shows. None if that is another."""
        points, middle = other.pairs[:, 1], self.pairs[:, 1].mean(axis=0)
        misses = np.linalg.norm(transformed(other.pairs[:, 0], self.transform) - points, axis=1)
        reach = np.linalg.norm(points - middle, axis=1) + np.linalg.norm(
            self.box[2:] - self.box[:2]
        )
        if not len(points) or np.median(misses / reach) > SAME_POSE:
            return None
        return replace(
            self,
            box=bounds(np.concatenate([self.box.reshape(2, 2), points])),
            pairs=np.concatenate([self.pairs, other.pairs]),
            contours=np.concatenate([self.contours, other.contours]),
        )


def joined_finds(finds: list[Find]) -> list[Find]:
    """Each place once. An earlier find takes in the pieces of it, and hides others there."""
    kept: list[Find] = []
    for find in finds:
        for place, earlier in enumerate(kept):
            if whole := earlier.with_piece(find):
                kept[place] = whole
            if whole or not is_apart(find.box, earlier.box):
                break
        else:
            kept.append(find)
    return kept
