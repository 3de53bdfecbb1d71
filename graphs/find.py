"""What every matcher returns."""

from dataclasses import dataclass

from graphs.arrays import Floats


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
