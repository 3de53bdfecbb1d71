"""Camera RAW, through LibRaw: the camera's own preview, or else a quick development."""

from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO

import rawpy
from PIL import ExifTags, Image

from graphs.frame import WORKING_SIDE
from index.decoding.document import Document
from index.decoding.exif import capture_of, exif_in, exif_of_tiff
from index.decoding.formats import check_size
from index.decoding.parts.boxes import boxes
from index.decoding.raster import Needed, Raster, of_samples
from index.decoding.readers.common import embedded
from index.errors import PictureError
from index.worker import reserve

SAME_SHAPE = 0.03  # a preview whose proportions differ more is a crop, or has black bars
_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # by LibRaw's `flip`
_NO_PREVIEW = (rawpy.LibRawError, NotImplementedError, PictureError, OSError)  # or one in H.265
_OLYMPUS = {b"IIRO": b"II*\0", b"IIRS": b"II*\0", b"MMOR": b"MM\0*"}  # TIFFs but for their start
_CANON = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")  # the box of a CR3's metadata
_HEADER_BYTES = 2**20


class Reader(Document):
    def __init__(self, file: BinaryIO, name: str) -> None:
        super().__init__(file, name)
        self._file, self._raw = file, rawpy.RawPy()
        try:
            self._raw.open_buffer(file)
        except rawpy.LibRawError:
            raise PictureError("it is a damaged or unsupported kind of camera RAW") from None

    def raster(self, frame: int, needed: Needed) -> Raster:
        turned = _ORIENTATIONS[self._raw.sizes.flip & 7]
        return self._preview(needed, turned) or replace(self._developed(), orientation=turned)

    def _preview(self, needed: Needed, turned: int) -> Raster | None:
        """The embedded preview, if large enough to search. It takes the sensor's size if it can."""
        sensor = self._raw.sizes.width, self._raw.sizes.height
        with suppress(*_NO_PREVIEW):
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
        """The file's EXIF, with LibRaw's capture time if it has none.

        LibRaw knows the time of any RAW file, but unpacks the whole sensor to tell it.
        """
        exif = Image.Exif()
        with suppress(*_NO_PREVIEW, TypeError):
            exif = self._written_exif()
        if not capture_of(lambda: exif).taken:
            with suppress(rawpy.LibRawError):
                if (taken := self._raw.other.timestamp) and taken.year > 1970:
                    exif[ExifTags.Base.DateTimeOriginal] = f"{taken:%Y:%m:%d %H:%M:%S}"
        return exif

    def _written_exif(self) -> Image.Exif:
        """The EXIF stored in the file. Most RAW files are TIFFs, or have it in their preview."""
        head = bytes(self.content[:_HEADER_BYTES])
        if head[4:12] == b"ftypcrx ":
            return _exif_of_cr3(self.content)
        if head[:4] in _OLYMPUS:
            return exif_in(_OLYMPUS[head[:4]] + head[4:])
        try:
            return exif_of_tiff(self._file)
        except SyntaxError:
            return embedded(self._raw.extract_thumb().data, "JPEG").exif()

    def close(self) -> None:
        self._raw.close()


def _exif_of_cr3(content: memoryview) -> Image.Exif:
    """The EXIF of a Canon CR3, in which each directory is a small TIFF in a box of its own."""
    movies = (box.body for box in boxes(content) if box.kind == b"moov")
    makers = (box.body[16:] for movie in movies for box in boxes(movie) if box.body[:16] == _CANON)
    found = {box.kind: bytes(box.body) for maker in makers for box in boxes(maker)}
    exif = exif_in(found.get(b"CMT1"))
    for kind, inner in ((b"CMT2", ExifTags.IFD.Exif), (b"CMT4", ExifTags.IFD.GPSInfo)):
        exif.pop(inner, None)
        exif.get_ifd(inner).update(exif_in(found.get(kind)))
    return exif
