"""Pixels at their working size, and the way back to the original's coordinates."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from graphs.arrays import Bytes, Floats
from graphs.frame import working_size
from graphs.geometry import chained, inverse, transformed
from graphs.scene import AXIS_POINTS, SceneGraph


def resized(pixels: Bytes, size: tuple[int, int]) -> Bytes:
    """Resample to (width, height) without aliasing."""
    while pixels.shape[1] >= 2 * size[0] and pixels.shape[0] >= 2 * size[1]:
        half = (pixels.shape[1] // 2, pixels.shape[0] // 2)
        pixels = np.asarray(cv2.resize(pixels, half, interpolation=cv2.INTER_AREA))
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR))


def to_lab(rgb: Bytes) -> Bytes:
    """(h, w, 3) RGB to OpenCV's 8-bit Lab."""
    return np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab))


def to_original(box: Sequence[float], size: Sequence[int]) -> Floats:
    """(3, 3): the map from working pixels of this size to the original's box that they show."""
    zoom_x, zoom_y = (box[2] - box[0]) / size[0], (box[3] - box[1]) / size[1]
    rows = [[zoom_x, 0, box[0] + zoom_x / 2], [0, zoom_y, box[1] + zoom_y / 2], [0, 0, 1]]
    return np.array(rows, np.float32)


def segment_columns(graph: SceneGraph, size: Sequence[int]) -> dict[str, NDArray[Any]]:
    """What users are shown of each segment, in the pixels of an original of this size."""
    segments = graph.segments
    ends = transformed(segments.ends, to_original((0, 0, *size), graph.size))
    tips = ends.reshape(-1, 4).astype(float).round(1).T
    return {
        **dict(zip(("x0", "y0", "x1", "y1"), tips, strict=True)),
        "strength": segments.strength.astype(float).round(4),
        "contrast": segments.contrast.astype(float).round(4),
        "chain": segments.chain,
        "level": segments.level,
    }


def region_columns(graph: SceneGraph, size: Sequence[int]) -> dict[str, NDArray[Any]]:
    """What users are shown of each region, unrounded, in the pixels of an original of this size.

    The axis is (n, 2 * AXIS_POINTS).
    """
    regions, zoom = graph.regions, max(size) / max(graph.size)
    axis = transformed(regions.axis, to_original((0, 0, *size), graph.size))
    x, y = (regions.centre * size).T
    return {
        "x": x,
        "y": y,
        "hue": np.degrees(regions.hue.astype(float)),
        "saturation": regions.saturation.astype(float),
        "length": regions.length.astype(float) * zoom,
        "width": regions.width.astype(float) * zoom,
        "axis": axis.reshape(len(regions), 2 * AXIS_POINTS),
    }


def from_working(size: Sequence[int]) -> Floats:
    """(3, 3): the map from working pixels to a whole original of this size."""
    return to_original((0, 0, *size), working_size(*size))


def between_originals(transform: Floats, one: Sequence[int], other: Sequence[int]) -> Floats:
    """(2, 3): a map between working pixels, as one between originals of these sizes."""
    return chained(chained(inverse(from_working(one)), transform), from_working(other)[:2])
