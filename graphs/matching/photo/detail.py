"""How well two pictures' detail agrees, window by window, once one is laid on the other.

Each window's gradients are correlated at every small shift. The best shift allows for parallax,
and the best of those that are apart from it is the level of chance: an edge, a ring or a line of
text fits almost as well there, and only detail that is particular to the place does not.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from graphs.arrays import Floats, Mask
from graphs.compiled import kernel
from graphs.geometry import box_under, chained, corners, intersection, inverse, transformed
from graphs.plate import Plate
from graphs.working import to_original

# The common part is compared on a grid, at the resolution of the coarser plate but within these.
FEWEST_PIXELS, MOST_PIXELS, LONGEST_SIDE = 64 * 64, 112 * 88, 400
FINER = 1.7  # times the resolution of the grid, past which a plate is halved first
STEP, WINDOW = 8, 3  # pixels of the grid from one window to the next, and steps across a window
REACH = 5  # pixels by which a window may be shifted,
APART = 3  # ... and by which a shift that shows chance differs from the best
BLUR = 0.7  # pixels
GRAIN = 5.0  # grey levels across two pixels, under which a gradient is not stretched to full
DETAILED, FAINT = 0.15, 0.03  # mean squared gradients, up to 1: of a window with detail; of none
CLEAR_LEAD = 0.08  # of a correlation over chance, from which a window has found its like
STEADY = 0.5  # correlation from which a window that is hardly shifted agrees in place
FEWEST_TO_REFIT, REFIT_MISS = 6, 1.5  # windows, and pixels by which one may miss the new map
LEAST_REFIT, MOST_REFIT = 3.0, 0.3  # pixels, and a share of the grid, by which it moves a corner

_SHIFTS = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1][::-1].reshape(2, -1).T.astype(np.float32)
_CHANCE = np.linalg.norm(_SHIFTS[:, None] - _SHIFTS, axis=2) >= APART
_CHANCE[np.abs(_SHIFTS).max(axis=1) == REACH] = True  # at the rim, the best is not known to be one
_PENALTIES = np.where(_CHANCE, 0, -9).astype(np.float32)


@dataclass(frozen=True, slots=True)
class Detail:
    """The windows of the part that two pictures have in common."""

    transform: Floats  # (2, 3): refined, from the one's working pixels to the other's
    places: Floats  # (n, 2): in the one
    step: float  # ... and the distance between neighbours
    shifts: Floats  # (n, 2): the best of each, in pixels of the grid
    correlation: Floats  # (n,): at that shift, up to 1
    lead: Floats  # (n,): ... less that of chance
    detailed: Mask  # (2, n): in the one, and in the other

    @property
    def steadiness(self) -> float:
        """The share of the common detail that agrees in place. Parallax leaves little."""
        steady = (self.correlation > STEADY) & (np.abs(self.shifts).max(axis=1) <= 1)
        both = self.detailed.all(axis=0)
        return float((steady[both].sum() + 1) / (both.sum() + 1))


def compare_detail(
    one: Plate, other: Plate, transform: Floats, pixels: int = MOST_PIXELS
) -> Detail:
    """`transform` leads from the one to the other. It is refitted once, if the windows ask it."""
    size, outward = _grid(one, other, transform, pixels)
    ours = _gradients(one, outward, size, 0)
    across, down = (_pooling(side) for side in size)
    centres = np.meshgrid(across.T @ np.arange(size[0]), down.T @ np.arange(size[1]))
    places = np.stack(centres, axis=-1).reshape(-1, 2).astype(np.float32)

    step = STEP * float(outward.diagonal().max())

    def energy(gradients: Floats) -> Floats:
        return np.ravel(down.T @ (gradients[0] ** 2 + gradients[1] ** 2) @ across)

    def compared(onto: Floats) -> Detail:
        theirs = _gradients(other, onto, size, REACH)
        energies = np.array([energy(ours), energy(theirs[:, REACH:-REACH, REACH:-REACH])])
        rows = (_products(ours, theirs).reshape(-1, size[0]) @ across).reshape(
            len(_SHIFTS), size[1] // STEP, -1
        )
        surfaces = (down[::STEP].T.copy() @ rows).reshape(len(_SHIFTS), -1).T
        surfaces = np.divide(surfaces, np.sqrt((energies + FAINT).prod(axis=0))[:, None], order="C")
        best, peaks = surfaces.argmax(axis=1), surfaces.max(axis=1)
        lead = peaks - (surfaces + _PENALTIES[best]).max(axis=1)
        refined, where = chained(inverse(outward), onto), transformed(places, outward)
        return Detail(refined, where, step, _SHIFTS[best], peaks, lead, energies > DETAILED)

    detail = compared(onto := chained(outward, transform))
    found = detail.lead > CLEAR_LEAD
    change = _refit(places[found], detail.shifts[found], size)
    return detail if change is None else compared(chained(change, onto))


def _grid(one: Plate, other: Plate, transform: Floats, most: int) -> tuple[tuple[int, int], Floats]:
    """Its size, and the (2, 3) map from it to the one's working pixels."""
    low, high = intersection(one.frame, box_under(other.frame, inverse(transform))).reshape(2, 2)
    sides = np.maximum(high - low, 1)
    zoom = min(one.inward[0, 0], other.inward[0, 0] * _zoom(transform))
    pixels = np.clip(zoom**2 * sides.prod(), FEWEST_PIXELS, most)
    zoom = min((pixels / sides.prod()) ** 0.5, LONGEST_SIDE / sides.max())
    width, height = (STEP * max(round(side * zoom / STEP), WINDOW) for side in sides)
    return (width, height), to_original([*low, *low + sides], (width, height))[:2]


