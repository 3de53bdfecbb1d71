"""Comparing curvilinear regions: equation 7 of the regions paper, and forms that follow it."""

from typing import cast

import numpy as np

from graphs.arrays import Floats, unit_rows
from graphs.scene import CURVATURE_POINTS, Regions

# Equation 7's alphas and the pairing threshold, from `benchmarks/fit_regions.py`.
POSITION_WEIGHT = 1.0
COLOUR_WEIGHT = 3.0
SHAPE_WEIGHT = 0.5
PAIRING_THRESHOLD = 1.3
DESCRIPTOR_SIZE = 4 + CURVATURE_POINTS
TRAIT_WEIGHTS = (3, 3, 0.5, 2)  # of the two colour coordinates, slenderness and straightness


def colour_points(regions: Regions) -> Floats:
    """(n, 2): hue and saturation as a point in a disc, where distance is equation 7's."""
    return np.column_stack([np.cos(regions.hue), np.sin(regions.hue)]) * regions.saturation[:, None]


def distance_terms(one: Regions, other: Regions) -> Floats:
    """(3, len(one), len(other)): the position, colour and shape terms of equation 7.

    The shape term is one minus the greatest normalised circular correlation.
    """
    products = _spectra(one)[:, None] * _spectra(other).conj()
    shape = 1 - np.fft.irfft(products, CURVATURE_POINTS).max(axis=-1)
    position = np.linalg.norm(one.centre[:, None] - other.centre, axis=-1)
    colour = np.linalg.norm(colour_points(one)[:, None] - colour_points(other), axis=-1)
    return np.array([position, colour, shape.clip(0)], np.float32)


def distances(one: Regions, other: Regions) -> Floats:
    """Equation 7 between every region of `one` and every region of `other`."""
    position, colour, shape = distance_terms(one, other)
    return cast(Floats, POSITION_WEIGHT * position + COLOUR_WEIGHT * colour + SHAPE_WEIGHT * shape)


def index_form(regions: Regions) -> Floats:
    """(n, 260): a form of the records in which Euclidean distance follows equation 7.

    Hue and saturation become a point in a disc. The curvature function loses its phases, so
    that its starting point does not matter.
    """
    shape = np.fft.irfft(np.abs(_spectra(regions)), CURVATURE_POINTS)
    parts = [POSITION_WEIGHT * regions.centre, COLOUR_WEIGHT * colour_points(regions)]
    return np.column_stack([*parts, 0.5 * SHAPE_WEIGHT * shape]).astype(np.float32)


def _spectra(regions: Regions) -> np.ndarray[tuple[int, ...], np.dtype[np.complex64]]:
    curvature = regions.curvature.astype(np.float32)
    centred = unit_rows(curvature - curvature.mean(axis=1, keepdims=True))
    return np.fft.rfft(centred).astype(np.complex64)


def region_traits(regions: Regions) -> Floats:
    """(n, 4): what stays the same from view to view: colour, slenderness and straightness."""
    span = np.hypot(*(regions.axis[:, -1] - regions.axis[:, 0]).T) + regions.width
    slender = np.log(regions.length / np.maximum(regions.width, 1))
    traits = np.column_stack([colour_points(regions), slender, span / regions.length])
    return traits * np.array(TRAIT_WEIGHTS, np.float32)
