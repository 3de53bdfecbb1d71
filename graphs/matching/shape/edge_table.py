"""A picture's segments laid out for outline matching: one contiguous row a property."""

import numpy as np

from graphs.arrays import Floats
from graphs.contours.segments import edge_weights
from graphs.scene import Segments

WHOLE_CHAIN = 0.28  # of an object's size: a shorter chain is probably texture, and counts less

# Rows: midpoint, unit direction with the light side on its right, half length, and so on.
X, Y, ALONG_X, ALONG_Y, HALF, WEIGHT, CHAIN, CHAIN_LENGTH, LEVEL, STRENGTH, CONTRAST = range(11)


def edge_table(segments: Segments) -> Floats:
    """(11, n): see the rows above."""
    lengths = np.maximum(segments.lengths, 1)
    along = segments.vectors.T / np.where(segments.light_right, lengths, -lengths)
    chain_length = np.bincount(segments.chain, lengths)[segments.chain]
    rows = [lengths / 2, edge_weights(segments), segments.chain, chain_length, segments.level]
    return np.array(
        [*segments.midpoints.T, *along, *rows, segments.strength, segments.contrast], np.float32
    )
