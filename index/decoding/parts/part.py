"""A part of a file, and the rules that all formats share."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

# The coded picture itself. Its pixels are compared, and not its bytes.
LOSSLESS, LOSSY = "lossless picture", "lossy picture"
# These are divided further.
EXIF, XMP, PHOTOSHOP = "EXIF data", "XMP data", "Photoshop data"
# These carry nothing if they only repeat the picture, or say that it is sRGB.
PREVIEW, PROFILE = "a preview of another picture", "a colour profile"

# The rest are named as users are told of them.
CAMERA = "camera details"
CAPTION = "a caption"
COLOURS = "a colour space"
CREDIT = "a credit"
DATE = "a date"
DEPTH = "more bits or channels"
FURTHER = "a further picture"
GEOREFERENCING = "georeferencing"
KEYWORDS = "keywords"
PLACE = "a place"
RATING = "a rating"
TAKEN = "a capture time"
TEXT = "a text"
TIMING = "timing"
TRAILING = "data after the picture"
UNKNOWN = "data of an unknown kind"

MOST_ZEROS = 256  # bytes at the end of a compressed picture

# What encoders write of themselves in a comment.
_SIGNATURE = re.compile(
    rb"CREATOR: gd-jpeg v[\d.]+ \(using IJG JPEG v\d+\), (default quality|quality = \d+)"
    rb"|Created (with( The)? GIMP|by OpenJPEG version [\d.]+)|Lavc[\d.]+|Kakadu-v[\d.]+"
    rb'|\{"shape": \[[\d, ]+\]\}|'
)
_SCREENS = (72, 96)  # dots an inch that programs write where they know none


class Part(NamedTuple):
    name: str
    value: bytes | memoryview
    key: str = ""  # tells it from other parts of that name


class Undecoded(NamedTuple):
    """Says that the coded picture holds more than its decoded pixels show."""

    name: str


Parts = Iterator[Part | Undecoded]


class CutError(Exception):
    """The file ends before its structure does, or zeros take the place of its end."""

    def __init__(self, length: int = 0) -> None:
        self.length = length  # the least length that the file should have; 0 if unknown


def taken_from(data: memoryview, start: int, length: int) -> memoryview:
    if start + length > len(data):
        raise CutError(start + length)
    return data[start : start + length]


def has(data: memoryview, start: int, text: bytes) -> bool:
    return bytes(data[start : start + len(text)]) == text


def number(data: memoryview, start: int, length: int) -> int:
    """The big-endian unsigned integer at `start`."""
    return int.from_bytes(taken_from(data, start, length))


def check_end(coded: memoryview, flat_bytes: int = 0) -> None:
    """Raise CutError if coded data ends in a run of zeros, for formats with no end marker.

    A flat picture may rightly end in `flat_bytes` more of them.
    """
    zeros = MOST_ZEROS + flat_bytes
    if coded[-zeros:] == bytes(zeros):
        raise CutError


def unless_blank(name: str, value: bytes | memoryview, key: str = "") -> Parts:
    """The value as a part, unless it is only padding."""
    if re.search(rb"[^\0\s]", value):
        yield Part(name, value, key)


def comment(name: str, text: bytes | memoryview, key: str = "") -> Parts:
    if not _SIGNATURE.fullmatch(text := bytes(text).strip(b"\0 \r\n")):
        yield Part(name, text, key)


def resolution(across: float, down: float, units_an_inch: float | None) -> Parts:
    """The print size as a part, unless it is a default.

    `across` and `down` are dots per unit. Without a unit they give only the shape of a pixel.
    """
    dots = round(across * (units_an_inch or 1)), round(down * (units_an_inch or 1))
    if dots[0] != dots[1] or (units_an_inch and dots[0] > 1 and dots[0] not in _SCREENS):
        yield Part("a print size", repr(dots).encode())


def unexplained(data: memoryview, spans: Iterable[tuple[int, int]]) -> Parts:
    """The bytes outside these spans, each of which is a start and a length."""
    reached = 0
    for start, length in sorted(span for span in spans if span[1]):
        yield from unless_blank(UNKNOWN, data[reached:start])
        reached = max(reached, start + length)
    yield from unless_blank(TRAILING, data[reached:])
