"""Any picture to upright 8-bit RGB at its working size, with depth and alpha resolved."""

import io
import os
import stat
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from graphs.arrays import Bytes
from graphs.working import resized, working_size
from index.decoding.colour import in_srgb
from index.decoding.formats import (
    HEAD_BYTES,
    RAW_SUFFIXES,
    check_size,
    format_of,
    halve_jpeg2000,
    open_image,
    page_numbers,
    suffix_of,
)
from index.errors import ContourdbError, InputError, PictureError

Box = tuple[float, float, float, float]
Turn = tuple[bool, bool, bool]
Source = str | os.PathLike[str] | bytes | Image.Image | NDArray[Any]  # bytes are a file's content

HUGE = 30_000_000  # pixels past which only one picture is decoded at a time
STRIP = 4_000_000  # pixels converted at a time, so that a huge picture is never copied whole
DRAFT_SLACK = (
    0.95  # a JPEG may be decoded this much below the working size: twice as quick at 12 MP
)
SMALLEST_BOX = 4  # pixels
RAW_REASON = "camera RAW files are not read: export a JPEG or TIFF"

# By EXIF orientation: swap the axes, then flip x, then flip y.
_ORIENTATIONS = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}
_REDUCIBLE = ("L", "LA", "RGB", "RGBA", "CMYK")  # modes whose pixels can be averaged
one_huge_picture = threading.Lock()

warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin|JpegImagePlugin)")


@dataclass(frozen=True, slots=True)
class Picture:
    rgb: Bytes  # (h, w, 3) at the working size
    size: tuple[int, int]  # of the whole original, after its orientation
    box: Box  # the part of the original that `rgb` shows
    page: int | None = None  # from 1, in a file with several


def read_picture(
    source: Source, box: Box | None = None, page: int | None = None, zoom: float = 1
) -> Picture:
    """One page, or a box of it, at `zoom` times its working size."""
    with opened(source) as image:
        if page:
            image.seek(page - 1)
        return _normalise(image, box, page, zoom, image is not source)


def full_pixels(image: Image.Image) -> Bytes:
    """The current frame at its own size: upright sRGB, with its alpha if it has any."""
    check_size(image.size)
    image.load()
    return _upright(_reduced(image, [0, 0, *image.size], max(image.size)), _orientation(image))


def is_huge(content: bytes) -> bool:
    """By its header."""
    if format_of(content[:HEAD_BYTES]) in (None, "SVG"):
        return False
    try:
        with opened(content) as image:
            return image.width * image.height > HUGE
    except PictureError:
        return False


def label_of(source: object) -> str:
    """How a message names a picture."""
    return os.fsdecode(source) if isinstance(source, str | os.PathLike) else "<picture>"


def read_named(source: Source, zoom: float = 1) -> Picture:
    """Like `read_picture`, with an error that names the picture."""
    try:
        return read_picture(source, zoom=zoom)
    except PictureError as error:
        raise PictureError(f"Cannot read {label_of(source)}: {error}.") from error


def read_pages(source: Source) -> Iterator[Picture]:
    """Every page, one at a time."""
    with opened(source) as image:
        pages = page_numbers(image)
        for page in pages:
            if len(pages) > 1 or image.format == "TIFF":
                image.seek(page)
            yield _normalise(image, None, page + 1 if len(pages) > 1 else None, 1, True)


@contextmanager
def opened(source: Source) -> Iterator[Image.Image]:
    try:
        if isinstance(source, np.ndarray):
            yield _from_array(source)
        elif isinstance(source, Image.Image):
            yield source
        elif isinstance(source, bytes):
            yield open_image(io.BytesIO(source))
        elif isinstance(source, str | os.PathLike):
            source = os.path.expanduser(source)
            if not stat.S_ISREG(os.stat(source).st_mode):
                raise PictureError(
                    "it is a folder" if os.path.isdir(source) else "it is not a regular file"
                )
            if suffix_of(os.fsencode(source)) in RAW_SUFFIXES:
                raise PictureError(RAW_REASON)
            with open(source, "rb") as file:
                yield open_image(file)
        else:
            raise InputError(
                f"A picture is a path, bytes, a PIL image or an array, not {type(source).__name__}."
            )
    except ContourdbError:
        raise
    except Exception as error:  # decoders raise nearly every type on damaged files
        reason = getattr(error, "strerror", None) or f"it cannot be decoded ({error})"
        raise PictureError(reason) from error


def _from_array(array: NDArray[Any]) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))
    if not shaped or not array.size or array.dtype.kind not in "buif":
        raise PictureError(
            "an array must hold numbers in the shape (height, width) or (height, width, 3 or 4), "
            f"not {array.dtype} in {array.shape}"
        )
    if array.dtype != np.uint8:
        array = _eight_bit(array, _white_level(array))
    return Image.fromarray(array)


