"""What every decoder gives: pixels of any depth and colour space, handed out in 8-bit strips."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from graphs.arrays import Bytes
from index.decoding.colour import in_srgb

STRIP = 4_000_000  # pixels converted at a time, so that a huge picture is never copied whole
NO_DATA = -9999  # in measurement data, this value and any below it mean a gap

Size = tuple[int, int]
Crop = tuple[int, int, int, int]
Turn = tuple[bool, bool, bool]  # swap the axes, then flip x, then flip y
Needed = Callable[[Size], float]  # from a picture's size to the least scale that will do

_ORIENTATIONS = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}
_PLAIN = ("1", "L", "LA", "RGB", "RGBA")  # modes that RGBA holds exactly
_REDUCIBLE = ("L", "LA", "RGB", "RGBA", "CMYK")  # modes whose pixels can be averaged


@dataclass(frozen=True, slots=True)
class Raster:
    size: Size  # of the original, before its orientation
    decoded: Size  # of the pixels, which may be a reduction or a rendering
    strip: Callable[[Crop], Image.Image]
    mode: str
    orientation: int = 1  # as EXIF numbers them
    profile: bytes | None = None
    values: Callable[[], NDArray[Any]] | None = None  # as stored, where 8-bit RGBA loses some
    indexed: bool = False  # whether `values` are indices into a palette

    @property
    def turn(self) -> Turn:
        return _ORIENTATIONS.get(self.orientation, (False, False, False))

    def upright(self, pixels: Bytes) -> Bytes:
        swap, flip_x, flip_y = self.turn
        pixels = pixels.swapaxes(0, 1) if swap else pixels
        return pixels[:: -1 if flip_y else 1, :: -1 if flip_x else 1]

    def reduced(self, crop: Crop, side: int) -> Bytes:
        """A crop as 8-bit sRGB or RGBA, shrunk by a whole factor to no less than `side`."""
        factor = max(max(crop[2] - crop[0], crop[3] - crop[1]) // side, 1)
        strips = []
        for strip in map(self.strip, _strips(crop, factor)):
            if strip.mode not in _REDUCIBLE or "transparency" in strip.info:
                strip = in_srgb(strip, None)
            strip = Image.Image.reduce(strip, factor) if factor > 1 else strip
            strips.append(np.asarray(in_srgb(strip, self.profile)))
        return np.concatenate(strips)

    def whole(self) -> Bytes:
        """Upright sRGB at the decoded size, with its alpha if it has any."""
        return self.upright(self.reduced((0, 0, *self.decoded), max(self.decoded)))


def _strips(crop: Crop, factor: int = 1) -> Iterator[Crop]:
    left, top, right, bottom = crop
    rows = max(STRIP // (right - left) // factor, 1) * factor
    return ((left, y, right, min(y + rows, bottom)) for y in range(top, bottom, rows))


def of_image(image: Image.Image, size: Size | None = None) -> Raster:
    size = size or image.size
    image.load()
    profile, orientation = image.info.get("icc_profile"), orientation_of(image)
    if image.mode.startswith(("I", "F")):  # Pillow's convert would clip these
        return of_samples(np.asarray(image)[..., None], "L", size, orientation, profile)

    def strip(crop: Crop) -> Image.Image:
        return image if crop == (0, 0, *image.size) else image.crop(crop)

    values = None if image.mode in _PLAIN else partial(np.asarray, image)
    indexed = image.mode.startswith("P")
    return Raster(size, image.size, strip, image.mode, orientation, profile, values, indexed)


def orientation_of(image: Image.Image) -> int:
    with suppress(SyntaxError, ValueError, TypeError, OSError, KeyError):  # broken metadata
        return int(image.getexif()[ExifTags.Base.Orientation])
    return 1


def mode_of(samples: NDArray[Any]) -> str:
    """The Pillow mode that an array with this many channels usually has."""
    return ("L", "LA", "RGB", "RGBA")[min(samples.shape[2], 4) - 1]


def of_samples(
    samples: NDArray[Any],
    mode: str,
    size: Size | None = None,
    orientation: int = 1,
    profile: bytes | None = None,
    *,
    white: int | None = None,
    inverted: bool = False,
    palette: Bytes | None = None,
) -> Raster:
    """A raster of (h, w, channels) samples of any type. Channels past `mode`'s are left out."""
    channels, decoded = Image.getmodebands(mode), (samples.shape[1], samples.shape[0])
    colours = channels - (mode[-1] in "Aa")
    parts = [samples[top:bottom] for _, top, _, bottom in _strips((0, 0, *decoded))]
    spans = [(0.0, white or 255.0)] * channels
    if not white and samples.dtype != np.uint8:
        spans = [_span([part[..., :colours] for part in parts])] * colours
        spans += [_span([part[..., colours] for part in parts])] if channels > colours else []
    black, top = np.array(spans, np.float32).T

    def strip(crop: Crop) -> Image.Image:
        values = samples[crop[1] : crop[3], crop[0] : crop[2], :channels]
        if palette is not None:
            return Image.fromarray(palette[values[..., 0].astype(np.intp)])
        if values.dtype != np.uint8 or white:
            scaled = np.nan_to_num((values.astype(np.float32) - black) * (255 / (top - black)))
            values = np.rint(scaled.clip(0, 255)).astype(np.uint8)
        if inverted:
            values = np.dstack([255 - values[..., :colours], values[..., colours:]])
        image = Image.frombytes(mode, values.shape[1::-1], values.tobytes())
        return image.convert(mode.upper()) if mode[-1] == "a" else image

    plain = samples.dtype in (np.uint8, bool) and mode in _PLAIN and samples.shape[2] == channels
    values = None if plain and palette is None else partial(np.asarray, samples)
    return Raster(
        size or decoded, decoded, strip, mode, orientation, profile, values, palette is not None
    )


def _span(parts: list[NDArray[Any]]) -> tuple[float, float]:
    """The values for black and white. 12-bit cameras and 0-to-1 floats do not fill their type."""
    kind = parts[0].dtype.kind
    known = (part[np.isfinite(part) & (part > NO_DATA)] if kind in "fi" else part for part in parts)
    ends = [float(end) for part in known if part.size for end in (part.min(), part.max())] or [0]
    low, top = min(ends), max(ends)
    if kind in "bf" and low >= -0.5 and top <= 1.5:
        return 0, 1
    levels = ((255,) if top > 32 else ()) if kind == "f" else (255, 4095, 65535)
    white = next((level for level in levels if low >= 0 and top <= level), None)
    return (0, white) if white else (low, top if top > low else low + 1)
