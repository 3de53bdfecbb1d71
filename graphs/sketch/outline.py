"""A drawing as the matcher sees it: evenly spaced points, in order along joined strokes."""

from dataclasses import dataclass

import cv2
import numpy as np

from graphs.arrays import Floats, Ints, Mask, best_first, offsets, square, unit_rows
from graphs.contours.tracing import FIRST, LAST, ON_CHAIN, split_chains
from graphs.geometry import bounds
from graphs.polylines import resample
from graphs.scene import Segments

POINTS = (80, 128)  # along all strokes, at least and at most: more follows detail, more slowly
PITCH = 0.07  # of the size, between points
JOIN_GAP = 0.07  # of the size: stroke ends this close are one contour
SHORTEST_STROKE = 0.1  # of the size
MOST_STROKES = 200  # the longest are used
SILHOUETTE_ZOOM = 40  # cells to a unit of size
THINNEST = 6  # a box counts as no thinner than its long side over this
SMALLEST_SIZE = 6  # working pixels
BEND_WEIGHT = 1.0  # extra weight of a point for each radian of bend: straight edges are everywhere

# Columns of `Outline.table`. The tangent has length 1, and the importance a mean of 1.
POINT_X, POINT_Y, TANGENT_X, TANGENT_Y, IMPORTANCE, BEND, SPACING = range(7)


@dataclass(frozen=True, slots=True)
class Outline:
    """Points are about the middle of the drawing's box, in units of its size."""

    strokes: list[Floats]  # each (n, 2)
    table: Floats  # (n, 7): a row for each point
    follows: Mask  # (n,): it is on the same stroke as the point before
    silhouette: Floats  # (side, side): signed distance inward
    extent: Floats  # (2,): the box's width and height
    centre: Floats  # (2,): the box's middle in the query's working pixels
    size: float  # in the query's working pixels: the geometric mean of the box's sides

    @property
    def points(self) -> Floats:
        return self.table[:, POINT_X : POINT_Y + 1]

    @property
    def tangents(self) -> Floats:
        return self.table[:, TANGENT_X : TANGENT_Y + 1]

    @property
    def window(self) -> Floats:
        """(2,): the extent, but never too thin."""
        return np.maximum(self.extent, self.extent.max() / THINNEST)

    @property
    def weights(self) -> Floats:
        """Each point's importance, scaled so that the sum is 1."""
        return self.table[:, IMPORTANCE] / np.float32(len(self.table))

    def segments(self, side: float, tolerance: float) -> Segments:
        """The strokes as contour segments, drawn with this size."""
        points: Ints = np.rint(np.concatenate(self.strokes) * side).astype(np.int32)
        starts = offsets([len(stroke) for stroke in self.strokes]).astype(np.int32)
        pieces = split_chains(points, starts, tolerance)
        return Segments.plain(
            points[pieces[:, [FIRST, LAST]]].astype(np.float32), pieces[:, ON_CHAIN].copy()
        )


def make_outline(strokes: list[Floats]) -> Outline | None:
    """The outline of a drawing's strokes, or None if they hold no line at all."""
    strokes = [stroke for stroke in strokes if len(stroke) > 1]
    if not strokes:
        return None
    box = bounds(np.concatenate(strokes))
    extent, centre = box[2:] - box[:2], (box[2:] + box[:2]) / 2
    size = float(np.sqrt(extent.max() * max(extent.min(), extent.max() / THINNEST)))
    if size < SMALLEST_SIZE:
        return None
    strokes = [(stroke - centre) / np.float32(size) for stroke in strokes]
    longest = best_first(np.array([_length(stroke) for stroke in strokes]), MOST_STROKES)
    strokes = _joined([strokes[i] for i in longest])
    strokes = [stroke for stroke in strokes if _length(stroke) >= SHORTEST_STROKE]
    if not strokes:
        return None
    length = sum(map(_length, strokes))
    spacing = length / np.clip(length / PITCH, *POINTS)
    resampled = [
        resample(stroke, max(round(_length(stroke) / spacing), 1) + 1)[0] for stroke in strokes
    ]
    points = np.concatenate([(line[1:] + line[:-1]) / 2 for line in resampled])
    tangents = unit_rows(np.concatenate([np.diff(line, axis=0) for line in resampled]))
    follows = np.concatenate([np.arange(len(line) - 1) > 0 for line in resampled])
    bends = np.arccos((tangents * np.roll(tangents, 1, axis=0)).sum(axis=1).clip(-1, 1)) * follows
    weights = 1 + BEND_WEIGHT * np.convolve(np.minimum(bends, 1), [0.25, 0.5, 0.25])[1:-1]
    columns = [points, tangents, weights / weights.mean(), bends, np.full(len(points), spacing)]
    table = np.column_stack(columns).astype(np.float32)
    return Outline(strokes, table, follows, _silhouette(strokes), extent / size, centre, size)


def _length(stroke: Floats) -> float:
    return resample(stroke, 2)[1]


def _joined(strokes: list[Floats]) -> list[Floats]:
    """Grow each stroke, longest first, by the strokes that carry on from its ends."""
    waiting, joined = list(strokes), []
    while waiting:
        stroke = waiting.pop(0)
        for _ in range(2):
            while waiting:
                tips = np.array([[other[0], other[-1]] for other in waiting])
                gaps = np.linalg.norm(tips - stroke[-1], axis=2)
                which, end = np.unravel_index(gaps.argmin(), gaps.shape)
                if gaps.min() > min(JOIN_GAP, np.linalg.norm(stroke[0] - stroke[-1])):
                    break
                stroke = np.concatenate([stroke, waiting.pop(which)[:: -1 if end else 1]])
            stroke = stroke[::-1]
        joined.append(np.ascontiguousarray(stroke))
    return joined


def _silhouette(strokes: list[Floats]) -> Floats:
    """Signed distance into the drawn shape, in units of size, on a square grid about its middle."""
    middle = 2 * SILHOUETTE_ZOOM
    lines = [np.rint(stroke * SILHOUETTE_ZOOM + middle).astype(np.int32) for stroke in strokes]
    thin = cv2.polylines(np.zeros((2 * middle, 2 * middle), np.uint8), lines, False, 1)
    # An outline left open, such as a neck without a base, is closed by joining its ends.
    sheet = cv2.polylines(thin.copy(), lines[:1], True, 1)
    sheet = cv2.dilate(sheet, square(3))
    cv2.floodFill(sheet, None, (0, 0), 2)
    shape = cv2.erode((sheet != 2).astype(np.uint8), square(3)) | thin
    inward, outward = (cv2.distanceTransform(part, cv2.DIST_L2, 3) for part in (shape, 1 - shape))
    return np.asarray((inward - shape - outward) / SILHOUETTE_ZOOM, np.float32)
