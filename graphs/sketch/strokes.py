"""Pictures of drawings to strokes: whatever the sheet, the ink and the pen."""

import cv2
import numpy as np

from graphs.arrays import Bytes, Floats, square
from graphs.contours.tracing import trace_chains
from graphs.regions.skeleton import medial_axes
from graphs.sketch.ink import ink_depth, ink_mask

PEN_RADIUS = 0.045  # of the drawing's size: ink thicker than this is a filled shape
SPECK = 0.035  # of the largest blob of ink: one that spans less is dirt
SMALLEST = 0.06  # of the sheet: a smaller drawing is a dot
PINHOLE = 0.015  # of the drawing's size: a narrower hole in the ink is filled
SMALL_PART_WIDTH = 0.02  # of the size: beside a filled shape, a stubby blob this thick is one too,
SMALL_PART_LENGTH = 8  # ... if it is no longer than this many widths
SMALLEST_CUTOUT = 0.04  # of the largest piece of an object that is cut out of a photo
CUTTING_SIDE = 160  # pixels at which an object is cut out of a photo


def object_outline(rgb: Bytes, box: Floats) -> list[Floats]:
    """The outline of the thing in a box of a photo, cut from its surroundings by GrabCut."""
    zoom = max(rgb.shape) / CUTTING_SIDE
    size = np.maximum(np.rint(np.array(rgb.shape[1::-1]) / zoom).astype(int), 8)
    small = cv2.resize(rgb, (int(size[0]), int(size[1])), interpolation=cv2.INTER_AREA)
    low, high = np.rint(box.reshape(2, 2) / zoom).astype(int).clip(2, size - 2)
    labels = np.full(small.shape[:2], cv2.GC_BGD, np.uint8)
    labels[low[1] : high[1] + 1, low[0] : high[0] + 1] = cv2.GC_PR_FGD
    cv2.setRNGSeed(0)
    cv2.grabCut(
        small, labels, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 4, cv2.GC_INIT_WITH_MASK
    )
    thing = cv2.resize((labels == cv2.GC_PR_FGD).astype(np.float32), rgb.shape[1::-1])
    thing = (cv2.GaussianBlur(thing, (0, 0), zoom) > 0.5).astype(np.uint8)
    borders, _ = cv2.findContours(thing, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    areas = [cv2.contourArea(border) for border in borders]
    large = [
        border
        for border, area in zip(borders, areas, strict=True)
        if area > SMALLEST_CUTOUT * max(areas)
    ]
    return [_closed(border) for border in large]


def _closed(border: cv2.typing.MatLike) -> Floats:
    return np.concatenate([border[:, 0], border[:1, 0]]).astype(np.float32)


def find_strokes(rgb: Bytes) -> list[Floats]:
    """Centre lines of pen strokes and outlines of filled shapes, each as (n, 2) points."""
    ink = np.pad(ink_mask(ink_depth(rgb)), 4).astype(np.uint8)
    ink = np.asarray(cv2.morphologyEx(ink, cv2.MORPH_CLOSE, square(3)))
    count, blobs, boxes, _ = cv2.connectedComponentsWithStats(ink)
    spans = boxes[:, 2:4].max(axis=1) * (np.arange(count) > 0)
    real = spans > max(SPECK * spans.max(), 4)
    if not real.any():
        return []
    ink = real[blobs].astype(np.uint8)
    size = max(cv2.boundingRect(ink)[2:])
    if size < SMALLEST * max(rgb.shape):
        return []
    ink = _without_pinholes(ink, (PINHOLE * size) ** 2)
    filled = _filled(ink, size)
    borders, _ = cv2.findContours(filled, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    strokes = [_closed(border) for border in borders]
    points, starts = trace_chains(medial_axes(ink - filled)[0], 3)
    strokes += np.split(points.astype(np.float32), starts[1:-1]) if len(points) else []
    return [_smoothed(stroke - 4) for stroke in strokes if len(stroke) > 2]


def _without_pinholes(ink: Bytes, area: float) -> Bytes:
    _, holes, stats, _ = cv2.connectedComponentsWithStats(1 - ink, connectivity=4)
    return np.asarray(ink | (stats[:, cv2.CC_STAT_AREA] < area)[holes], np.uint8)


def _filled(ink: Bytes, size: int) -> Bytes:
    """The blobs of ink that are shapes to be outlined and not lines to be followed."""
    count, blobs = cv2.connectedComponents(ink)
    radius = cv2.distanceTransform(ink, cv2.DIST_L2, 3)
    area = np.bincount(blobs.ravel(), minlength=count)
    # A stroke's mean distance from its edge is a quarter of its width.
    width = 4 * np.bincount(blobs.ravel(), radius.ravel(), count) / area
    solid = width > 2 * PEN_RADIUS * size
    if solid.any():  # a logo's small parts are filled too
        solid |= (area < SMALL_PART_LENGTH * width**2) & (width > SMALL_PART_WIDTH * size)
    return np.asarray(solid[blobs] * ink, np.uint8)


def _smoothed(stroke: Floats) -> Floats:
    smooth = np.asarray(cv2.blur(stroke, (1, 5), borderType=cv2.BORDER_REPLICATE))
    smooth[[0, -1]] = stroke[[0, -1]]
    return smooth
