"""A picture's colours as one small histogram."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from graphs.arrays import Bytes, Floats


def _shares(places: NDArray[np.float64], bins: int) -> Floats:
    """(256, bins): how each byte is shared between the two bins beside its place."""
    return np.maximum(1 - np.abs(places.clip(0, bins - 1)[:, None] - np.arange(bins)), 0).astype(
        np.float32
    )


_CHROMA = np.arange(-128, 128)
_LIGHT_SHARES = _shares(np.arange(256) / 85, 4)
_CHROMA_SHARES = _shares(np.sign(_CHROMA) * np.sqrt(np.abs(_CHROMA)) / 2 + 3.5, 8)


def palette(lab: Bytes) -> Bytes:
    """A soft 4 x 8 x 8 histogram of Lab, with finer bins near grey."""
    pixels = cv2.resize(lab, (32, 32), interpolation=cv2.INTER_NEAREST).reshape(-1, 3)
    light, green_red = _LIGHT_SHARES.take(pixels[:, 0], 0), _CHROMA_SHARES.take(pixels[:, 1], 0)
    blue_yellow = _CHROMA_SHARES.take(pixels[:, 2], 0)
    histogram = (light.T[:, None] * green_red.T).reshape(32, -1) @ blue_yellow
    return cast(Bytes, np.rint(255 * np.sqrt(histogram.ravel() / len(pixels))).astype(np.uint8))


def grey_share(histogram: Bytes) -> float:
    """The share of a palette's picture that has next to no colour."""
    return float(np.square(histogram.reshape(4, 8, 8)[:, 3:5, 3:5] / 255).sum())
