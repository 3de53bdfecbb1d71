"""From a picture's own colour space to sRGB."""

import io
from contextlib import suppress
from functools import cache, lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

from graphs.arrays import Bytes, Floats

SAME_COLOURS = 2  # levels: a profile that moves no colour further than this is sRGB
HDR_TRANSFERS = _PQ, _HLG = 16, 18  # as H.273 numbers them
KNEE = 0.6  # of paper white, above which HDR's light is compressed

_FROM_2020 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)
_SOURCES = {
    "CMYK": "CMYK",
    "L": "L",
    "LA": "L",
    "La": "L",
}  # the mode that a profile is for, if not RGB
_PROBE = np.random.default_rng(0).integers(0, 256, (8, 8, 4), np.uint8)


def in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """The image in sRGB, with alpha if it has any. A profile that does not fit is ignored."""
    mode = "RGBA" if image.has_transparency_data else "RGB"
    source = _SOURCES.get(image.mode, "RGB")
    transform = None
    with suppress(ImageCms.PyCMSError):
        transform = _transform(profile, source)
    if transform is None:
        return image if image.mode == mode else image.convert(mode)
    converted = transform.apply(image.convert(source))
    if mode == "RGBA":
        converted.putalpha(image.convert(mode).getchannel("A"))
    return converted


def is_srgb(mode: str, profile: bytes) -> bool:
    """Whether a profile fits a picture in this mode, and changes none of its colours."""
    with suppress(ImageCms.PyCMSError):
        return _transform(profile, _SOURCES.get(mode, "RGB")) is None
    return False


@lru_cache(32)
def _transform(profile: bytes | None, mode: str) -> ImageCms.ImageCmsTransform | None:
    if not profile:
        return None
    srgb, flags = ImageCms.createProfile("sRGB"), ImageCms.Flags.NOCACHE
    transform = ImageCms.buildTransform(io.BytesIO(profile), srgb, mode, "RGB", flags=flags)
    probe = Image.frombytes(mode, (8, 8), _PROBE.tobytes())
    moved = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(moved).max() > SAME_COLOURS else None


def tone_mapped(deep: NDArray[np.uint16], transfer: int) -> Bytes:
    """HDR video's BT.2020 RGB as sRGB. Its paper white stays near white, and the rest rolls off."""
    light = cv2.transform(_light_by_level(transfer)[deep >> 4], _FROM_2020).clip(0)
    peak = light.max(axis=2, keepdims=True)
    over = np.maximum(peak - KNEE, 0)
    light *= (np.minimum(peak, KNEE) + (1 - KNEE) * over / (over + 1 - KNEE)) / (peak + 1e-9)
    return np.asarray(np.rint(255 * light ** np.float32(1 / 2.2)), np.uint8)


@cache
def _light_by_level(transfer: int) -> Floats:
    """For each of 4,096 levels, by BT.2100, where BT.2408's paper white is 1."""
    level = np.linspace(0, 1, 4096)
    if transfer == _PQ:
        root = level ** (1 / 78.84375)
        nits = 10_000 * ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** 6.277395
    else:
        bright = (np.exp((level - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = 1000 * np.where(level <= 0.5, level**2 / 3, bright) ** 1.2
    return np.asarray(nits / 203, np.float32)
