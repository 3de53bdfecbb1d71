"""Medial axes of labelled areas, from the d8 (chessboard) distance transform."""

import cv2
import numpy as np

from graphs.arrays import Bytes, Ints, Longs, Mask, square
from graphs.compiled import kernel, step
from graphs.contours.tracing import STEP_X, STEP_Y

SPUR_SLACK = 2  # a branch is a spur unless it outruns the local radius by more pixels than this


def _removable_patterns() -> Bytes:
    """For each set of 8 neighbours: 1 if the pixel can go without a change of topology, 2 if it
    can but is the end of a line, else 0 (Yokoi's connectivity number)."""
    absent = 1 - (np.arange(256)[:, None] >> np.arange(10) % 8 & 1)
    crossings = sum(absent[:, i] * (1 - absent[:, i + 1] * absent[:, i + 2]) for i in (0, 2, 4, 6))
    return np.where(crossings == 1, 1 + (absent[:, :8].sum(axis=1) == 7), 0).astype(np.uint8)


_REMOVABLE = _removable_patterns()


def d8_distance(inks: Bytes) -> Bytes:
    """Chessboard distance from each pixel to the nearest one of another value, up to 255."""
    box = square(3)
    inside = (cv2.erode(inks, box) == cv2.dilate(inks, box)).astype(np.uint8)
    return np.minimum(cv2.distanceTransform(inside, cv2.DIST_C, 3) + 1, 255).astype(np.uint8)


def medial_axes(inks: Bytes) -> tuple[Bytes, Bytes]:
    """Thin each non-zero area of `inks`, whose outermost pixels must be 0, to a connected axis.

    Pixels go in order of distance from the border. An axis may end only at a local maximum of
    the distance, so that it runs through the distance skeleton. Returns the axes, in their
    areas' values, and the distances.
    """
    distance = d8_distance(inks)
    pixels = np.flatnonzero(inks != 0)
    order = pixels.take(np.argsort(distance.take(pixels), kind="stable"))
    axes, peaks = inks.copy(), cv2.dilate(distance, square(3)) == distance
    _thin(axes.ravel(), peaks.ravel(), distance.ravel(), order, STEP_Y * inks.shape[1] + STEP_X)
    return axes, distance


@step
def _pattern(axes: Bytes, pixel: int, around: Longs) -> int:
    pattern = 0
    for i in range(8):
        pattern |= (axes[np.uint64(pixel + around[i])] == axes[np.uint64(pixel)]) << i
    return pattern


@step
def _peel(axes: Bytes, peaks: Mask, order: Longs, around: Longs) -> int:
    """Remove what can go, keeping the peaks; moves the rest to the front of `order`."""
    kept = 0
    for pixel in order:
        stays = (_REMOVABLE[_pattern(axes, pixel, around)] == 0) | peaks[np.uint64(pixel)]
        axes[np.uint64(pixel)] *= stays
        order[np.uint64(kept)] = pixel
        kept += stays
    return kept


@step
def _spur(axes: Bytes, distance: Bytes, pixel: int, around: Longs, path: Ints) -> int:
    """Walk from an end into `path`. Returns its length if it soon meets a junction, else 0."""
    before = -1
    for steps in range(len(path)):
        onward, ways = -1, 0
        for i in range(8):
            beside = pixel + around[i]
            if axes[beside] == axes[pixel] and beside != before:
                onward, ways = beside, ways + 1
        if ways != 1:
            return steps if ways and steps <= distance[pixel] + SPUR_SLACK else 0
        path[steps] = pixel
        before, pixel = pixel, onward
    return 0


@kernel
def _thin(axes: Bytes, peaks: Mask, distance: Bytes, order: Longs, around: Longs) -> None:
    order = order[: _peel(axes, peaks, order, around)]
    order = order[: _peel(axes, peaks, order, around)]
    path = np.empty(64, np.int32)
    spurs = np.empty(2 * len(order), np.int32)
    for final in range(2):
        # Peaks come in ridges two pixels wide. Shaving one side at a time keeps their length.
        for side in range(0, 8, 2):
            count = 0
            for pixel in order:
                spurs[count] = pixel
                count += (axes[pixel] != 0) & (axes[pixel + around[side]] != axes[pixel])
            for pixel in spurs[:count]:
                axes[pixel] *= _REMOVABLE[_pattern(axes, np.int64(pixel), around)] != 1
        if final:
            return
        count = 0
        for pixel in order:
            if axes[pixel] and _REMOVABLE[_pattern(axes, pixel, around)] == 2:
                for i in range(_spur(axes, distance, pixel, around, path)):
                    spurs[count] = path[i]
                    count += 1
        for pixel in spurs[:count]:
            axes[pixel] = 0
