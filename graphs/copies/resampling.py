"""The ways in which programs resize pictures, a tile at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphs.arrays import Bytes, Floats

Tile = tuple[slice, slice]  # rows and columns
Kernel = Callable[[NDArray[Any]], NDArray[Any]]  # from distances in pixels to weights

REACH = 4  # pixels: of the widest kernel


class Filter(NamedTuple):
    kernel: Kernel
    smooths: bool  # it widens as the picture shrinks, as Pillow's do and OpenCV's do not


def _box(x: NDArray[Any]) -> NDArray[Any]:
    return (x > -0.5) & (x <= 0.5)


def _triangle(x: NDArray[Any]) -> NDArray[Any]:
    return np.maximum(1 - np.abs(x), 0)


def _cubic(b: float, c: float) -> Kernel:
    """A cubic kernel of Mitchell and Netravali's family."""
    near = np.polynomial.Polynomial([6 - 2 * b, 0, 12 * b + 6 * c - 18, 12 - 9 * b - 6 * c])
    far = np.polynomial.Polynomial([8 * b + 24 * c, -12 * b - 48 * c, 6 * b + 30 * c, -b - 6 * c])
    return lambda x: np.where(np.abs(x) < 1, near(np.abs(x)), far(np.minimum(np.abs(x), 2)))


def _lanczos(lobes: int) -> Kernel:
    return lambda x: np.sinc(x) * np.sinc(x / lobes) * (np.abs(x) < lobes)


def _hamming(x: NDArray[Any]) -> NDArray[Any]:
    """The Hamming-windowed sinc kernel, which is also close to averaging by area."""
    return np.sinc(x) * (0.54 + 0.46 * np.cos(np.pi * x)) * (np.abs(x) < 1)


FILTERS = (
    *(
        Filter(kernel, smooths=True)
        for kernel in (_lanczos(3), _cubic(0, 0.5), _cubic(1 / 3, 1 / 3), _triangle, _hamming, _box)
    ),
    *(Filter(kernel, smooths=False) for kernel in (_box, _triangle, _cubic(0, 0.75), _lanczos(4))),
)


def resampled(pixels: Bytes, shape: tuple[int, ...], tile: Tile, how: Filter) -> Floats:
    """One tile of (h, w, channels) pixels, as it would be if they were resized to `shape`."""
    (rows, down), (columns, across) = (
        _weights(pixels.shape[axis], shape[axis], tile[axis], how) for axis in range(2)
    )
    planes = np.moveaxis(pixels[rows, columns], 2, 0).astype(np.float32)
    return np.moveaxis((down @ (planes @ across.T).clip(0, 255)).clip(0, 255), 0, 2)


def _weights(before: int, after: int, span: slice, how: Filter) -> tuple[slice, Floats]:
    """The source pixels that a span is made from, and the (span, source pixels) weights."""
    zoom = before / after
    width = max(zoom, 1) if how.smooths else 1
    centres = (np.arange(span.start, span.stop) + 0.5) * zoom - 0.5
    reach = int(REACH * width) + 1
    taps = centres.astype(int)[:, None] + np.arange(-reach, reach + 1)
    shares = how.kernel((taps - centres[:, None]) / width) * ((taps >= 0) & (taps < before))
    first = taps[0, 0]
    weights = np.zeros((len(centres), taps[-1, -1] + 1 - first), np.float32)
    np.put_along_axis(weights, taps - first, shares / shares.sum(axis=1, keepdims=True), axis=1)
    start, stop = max(first, 0), min(taps[-1, -1] + 1, before)
    return slice(start, stop), weights[:, start - first : stop - first]
