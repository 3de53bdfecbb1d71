"""Which stretches two videos share, by how each of their parts brightens and darkens in time.

A bar, a logo or a still background does not change, and so says nothing either way. Two takes of
one scene change differently.
"""

from typing import NamedTuple

import cv2
import numpy as np

from graphs.arrays import Bytes, Floats, best_first

RATE, SIDE = 4, 16  # of a track: steps a second, and cells across a frame
STILL = 0.5  # grey levels by which cells change in a still view, as a root mean square
LAG = 2  # steps over which a change is taken
AGREEING, SURE = 0.45, 0.7  # of changes: for a stretch to go on, and on average for it to count
SMOOTHING = 5  # steps
LEAST_MOVING = 5  # steps of a stretch in which there is something to agree on
NEARLY_ALL = 0.9  # of the shorter video, from which a stretch counts though nothing moves
LONGEST_TRIAL = 40  # steps on which an offset is tried
OFFSETS = 3  # that are tried for two views: a movement may repeat

Span = tuple[float, float]  # seconds


class Stretch(NamedTuple):
    ours: Span
    theirs: Span
    weight: float  # its steps, by how well they agree


def track_of(greys: list[Floats], times: list[float]) -> Bytes:
    """(steps, SIDE, SIDE): each frame holds until the next time, and a step is their mean."""
    cells = np.array([cv2.resize(one, (SIDE, SIDE), interpolation=cv2.INTER_AREA) for one in greys])
    steps = np.arange(round(times[0] * RATE), round(times[-1] * RATE))
    within = (steps[:, None] + np.linspace(1 / 8, 7 / 8, 4)) / RATE
    shown = (np.searchsorted(times[:-1], within, "right") - 1).clip(0)
    return np.asarray(cells[shown].mean(axis=1).round().clip(0, 255), np.uint8)


class Tracks:
    """Two tracks in the same cells. `transform` maps our frame to theirs, both as unit squares."""

    def __init__(self, ours: Bytes, theirs: Bytes, transform: Floats) -> None:
        self._ours, self._theirs = (one.reshape(len(one), SIDE**2) for one in (ours, theirs))
        centres = (np.mgrid[:SIDE, :SIDE][::-1].reshape(2, -1).T + 0.5) / SIDE
        there = (centres @ transform[:, :2].T + transform[:, 2]) * SIDE - 0.5
        self._seen = ((there > -0.25) & (there < SIDE - 0.75)).all(axis=1)
        x, y = np.maximum(1 - np.abs(there[self._seen].T[..., None] - np.arange(SIDE)), 0)
        self._weights = (y[:, :, None] * x[:, None]).reshape(-1, SIDE**2).T.astype(np.float32)

    def shared_about(self, ours: Span, theirs: Span) -> Stretch | None:
        """The stretch that lays these two views on each other, if there is one."""
        (start, stop), (first, last) = (np.rint(np.multiply(RATE, one)) for one in (ours, theirs))
        start, stop, first, last = int(start), int(stop), int(first), int(last)
        margin = LONGEST_TRIAL // 8
        a, at = _window(self._ours, start - margin, stop + margin)
        b, bt = _window(self._theirs, first - margin, last + margin)
        if not self._seen.any() or min(len(a), len(b)) <= LAG:
            return None
        changes, others = self._changes(a, b)
        liveliest = int(_smoothed(np.square(changes).sum(axis=1), LONGEST_TRIAL).argmax())
        low = max(liveliest - LONGEST_TRIAL // 2, 0)
        changes = changes[low : low + LONGEST_TRIAL]
        powers = np.square(changes).sum(axis=1)[:, None] + np.square(others).sum(axis=1)
        agreement = 2 * changes @ others.T / (powers + 2 * STILL**2 * changes.shape[1])
        rows, columns = np.indices(agreement.shape)
        lines = (columns - rows + len(changes) - 1).ravel()
        scores = np.bincount(lines, (agreement - AGREEING).clip(-0.1).ravel())
        tried = [self._grown(0, 0)]  # where nothing moves, they can only be laid start to start
        for line in best_first(scores, OFFSETS):
            best = np.where(lines == line, agreement.ravel(), -1).argmax()
            step = at + low + int(rows.flat[best])
            tried.append(self._grown(step, bt + int(columns.flat[best]) - step))
        return max(filter(None, tried), key=lambda one: one.weight, default=None)

    def _changes(self, ours: Bytes, theirs: Bytes) -> tuple[Floats, Floats]:
        cells = ours[:, self._seen].astype(np.float32), theirs @ self._weights
        return cells[0][LAG:] - cells[0][:-LAG], cells[1][LAG:] - cells[1][:-LAG]

    def _grown(self, step: int, offset: int) -> Stretch | None:
        """As far from this step as the two change alike."""
        low, high = max(-offset, 0), min(len(self._ours), len(self._theirs) - offset)
        ours, theirs = self._changes(
            self._ours[low:high], self._theirs[low + offset : high + offset]
        )
        power = (np.square(ours) + np.square(theirs)).mean(axis=1)
        agreement = (2 * (ours * theirs).mean(axis=1) + STILL**2) / (power + STILL**2)
        breaks = np.flatnonzero(_smoothed(agreement, SMOOTHING) < AGREEING)
        start = int(breaks[breaks <= step - low].max(initial=-1)) + 1
        stop = int(breaks[breaks >= step - low].min(initial=len(agreement)))
        moving = agreement[start:stop][power[start:stop] > 8 * STILL**2]
        if len(moving) >= LEAST_MOVING:
            is_shared = moving.mean() >= SURE
        else:
            is_shared = stop + LAG - start >= NEARLY_ALL * min(len(self._ours), len(self._theirs))
        if not is_shared or stop <= start:
            return None
        first, last = (low + start) / RATE, (low + stop + LAG) / RATE
        shifted = first + offset / RATE, last + offset / RATE
        return Stretch((first, last), shifted, float(agreement[start:stop].sum()))


def _smoothed(values: Floats, steps: int) -> Floats:
    return cv2.blur(values[None], (steps, 1))[0]


def _window(track: Bytes, start: int, stop: int) -> tuple[Bytes, int]:
    return track[max(start, 0) : stop], max(start, 0)


def joined(spans: list[Span]) -> list[list[float]]:
    """In order, with those that touch or overlap as one."""
    whole: list[list[float]] = []
    for start, stop in sorted(spans):
        if whole and start <= whole[-1][1]:
            whole[-1][1] = max(whole[-1][1], stop)
        else:
            whole.append([start, stop])
    return whole
