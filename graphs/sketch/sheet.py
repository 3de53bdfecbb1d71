"""A photographed drawing without the desk that its sheet lies on, or the sheet's ruling."""

import cv2
import numpy as np

from graphs.arrays import Bytes, Mask, square
from graphs.sketch.ink import SHEET_RANGE, brightest, ink_depth
from graphs.sketch.recognition import is_drawing

LEAST_SHEET, MOST_SHEET = 0.3, 0.97  # of the frame, for a sheet on a desk
LEAST_CONVEXITY = 0.96  # of a sheet: its area over that of its convex hull
CORNER_SLACK = 0.012  # of a sheet's border, by which its sides may bow
MOST_CORNERS = 6  # the frame may cut two off
LEAST_BLANK = 0.97  # share of a sheet that is light once its lines are closed over
DIMMEST_SHEET = 120  # grey levels

PALE_LEVEL, PALE_CHROMA = 100, 50  # the darkest channel, and the spread of channels, of pale pixels
LEAST_PALE = 0.85  # share of a ruled sheet that is pale
FAINTEST_RULE = 0.04  # of the sheet's lightness
MOST_INKED = 0.45  # share of the frame, past which no lines are looked for
RULE_VOTES, RULE_GAP = 150, 6  # pixels on a rule, and the longest break in it
SHORTEST_RULE = 0.55  # of the frame's short side
LEAST_RULES = 8
MOST_THICK = 0.2  # share of the ink that may be blots and not lines
FIRMER = 1.2  # times the depth of the firmest rules, from which ink counts as drawn
LEAST_EXPLAINED = 0.85  # share of the ink that is rules or drawn
CROSSING = 10  # pixels: a firm blob that spans no more is where two rules cross

FIRM_DEPTH = 1.5 * SHEET_RANGE  # a wall or a dune with fainter ink on it is no drawing
LEAST_SPAN = 0.08  # of the long side: ... nor is one with narrower ink


def bare_sheet(rgb: Bytes) -> Bytes | None:
    """The drawing without desk or ruling. None if there is neither, or no drawing is left."""
    sheet = None
    for clear in (_without_desk, _without_ruling):
        cleared = clear(rgb if sheet is None else sheet)
        sheet = sheet if cleared is None else cleared
    if sheet is None or not is_drawing(sheet):
        return None
    firm = (ink_depth(sheet) > FIRM_DEPTH).astype(np.uint8)
    large = min(cv2.boundingRect(firm)[2:]) > LEAST_SPAN * max(rgb.shape)
    return sheet if large and firm.sum() > max(rgb.shape) else None


def _without_desk(rgb: Bytes) -> Bytes | None:
    """The picture with its sheet extended over the desk, or None if it shows no desk."""
    blank = cv2.morphologyEx(np.ascontiguousarray(rgb[::5, ::5]), cv2.MORPH_CLOSE, square(3))
    _, light = cv2.threshold(np.minimum.reduce(cv2.split(blank)), 0, 1, cv2.THRESH_OTSU)
    borders, _ = cv2.findContours(light, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    border = max(borders, key=cv2.contourArea, default=np.zeros((1, 1, 2), np.int32))
    if not _is_sheet_shaped(border, (light.shape[0] - 1) * (light.shape[1] - 1)):
        return None
    sheet = cv2.erode(cv2.fillPoly(np.zeros_like(light), [border], 1), square(5))
    if (
        not sheet.any()
        or light[sheet > 0].mean() < LEAST_BLANK
        or np.median(blank[sheet > 0].min(axis=1)) < DIMMEST_SHEET
    ):
        return None
    size = rgb.shape[1::-1]
    wider = cv2.resize(cv2.inpaint(cv2.medianBlur(blank, 3), 1 - sheet, 2, cv2.INPAINT_TELEA), size)
    return np.where(cv2.resize(sheet, size)[..., None] > 0, rgb, wider)


def _is_sheet_shaped(border: cv2.typing.MatLike, frame: int) -> bool:
    area = cv2.contourArea(border)
    return (
        LEAST_SHEET * frame < area < MOST_SHEET * frame
        and area >= LEAST_CONVEXITY * cv2.contourArea(cv2.convexHull(border))
        and len(cv2.approxPolyDP(border, CORNER_SLACK * cv2.arcLength(border, True), True))
        <= MOST_CORNERS
    )


def _without_ruling(rgb: Bytes) -> Bytes | None:
    """The ink that is firmer than a lined or squared sheet's rules, on white. None if unruled."""
    coarse = rgb[::8, ::8].reshape(-1, 3).T
    least, most = np.minimum.reduce(coarse), np.maximum.reduce(coarse)
    if ((least > PALE_LEVEL) & (most - least < PALE_CHROMA)).mean() < LEAST_PALE:
        return None
    depth = ink_depth(rgb) / cv2.blur(brightest(rgb), (41, 41)).clip(1)
    inked = depth > FAINTEST_RULE
    ruled = _rules(inked.astype(np.uint8))
    if ruled is None:
        return None
    firm = (depth > FIRMER * np.percentile(depth[ruled & inked], 90)).astype(np.uint8)
    if (ruled | (cv2.dilate(firm, square(7)) > 0))[inked].mean() < LEAST_EXPLAINED:
        return None
    _, blobs, boxes, _ = cv2.connectedComponentsWithStats(firm)
    drawn = (firm > 0) & (boxes[:, 2:4].max(axis=1) > CROSSING)[blobs]
    return np.repeat(255 * ~drawn[..., None], 3, axis=2).astype(np.uint8)


def _rules(inked: Bytes) -> Mask | None:
    """Where the rules run, if many thin ones spread over the sheet."""
    thick = cv2.erode(inked, square(7)).sum() > MOST_THICK * inked.sum()
    if thick or inked.mean() >= MOST_INKED:
        return None
    shortest = SHORTEST_RULE * min(inked.shape)
    lines = cv2.HoughLinesP(
        inked, 1, np.pi / 360, RULE_VOTES, minLineLength=shortest, maxLineGap=RULE_GAP
    )
    if lines is None or len(lines) < LEAST_RULES:
        return None
    spread = cv2.contourArea(cv2.convexHull(lines.reshape(-1, 2))) / inked.size
    if spread < LEAST_SHEET:
        return None
    return cv2.polylines(np.zeros_like(inked), lines.reshape(-1, 2, 2), False, 1, 5) > 0
