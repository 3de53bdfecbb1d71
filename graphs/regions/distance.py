"""Comparing curvilinear regions: equation 7 of the regions paper, and forms that follow it."""

from typing import cast

import numpy as np

from graphs.arrays import Floats, unit_rows
from graphs.compiled import kernel
from graphs.scene import CURVATURE_POINTS, Regions

# Equation 7's alphas and the pairing threshold, from `fitting/regions.py`.
POSITION_WEIGHT = 1.0
COLOUR_WEIGHT = 3.0
SHAPE_WEIGHT = 0.5
PAIRING_THRESHOLD = 1.3
DESCRIPTOR_SIZE = 4 + CURVATURE_POINTS
COLOUR_TRAIT, SLENDER_TRAIT, STRAIGHT_TRAIT = 3.0, 0.5, 2.0  # their weights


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
    return traits_of(regions.hue, regions.saturation, regions.axis, regions.length, regions.width)


@kernel
def traits_of(
    hue: Floats, saturation: Floats, axis: Floats, length: Floats, width: Floats
) -> Floats:
    traits = np.empty((len(hue), 4), np.float32)
    for i in range(len(hue)):
        span = np.hypot(axis[i, -1, 0] - axis[i, 0, 0], axis[i, -1, 1] - axis[i, 0, 1]) + width[i]
        traits[i, 0] = COLOUR_TRAIT * saturation[i] * np.cos(hue[i])
        traits[i, 1] = COLOUR_TRAIT * saturation[i] * np.sin(hue[i])
        traits[i, 2] = SLENDER_TRAIT * np.log(length[i] / max(width[i], 1))
        traits[i, 3] = STRAIGHT_TRAIT * span / length[i]
    return traits
