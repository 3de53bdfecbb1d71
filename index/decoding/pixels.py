"""Any picture to upright 8-bit RGB at its working size, with depth and alpha resolved."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from graphs.arrays import Bytes
from graphs.frame import working_size
from graphs.working import resized
from index.capture import NO_CAPTURE, Capture
from index.decoding.documents import File, decoding, opened
from index.decoding.exif import capture_of
from index.decoding.formats import check_size
from index.decoding.raster import Raster, Size, mode_of, of_image, of_samples
from index.errors import PictureError
from index.moments import page_at

Box = tuple[float, float, float, float]

DRAFT_SLACK = 0.95  # a JPEG may be decoded this far below the working size: twice as quick at 12 MP
SMALLEST_BOX = 4  # pixels


@dataclass(frozen=True, slots=True)
class Picture:
    rgb: Bytes  # (h, w, 3) at the working size
    size: tuple[int, int]  # of the whole original, after its orientation
    box: Box  # the part of the original that `rgb` shows
    page: int | None = None  # from 1, in a file with several; in a video, see `index.moments`
    pages: int = 1
    capture: Capture = NO_CAPTURE  # this and the file's damage come only with its first page
    damage: str | None = None


def decode(source: File, box: Box | None, page: int | None, zoom: float | None) -> Picture:
    with opened(source) as document:
        pages, page = document.pages, page or 1
        _check_page(page, pages, document.is_video)
        raster = document.raster(page - 1, partial(_needed, box, zoom))
        shown = _normalised(raster, box, zoom)
        header = (document.capture(), document.damage()) if page == 1 else ()
        named = min(page, page_at(0)) if document.is_video else page if pages > 1 else None
        return Picture(*shown, named, pages, *header)


def convert(
    pixels: Image.Image | NDArray[Any], box: Box | None, page: int | None, zoom: float | None
) -> Picture:
    """Like `decode`, for an image or array that is already in memory."""
    _check_page(page or 1, 1)
    with decoding():
        if isinstance(pixels, np.ndarray):
            return Picture(*_normalised(_of_array(pixels), box, zoom))
        check_size(pixels.size)
        shown = _normalised(of_image(pixels), box, zoom)
        return Picture(*shown, capture=capture_of(pixels.getexif))


def read_header(source: File) -> tuple[Capture, str | None]:
    """A file's capture details, and its damage if it has any. No pixel is decoded."""
    with opened(source) as document:
        return document.capture(), document.damage()


def page_count(source: File) -> int:
    with opened(source) as document:
        return document.pages


def _check_page(page: int, pages: int, is_video: bool = False) -> None:
    if page < 0 and not is_video:
        raise PictureError("it is not a video, so it has no times")
    if page > pages:
        raise PictureError(f"it has no page {page}, only {pages:,}")


def _of_array(array: NDArray[Any]) -> Raster:
    samples = array[..., None] if array.ndim == 2 else array
    shaped = samples.ndim == 3 and samples.shape[2] in (1, 3, 4)
    if not shaped or not array.size or array.dtype.kind not in "buif":
        raise PictureError(
            "an array must hold numbers in the shape (height, width) or (height, width, 3 or 4), "
            f"not {array.dtype} in {array.shape}"
        )
    check_size((samples.shape[1], samples.shape[0]))
    return of_samples(samples, mode_of(samples))


def _needed(box: Box | None, zoom: float | None, size: Size) -> float:
    sides = (box[2] - box[0], box[3] - box[1]) if box else size
    if zoom is None or not (min(sides) >= 1 and np.isfinite(sides).all()):
        return 1
    return DRAFT_SLACK * zoom * max(working_size(int(sides[0]), int(sides[1]))) / max(sides)


def _normalised(raster: Raster, box: Box | None, zoom: float | None) -> tuple[Bytes, Size, Box]:
    swap, flip_x, flip_y = raster.turn
    size = raster.size[::-1] if swap else raster.size
    box = _inside(box, size)
    shares = np.reshape(box, (2, 2)) / size
    shares = np.where([flip_x, flip_y], 1 - shares[::-1], shares)[:, :: -1 if swap else 1]
    low, high = np.rint(shares * raster.decoded).astype(int)
    low = np.minimum(low, np.array(raster.decoded) - 1)
    high = np.maximum(high, low + 1)
    goal = max(round(box[2] - box[0]), 1), max(round(box[3] - box[1]), 1)
    if zoom is not None:
        goal = working_size(*goal)
        goal = max(round(goal[0] * zoom), 1), max(round(goal[1] * zoom), 1)
    rgb = _flattened(raster.reduced((*low.tolist(), *high.tolist()), max(goal)))
    return resized(np.ascontiguousarray(raster.upright(rgb)), goal), size, box


def _inside(box: Box | None, size: tuple[int, int]) -> Box:
    """The part of the box that is in the picture."""
    if box is None:
        return 0, 0, *size
    shown = ",".join(f"{side:g}" for side in box)
    if not (box[0] < box[2] and box[1] < box[3]):
        raise PictureError(f"the box {shown} is empty: give X0,Y0,X1,Y1 with X0 < X1 and Y0 < Y1")
    slack = 0.02 * max(size)  # a box dragged just past the border means the border
    if min(box) < -slack or box[2] > size[0] + slack or box[3] > size[1] + slack:
        raise PictureError(
            f"the box {shown} is outside the picture, which is {size[0]} x {size[1]}"
        )
    box = max(box[0], 0), max(box[1], 0), min(box[2], size[0]), min(box[3], size[1])
    if min(box[2] - box[0], box[3] - box[1]) < SMALLEST_BOX:
        raise PictureError(
            f"the box {shown} holds under {SMALLEST_BOX} pixels of the picture across"
        )
    return box


def _flattened(pixels: Bytes) -> Bytes:
    """Put what is transparent on white, or on black where all that shows is nearly white."""
    if pixels.shape[2] == 3:
        return pixels
    colour, alpha = pixels[..., :3], pixels[..., 3:] / np.float32(255)
    shown = colour[pixels[..., 3] > 127]
    vanishing = len(shown) and (shown.min(axis=1) > 200).mean() > 0.95
    return np.asarray(np.rint(colour * alpha + (0 if vanishing else 255) * (1 - alpha)), np.uint8)