def _white_level(values: NDArray[Any]) -> float:
    """The value that means white. 12-bit cameras and 0-to-1 floats do not fill their type."""
    top = float(np.max(values, where=np.isfinite(values), initial=0))
    levels = (1.5,) if values.dtype.kind in "bf" else ()
    level = next((level for level in (*levels, 255, 4095, 65535) if top <= level), top)
    return 1 if level == 1.5 else level


def _eight_bit(values: NDArray[Any], white: float) -> Bytes:
    scaled = np.nan_to_num(values.astype(np.float32) * np.float32(255 / white))
    return np.asarray(np.rint(scaled.clip(0, 255)), np.uint8)


def _normalise(
    image: Image.Image, box: Box | None, page: int | None, zoom: float, ours: bool
) -> Picture:
    check_size(image.size)
    size: tuple[int, int] = image.info.get("natural_size", image.size)
    with one_huge_picture if image.width * image.height > HUGE else nullcontext():
        if ours:
            _decode_reduced(image, box, zoom)
        image.load()
        swap, flip_x, flip_y = turn = _orientation(image)
        size = (size[1], size[0]) if swap else size
        box = _inside(box, size)
        shares = np.reshape(box, (2, 2)) / size
        shares = np.where([flip_x, flip_y], 1 - shares[::-1], shares)[:, :: -1 if swap else 1]
        low, high = np.rint(shares * image.size).astype(int)
        low = np.minimum(low, np.array(image.size) - 1)
        high = np.maximum(high, low + 1)
        goal = working_size(max(round(box[2] - box[0]), 1), max(round(box[3] - box[1]), 1))
        goal = (max(round(goal[0] * zoom), 1), max(round(goal[1] * zoom), 1))
        rgb = _flattened(_reduced(image, [*low.tolist(), *high.tolist()], max(goal)))
        if ours and image.width * image.height > HUGE and not getattr(image, "is_animated", False):
            image.close()  # free it before the next huge picture starts
    return Picture(resized(np.ascontiguousarray(_upright(rgb, turn)), goal), size, box, page)


def _upright(pixels: Bytes, turn: Turn) -> Bytes:
    swap, flip_x, flip_y = turn
    return (pixels.swapaxes(0, 1) if swap else pixels)[
        :: -1 if flip_y else 1, :: -1 if flip_x else 1
    ]


def _decode_reduced(image: Image.Image, box: Box | None, zoom: float) -> None:
    """Ask JPEG and JPEG 2000 for no more pixels than are needed."""
    sides = (box[2] - box[0], box[3] - box[1]) if box else image.size
    if min(sides) >= 1 and np.isfinite(sides).all():
        needed = DRAFT_SLACK * zoom * max(working_size(int(sides[0]), int(sides[1]))) / max(sides)
        image.draft(None, (max(int(image.width * needed), 1), max(int(image.height * needed), 1)))
        halve_jpeg2000(image, needed)


def _orientation(image: Image.Image) -> Turn:
    with suppress(SyntaxError, ValueError, TypeError, OSError, KeyError):  # broken metadata
        return _ORIENTATIONS[int(image.getexif()[ExifTags.Base.Orientation])]
    return False, False, False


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


def _reduced(image: Image.Image, crop: list[int], side: int) -> Bytes:
    """A crop as 8-bit RGB or RGBA, shrunk by a whole factor to no less than `side`."""
    left, top, right, bottom = crop
    factor = max(max(right - left, bottom - top) // side, 1)
    profile = image.info.get("icc_profile")
    deep = image.mode.startswith(("I", "F"))  # Pillow's convert would clip these
    rows = max(STRIP // (right - left) // factor, 1) * factor
    boxes = [(left, y, right, min(y + rows, bottom)) for y in range(top, bottom, rows)]
    white = max(_white_level(np.asarray(image.crop(box))) for box in boxes) if deep else 255
    strips = []
    for box in boxes:
        strip = image if box == (0, 0, *image.size) else image.crop(box)
        if deep:
            strip = Image.fromarray(_eight_bit(np.asarray(strip), white))
        if strip.mode not in _REDUCIBLE or "transparency" in strip.info:
            strip = in_srgb(strip, None)
        strip = Image.Image.reduce(strip, factor) if factor > 1 else strip
        strips.append(np.asarray(in_srgb(strip, profile)))
    return np.concatenate(strips)


def _flattened(pixels: Bytes) -> Bytes:
    """Put what is transparent on white, or on black where all that shows is nearly white."""
    if pixels.shape[2] == 3:
        return pixels
    colour, alpha = pixels[..., :3], pixels[..., 3:] / np.float32(255)
    shown = colour[pixels[..., 3] > 127]
    vanishing = len(shown) and (shown.min(axis=1) > 200).mean() > 0.95
    return np.asarray(np.rint(colour * alpha + (0 if vanishing else 255) * (1 - alpha)), np.uint8)
