"""TIFF, through tifffile."""

from contextlib import suppress
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import ExifTags, Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from index.capture import Capture, layered
from index.decoding.document import Document
from index.decoding.exif import exif_of_tiff
from index.decoding.formats import PAGE_LIMIT, check_size
from index.decoding.raster import Needed, Raster, of_samples
from index.decoding.written import written_in
from index.errors import PictureError
from index.worker import reserve

_MODES = {PHOTOMETRIC.RGB: "RGB", PHOTOMETRIC.YCBCR: "RGB", PHOTOMETRIC.SEPARATED: "CMYK"}
_LIBTIFF_COLOURS = (PHOTOMETRIC.YCBCR, PHOTOMETRIC.CIELAB, PHOTOMETRIC.LOGL, PHOTOMETRIC.LOGLUV)
_ORIENTATION, _PROFILE, _DNG = 274, 34675, 50706


def is_raw(file: BinaryIO) -> bool:
    """Whether a TIFF holds raw sensor values. Its first picture is then only a thumbnail."""
    first = tifffile.TiffFile(file).pages.first
    below = [page.aspage() for page in first.pages or ()]
    sensed = any(
        page.photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW) for page in (first, *below)
    )
    file.seek(0)
    return sensed or _DNG in first.tags


def directories(file: BinaryIO) -> list[int]:
    """The numbers of the TIFF's directories that are pages, and not previews or masks."""
    pages = tifffile.TiffFile(file).pages
    if len(pages) > 2 * PAGE_LIMIT:
        raise PictureError(f"it has more than {PAGE_LIMIT:,} pages")
    return [number for number in range(len(pages)) if _is_page(pages, number)] or [0]


def _is_page(pages: tifffile.TiffPages, number: int) -> bool:
    try:
        page = pages.get(number, cache=False)
    except Exception:  # a damaged page keeps its number, and fails when it is read
        return True
    return not page.subfiletype & 0b101


class Reader(Document):
    def __init__(self, file: BinaryIO, directories: list[int]) -> None:
        super().__init__(file, "TIFF")
        file.seek(0)
        self._directories = directories
        self._tiff = tifffile.TiffFile(file)
        self.pages = len(directories)

    def _page(self, number: int) -> Any:
        return self._tiff.pages.get(self._directories[number], cache=False).aspage()

    def raster(self, frame: int, needed: Needed) -> Raster:
        page = self._page(frame)
        check_size((page.imagewidth, page.imagelength))
        turned, profile = page.tags.valueof(_ORIENTATION, 1), page.tags.valueof(_PROFILE)
        turned, profile = int(turned), None if profile is None else bytes(profile)
        if page.compression == COMPRESSION.OJPEG or (
            page.photometric in _LIBTIFF_COLOURS and page.compression != COMPRESSION.JPEG
        ):
            return of_samples(_as_stored(self._in_rgb(page, frame), turned), "RGBA", None, turned)
        strip_bytes = page.nbytes / max(len(page.dataoffsets), 1) if page.compression > 1 else 0
        reserve(page.nbytes + strip_bytes)
        samples = np.moveaxis(_samples(page, self._tiff.filehandle.size)[:, 0], 0, -1)
        samples = samples[..., 0] if samples.shape[3] == 1 else samples[:, :, 0]
        bits = np.max(page.bitspersample)
        return of_samples(
            samples,
            _mode(page, samples.shape[2]),
            None,
            turned,
            profile,
            white=2 ** int(bits) - 1 if bits % 8 else None,
            inverted=page.photometric == PHOTOMETRIC.MINISWHITE,
            palette=_palette(page),
        )

    def _in_rgb(self, page: Any, frame: int) -> NDArray[np.uint8]:
        """Decode with libtiff: for old-style JPEG, and colour spaces that tifffile leaves raw."""
        reserve(page.imagewidth * page.imagelength * 4 + self._tiff.filehandle.size)
        self._file.seek(0)
        return imagecodecs.tiff_decode(self._file.read(), self._directories[frame], asrgb=True)

    def frames(self) -> int:
        return self.pages

    def exif(self) -> Image.Exif:
        return exif_of_tiff(self._file)

    def capture(self) -> Capture:
        """Exiv2 opens no BigTIFF, so it is given the XMP alone too."""
        packet = b""
        with suppress(Exception):  # as in `capture_of`
            packet = bytes(self.exif()[ExifTags.Base.XMLPacket])
        return layered([super().capture(), written_in(packet).capture])


def _as_stored(rgba: NDArray[np.uint8], orientation: int) -> NDArray[np.uint8]:
    """Undo libtiff's orientation, which flips the rows and columns but does not swap them."""
    flip_x, flip_y = orientation in (2, 3, 6, 7), orientation in (3, 4, 7, 8)
    return rgba[:: -1 if flip_y else 1, :: -1 if flip_x else 1]


def _samples(page: Any, length: int) -> NDArray[Any]:
    """A page's (planes, depth, h, w, channels). Strips past the file's `length` stay black."""
    spans = list(zip(page.dataoffsets, page.databytecounts, strict=False))
    if max(map(sum, spans), default=0) <= length:
        return page.asarray(squeeze=False, maxworkers=1)
    samples = np.zeros(page.shaped, page.dtype)
    for number, (start, count) in enumerate(spans):
        page.parent.filehandle.seek(start)
        data = page.parent.filehandle.read(count)
        if page.compression == 1:
            data = data.ljust(count, b"\0")
        if len(data) == count:
            strip, (plane, _, top, left, _), _ = page.decode(
                data, number, jpegtables=page.jpegtables
            )
            there = samples[plane, 0, top:, left:][: strip.shape[1], : strip.shape[2]]
            there[:] = strip[0, : there.shape[0], : there.shape[1]]
    return samples


def _mode(page: Any, channels: int) -> str:
    mode = _MODES.get(page.photometric, "L")
    mode = mode if channels >= len(mode) else "L"
    extra = page.extrasamples[0] if page.extrasamples else None
    if mode == "CMYK" or channels == len(mode) or page.photometric == PHOTOMETRIC.PALETTE:
        return mode
    unnamed = "A" if extra is None and channels == len(mode) + 1 else ""
    return mode + {EXTRASAMPLE.ASSOCALPHA: "a", EXTRASAMPLE.UNASSALPHA: "A"}.get(extra, unnamed)


def _palette(page: Any) -> NDArray[np.uint8] | None:
    if page.photometric != PHOTOMETRIC.PALETTE:
        return None
    colours = page.colormap.T  # some writers fill only the low bytes
    return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
