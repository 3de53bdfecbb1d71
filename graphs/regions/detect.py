"""Pixels to curvilinear regions (Pérez-Lorenzo et al.): segment, thin, test, describe."""

from functools import cache
from itertools import pairwise
from typing import cast

import cv2
import numpy as np

from graphs.arrays import Bytes, Floats, best_first, offsets
from graphs.contours.tracing import trace_chains
from graphs.polylines import resample
from graphs.regions.curvature import curvature_functions
from graphs.regions.ribbons import LEAST_RATIO, LEFT, RIGHT, SHORTEST, find_ribbons, link_ribbons
from graphs.regions.segmentation import Segmentation, segment
from graphs.regions.skeleton import medial_axes
from graphs.scene import AXIS_POINTS, Regions
from graphs.working import resized, to_lab

SCALE = 0.4  # of the working size: larger finds thinner things, more slowly
MOST_REGIONS = 24  # kept for each picture; each takes about 160 bytes
SMALLEST_AREA = 1.5 * SHORTEST  # pixels
BESIDE = 1.5  # pixels past a border at which the surroundings are sampled
BORDER_DEGREE = 7  # of the polynomial that a long border is smoothed to: higher follows more bends
FAINTEST = 2.0  # Lab distance by which a region must stand out from its two sides


def find_regions(rgb: Bytes) -> Regions:
    """The most distinct curvilinear regions of RGB pixels at their working size."""
    size = np.array(rgb.shape[1::-1])
    small = np.maximum(np.rint(size * SCALE).astype(int), 1)
    pixels = resized(rgb, (int(small[0]), int(small[1])))
    lab = to_lab(pixels)
    ribbons = _most_distinct(_ribbons(segment(lab)), lab)
    if not ribbons:
        return Regions.none()
    return _describe(ribbons, pixels, (size / small).astype(np.float32))


def _ribbons(areas: Segmentation) -> list[Floats]:
    """Cross-sections of each curvilinear stretch, in the segmented picture's pixels."""
    # Touching areas need only differ in value, and a byte a pixel is quicker than a label.
    large = areas.areas >= SMALLEST_AREA
    ink = ((np.cumsum(large) % 255 + 1) * large).astype(np.uint8)
    inks = np.pad(ink.take(areas.labels), 2)
    axes, distance = medial_axes(inks)
    points, starts = trace_chains(axes, SHORTEST // 2)
    sections, stretches = find_ribbons(inks, distance, points, starts)
    sections[:, :2] -= 2
    x, y = (points[stretches[:, 0]] - 2).T
    return link_ribbons(sections, stretches, areas.labels[y, x])


def _most_distinct(ribbons: list[Floats], lab: Bytes) -> list[Floats]:
    """The long ribbons that differ most from both sides. A blurred edge lies between its sides."""
    if not ribbons:
        return []
    counts = np.array([len(ribbon) for ribbon in ribbons])
    firsts, sections = offsets(counts)[:-1], np.concatenate(ribbons)
    middle = _sample(lab, sections[:, :2])
    left, right = (_sample(lab, border) for border in _borders(sections, BESIDE))
    detour = _norms(middle - left) + _norms(middle - right) - _norms(left - right)
    distinct = np.add.reduceat(detour, firsts) / (2 * counts)
    width = np.add.reduceat(sections[:, LEFT] + sections[:, RIGHT], firsts) / counts
    passing = (distinct >= FAINTEST) & (counts >= LEAST_RATIO * width)
    saliency = passing * counts * np.sqrt(distinct.clip(0) * np.sqrt(width.clip(0)))
    return [ribbons[i] for i in best_first(saliency, min(MOST_REGIONS, int(passing.sum())))]


def _describe(ribbons: list[Floats], rgb: Bytes, zoom: Floats) -> Regions:
    counts = np.array([len(ribbon) for ribbon in ribbons])
    starts, sections = offsets(counts), np.concatenate(ribbons)
    spans = [slice(first, stop) for first, stop in pairwise(starts.tolist())]
    both = np.hstack(_borders(sections, 0))
    smooth = [_smoothed(both[at]) for at in spans]
    borders = [part for two in smooth for part in (two[:, :2], two[::-1, 2:], two[:1, :2])]
    curvature, centres = curvature_functions(np.concatenate(borders), offsets(2 * counts + 1))
    colours = np.add.reduceat(_sample(rgb, sections[:, :2]), starts[:-1]) / counts[:, None]
    hsv = cv2.cvtColor(colours.astype(np.float32)[None] / 255, cv2.COLOR_RGB2HSV)[0]
    points = (sections[:, :2] + np.float32(0.5)) * zoom - np.float32(0.5)
    axes, lengths = zip(*(resample(points[at], AXIS_POINTS) for at in spans), strict=True)
    widths = np.add.reduceat(sections[:, LEFT] + sections[:, RIGHT], starts[:-1]) / counts
    widths = (widths * zoom.mean()).astype(np.float32)
    return Regions(
        centre=((centres + 0.5) / rgb.shape[1::-1]).astype(np.float32),
        hue=np.radians(hsv[:, 0]),
        saturation=hsv[:, 1],
        curvature=curvature,
        axis=np.rint(axes),
        length=np.array(lengths, np.float32) + widths,  # an axis stops half a width from each end
        width=widths,
    )


def _smoothed(borders: Floats) -> Floats:
    """Borders smoothed to polynomials, since normalising a thin region magnifies pixel steps."""
    basis = _polynomials(len(borders))
    return basis @ (basis.T @ borders)


@cache
def _polynomials(count: int) -> Floats:
    """(count, terms): an orthonormal basis of polynomials."""
    powers = np.vander(np.linspace(-1, 1, count), min(2 + count // 10, BORDER_DEGREE + 1))
    return np.linalg.qr(powers)[0].astype(np.float32)


def _borders(sections: Floats, margin: float) -> tuple[Floats, Floats]:
    axis, normal = sections[:, :2], sections[:, 2:4]
    left, right = sections[:, LEFT, None] + margin, sections[:, RIGHT, None] + margin
    return axis + normal * left, axis - normal * right


def _sample(pixels: Bytes, points: Floats) -> Floats:
    x, y = (points + 0.5).astype(np.int32).T
    width = pixels.shape[1]
    places = y * width + np.minimum(np.maximum(x, 0), width - 1)
    return pixels.reshape(-1, 3).take(places, axis=0, mode="clip").astype(np.float32)


def _norms(vectors: Floats) -> Floats:
    return cast(Floats, np.sqrt(np.einsum("ij,ij->i", vectors, vectors)))
