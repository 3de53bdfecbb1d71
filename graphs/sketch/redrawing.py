"""A drawing redrawn for a learned model, so that the pen and the sheet make no difference."""

import cv2
import numpy as np

from graphs.arrays import Bytes, Floats

SIDE = 448
MARGIN = 0.08  # of the side
PEN = 4  # pixels


def redrawn(strokes: list[Floats]) -> Bytes:
    """The strokes drawn in black, in the middle of a white square."""
    points = np.concatenate(strokes)
    low, high = points.min(axis=0), points.max(axis=0)
    zoom = SIDE * (1 - 2 * MARGIN) / max(float((high - low).max()), 1e-6)
    placed = [
        np.rint(16 * ((stroke - (low + high) / 2) * zoom + SIDE / 2)).astype(np.int32)
        for stroke in strokes
    ]
    sheet = np.full((SIDE, SIDE, 3), 255, np.uint8)
    cv2.polylines(sheet, placed, False, (0, 0, 0), PEN, cv2.LINE_AA, shift=4)
    return sheet
