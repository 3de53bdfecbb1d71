"""Laying one small picture on another, and telling cell by cell whether their detail agrees.

Cells are compared by phase correlation, which ignores light and colour, and counts what repeats,
such as the lines of a page, for no more than any other pattern.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from graphs.arrays import Bytes, Floats, Longs, Mask
from graphs.geometry import bounds, corners, intersection, inverse, transformed

CELL = 32  # pixels: larger tells pages apart more surely, and sees less of where they differ
CELLS_ACROSS = 9  # along the long side of the common part
REACH = 7  # pixels by which a cell may be displaced
GRAIN = 1.2  # grey levels of noise that a thumbnail may have; fainter detail is not whitened
RINGING = 0.1  # ... nor is detail under this share of the cell's contrast
FINEST = 0.27  # cycles a pixel, past which resampling and compression leave little in common
LEAST_DETAIL = 3.0  # grey levels by which a cell must vary to say anything
FOUND = 0.42  # correlation from which a cell has found its like
REFITS = 2
FIT_TOLERANCE = 0.8  # pixels
FLAT_LEVELS = 5  # grey levels in a range,
FLAT_SHARE = 0.62  # ... two of which hold this share of a flat picture

_WINDOW = np.sqrt(np.outer(*[np.hanning(CELL + 2)[1:-1]] * 2)).astype(np.float32)
_FREQUENCIES = np.hypot(np.fft.fftfreq(CELL)[:, None], np.fft.rfftfreq(CELL))
_BAND = (np.exp(-0.5 * (_FREQUENCIES / FINEST) ** 4) * (_FREQUENCIES > 1.2 / CELL)).astype(
    np.float32
)
_COUNTS = np.where(np.arange(CELL // 2 + 1) % (CELL // 2), 2, 1).astype(np.float32)  # in a full FFT
_SHIFTS = np.arange(-REACH - 1, REACH + 2)


@dataclass(frozen=True)
class Plate:
    """A small grey copy of a picture, and the size of the frame that transforms speak of."""

    grey: Bytes
    size: tuple[int, int]

    @classmethod
    def of(cls, rgb: Bytes) -> Self:
        return cls(np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)), (rgb.shape[1], rgb.shape[0]))

    @cached_property
    def is_flat(self) -> bool:
        """As icons, pages and forms are."""
        counts = np.convolve(
            np.bincount(self.grey.ravel(), minlength=256), np.ones(FLAT_LEVELS), "same"
        )
        apart = np.abs(np.arange(256) - counts.argmax()) >= FLAT_LEVELS
        return bool(counts.max() + counts[apart].max() >= FLAT_SHARE * self.grey.size)

    @property
    def inward(self) -> Floats:
        """(3, 3): from that frame to the copy's pixels."""
        zoom_x, zoom_y = np.divide(self.grey.shape[::-1], self.size)
        rows = [[zoom_x, 0, (zoom_x - 1) / 2], [0, zoom_y, (zoom_y - 1) / 2], [0, 0, 1]]
        return np.array(rows, np.float32)


@dataclass(frozen=True, slots=True)
class Registration:
    """The cells of the common part in which either picture has detail."""

    transform: Floats  # (2, 3): refined, from the one's frame to the other's
    places: Floats  # (n, 2): in the one's frame
    in_place: Floats  # (n,): correlation under the transform, up to 1
    nearby: Floats  # (n,): ... and at the best displacement
    mutual: Mask  # (n,): both pictures have detail there


def register(one: Plate, other: Plate, transform: Floats, refine: bool = True) -> Registration:
    """`transform` need only be right to within a few of the copies' pixels."""
    between = other.inward @ _square(transform) @ _square(inverse(one.inward))
    if abs(np.linalg.det(between)) < 1:  # work where the common part has fewer pixels
        back = _registered(other.grey, one.grey, inverse(between), refine)
        places, between = transformed(back.places, back.transform), inverse(back.transform)
    else:
        back = _registered(one.grey, other.grey, between[:2], refine)
        places, between = back.places, back.transform
    refined = inverse(other.inward) @ _square(between) @ one.inward
    return replace(back, transform=refined, places=transformed(places, inverse(one.inward)))


def _square(transform: Floats) -> Floats:
    return np.vstack([transform[:2], np.array([0, 0, 1], np.float32)])


def _registered(coarse: Bytes, fine: Bytes, transform: Floats, refine: bool) -> Registration:
    """In the two copies' own pixels."""
    zoom = np.sqrt(abs(np.linalg.det(transform[:, :2])))
    if zoom > 1.2:
        fine = np.asarray(cv2.GaussianBlur(fine, (0, 0), 0.45 * np.sqrt(zoom * zoom - 1)))
    origins = _cell_origins(coarse.shape[::-1], fine.shape[::-1], transform)
    ours = _spectra(coarse, origins)
    for refit in range(REFITS * refine, -1, -1):
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        warped = cv2.warpAffine(
            fine, transform, coarse.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE
        )
        detailed, surfaces = _correlate(ours, _spectra(warped, origins))
        places = origins[detailed.any(axis=0)].astype(np.float32) + np.float32(CELL - 1) / 2
        shifts, peaks = _peaks(surfaces)
        step = _fitted(places[peaks >= FOUND], shifts[peaks >= FOUND]) if refit else None
        if step is None:
            break
        transform = transform @ _square(step)
    mutual = np.asarray(detailed[:, detailed.any(axis=0)].all(axis=0))
    return Registration(transform, places, surfaces[:, REACH + 1, REACH + 1], peaks, mutual)


