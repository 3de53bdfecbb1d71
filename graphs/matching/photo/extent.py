"""How far a thing reaches that two otherwise different pictures share."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from graphs.arrays import Floats
from graphs.geometry import bounds, box_overlap, inside, squared_gaps
from graphs.matching.photo.detail import CLEAR_LEAD, compare_detail
from graphs.plate import Plate

GROWTH = 0.4  # of a box's sides: the margin in which each round looks for more
ROUNDS = 4
SETTLED = 0.8  # overlap of one round's box with the last's
LEAST_CORRELATION = 0.4  # of a window that agrees
FEWEST_WINDOWS = 8
NEIGHBOURING = 1.6  # steps between windows that belong together


def shared_extent(one: Plate, other: Plate, transform: Floats, box: Floats) -> Floats | None:
    """The box in the one about the agreeing detail that is connected with `box`, if any is."""
    for _ in range(ROUNDS):
        margin = GROWTH * (box[2:] - box[:2])
        near = one.within(box + np.concatenate([-margin, margin]))
        detail = compare_detail(near, other, transform)
        agree = (detail.lead > CLEAR_LEAD) & (detail.correlation > LEAST_CORRELATION)
        if inside(places := detail.places[agree], box).sum() < FEWEST_WINDOWS:
            return None
        gaps = squared_gaps(places, places)
        labels = connected_components(gaps <= (NEIGHBOURING * detail.step) ** 2)[1]
        joined = places[labels == np.bincount(labels[inside(places, box)]).argmax()]
        if len(joined) < FEWEST_WINDOWS:
            return None
        last, transform = box, detail.transform
        box = bounds(joined) + np.float32(detail.step / 2) * np.array([-1, -1, 1, 1], np.float32)
        if box_overlap(box, last) > SETTLED:
            break
    return box
