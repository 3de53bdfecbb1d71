"""DINOv2-small's class token."""

from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from graphs.arrays import Bytes, Floats
from index.learned.encoder import Architecture, patches_of
from index.learned.runtime import Tower

WIDTH = 384  # of a token
PATCH = 14  # pixels
PATCHES = 260  # about this many cover the whole frame

_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


class Dinov2:
    name = "dinov2-small"

    def __init__(self, weights: Path) -> None:
        from safetensors import safe_open

        self._tower = Tower(weights, "dinov2")
        with safe_open(weights, "numpy") as tensors:
            positions = tensors.get_tensor("embeddings.position_embeddings")
        self._positions = positions[0, 1:].astype(np.float32)
        self._grid_positions = lru_cache(64)(self._resampled_positions)

    def embed(self, rgb: Bytes, alone: bool = False) -> Floats:
        pixels = model_input(rgb)
        rows, columns = pixels.shape[0] // PATCH, pixels.shape[1] // PATCH
        feed = {
            "patches": patches_of(pixels, PATCH),
            "positions": self._grid_positions(rows, columns),
        }
        return self._tower(feed, alone)[0]

    def _resampled_positions(self, rows: int, columns: int) -> Floats:
        side = round(len(self._positions) ** 0.5)
        parts = np.split(
            self._positions.reshape(side, side, -1), self._positions.shape[1] // 4, axis=2
        )
        grid = [cv2.resize(part, (columns, rows), interpolation=cv2.INTER_CUBIC) for part in parts]
        return np.concatenate(grid, axis=2).reshape(1, rows * columns, -1).astype(np.float32)


def model_input(rgb: Bytes) -> Floats:
    """The whole frame at about PATCHES patches, standardised."""
    height, width = rgb.shape[:2]
    rows = min(max(round((PATCHES * height / width) ** 0.5), 1), PATCHES)
    columns = min(max(round((PATCHES * width / height) ** 0.5), 1), PATCHES)
    small = cv2.resize(rgb, (columns * PATCH, rows * PATCH), interpolation=cv2.INTER_AREA)
    return np.asarray((small / np.float32(255) - _MEAN) / _DEVIATION, np.float32)


ARCHITECTURE = Architecture(
    Dinov2.name,
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "ae1e99fcefd534ed",
    lambda shapes: shapes.get("embeddings.cls_token") == [1, 1, WIDTH],
    Dinov2,
    megabytes=88,
)
