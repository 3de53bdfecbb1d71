"""Camera RAW, through LibRaw: the camera's own preview, or else a quick development."""

from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO

import rawpy
from PIL import ExifTags, Image

from graphs.frame import WORKING_SIDE
from index.decoding.exif import exif_of_tiff
from index.decoding.formats import check_size
from index.decoding.raster import Document, Needed, Raster, of_samples
from index.decoding.readers.common import embedded
from index.errors import PictureError
from index.worker import reserve

SAME_SHAPE = 0.03  # a preview whose proportions differ more is a crop, or has black bars
_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # by LibRaw's `flip`


class Reader(Document):
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._raw = file, rawpy.RawPy()
        try:
            self._raw.open_buffer(file)
        except rawpy.LibRawError:
            raise PictureError("it is a damaged or unsupported kind of camera RAW") from None

    def raster(self, frame: int, needed: Needed) -> Raster:
        turned = _ORIENTATIONS[self._raw.sizes.flip & 7]
        return self._preview(needed, turned) or replace(self._developed(), orientation=turned)

    def _preview(self, needed: Needed, turned: int) -> Raster | None:
        """None unless it is large enough to search. It takes the sensor's size where it can."""
        sensor = self._raw.sizes.width, self._raw.sizes.height
        with suppress(rawpy.LibRawError, PictureError, OSError):
            thumb = self._raw.extract_thumb()
            if thumb.format == rawpy.ThumbFormat.JPEG:
                raster = embedded(thumb.data, "JPEG").raster(
                    0, lambda size: needed(sensor) * max(sensor) / max(size)
                )
            else:
                raster = of_samples(thumb.data, "RGB" if thumb.data.shape[2] == 3 else "L")
            width, height = raster.size
            if (width > height) != (sensor[0] > sensor[1]):
                turned, sensor = 1, sensor[::-1]  # it was stored upright
            whole = abs(width / height * sensor[1] / sensor[0] - 1) < SAME_SHAPE
            if max(width, height) >= WORKING_SIDE:
                return replace(raster, size=sensor if whole else raster.size, orientation=turned)
        return None

    def _developed(self) -> Raster:
        sizes = self._raw.sizes
        check_size((sizes.width, sizes.height))
        reserve(sizes.width * sizes.height * 5)
        half = max(sizes.width, sizes.height) >= 2 * WORKING_SIDE
        rgb = self._raw.postprocess(half_size=half, use_camera_wb=True, user_flip=0)
        return of_samples(rgb, "RGB", (rgb.shape[1] << half, rgb.shape[0] << half))

    def exif(self) -> Image.Exif:
        """Most are laid out as TIFFs, or have it in the preview. LibRaw knows the time of any."""
        exif = Image.Exif()
        with suppress(rawpy.LibRawError, PictureError, TypeError):
            try:
                exif = exif_of_tiff(self._file)
            except SyntaxError:
                exif = embedded(self._raw.extract_thumb().data, "JPEG").exif()
        if (taken := self._raw.other.timestamp) and taken.year > 1970:
            exif.setdefault(ExifTags.Base.DateTimeOriginal, f"{taken:%Y:%m:%d %H:%M:%S}")
        return exif

    def close(self) -> None:
        self._raw.close()