def _cell_origins(size: tuple[int, ...], other: tuple[int, ...], transform: Floats) -> Longs:
    """(n, 2): the top left pixels of cells that lie in both pictures."""
    theirs = bounds(transformed(corners(np.array([0, 0, *other], np.float32)), inverse(transform)))
    low, high = intersection(theirs, np.array([0, 0, *size], np.float32)).reshape(2, 2)
    room = np.rint(high - low).astype(int) - CELL
    if room.min() < 0:
        return np.zeros((0, 2), np.int64)
    counts = np.ceil(room / max(room.max() / (CELLS_ACROSS - 1), CELL / 3)).astype(int) + 1
    steps = [
        np.linspace(start, start + span, count)
        for start, span, count in zip(low, room, counts, strict=True)
    ]
    origins = np.stack(np.meshgrid(*steps), axis=-1).reshape(-1, 2).astype(np.int64)
    origins = np.minimum(origins, np.array(size) - CELL)
    quarters = origins[:, None] + CELL * np.array([[0.2, 0.2], [0.8, 0.2], [0.2, 0.8], [0.8, 0.8]])
    seen = transformed(quarters.astype(np.float32), transform)
    return origins[((seen >= 0) & (seen <= other)).all(axis=(1, 2))]


def _spectra(grey: Bytes, origins: Longs) -> NDArray[np.complex64]:
    if not len(origins):
        return np.zeros((0, *_BAND.shape), np.complex64)
    cells = sliding_window_view(grey, (CELL, CELL))[origins[:, 1], origins[:, 0]].astype(np.float32)
    cells -= (cells * _WINDOW).sum(axis=(1, 2), keepdims=True) / _WINDOW.sum()
    return np.fft.rfft2(cells * _WINDOW).astype(np.complex64, copy=False)


def _correlate(ours: NDArray[np.complex64], theirs: NDArray[np.complex64]) -> tuple[Mask, Floats]:
    """(2, n): which cells have detail. Where either has, the correlation at each of _SHIFTS."""
    unit = np.square(_WINDOW).sum()  # the power at one frequency, of noise of one grey level
    powers = np.square(np.abs([ours, theirs])) / unit
    variances = (powers * _BAND * _COUNTS).sum(axis=(2, 3)) / CELL**2
    detailed = variances > LEAST_DETAIL**2
    used = detailed.any(axis=0)
    powers, noise = (
        powers[:, used],
        GRAIN**2 + RINGING**2 * variances[:, used, None, None].mean(axis=0),
    )
    # Where one picture is blurred or was enlarged, the frequencies that it lacks say nothing.
    carried = (powers / (powers + noise)).sum(axis=1) + np.float32(1e-6)
    weights = _BAND * (carried.min(axis=0) / carried.max(axis=0)) / (powers.mean(axis=0) + noise)
    norms = np.sqrt((powers * weights * _COUNTS).sum(axis=(2, 3)).prod(axis=0)) + np.float32(1e-3)
    surfaces = np.fft.irfft2(ours[used].conj() * theirs[used] * weights)
    return detailed, surfaces[:, _SHIFTS[:, None], _SHIFTS] * (CELL**2 / unit / norms)[
        :, None, None
    ]


def _peaks(surfaces: Floats) -> tuple[Floats, Floats]:
    """Each cell's best displacement, between pixels by a parabola, and its correlation."""
    side, cells = 2 * REACH + 1, np.arange(len(surfaces))
    y, x = np.divmod(surfaces[:, 1:-1, 1:-1].reshape(-1, side * side).argmax(axis=1), side)
    peaks = surfaces[cells, y + 1, x + 1]
    before = np.column_stack([surfaces[cells, y + 1, x], surfaces[cells, y, x + 1]])
    after = np.column_stack([surfaces[cells, y + 1, x + 2], surfaces[cells, y + 2, x + 1]])
    between = (after - before) / np.maximum(2 * (2 * peaks[:, None] - before - after), 1e-6)
    return (np.column_stack([x, y]) - REACH + between.clip(-1, 1)).astype(np.float32), peaks


def _fitted(places: Floats, shifts: Floats) -> Floats | None:
    """The small affine map that most of the displacements agree on, if it is worth making."""
    if len(places) < 5 or np.percentile(np.abs(shifts), 80) < 0.15:
        return None
    step, _ = cv2.estimateAffine2D(
        places, places + shifts, ransacReprojThreshold=FIT_TOLERANCE, maxIters=100
    )
    sound = step is not None and np.abs(step[:, :2] - np.eye(2)).max() < 0.2
    return step.astype(np.float32) if sound else None


def found_share(correlations: Floats) -> float:
    """Of these cells, those that have found their like."""
    return float((correlations >= FOUND).mean()) if len(correlations) else 0
