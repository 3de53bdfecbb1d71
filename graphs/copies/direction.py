"""Which of two versions of a picture was made from the other.

The difference between them is the loss of the one that was made last. So each is made again from
the other, and the better explanation wins. Where they are as good, neither is the source.
"""

import io
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from PIL import Image

from graphs.arrays import Floats
from graphs.copies.compression import (
    ROUNDING,
    Frame,
    components,
    earlier_steps,
    expected_loss,
    gain,
    strong_sums,
    ycc,
)
from graphs.copies.resampling import Filter
from graphs.copies.tiles import busiest, likeliest_filter, side_by_side

# Shares of the difference that are left after encoding a JPEG again: at most, from its source by
# any program; at least, from its copy; and by how much two may differ and be a tie.
MOST_LEFT, LEAST_LEFT, TIE = 0.75, 0.85, 0.1
# Rounding moves half of a JPEG's components by over a quarter of a step, or fewer from a JPEG.
HALF_MOVED, LEAST_MOVED, LEAST_MOVED_AGAIN = 0.46, 0.42, 0.3
MOST_GROWN = 0.02  # ... and none by over half a step, but where pixels were clipped
MOST_GAIN = 0.998  # newer codecs only take contrast away
DISTINCTLY = 1.4  # times finer steps, from which one JPEG has a higher quality than another
# The difference, in times the expected loss: the least, and the most for stated and other steps.
LEAST_COST, MOST_COST, MOST_LIKELY_COST = 0.7, 1.3, 2.6


class Evidence(IntEnum):
    NONE = 0
    LIKELY = 1  # it differs by about as much as it should
    FITS = 2  # making it again comes near to it


@dataclass(frozen=True, slots=True)
class Making:
    """How well one frame is explained as made from another."""

    evidence: Evidence
    cost: float  # the difference, in times the loss that its compression should cause
    left: float = 1  # share of the difference that is left after encoding it again
    lost: bool = True  # else the other has its very rounding, and so was made from it


def is_source(source: Frame, copy: Frame, how: Filter | None, forth: Making) -> bool:
    """Whether `copy` was made from `source`, and not the other way round.

    `how` shrinks the source to the copy's size, and `forth` is how well that explains the copy.
    """
    if not how and (copy.is_lossless or np.array_equal(source.pixels, copy.pixels)):
        decoded = source.is_lossless and not copy.is_lossless
        return not decoded and np.array_equal(source.pixels, copy.pixels)
    back = making(copy, source, likeliest_filter(copy, source))
    if how:  # unless the larger is an enlargement
        unexplained = back.evidence == Evidence.NONE and forth.cost < DISTINCTLY * back.cost
        return forth.lost and (forth.evidence > back.evidence or unexplained)
    if source.stated and copy.stated:
        return _is_earlier_jpeg(forth, back, source.coarseness / copy.coarseness)
    if not (source.is_lossless or source.stated or copy.stated):  # then only their sizes differ
        return forth.evidence > back.evidence and LEAST_COST <= forth.cost < back.cost
    return forth.evidence > back.evidence


def _is_earlier_jpeg(forth: Making, back: Making, coarser: float) -> bool:
    """Whether, of two JPEGs of one size, the supposed source was made first.

    A resave at a higher quality can be rounded back to its source, and is still the copy.
    """
    remade = forth.left <= MOST_LEFT
    if coarser == 1:
        return forth.left <= back.left
    if coarser > 1:
        return remade and (
            forth.left <= back.left + TIE or (coarser > DISTINCTLY and not back.lost)
        )
    explained = remade if coarser > 1 / DISTINCTLY else forth.evidence == Evidence.FITS
    return explained and back.left > LEAST_LEFT


def making(source: Frame, copy: Frame, how: Filter | None) -> Making:
    given, made = (pixels[..., :3] for pixels in side_by_side(source, copy, busiest(copy), how))
    ours, theirs, steps = components(ycc(given)[0]), components(ycc(made)[0]), copy.steps[0]
    gap = np.square(theirs - ours).mean()
    cost = float(np.sqrt(gap / (expected_loss(ours, steps).mean() + ROUNDING)))
    if copy.is_lossless:
        return Making(Evidence.FITS if how and cost <= MOST_LIKELY_COST else Evidence.NONE, cost)
    own = source.steps[0] if source.stated and not how else np.zeros_like(steps)
    if not copy.stated:
        poorer = gap > 2 * ROUNDING and gain(strong_sums(ours, theirs, steps)) <= MOST_GAIN
        likely = (
            cost <= MOST_LIKELY_COST
            if how
            else poorer and not _came_through_jpeg(ours, own, theirs)
        )
        return Making(Evidence.LIKELY if likely else Evidence.NONE, cost)
    left = min(_left(given, made, copy.steps, subsampling) for subsampling in range(3))
    moved, grown = _rounding(ours, theirs, steps, own)
    if moved < (LEAST_MOVED_AGAIN if own.any() else LEAST_MOVED) or (how and cost < LEAST_COST):
        return Making(Evidence.NONE, cost, left, lost=False)
    # The source may itself be a finer copy of what this one was made from, and so not remake it.
    finer = not how and (earlier_steps(ours) <= steps).all()
    rounded = finer and moved >= HALF_MOVED and grown <= MOST_GROWN
    most = MOST_COST * (DISTINCTLY if own.any() or how else 1)
    if left <= TIE or ((left <= MOST_LEFT or rounded) and cost <= most):
        return Making(Evidence.FITS, cost, left)
    return Making(Evidence.LIKELY if how and cost <= MOST_COST else Evidence.NONE, cost, left)


def _left(given: Floats, made: Floats, steps: Floats, subsampling: int) -> float:
    """The share of the difference from `made` that is left once `given` is encoded as a JPEG.

    Most programs write JPEG with libjpeg, which makes the very same file again.
    """
    Image.fromarray(given.round().astype(np.uint8)).save(
        file := io.BytesIO(), "JPEG", qtables=steps.astype(int).tolist(), subsampling=subsampling
    )
    inner = np.s_[2:-2, 2:-2]  # colour is smoothed across the tile's edge
    again, before = (
        np.square(pixels[inner] - made[inner]).sum()
        for pixels in (np.asarray(Image.open(file)), given)
    )
    return float(np.sqrt(again / before)) if before else 0


def _came_through_jpeg(ours: Floats, own: Floats, theirs: Floats) -> bool:
    """Whether `ours` are the components `theirs`, rounded by a JPEG coarser than `own` steps."""
    steps = earlier_steps(ours)
    shown = steps > DISTINCTLY * own
    moved, grown = _rounding(theirs[:, shown], ours[:, shown], steps[shown], own[shown])
    return moved >= LEAST_MOVED and grown <= MOST_GROWN


def _rounding(ours: Floats, theirs: Floats, steps: Floats, own: Floats) -> tuple[float, float]:
    """The shares of a JPEG's non-zero components that moved far, and that grew too far.

    Encoders that optimise a file round toward zero, so only growth is evidence against a copy.
    `ours` may be off by half of their `own` steps.
    """
    rounded = np.rint(theirs / steps) * steps
    growth, kept = (rounded - ours) * np.sign(rounded), max(np.count_nonzero(rounded), 1)
    moved, grown = np.abs(growth) > steps / 4, growth > (steps + own) / 2 + 2 * ROUNDING**0.5
    return float(moved.sum() / kept), float(grown.sum() / kept)
