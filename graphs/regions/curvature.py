"""A region's shape: its border, normalised from ellipse to circle, as a curvature function."""

import numpy as np
from numpy.typing import NDArray

from graphs.arrays import Floats, Longs
from graphs.compiled import kernel, step
from graphs.contours.pyramid import sixteenths
from graphs.polylines import spread_evenly
from graphs.scene import CURVATURE_POINTS, HALF_TURN

LONGEST_K = 24  # border points that a chord may span: longer is smoother and blurs corners
SHORTEST_K = 6
CHORD_SLACK = 0.4  # steps by which the path may be longer than its chord


def curvature_functions(borders: Floats, starts: Longs) -> tuple[NDArray[np.int8], Floats]:
    """The turning angles (HALF_TURN is pi) and centres of mass of polygons laid end to end.

    Each polygon's last point repeats its first.
    """
    angles = np.empty((len(starts) - 1, CURVATURE_POINTS), np.int8)
    centres = np.empty((len(starts) - 1, 2), np.float32)
    _describe(borders.copy(), starts, angles, centres)
    return angles, centres


@step
def _normalise(border: Floats) -> tuple[float, float]:
    """Map a polygon in place so that its ellipse of inertia is a circle. Returns its centre."""
    area = x = y = xx = xy = yy = 1e-9
    for i in range(len(border) - 1):
        x0, y0 = np.float64(border[i, 0]), np.float64(border[i, 1])
        x1, y1 = np.float64(border[i + 1, 0]), np.float64(border[i + 1, 1])
        triangle = (x0 * y1 - x1 * y0) / 2
        area += triangle
        x, y = x + triangle * (x0 + x1) / 3, y + triangle * (y0 + y1) / 3
        xx += triangle * (x0 * x0 + x0 * x1 + x1 * x1) / 6
        yy += triangle * (y0 * y0 + y0 * y1 + y1 * y1) / 6
        xy += triangle * (x0 * (2 * y0 + y1) + x1 * (y0 + 2 * y1)) / 12
    if abs(area) < 1:
        return np.float64(border[0, 0]), np.float64(border[0, 1])
    x, y = x / area, y / area
    xx, xy, yy = xx / area - x * x, xy / area - x * y, yy / area - y * y
    root = np.sqrt(max(xx * yy - xy * xy, 1e-6))
    for i in range(len(border)):  # times the covariance's inverse square root, up to a scale
        across, down = border[i, 0] - x, border[i, 1] - y
        border[i, 0], border[i, 1] = (
            (yy + root) * across - xy * down,
            (xx + root) * down - xy * across,
        )
    return x, y


@step
def _chords(ring: Floats, spacing: float, way: int, chords: Floats) -> None:
    """From each point, the longest chord that is nearly as long as its path (Bandera et al. 2000).

    `ring` is (2, n): the points three times over.
    """
    xs, ys = ring[0, CURVATURE_POINTS:], ring[1, CURVATURE_POINTS:]
    growing = np.ones(CURVATURE_POINTS, np.int32)
    for k in range(SHORTEST_K, LONGEST_K + 1):
        to_x, to_y = ring[0, CURVATURE_POINTS + way * k :], ring[1, CURVATURE_POINTS + way * k :]
        least = np.float32(((k - CHORD_SLACK) * spacing) ** 2 * (k > SHORTEST_K))
        for i in range(CURVATURE_POINTS):
            x, y = to_x[i] - xs[i], to_y[i] - ys[i]
            growing[i] &= x * x + y * y >= least
            chords[0, i] = x if growing[i] else chords[0, i]
            chords[1, i] = y if growing[i] else chords[1, i]


@kernel
def _describe(borders: Floats, starts: Longs, angles: NDArray[np.int8], centres: Floats) -> None:
    points = np.empty((CURVATURE_POINTS + 1, 2), np.float32)
    ring = np.empty((2, 3 * CURVATURE_POINTS), np.float32)
    back, on = (
        np.empty((2, CURVATURE_POINTS), np.float32),
        np.empty((2, CURVATURE_POINTS), np.float32),
    )
    for region in range(len(angles)):
        border = borders[starts[region] : starts[region + 1]]
        centres[region, 0], centres[region, 1] = _normalise(border)
        spacing = spread_evenly(border, points) / CURVATURE_POINTS
        for i in range(ring.shape[1]):
            ring[0, i], ring[1, i] = points[i & (CURVATURE_POINTS - 1)]
        _chords(ring, spacing, np.int64(-1), back)
        _chords(ring, spacing, np.int64(1), on)
        for i in range(CURVATURE_POINTS):
            sin = back[1, i] * on[0, i] - back[0, i] * on[1, i]
            angle = sixteenths(-back[0, i] * on[0, i] - back[1, i] * on[1, i], abs(sin))
            angles[region, i] = np.rint(np.copysign(angle, sin) * np.float32(HALF_TURN / 8))
