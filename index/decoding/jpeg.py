"""Thumbnails, and other JPEG files for display."""

import cv2
import numpy as np

from graphs.arrays import Bytes
from graphs.plate import Plate
from graphs.working import resized

THUMBNAIL_SIDE = 256
THUMBNAIL_QUALITY, PLATE_QUALITY = 50, 35


def jpeg(rgb: Bytes, side: int, quality: int) -> bytes:
    """A JPEG file no larger than `side`."""
    return _encoded(np.asarray(cv2.cvtColor(_shrunk(rgb, side), cv2.COLOR_RGB2BGR)), quality)


def _shrunk(pixels: Bytes, side: int) -> Bytes:
    share = min(side / max(pixels.shape), 1)
    width, height = (max(round(length * share), 1) for length in pixels.shape[1::-1])
    return resized(pixels, (width, height))


def _encoded(pixels: Bytes, quality: int) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    return cv2.imencode(".jpg", pixels, options)[1].tobytes()


def thumbnail_of(rgb: Bytes) -> bytes:
    return jpeg(rgb, THUMBNAIL_SIDE, THUMBNAIL_QUALITY)


def packed_plate(rgb: Bytes) -> bytes:
    """A thumbnail that nobody sees, for `plate_of`."""
    return _encoded(_shrunk(Plate.of(rgb).grey, THUMBNAIL_SIDE), PLATE_QUALITY)


def pixels_of(thumbnail: bytes | None) -> Bytes | None:
    """RGB, or None if it is missing or damaged."""
    return cv2.imdecode(np.frombuffer(thumbnail or b"\0", np.uint8), cv2.IMREAD_COLOR_RGB)


def plate_of(thumbnail: bytes | None, size: tuple[int, int]) -> Plate | None:
    """A thumbnail decoded to grey, or None if it is missing or damaged.

    `size` is the picture's working size.
    """
    grey = (
        cv2.imdecode(np.frombuffer(thumbnail, np.uint8), cv2.IMREAD_GRAYSCALE)
        if thumbnail
        else None
    )
    return None if grey is None else Plate.whole(grey, size)
