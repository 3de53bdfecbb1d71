"""Telling a drawing from a photo."""

import cv2
import numpy as np

from graphs.arrays import Bytes, Floats, Mask, square
from graphs.sketch.ink import SHEET_RANGE, brightest, ink_depth, ink_mask

SMOOTH_STEP = 10  # grey levels between pixels eight apart, under which the picture is smooth there
LEAST_SMOOTH = 0.5  # share of a drawing that is smooth; most photos fail this quick test
MOST_COVERED = 0.9  # share of the frame that may be ink or beside it
CLEAN_DEPTH = 0.6 * SHEET_RANGE  # how far a clean pixel may be from the sheet's colour
LEAST_CLEAN = 0.93  # share of the pixels away from ink that must be clean
MOST_INK = 22.0  # length of all lines, by the drawing's size, past which it is a page or a diagram
MOST_BLOBS = 60  # separate blobs of ink, likewise
SHORTEST_BORDER = 0.04  # of the size: a shorter border is not counted
CRISP_STEP = 0.6  # of the ink's depth: an edge that falls less within two pixels is soft
MOST_SOFT = 0.5  # share of the ink's edge that may be soft
LEAST_CORE = 0.15  # share of the ink that is far from its edge, from which it is a filled shape
FLAT_RIPPLE = 3  # grey levels by which a flat colour may vary
FLAT_INK = 0.65  # share of a filled shape that must be of flat colour
PLAIN_RANGE = 4  # grey levels by which a drawn, not photographed, sheet may vary,
LEAST_PLAIN = 0.9  # ... over this share of it
PLAIN_RIM, SHADED_RIM = 0.3, 0.01  # share of the frame's rim that may be ink, on each kind of sheet
LEAST_BARE = 0.7  # share of line art that is exactly the sheet's colour
MOST_STAIN = 0.06  # by which the colour of a photographed sheet may vary, apart from its shading
TINT_DAMPING = 30  # grey levels that keep a dark pixel's tint from being all noise
DEEPEST_SHADE, DARKEST_SHEET = 0.4, 25  # of the sheet's lightest part, and in grey levels


def is_drawing(rgb: Bytes) -> bool:
    """Whether a picture is a few lines or flat shapes on a plain sheet, and not a photo or text."""
    coarse = np.ascontiguousarray(rgb[::8, ::8, 1])
    steps = cv2.morphologyEx(coarse, cv2.MORPH_GRADIENT, square(2))
    if (steps < SMOOTH_STEP).mean() < LEAST_SMOOTH:
        return False
    depth = ink_depth(rgb)
    ink = ink_mask(depth).astype(np.uint8)
    if not ink.any():
        return True
    around = cv2.dilate(ink, square(5)) > 0
    if around.mean() > MOST_COVERED or (depth[~around] < CLEAN_DEPTH).mean() < LEAST_CLEAN:
        return False
    return (
        _is_sheet(rgb, ink, around)
        and _is_sparse(ink)
        and _soft_share(depth, ink) <= MOST_SOFT
        and _is_lines_or_flat(rgb, ink)
    )


def is_line_art(rgb: Bytes) -> bool:
    """Whether a drawing is thin lines on one exact colour, as no photo is."""
    sample = rgb[::3, ::3].reshape(-1, 3).astype(np.int16)
    bare = np.abs(sample - np.median(sample, axis=0)).max(axis=1) <= 1
    ink = ink_mask(ink_depth(rgb)).astype(np.uint8)
    return bool(
        bare.mean() > LEAST_BARE and cv2.erode(ink, square(15)).sum() < LEAST_CORE * ink.sum()
    )


def _is_sheet(rgb: Bytes, ink: Bytes, around: Mask) -> bool:
    """Whether the background is a sheet: one flat colour, or shaded with no ink at the frame."""
    ground = rgb[::3, ::3][~around[::3, ::3]].astype(np.float32)
    if not len(ground):
        return False
    rim = np.concatenate([ink[0], ink[-1], ink[:, 0], ink[:, -1]]).mean()
    if (np.abs(ground - np.median(ground, axis=0)).max(axis=1) <= PLAIN_RANGE).mean() > LEAST_PLAIN:
        return bool(rim < PLAIN_RIM)
    light = ground.mean(axis=1)
    tints = ground / (light[:, None] + TINT_DAMPING)
    stained = np.percentile(np.abs(tints - np.median(tints, axis=0)).max(axis=1), 95)
    darkest, lightest = np.percentile(light, [5, 95])
    lit = darkest > max(DEEPEST_SHADE * lightest, DARKEST_SHEET)
    return bool(rim < SHADED_RIM and stained < MOST_STAIN and lit)


def _is_sparse(ink: Bytes) -> bool:
    """Whether the ink is sparse enough for a drawing. A line has two borders, so limits double."""
    borders, _ = cv2.findContours(ink, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    size, lengths = max(cv2.boundingRect(ink)[2:]), np.array([len(border) for border in borders])
    counted = (lengths > SHORTEST_BORDER * size).sum()
    return bool(lengths.sum() <= 2 * MOST_INK * size and counted <= 2 * MOST_BLOBS)


def _soft_share(depth: Floats, ink: Bytes) -> float:
    """The share of the ink's edge that fades out, as a shadow does and a pen does not."""
    edge = (ink - cv2.erode(ink, square(3))) > 0
    fall, peak = (
        cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, square(5)),
        cv2.dilate(depth, square(5)),
    )
    return float((fall[edge] < CRISP_STEP * peak[edge]).mean()) if edge.any() else 1.0


def _is_lines_or_flat(rgb: Bytes, ink: Bytes) -> bool:
    core = cv2.erode(ink, square(7)) > 0
    if core.sum() < LEAST_CORE * ink.sum():
        return True
    ripple = brightest(cv2.morphologyEx(cv2.medianBlur(rgb, 3), cv2.MORPH_GRADIENT, square(5)))
    return bool((ripple[core] <= FLAT_RIPPLE).mean() > FLAT_INK)
