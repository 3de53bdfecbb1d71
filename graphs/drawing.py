"""Pictures of drawings to strokes: whatever the paper, the ink and the pen."""

import cv2
import numpy as np

from graphs.arrays import Bytes, Floats, Mask
from graphs.skeleton import medial_axes
from graphs.tracing import trace_chains

PAPER_RANGE = 24  # grey levels: colours this near the paper's, and steps this small, are paper
FAINTEST_INK = 8  # grey levels from clean paper; grain raises it, up to PAPER_RANGE
PEN_RADIUS = 0.045  # of the drawing's size: ink thicker than this is a filled shape
SPECK = 0.035  # of the largest mark: one that spans less is dirt
SMALLEST = 0.06  # of the sheet: a smaller drawing is a dot
MOST_INK = 22.0  # length of all lines, by the drawing's size, past which it is a page or a diagram
MOST_MARKS = 40  # separate marks, likewise
LEAST_PAPER = 0.93  # share of the pixels away from ink that must look like the paper
FLAT_INK = 0.65  # share of a filled shape that must be of flat colour
CUTTING_SIDE = 160  # pixels at which an object is cut out of a photo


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
    """A few lines or flat shapes on plain paper: not a photo of a thing on a plain ground, nor text."""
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


def _soft_share(depth: Floats, ink: Bytes) -> float:
    """The share of the ink's edge that fades out, as a shadow or a cloud does and a pen does not."""
    box = np.ones((5, 5), np.uint8)
    edge = (ink - cv2.erode(ink, np.ones((3, 3), np.uint8))) > 0
    step, peak = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, box), cv2.dilate(depth, box)
    return float((step[edge] < 0.6 * peak[edge]).mean()) if edge.any() else 1.0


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
        border for border, area in zip(borders, areas, strict=True) if area > 0.04 * max(areas)
    ]
    return [_closed(border) for border in large]


def _closed(border: cv2.typing.MatLike) -> Floats:
    return np.concatenate([border[:, 0], border[:1, 0]]).astype(np.float32)


def find_strokes(rgb: Bytes) -> list[Floats]:
    """Centre lines of pen strokes and outlines of filled shapes, each as (n, 2) points."""
    ink = np.pad(ink_mask(ink_depth(rgb)), 4).astype(np.uint8)
    ink = np.asarray(cv2.morphologyEx(ink, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)))
    count, marks, boxes, _ = cv2.connectedComponentsWithStats(ink)
    spans = boxes[:, 2:4].max(axis=1) * (np.arange(count) > 0)
    real = spans > max(SPECK * spans.max(), 4)
    if not real.any():
        return []
    ink = real[marks].astype(np.uint8)
    size = max(cv2.boundingRect(ink)[2:])
    if size < SMALLEST * max(rgb.shape):
        return []
    ink = _without_pinholes(ink, (0.015 * size) ** 2)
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
    """The marks that are shapes to be outlined and not lines to be followed."""
    count, marks = cv2.connectedComponents(ink)
    radius = cv2.distanceTransform(ink, cv2.DIST_L2, 3)
    area = np.bincount(marks.ravel(), minlength=count)
    # A stroke's mean distance from its edge is a quarter of its width.
    width = 4 * np.bincount(marks.ravel(), radius.ravel(), count) / area
    solid = width > 2 * PEN_RADIUS * size
    if solid.any():  # a logo's small parts are filled too
        solid |= (area < 8 * width**2) & (width > 0.02 * size)
    return np.asarray(solid[marks] * ink, np.uint8)


def _smoothed(stroke: Floats) -> Floats:
    smooth = np.asarray(cv2.blur(stroke, (1, 5), borderType=cv2.BORDER_REPLICATE))
    smooth[[0, -1]] = stroke[[0, -1]]
    return smooth
