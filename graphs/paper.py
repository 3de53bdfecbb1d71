"""Telling ink from paper, and a drawing from a photo."""

import cv2
import numpy as np

from graphs.arrays import Bytes, Floats, Mask

PAPER_RANGE = 24  # grey levels: colours this near the paper's, and steps this small, are paper
FAINTEST_INK = 8  # grey levels from clean paper; grain raises it, up to PAPER_RANGE
MOST_INK = 22.0  # length of all lines, by the drawing's size, past which it is a page or a diagram
MOST_MARKS = 40  # separate marks, likewise
LEAST_PAPER = 0.93  # share of the pixels away from ink that must look like the paper
FLAT_INK = 0.65  # share of a filled shape that must be of flat colour
MOST_STAIN = 0.06  # by which the colour of photographed paper may vary, apart from its shading
LEAST_RULES = 8  # long straight lines, for ruled paper
LEAST_SHEET = 0.3  # of the frame, for a sheet on a desk


def ink_depth(rgb: Bytes) -> Floats:
    """How far each pixel's colour is from the paper's, allowing for uneven light."""
    height, width = rgb.shape[:2]
    small = cv2.resize(rgb, (64, 64), interpolation=cv2.INTER_NEAREST).astype(np.float32)
    rim = np.concatenate(
        [small[:2], small[-2:], small[:, :2].swapaxes(0, 1), small[:, -2:].swapaxes(0, 1)]
    )
    paper = np.median(rim.reshape(-1, 3), axis=0)
    # A filled shape may touch every side of a tight crop, but seldom the corners.
    corner = np.median(small[[0, 0, -1, -1], [0, -1, 0, -1]], axis=0)
    if (np.abs(small - corner).max(axis=2) < PAPER_RANGE).mean() > 0.1:
        paper = corner if np.abs(corner - paper).max() > 3 * PAPER_RANGE else paper
    # Shading is smooth and ink is not: paper is what is reached from that colour without a step.
    local = cv2.medianBlur(small.astype(np.uint8), 5)
    steps = cv2.morphologyEx(local, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).max(axis=2)
    _, patches = cv2.connectedComponents((steps < PAPER_RANGE).astype(np.uint8), connectivity=4)
    like = np.abs(local - paper).max(axis=2) < PAPER_RANGE
    known = (np.isin(patches, patches[like]) & (patches > 0)).astype(np.float32)
    near, weight = (
        cv2.GaussianBlur(plane, (0, 0), 1.5) for plane in (local * known[..., None], known)
    )
    far, reach = (
        cv2.GaussianBlur(plane, (0, 0), 10) for plane in (local * known[..., None], known)
    )
    field = (near + 0.01 * far + 1e-5 * paper) / (weight + 0.01 * reach + 1e-5)[..., None]
    difference = cv2.absdiff(rgb, cv2.resize(np.rint(field).astype(np.uint8), (width, height)))
    red, green, blue = cv2.split(difference)
    return np.maximum(np.maximum(red, green), blue).astype(np.float32)


def ink_mask(depth: Floats) -> Mask:
    """Marks, with the faint parts of a pencil line that join onto firm ones."""
    faintest = min(FAINTEST_INK + 6 * float(np.median(depth[::5, ::5])), PAPER_RANGE)
    marked = depth[depth > faintest]
    if not marked.size:
        return np.zeros(depth.shape, np.bool_)
    firm = float(np.percentile(marked, 80))
    count, marks = cv2.connectedComponents(
        (depth > max(0.22 * firm, 0.7 * faintest)).astype(np.uint8)
    )
    kept = np.bincount(marks[depth >= max(0.35 * firm, faintest)], minlength=count) > 0
    return np.asarray(kept[marks], np.bool_)


def ink_bounds(rgb: Bytes) -> Floats | None:
    """The box about all marks."""
    x, y, width, height = cv2.boundingRect(ink_mask(ink_depth(rgb)).astype(np.uint8))
    return np.array([x, y, x + width, y + height], np.float32) if width else None


