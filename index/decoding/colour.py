"""From a picture's own colour space to sRGB."""

import io
from contextlib import suppress
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

SAME_COLOURS = 2  # levels: a profile that moves no colour further than this is sRGB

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
