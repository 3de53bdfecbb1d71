"""The formats that Pillow decodes."""

import io
import re
from functools import cache
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile, PngImagePlugin, UnidentifiedImageError
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

from index.decoding.exif import exif_in
from index.decoding.formats import HEAD_BYTES, check_size
from index.decoding.raster import (
    PALETTE_LOSS,
    USUAL_LOSS,
    Document,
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

_LEAST_BYTES = {"WEBP": 12, "AVIF": 7, "HEIF": 7, "JPEG2000": 5}  # a pixel, while decoding
# A JPEG 2000's offsets, and its levels of resolution.
_CODING = re.compile(rb"\xff\x4f\xff\x51.{12}(.{8}).{18,999}?\xff\x52\0.{6}(.)", re.DOTALL)
_VIDEO = re.compile(rb"ftyp(?:mp4[12]|iso[m2-9]|qt  )")  # as a motion photo has after its picture

Image.MAX_IMAGE_PIXELS = None  # `check_size` takes its place
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # a printer's profile is large
# Blocks past 32 MB go back to the system when freed.
Image.core.set_block_size(64 * 2**20)  # type: ignore[attr-defined]


@cache
def _register_heif() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


class Reader(Document):
    def __init__(self, file: BinaryIO, name: str) -> None:
        self._name, self._file = name, mended(file, name)
        if name == "HEIF":
            _register_heif()
        # While opening, this only passes over a PNG's wrong checksum of a text or the like.
        ImageFile.LOAD_TRUNCATED_IMAGES = name == "PNG"
        try:
            self._image = Image.open(self._file, formats=[name])
        except UnidentifiedImageError:
            raise PictureError(f"it is a damaged or unsupported kind of {name}") from None
        finally:
            ImageFile.LOAD_TRUNCATED_IMAGES = False
        self._numbers = [self._image.tell()]

    def raster(self, frame: int, needed: Needed) -> Raster:
        image = self._image
        if self._numbers[frame] != image.tell():
            image.seek(self._numbers[frame])
        check_size(size := image.size)
        if self._is_deep_colour():
            return self._deep_png()
        shrunk = self._decode_reduced(needed(size))
        depth = _LEAST_BYTES.get(self._name, 1 if image.mode in ("1", "L", "P") else 4)
        reserve(image.width * image.height * depth / shrunk**2)
        return of_image(image, size)

    def frames(self) -> int:
        image, size = self._image, self._image.size
        self._numbers = []
        if self._name in ("JPEG", "HEIF", "AVIF") and _VIDEO.search(self._start(), 32):
            return 0
        for number in range(getattr(image, "n_frames", 1)):
            if image.format == "MPO":  # a stereo pair has two pictures; a preview is none
                image.seek(number)
            if image.size == size:
                self._numbers.append(number)
        return len(self._numbers)

    def loss(self) -> float:
        if tables := getattr(self._image, "quantization", None):
            return float(np.reshape(tables[min(tables)], (8, 8))[:2, :2].mean())
        if self._name == "WEBP":
            return USUAL_LOSS * (b"VP8L" not in self._start(HEAD_BYTES * 16))
        if self._name in ("AVIF", "HEIF", "JPEG2000"):
            return USUAL_LOSS
        return PALETTE_LOSS * (self._image.mode == "P")

    def metadata(self) -> int:
        exif = self._image.getexif()
        return len(exif) + len(exif.get_ifd(ExifTags.IFD.Exif)) + ("xmp" in self._image.info)

    def exif(self) -> Image.Exif:
        if self._name == "PNG" and "exif" not in self._image.info:  # Pillow would decode it to look
            self._file.seek(8)
            chunks = PngImagePlugin.ChunkStream(self._file)
            while (chunk := chunks.read())[0] != b"IEND":
                if chunk[0] == b"eXIf":
                    return exif_in(self._file.read(chunk[2]))
                self._file.seek(chunk[2] + 4, io.SEEK_CUR)
        return Image.Image.getexif(self._image)

    def _start(self, length: int = -1) -> bytes:
        self._file.seek(0)
        return self._file.read(length)

    def _is_deep_colour(self) -> bool:
        """Of such a PNG, Pillow keeps only the high bytes."""
        still = self._name == "PNG" and not getattr(self._image, "is_animated", False)
        return still and self._image.mode.startswith("RGB") and self._start(25)[24] == 16

    def _deep_png(self) -> Raster:
        import imagecodecs

        image = self._image
        reserve(image.width * image.height * 2 * len(image.mode))
        samples = imagecodecs.png_decode(self._start())
        turned = orientation_of(image) if "exif" in image.info else 1
        return of_samples(samples, mode_of(samples), None, turned, image.info.get("icc_profile"))

    def _decode_reduced(self, needed: float) -> int:
        """Ask for no more pixels than are needed. Returns by how much more they will shrink."""
        image = self._image
        # A lossless JPEG has no tables. libjpeg cannot scale one, and overruns Pillow's buffer.
        if getattr(image, "quantization", None) and needed < 1:
            width, height = (max(int(side * needed), 1) for side in image.size)
            image.draft(None, (width, height))
        if isinstance(image, Jpeg2KImageFile) and (coding := _CODING.search(self._start(2**20))):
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