def is_drawing(rgb: Bytes) -> bool:
    """A few lines or flat shapes on plain paper: not a photographed thing, nor text."""
    coarse = np.ascontiguousarray(rgb[::8, ::8, 1])
    if (cv2.morphologyEx(coarse, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) < 10).mean() < 0.5:
        return False  # most photos end here
    depth = ink_depth(rgb)
    ink = ink_mask(depth).astype(np.uint8)
    if not ink.any():
        return True
    box = np.ones((5, 5), np.uint8)
    around, within = cv2.dilate(ink, box) > 0, cv2.erode(ink, box)
    if around.mean() > 0.9 or (depth[~around] < 0.6 * PAPER_RANGE).mean() < LEAST_PAPER:
        return False
    if not _is_paper(rgb, ink, around):
        return False
    borders, _ = cv2.findContours(ink, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    size, lengths = max(cv2.boundingRect(ink)[2:]), np.array([len(border) for border in borders])
    if lengths.sum() > 2 * MOST_INK * size or (lengths > 0.04 * size).sum() > 2 * MOST_MARKS:
        return False
    if _soft_share(depth, ink) > 0.5:
        return False
    core = cv2.erode(within, np.ones((3, 3), np.uint8)) > 0
    if core.sum() < 0.15 * ink.sum():  # lines
        return True
    ripple = cv2.morphologyEx(cv2.medianBlur(rgb, 3), cv2.MORPH_GRADIENT, box).max(axis=2)
    return bool((ripple[core] <= 3).mean() > FLAT_INK)


def _is_paper(rgb: Bytes, ink: Bytes, around: Mask) -> bool:
    """Paper is one flat colour. In a photo it may be shaded, if no ink touches the frame."""
    ground = rgb[::3, ::3][~around[::3, ::3]].astype(np.float32)
    if not len(ground):
        return False
    rim = np.concatenate([ink[0], ink[-1], ink[:, 0], ink[:, -1]]).mean()
    if (np.abs(ground - np.median(ground, axis=0)).max(axis=1) <= 4).mean() > 0.9:
        return bool(rim < 0.3)
    light = ground.mean(axis=1)
    tints = ground / (light[:, None] + 30)
    stained = np.percentile(np.abs(tints - np.median(tints, axis=0)).max(axis=1), 95)
    darkest, lightest = np.percentile(light, [5, 95])
    return bool(rim < 0.01 and stained < MOST_STAIN and darkest > max(0.4 * lightest, 25))


def _without_desk(rgb: Bytes) -> Bytes | None:
    """For a photo of a drawing that shows what the sheet lies on: the same with paper there."""
    small = np.ascontiguousarray(rgb[::5, ::5])
    blank = cv2.morphologyEx(small, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    _, light = cv2.threshold(np.minimum.reduce(cv2.split(blank)), 0, 1, cv2.THRESH_OTSU)
    borders, _ = cv2.findContours(light, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    border = max(borders, key=cv2.contourArea, default=np.zeros((1, 1, 2), np.int32))
    area = cv2.contourArea(border)
    whole = (light.shape[0] - 1) * (light.shape[1] - 1)
    if not LEAST_SHEET * whole < area < 0.97 * whole or area < 0.96 * cv2.contourArea(
        cv2.convexHull(border)
    ):
        return None
    if len(cv2.approxPolyDP(border, 0.012 * cv2.arcLength(border, True), True)) > 6:
        return None
    sheet = cv2.erode(cv2.fillPoly(np.zeros_like(light), [border], 1), np.ones((5, 5), np.uint8))
    if (
        not sheet.any()
        or light[sheet > 0].mean() < 0.97
        or np.median(blank[sheet > 0].min(axis=1)) < 120
    ):
        return None
    size = rgb.shape[1::-1]
    paper = cv2.resize(cv2.inpaint(cv2.medianBlur(blank, 3), 1 - sheet, 2, cv2.INPAINT_TELEA), size)
    return np.where(cv2.resize(sheet, size)[..., None] > 0, rgb, paper)


def _without_ruling(rgb: Bytes) -> Bytes | None:
    """For lined or squared paper: just the marks that are firmer than the lines, on white."""
    coarse = rgb[::8, ::8].reshape(-1, 3).T
    least, most = np.minimum.reduce(coarse), np.maximum.reduce(coarse)
    if ((least > 100) & (most - least < 50)).mean() < 0.85:
        return None
    depth = ink_depth(rgb) / cv2.blur(rgb.max(axis=2), (41, 41)).clip(1)
    marked = (depth > 0.04).astype(np.uint8)
    lines = (
        cv2.HoughLinesP(
            marked, 1, np.pi / 360, 150, minLineLength=0.55 * min(marked.shape), maxLineGap=6
        )
        if marked.mean() < 0.45
        else None
    )
    if lines is None or len(lines) < LEAST_RULES:
        return None
    spread = cv2.contourArea(cv2.convexHull(lines.reshape(-1, 2))) / marked.size
    if (
        spread < LEAST_SHEET
        or cv2.erode(marked, np.ones((7, 7), np.uint8)).sum() > 0.2 * marked.sum()
    ):
        return None
    ruled = cv2.polylines(np.zeros_like(marked), lines.reshape(-1, 2, 2), False, 1, 5) > 0
    firm = depth > 1.2 * np.percentile(depth[ruled & (marked > 0)], 90)
    if (ruled | (cv2.dilate(firm.astype(np.uint8), np.ones((7, 7), np.uint8)) > 0))[
        marked > 0
    ].mean() < 0.85:
        return None
    _, marks, boxes, _ = cv2.connectedComponentsWithStats(firm.astype(np.uint8))
    drawn = firm & (boxes[:, 2:4].max(axis=1) > 10)[marks]  # not where two lines cross
    return np.repeat(255 * ~drawn[..., None], 3, axis=2).astype(np.uint8)


def bare_sheet(rgb: Bytes) -> Bytes | None:
    """A photographed drawing without the desk and the paper's ruling; None if it shows neither."""
    sheet = None
    for clear in (_without_desk, _without_ruling):
        cleared = clear(rgb if sheet is None else sheet)
        sheet = sheet if cleared is None else cleared
    if sheet is None or not is_drawing(sheet):
        return None
    # A wall or a dune with a faint mark on it is no drawing.
    firm = (ink_depth(sheet) > 1.5 * PAPER_RANGE).astype(np.uint8)
    large = min(cv2.boundingRect(firm)[2:]) > 0.08 * max(rgb.shape)
    return sheet if large and firm.sum() > max(rgb.shape) else None


def _soft_share(depth: Floats, ink: Bytes) -> float:
    """The share of the ink's edge that fades out, as a shadow does and a pen does not."""
    box = np.ones((5, 5), np.uint8)
    edge = (ink - cv2.erode(ink, np.ones((3, 3), np.uint8))) > 0
    step, peak = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, box), cv2.dilate(depth, box)
    return float((step[edge] < 0.6 * peak[edge]).mean()) if edge.any() else 1.0
