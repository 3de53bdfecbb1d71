"""Laying one small picture on another, and telling cell by cell whether their detail agrees.

Cells are compared by phase correlation, which ignores light and colour, and counts what repeats,
such as the lines of a page, for no more than any other pattern.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from graphs.arrays import Bytes, Floats, Longs, Mask
from graphs.geometry import bounds, corners, intersection, inverse, transformed
from graphs.matching.photo.cells import CELL, REACH, correlate, peaks_of, spectra
from graphs.plate import Plate

CELLS_ACROSS = 9  # along the long side of the common part
FOUND = 0.42  # correlation from which a cell has found its like
REFITS = 2
HOPELESS = 0.3  # share of the cells found nearby, under which no refit would make most agree
FIT_TOLERANCE = 0.8  # pixels


@dataclass(frozen=True, slots=True)
class Registration:
    """The cells of the common part in which either picture has detail."""

    transform: Floats  # (2, 3): refined, from the one's frame to the other's
    places: Floats  # (n, 2): in the one's frame
    in_place: Floats  # (n,): correlation under the transform, up to 1
    nearby: Floats  # (n,): ... and at the best displacement
    mutual: Mask  # (n,): both pictures have detail there


def register(one: Plate, other: Plate, transform: Floats) -> Registration:
    """Compare two plates cell by cell. `transform` may be off by a few of their pixels."""
    between = other.inward @ _square(transform) @ _square(inverse(one.inward))
    if abs(np.linalg.det(between)) < 1:  # work where the common part has fewer pixels
        back = _registered(other.grey, one.grey, inverse(between))
        places, between = transformed(back.places, back.transform), inverse(back.transform)
    else:
        back = _registered(one.grey, other.grey, between[:2])
        places, between = back.places, back.transform
    refined = inverse(other.inward) @ _square(between) @ one.inward
    return replace(back, transform=refined, places=transformed(places, inverse(one.inward)))


def _square(transform: Floats) -> Floats:
    return np.vstack([transform[:2], np.array([0, 0, 1], np.float32)])


def _registered(coarse: Bytes, fine: Bytes, transform: Floats) -> Registration:
    """The registration of two grey copies, in their own pixels."""
    zoom = np.sqrt(abs(np.linalg.det(transform[:, :2])))
    if zoom > 1.2:
        fine = np.asarray(cv2.GaussianBlur(fine, (0, 0), 0.45 * np.sqrt(zoom * zoom - 1)))
    origins = _cell_origins(coarse.shape[::-1], fine.shape[::-1], transform)
    ours = spectra(coarse, origins)
    for refit in range(REFITS, -1, -1):
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        warped = cv2.warpAffine(
            fine, transform, coarse.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE
        )
        detailed, surfaces = correlate(ours, spectra(warped, origins))
        places = origins[detailed.any(axis=0)].astype(np.float32) + np.float32(CELL - 1) / 2
        shifts, peaks = peaks_of(surfaces)
        is_hopeful = refit and found_share(peaks) >= HOPELESS
        step = _fitted(places[peaks >= FOUND], shifts[peaks >= FOUND]) if is_hopeful else None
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


def _fitted(places: Floats, shifts: Floats) -> Floats | None:
    """The small affine map that most of the displacements agree on, if it is worth making."""
    if len(places) < 5 or (np.abs(shifts) < 0.15).mean() > 0.8:
        return None
    step, _ = cv2.estimateAffine2D(
        places, places + shifts, ransacReprojThreshold=FIT_TOLERANCE, maxIters=100
    )
    sound = step is not None and np.abs(step[:, :2] - np.eye(2)).max() < 0.2
    return step.astype(np.float32) if sound else None


def found_share(correlations: Floats) -> float:
    """The share of the cells whose correlation is high enough to count as a match."""
    return float((correlations >= FOUND).mean()) if len(correlations) else 0
