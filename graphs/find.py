"""What every matcher returns."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from graphs.arrays import Floats
from graphs.geometry import box_under, chained, inverse, transformed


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
