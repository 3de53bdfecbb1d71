"""Pixels as a JPEG file, for thumbnails and for display."""

import cv2
import numpy as np

from graphs.arrays import Bytes
from graphs.working import resized


def jpeg(rgb: Bytes, side: int, quality: int) -> bytes:
    """A JPEG file no larger than `side`."""
    size = np.maximum(np.rint(np.array(rgb.shape[1::-1]) * min(side / max(rgb.shape), 1)), 1)
    small = cv2.cvtColor(resized(rgb, (int(size[0]), int(size[1]))), cv2.COLOR_RGB2BGR)
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    return cv2.imencode(".jpg", small, options)[1].tobytes()
