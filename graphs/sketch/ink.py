"""Telling ink from the sheet that it is on."""

import cv2
import numpy as np

from graphs.arrays import Bytes, Floats, Mask, square

SHEET_RANGE = 24  # grey levels: colours this near the sheet's, and steps this small, are sheet
FAINTEST_INK = 8  # grey levels from a clean sheet
GRAIN_WEIGHT = 6  # ... which rises by this many times the sheet's grain, up to SHEET_RANGE
SURVEY_SIDE = 64  # pixels at which the sheet's colour and shading are estimated
CORNER_SHARE = 0.1  # of the frame that must have the corners' colour, for it to be the sheet's
NEAR_BLUR, FAR_BLUR = 1.5, 10  # survey pixels over which shading is followed, and carried under ink
FAR_WEIGHT, PLAIN_WEIGHT = 0.01, 1e-5  # of the far shading and of one flat colour, against the near
FIRM_PERCENTILE = 80  # of the ink's depths: what a firm line has
FIRM_ENOUGH = 0.35  # of that: a blob of ink must be this deep somewhere,
FAINT_PART = 0.22  # ... and may be this faint elsewhere,
FAINT_FLOOR = 0.7  # ... but never under this share of the faintest ink


def ink_depth(rgb: Bytes) -> Floats:
    """How far each pixel's colour is from the sheet's, allowing for uneven light."""
    small = cv2.resize(rgb, (SURVEY_SIDE, SURVEY_SIDE), interpolation=cv2.INTER_NEAREST)
    shading = _shading(np.asarray(small), _sheet_colour(small.astype(np.float32)))
    return brightest(cv2.absdiff(rgb, cv2.resize(shading, rgb.shape[1::-1]))).astype(np.float32)


def brightest(pixels: cv2.typing.MatLike) -> Bytes:
    """Each pixel's largest channel. numpy takes thirty times as long along that axis."""
    red, green, blue = cv2.split(pixels)
    return np.asarray(np.maximum(np.maximum(red, green), blue))


def _sheet_colour(small: Floats) -> Floats:
    sides = [small[:2], small[-2:], small[:, :2].swapaxes(0, 1), small[:, -2:].swapaxes(0, 1)]
    rim = np.median(np.concatenate(sides).reshape(-1, 3), axis=0)
    # A filled shape may touch every side of a tight crop, but seldom the corners.
    corner = np.median(small[[0, 0, -1, -1], [0, -1, 0, -1]], axis=0)
    common = (np.abs(small - corner).max(axis=2) < SHEET_RANGE).mean() > CORNER_SHARE
    return corner if common and np.abs(corner - rim).max() > 3 * SHEET_RANGE else rim


def _shading(small: Bytes, colour: Floats) -> Bytes:
    """The sheet's colour at each pixel, under uneven light.

    Shading is smooth and ink is not, so the sheet is what its colour reaches without a step.
    """
    local = cv2.medianBlur(small, 5)
    steps = cv2.morphologyEx(local, cv2.MORPH_GRADIENT, square(3)).max(axis=2)
    _, patches = cv2.connectedComponents((steps < SHEET_RANGE).astype(np.uint8), connectivity=4)
    like = np.abs(local - colour).max(axis=2) < SHEET_RANGE
    known = (np.isin(patches, patches[like]) & (patches > 0)).astype(np.float32)
    near, far, weight, reach = (
        cv2.GaussianBlur(plane, (0, 0), blur)
        for plane in (local * known[..., None], known)
        for blur in (NEAR_BLUR, FAR_BLUR)
    )
    total = (weight + FAR_WEIGHT * reach + PLAIN_WEIGHT)[..., None]
    return np.rint((near + FAR_WEIGHT * far + PLAIN_WEIGHT * colour) / total).astype(np.uint8)


def ink_mask(depth: Floats) -> Mask:
    """The pixels that are ink, with the faint parts of a pencil line that join onto firm ones."""
    faintest = min(FAINTEST_INK + GRAIN_WEIGHT * float(np.median(depth[::5, ::5])), SHEET_RANGE)
    inked = depth[depth > faintest]
    if not inked.size:
        return np.zeros(depth.shape, np.bool_)
    firm = float(np.percentile(inked, FIRM_PERCENTILE))
    count, blobs = cv2.connectedComponents(
        (depth > max(FAINT_PART * firm, FAINT_FLOOR * faintest)).astype(np.uint8)
    )
    kept = np.bincount(blobs[depth >= max(FIRM_ENOUGH * firm, faintest)], minlength=count) > 0
    return np.asarray(kept[blobs], np.bool_)


def ink_bounds(rgb: Bytes) -> Floats | None:
    """The box around all the ink, or None if there is none."""
    x, y, width, height = cv2.boundingRect(ink_mask(ink_depth(rgb)).astype(np.uint8))
    return np.array([x, y, x + width, y + height], np.float32) if width else None
