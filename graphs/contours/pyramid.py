"""The gradient pyramid that contours and appearance share."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from graphs.arrays import Bytes, Floats
from graphs.compiled import kernel, step

LEVEL_RATIO = 0.63  # each level's side over the last one's
BLUR = 1.0  # Gaussian sigma before the gradient, in a level's pixels
COLOUR_GAIN = 2.0  # weight of Lab's a and b against lightness
GRADIENT_UNIT = 16  # int16 gradient steps for one grey level across two pixels
BINS = 16  # gradient directions in a full turn
CELL = 4  # side of the cells in which directions and colours are pooled, in a level's pixels


@dataclass(frozen=True, slots=True)
class Level:
    """One scale of a picture. Coordinates are this level's pixels: x right, y down."""

    scale: float  # working pixels per pixel of this level
    dx: NDArray[np.int16]  # (h, w): gradient of the channel that changes most
    dy: NDArray[np.int16]  # (h, w)
    directions: Floats  # (h / CELL, w / CELL, BINS): smoothed gradient energy by direction
    colours: Floats  # (h / CELL, w / CELL, 3): smoothed Lab, each 0 to 255


def build_pyramid(lab: Bytes, count: int) -> list[Level]:
    """Up to `count` levels of a Lab picture, finest first; levels too small to use are left out."""
    height, width = lab.shape[:2]
    planes = [plane.astype(np.float32) for plane in cv2.split(lab)]
    levels = []
    for depth in range(count):
        size = (round(width * LEVEL_RATIO**depth), round(height * LEVEL_RATIO**depth))
        if min(size) < 3 * CELL:
            break
        blur = BLUR
        if depth:
            planes = [np.asarray(cv2.resize(plane, size)) for plane in planes]
            blur *= (1 - LEVEL_RATIO**2) ** 0.5  # the level above has supplied the rest
        planes = [np.asarray(cv2.GaussianBlur(plane, (5, 5), blur)) for plane in planes]
        levels.append(_level(planes, LEVEL_RATIO**-depth))
    return levels


def _level(planes: list[Floats], scale: float) -> Level:
    height, width = planes[0].shape
    dx, dy = np.zeros((2, height, width), np.int16)
    cells = (-(-height // CELL), -(-width // CELL))
    directions = np.zeros((*cells, BINS), np.float32)
    _gradients(planes[0], planes[1], planes[2], dx, dy, directions)
    colours = cv2.merge([cv2.resize(plane, cells[::-1]) for plane in planes])
    return Level(
        scale,
        dx,
        dy,
        np.asarray(cv2.GaussianBlur(directions, (5, 5), 0.8)),
        np.asarray(cv2.GaussianBlur(colours, (5, 5), 0.9)),
    )


@step
def sixteenths(x: np.float32, y: np.float32) -> np.float32:
    """A vector's angle from 0 to 16, by a quadratic arctangent that errs by a quarter degree."""
    across, down, zero = abs(x), abs(y), np.float32(0)
    slope = min(across, down) / (max(across, down) + np.float32(1e-6))
    angle = slope * (np.float32(2.695) - np.float32(0.695) * slope)
    angle = np.float32(4) - angle if down > across else angle
    angle = np.float32(8) - angle if x < zero else angle
    return np.float32(16) - angle if y < zero else angle


@kernel
def _gradients(
    light: Floats,
    green_red: Floats,
    blue_yellow: Floats,
    dx: NDArray[np.int16],
    dy: NDArray[np.int16],
    directions: Floats,
) -> None:
    """Fill in the strongest channel's gradient, and pool its energy by direction."""
    height, width = light.shape
    gain, zero, half = np.float32(COLOUR_GAIN), np.float32(0), np.float32(0.5)
    magnitude = np.zeros(width, np.float32)
    direction = np.zeros(width, np.uint8)
    for y in range(1, height - 1):
        for i in range(width - 2):
            gx, gy = light[y, i + 2] - light[y, i], light[y + 1, i + 1] - light[y - 1, i + 1]
            ax = gain * (green_red[y, i + 2] - green_red[y, i])
            ay = gain * (green_red[y + 1, i + 1] - green_red[y - 1, i + 1])
            bx = gain * (blue_yellow[y, i + 2] - blue_yellow[y, i])
            by = gain * (blue_yellow[y + 1, i + 1] - blue_yellow[y - 1, i + 1])
            if bx * bx + by * by > ax * ax + ay * ay:
                ax, ay = bx, by
            if ax * ax + ay * ay > gx * gx + gy * gy:
                # Point dark to light even on a colour edge, so that a grey copy agrees.
                flip = ax * gx + ay * gy < zero
                gx, gy = (-ax if flip else ax), (-ay if flip else ay)
            dx[y, i + 1] = np.int32(gx * np.float32(GRADIENT_UNIT))
            dy[y, i + 1] = np.int32(gy * np.float32(GRADIENT_UNIT))
            magnitude[i + 1] = np.sqrt(gx * gx + gy * gy)
            direction[i + 1] = np.int32(sixteenths(gx, gy) + half) & (BINS - 1)
        row = directions[y // CELL]
        for x in range(width):
            row[np.uint32(x // CELL), direction[x]] += magnitude[x]
