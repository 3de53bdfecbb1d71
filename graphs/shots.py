"""Choosing the frames that stand for a video: one for each shot, and more as the view changes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise, product
from statistics import median
from typing import NamedTuple, Self

import cv2
import numpy as np

from graphs.arrays import Bytes, Floats

SIZE, CELLS = (128, 96), (16, 12)  # of a glance
NOISE, UNEXPLAINED = 5.0, 0.7  # a cell is new past this many grey levels, and share of its contrast
FEWEST_CELLS = 30  # that a view is taken to have: on a bare one, a speck is no change
# The share of a view that must be new for another frame to be stored. More stores fewer.
CHANGED, LEAST_CHANGED = 0.5, 0.05
LEAST_CUT = 0.015  # ... at once, where nothing else moves
PATIENCE = 3.0  # seconds after which ever less of a change will do
SUDDEN, NEARBY = 3.0, 4  # a cut changes so many times more than do so many steps on either side
COLOUR_CUT = 30.0  # levels by which the mean colour jumps
BRIEF, DULL = 1.0, 0.5  # a view of under so many seconds gives way to one so much sharper
FLEETING = 0.45  # seconds under which a view gives way to any other of its shot
BLANK = 1.0  # sharpness
MOST_A_SECOND = 2  # frames that are chosen, on average


@dataclass(frozen=True, slots=True)
class Glance:
    """A frame in small."""

    grey: Floats  # less its mean
    colour: Floats  # (3,): its mean
    contrast: float
    sharpness: float  # the mean square of its finest detail, which a blur and a fade both lower

    @classmethod
    def of(cls, rgb: Bytes) -> Self:
        grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
        small = cv2.resize(grey, SIZE, interpolation=cv2.INTER_AREA).astype(np.float32)
        sharpness = cv2.norm(cv2.Laplacian(grey, cv2.CV_16S), cv2.NORM_L2SQR) / grey.size
        colour = np.array(cv2.mean(rgb)[:3], np.float32)
        return cls(small - small.mean(), colour, float(small.std()), sharpness)

    def is_same_view(self, other: Glance) -> bool:
        return self.change_to(other) <= LEAST_CUT and not self.jumps_to(other)

    def jumps_to(self, other: Glance) -> bool:
        """Whether one plain colour gives way to another, which has no cells to differ."""
        jump = float(np.abs(self.colour - other.colour).max())
        return jump > COLOUR_CUT + 2 * max(self.contrast, other.contrast)

    def change_to(self, other: Glance) -> float:
        """The share of the other's view that this one does not show, however it is moved or lit."""
        if other is self:
            return 0
        strongest = max(self.contrast, other.contrast, 1)
        ours, theirs = (
            one.grey * np.float32(strongest / max(one.contrast, strongest / 8))
            for one in (self, other)
        )
        (x, y), _ = cv2.phaseCorrelate(ours, theirs)
        shifts = {(0, 0), *product(*((int(np.floor(v)), int(np.floor(v)) + 1) for v in (x, y)))}
        left = np.min([_by_cell(np.square(_moved(ours, one) - theirs)) for one in shifts], axis=0)
        contrast = np.maximum(*(_by_cell(one**2) - _by_cell(one) ** 2 for one in (ours, theirs)))
        new = left > np.maximum(UNEXPLAINED**2 * contrast, NOISE**2)
        return float(new.sum() / max((new | (contrast > NOISE**2)).sum(), FEWEST_CELLS))


def _by_cell(values: Floats) -> Floats:
    return cv2.resize(values, CELLS, interpolation=cv2.INTER_AREA)


def _moved(grey: Floats, shift: tuple[int, ...]) -> Floats:
    matrix = np.array([[1, 0, shift[0]], [0, 1, shift[1]]], np.float32)
    return cv2.warpAffine(grey, matrix, SIZE, flags=cv2.INTER_NEAREST)


class View(NamedTuple):
    """Indices of glances."""

    start: int
    best: int
    stop: int


def choose_views(glances: list[Glance], times: list[float]) -> list[View]:
    """Views that cover all the glances in turn. `times` has their starts, and then the end."""

    def seconds(view: View) -> float:
        return times[view.stop] - times[view.start]

    def sharpness(view: View) -> float:
        return glances[view.best].sharpness

    def gives_way(view: View, other: View) -> bool:
        """A brief, dull view is a blur or a fade, unless it is a shot of its own."""
        is_dull = seconds(view) < BRIEF and sharpness(view) <= DULL * sharpness(other)
        is_fleeting = seconds(view) < FLEETING and max(view.start, other.start) not in cuts
        return is_fleeting or (is_dull and not is_shot(view, other))

    @cache
    def is_shot(view: View, other: View) -> bool:
        ours, theirs = glances[view.best], glances[other.best]
        is_own = ours.sharpness > BLANK and theirs.change_to(ours) > CHANGED
        return is_own and view.start in cuts and view.stop in cuts

    cuts = _cuts(glances)
    views = [one for shot in pairwise(cuts) for one in _views(glances, times, *shot)]
    most = MOST_A_SECOND * max(times[-1] - times[0], 10)
    while views[1:]:
        pairs = [(i + side, i + 1 - side) for i in range(len(views) - 1) for side in (0, 1)]
        weak = [(i, j) for i, j in pairs if gives_way(views[i], views[j])]
        if not weak and len(views) <= most:
            break
        i, j = min(weak or pairs, key=lambda pair: seconds(views[pair[0]]))
        first = min(i, j)
        views[first : first + 2] = [View(views[first].start, views[j].best, views[first + 1].stop)]
    return views


def _cuts(glances: list[Glance]) -> list[int]:
    """The glances that start a shot, and then their count. A caption that appears is a cut too."""
    steps = [one.change_to(other) for one, other in pairwise(glances)]

    def is_cut(i: int) -> bool:
        before, after = steps[max(i - NEARBY, 0) : i], steps[i + 1 : i + 1 + NEARBY]
        usual, beside = median(before + after or [0]), max(before[-1:] + after[:1], default=0)
        least = LEAST_CHANGED if any(before + after) else LEAST_CUT
        is_sudden = steps[i] > least + SUDDEN * max(usual, min(beside, CHANGED / SUDDEN))
        return is_sudden or glances[i].jumps_to(glances[i + 1])

    return [0, *(i + 1 for i in range(len(steps)) if is_cut(i)), len(glances)]


def _views(glances: list[Glance], times: list[float], start: int, end: int) -> Iterator[View]:
    """A shot's views. Each one's frame is a sharp one near its middle, which shows both ends."""

    def reach(anchor: int, first: int) -> int:
        for i in range(first, end):
            patience = PATIENCE / max(times[i] - times[start], PATIENCE)
            if glances[anchor].change_to(glances[i]) > max(CHANGED * patience, LEAST_CHANGED):
                return i
        return end

    while start < end:
        middle = reach(start, start + 1)
        later = range((start + middle) // 2 if middle < end else start, middle)
        best = max(later, key=lambda i: glances[i].sharpness)
        yield View(start, best, stop := reach(best, middle))
        start = stop