def _zoom(transform: Floats) -> float:
    (a, b), (c, d) = transform[:2, :2].tolist()
    return float(abs(a * d - b * c) ** 0.5)


def _pooling(side: int) -> Floats:
    """(side, windows): each column takes the mean over one window."""
    offsets = np.arange(side)[:, None] // STEP - np.arange(side // STEP - WINDOW + 1)
    return ((offsets >= 0) & (offsets < WINDOW)) * np.float32(1 / (WINDOW * STEP))


def _gradients(plate: Plate, outward: Floats, size: tuple[int, int], margin: int) -> Floats:
    """(2, h, w): on the grid and a margin about it, of about unit length, and 0 past the plate."""
    while _zoom(plate.inward) * _zoom(outward) > FINER and min(plate.grey.shape) > 1:
        plate = plate.half
    grey = plate.grey
    onto = chained(np.array([[1, 0, -margin], [0, 1, -margin]], np.float32), outward)
    onto, wider = chained(onto, plate.inward[:2]), (size[0] + 2 * margin, size[1] + 2 * margin)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = cv2.warpAffine(grey, onto, wider, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    within = cv2.warpAffine(np.ones_like(grey), onto, wider, flags=cv2.WARP_INVERSE_MAP)
    smooth = cv2.GaussianBlur(warped.astype(np.float32), (5, 5), BLUR)
    both = np.array([cv2.Sobel(smooth, -1, x, 1 - x, ksize=1) for x in (1, 0)])
    about = cv2.blur(both[0] ** 2 + both[1] ** 2, (5, 5))
    return np.asarray(both * (within / np.sqrt(about + GRAIN**2)), np.float32)


@kernel
def _products(ours: Floats, theirs: Floats) -> Floats:
    """(shifts, h / STEP, w): dot products, summed over each step's rows."""
    side, (height, width) = 2 * REACH + 1, ours.shape[1:]
    sums = np.zeros((side * side, height // STEP, width), np.float32)
    for y in range(height):
        our_x, our_y = ours[0, y], ours[1, y]
        for down in range(side):
            for across in range(side):
                their_x, their_y = theirs[0, y + down, across:], theirs[1, y + down, across:]
                row = sums[down * side + across, y // STEP]
                for x in range(width):
                    row[x] += our_x[x] * their_x[x] + our_y[x] * their_y[x]
    return sums


def _refit(places: Floats, shifts: Floats, size: tuple[int, int]) -> Floats | None:
    """The affine map that most of the shifts agree on, unless it is trifling or wild."""
    if len(places) < FEWEST_TO_REFIT:
        return None
    step, _ = cv2.estimateAffine2D(
        places, places + shifts, ransacReprojThreshold=REFIT_MISS, maxIters=40, refineIters=1
    )
    if step is None:
        return None
    tips = corners(np.array([0, 0, *size], np.float32))
    moved = np.abs(transformed(tips, step := step.astype(np.float32)) - tips).max()
    return step if LEAST_REFIT < moved < MOST_REFIT * max(size) else None
