"""The formats that Pillow decodes."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageFile, PngImagePlugin, UnidentifiedImageError
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

from graphs.arrays import Floats
from index.decoding.document import Document
from index.decoding.exif import exif_in
from index.decoding.formats import check_size
from index.decoding.parts import part, png
from index.decoding.parts.inventory import Inventory
from index.decoding.raster import (
    Needed,
    Raster,
    mode_of,
    of_image,
    of_samples,
    orientation_of,
)
from index.decoding.readers.mending import mended
from index.errors import PictureError
from index.worker import reserve

# Bytes per pixel that a decoder needs at least.
_LEAST_BYTES = {"WEBP": 12, "AVIF": 7, "HEIF": 7, "JPEG2000": 5}
# A JPEG 2000's offsets, and its levels of resolution.
_CODING = re.compile(rb"\xff\x4f\xff\x51.{12}(.{8}).{18,999}?\xff\x52\0.{6}(.)", re.DOTALL)
_ANIMATED = ("GIF", "PNG", "WEBP")  # in other formats, further pictures are parts

Image.MAX_IMAGE_PIXELS = None  # `check_size` takes its place
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # a printer's profile is large
# Blocks past 32 MB go back to the system when freed.
Image.core.set_block_size(64 * 2**20)  # type: ignore[attr-defined]


@contextmanager
def _allow_truncated(truncated: bool) -> Iterator[None]:
    ImageFile.LOAD_TRUNCATED_IMAGES = truncated
    try:
        yield
    finally:
        ImageFile.LOAD_TRUNCATED_IMAGES = False


@cache
def _register_heif() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


class Reader(Document):
    def __init__(self, file: BinaryIO, name: str) -> None:
        super().__init__(file, name)
        self._mended = mended(self.content, name, self._cut) or file
        if name == "HEIF":
            _register_heif()
        try:
            with _allow_truncated(name == "PNG"):  # such as a text chunk with a wrong checksum
                self._image = Image.open(self._mended, formats=[name])
        except UnidentifiedImageError:
            raise PictureError(f"it is a damaged or unsupported kind of {name}") from None
        if name == "JPEG":  # libjpeg cannot pause in arithmetic coding
            self._image.decodermaxblock = len(self.content) + 2
        self._first = self._image.tell()  # a HEIF's main picture need not be its first

    def raster(self, frame: int, needed: Needed) -> Raster:
        image = self._image
        if self._first + frame != image.tell():
            image.seek(self._first + frame)
        check_size(size := image.size)
        if self._is_deep_colour() and not self._cut:
            return self._deep_png()
        shrunk = self._decode_reduced(needed(size))
        depth = _LEAST_BYTES.get(self._name, 1 if image.mode in ("1", "L", "P") else 4)
        reserve(image.width * image.height * depth / shrunk**2)
        with _allow_truncated(bool(self._cut)):
            return of_image(image, size)

    def frames(self) -> int:
        return getattr(self._image, "n_frames", 1) if self._name in _ANIMATED else 1

    def steps(self) -> Floats | None:
        if not (tables := getattr(self._image, "quantization", None)):
            return None
        used = [table for *_, table in getattr(self._image, "layer")]  # noqa: B009
        return np.array([tables[used[0]], tables[used[-1]]], np.float32).reshape(2, 8, 8)

    def inventory(self) -> Inventory:
        found, image, durations = super().inventory(), self._image, []
        if self.frames() > 1:
            for frame in range(self.frames()):
                self.raster(frame, lambda _: 1)
                durations.append(float(image.info.get("duration", 0)))
            found.parts.append(
                part.Part(part.TIMING, repr((durations, image.info.get("loop"))).encode())
            )
        return found

    def exif(self) -> Image.Exif:
        if self._name == "PNG" and "exif" not in self._image.info:  # Pillow would decode it to look
            with suppress(part.CutError):
                for one in png.walk(self.content):
                    if isinstance(one, part.Part) and one.name == part.EXIF:
                        return exif_in(bytes(one.value))
        return Image.Image.getexif(self._image)

    def _is_deep_colour(self) -> bool:
        """Whether this is a still 16-bit colour PNG, of which Pillow keeps only the high bytes."""
        still = self._name == "PNG" and not getattr(self._image, "is_animated", False)
        return still and self._image.mode.startswith("RGB") and self.content[24] == 16

    def _deep_png(self) -> Raster:
        import imagecodecs

        image = self._image
        reserve(image.width * image.height * 2 * len(image.mode))
        samples = imagecodecs.png_decode(self.content)
        turned = orientation_of(image) if "exif" in image.info else 1
        return of_samples(samples, mode_of(samples), None, turned, image.info.get("icc_profile"))

    def _decode_reduced(self, needed: float) -> int:
        """Ask for no more pixels than are needed. Returns by how much more they will shrink."""
        image = self._image
        # A lossless JPEG has no tables. libjpeg cannot scale one, and overruns Pillow's buffer.
        if getattr(image, "quantization", None) and needed < 1:
            width, height = (max(int(side * needed), 1) for side in image.size)
            image.draft(None, (width, height))
        if isinstance(image, Jpeg2KImageFile) and (coding := _CODING.search(self.content[: 2**20])):
            # Pillow cannot reduce one that has an offset.
            for times in range(0 if any(coding[1]) else coding[2][0], 0, -1):
                # Pillow rounds the reduced size and the decoder rounds it up; they must agree.
                agreed = all(-side % 2**times <= 2 ** (times - 1) for side in image.size)
                if agreed and needed * 2**times <= 1:
                    image.reduce = times
                    return int(2**times)
        return 1


def embedded(content: bytes, name: str) -> Reader:
    return Reader(io.BytesIO(content), name)
