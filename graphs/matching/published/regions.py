"""Region matching as Pérez-Lorenzo et al. published it: equation 8."""

from dataclasses import dataclass

import numpy as np

from graphs.affine import fit_affine
from graphs.arrays import Floats, Longs
from graphs.find import Find
from graphs.geometry import bounds
from graphs.regions.distance import PAIRING_THRESHOLD, distances
from graphs.scene import Regions


@dataclass(frozen=True, slots=True)
class RegionMatch:
    distance: float  # equation 8, for each region: 0 is best, PAIRING_THRESHOLD is worst
    pairs: Longs  # (n, 2): query region, picture region


def pair_up(distance: Floats, threshold: float) -> RegionMatch:
    """Equation 8: pair one to one, nearest first, and charge the unpaired the threshold.

    The mean is over the geometric mean of the two counts, or clutter would pair with anything.
    """
    close = np.argwhere(distance < threshold)
    pairs: dict[int, int] = {}
    for row, column in close[np.argsort(distance[tuple(close.T)], kind="stable")].tolist():
        if row not in pairs and column not in pairs.values():
            pairs[row] = column
    paired = np.array(list(pairs.items()), np.int64).reshape(-1, 2)
    saved = float((threshold - distance[tuple(paired.T)]).sum())
    return RegionMatch(threshold - saved / max(distance.size, 1) ** 0.5, paired)


def match_regions(query: Regions, picture: Regions) -> RegionMatch:
    return pair_up(distances(query, picture), PAIRING_THRESHOLD)


def region_find(query: Regions, picture: Regions, match: RegionMatch, score: float) -> Find:
    """Where the paired regions lie. There must be a pair."""
    ours, theirs = query.axis[match.pairs[:, 0]], picture.axis[match.pairs[:, 1]]
    source, target = ours.mean(axis=1), theirs.mean(axis=1)
    transform = fit_affine(source, target, np.ones(len(source), np.float32))
    legs = np.stack([theirs[:, :-1], theirs[:, 1:]], axis=2).reshape(-1, 2, 2)
    return Find(
        score,
        False,
        bounds(theirs),
        transform,
        np.stack([source, target], axis=1),
        legs,
        len(ours) / len(query),
    )
