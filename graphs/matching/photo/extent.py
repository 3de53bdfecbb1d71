"""How far a thing reaches that two otherwise different pictures share."""

import cv2
import numpy as np
from scipy.sparse.csgraph import connected_components

from graphs.arrays import Floats
from graphs.geometry import bounds, box_overlap, inside, squared_gaps
from graphs.matching.photo.detail import CLEAR_LEAD, compare_detail
from graphs.plate import Plate

GROWTH = 0.4  # of a box's sides: the margin in which each round looks for more
ROUNDS = 4
SETTLED = 0.8  # overlap of one round's box with the last's
PIXELS = 224 * 160  # at most, at which the plates are compared
LEAST_CORRELATION, MOST_SHIFT = 0.4, 2  # of a window that agrees
FEWEST_IN_PIECE = 10  # such windows in the box that it starts from,
FEWEST_WINDOWS = 30  # ... and in all
THIN = 0.18  # of the best row's or column's lead, under which one is left out
NEIGHBOURING = 1.6  # steps between windows that belong together
DIRECTIONS, EDGE = 8, 0.25  # bins in a half turn; share of the strong gradients that an edge has


def shared_extent(one: Plate, other: Plate, transform: Floats, box: Floats) -> Floats | None:
    """The box in the one about the agreeing detail that is connected with `box`, if any is."""
    for _ in range(ROUNDS):
        margin = GROWTH * (box[2:] - box[:2])
        near = one.within(box + np.concatenate([-margin, margin]))
        detail = compare_detail(near, other, transform, PIXELS)
        agree = (detail.lead > CLEAR_LEAD) & (detail.correlation > LEAST_CORRELATION)
        agree &= np.abs(detail.shifts).max(axis=1) <= MOST_SHIFT
        if inside(places := detail.places[agree], box).sum() < FEWEST_IN_PIECE:
            return None
        gaps = squared_gaps(places, places)
        labels = connected_components(gaps <= (NEIGHBOURING * detail.step) ** 2)[1]
        ours = labels == np.bincount(labels[inside(places, box)]).argmax()
        joined = _trimmed(places[ours], detail.lead[agree][ours])
        if len(joined) < FEWEST_IN_PIECE:
            return None
        last, box, transform = box, bounds(joined), detail.transform
        if box_overlap(box, last) > SETTLED:
            break
    reach = np.float32(detail.step / 2) * np.array([-1, -1, 1, 1], np.float32)
    return box + reach if len(joined) >= FEWEST_WINDOWS else None


def _trimmed(places: Floats, leads: Floats) -> Floats:
    """The windows, less the thin trails that chance leaves into whatever lies beside them."""
    kept = np.ones(len(places), np.bool_)
    for along in places.T:
        lines = np.unique(along, return_inverse=True)[1]
        sums = np.bincount(lines, leads)
        kept &= sums[lines] >= THIN * sums.max()
    return places[kept]


def variety(plate: Plate) -> float:
    """Its edge pixels that run in their rarest direction, times their ratio to the mean one's.

    It is low for what any two pages share: a margin, a rule, or the upright strokes of a word.
    """
    across, down = (cv2.Sobel(plate.grey, cv2.CV_32F, x, 1 - x) for x in (1, 0))
    strengths = np.hypot(across, down)
    angles = np.arctan2(down, across)[strengths > EDGE * np.quantile(strengths, 0.98)]
    bins = np.rint(angles * DIRECTIONS / np.pi).astype(int) % DIRECTIONS
    counts = np.bincount(bins, minlength=DIRECTIONS)
    return float(counts.min() ** 2 / max(counts.mean(), 1))
