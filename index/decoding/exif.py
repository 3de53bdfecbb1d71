"""Reading date, place and camera from EXIF. A value that is missing or impossible is None."""

import math
import re
import struct
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, BinaryIO

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from index.capture import NO_CAPTURE, Capture, dated, layered, made_with, placed

Tags = Mapping[int, Any]

_TIME = re.compile(
    r"(\d{4})(?:\D(\d\d)(?:\D(\d\d)(?:\D(\d\d)\D(\d\d)(?:\D(\d\d)(?:\.(\d+))?)?"
    r"(Z|[+-](?:0\d|1[0-4]):?[0-5]\d)?)?)?)?(?!\d)",
    re.ASCII,
)
_EDITOR = re.compile("adobe|photoshop|lightroom|gimp|editor", re.IGNORECASE)
_ORIGINAL = Base.DateTimeOriginal, Base.SubsecTimeOriginal, Base.OffsetTimeOriginal
_DIGITISED = Base.DateTimeDigitized, Base.SubsecTimeDigitized, Base.OffsetTimeDigitized
_SAVED = Base.DateTime, Base.SubsecTime, Base.OffsetTime


def capture_of(
    read: Callable[[], Image.Exif], written: Capture = NO_CAPTURE, more: Tags | None = None
) -> Capture:
    """What EXIF says, and else what is `written`. Where some tags are broken, the others count.

    When a file was saved comes last, and only from a camera: an editor sets it to its own day.
    """
    tags: dict[int, Any] = {}
    position: Tags = {}
    with suppress(Exception):  # Pillow raises nearly every type on it
        exif = read()
        wanted = (*_ORIGINAL, *_DIGITISED, *_SAVED, Base.Make, Base.Model, Base.Software)
        tags |= {tag: exif[tag] for tag in wanted if tag in exif}
        tags |= exif.get_ifd(IFD.Exif)
        position = exif.get_ifd(IFD.GPSInfo)
    tags |= more or {}
    camera = made_with(*(_text(tags.get(tag)) for tag in (Base.Make, Base.Model)))
    original, digitised, saved = (_time(tags, *kind) for kind in (_ORIGINAL, _DIGITISED, _SAVED))
    is_editors = _EDITOR.search(software := _text(tags.get(Base.Software)))
    saved = NO_CAPTURE if is_editors or (software and not camera.camera) else saved
    return layered([camera, _place(position), original, written, digitised, saved])


def text_of(content: bytes) -> str:
    """Cameras and IPTC write UTF-8 without saying so, and older ones wrote Windows' Latin."""
    content = content.partition(b"\0")[0]
    try:
        return content.decode().strip()
    except UnicodeDecodeError:
        return content.decode("cp1252", "replace").strip()


def time_of(text: str) -> datetime | None:
    """A time as EXIF, XMP or a container writes it. A year or a month means its start."""
    if found := _TIME.match(text):
        year, month, day, *clock, fraction, zone = found.groups()
        day = f"{year}-{month or '01'}-{day or '01'}"
        with suppress(ValueError):
            hours = ":".join(part or "00" for part in clock)
            return datetime.fromisoformat(f"{day}T{hours}.{fraction or 0}{zone or ''}")
    return None


def _text(value: object) -> str:
    """Pillow gives a tag's bytes as Latin-1."""
    value = value.encode("latin-1", "replace") if isinstance(value, str) else value
    return text_of(value) if isinstance(value, bytes) else ""


def _time(tags: Tags, *kind: int) -> Capture:
    text, fraction, zone = (_text(tags.get(tag)) for tag in kind)
    return dated(time_of(f"{text}.{fraction if fraction.isdecimal() else 0}{zone}"), "exif")


def _place(position: Tags) -> Capture:
    north = _degrees(position.get(GPS.GPSLatitude), position.get(GPS.GPSLatitudeRef), "NS")
    east = _degrees(position.get(GPS.GPSLongitude), position.get(GPS.GPSLongitudeRef), "EW")
    return NO_CAPTURE if _text(position.get(GPS.GPSStatus)) == "V" else placed(north, east)


def _degrees(parts: Any, side: object, sides: str) -> float:
    """Signed degrees from degrees, minutes and seconds; NaN where they are missing or wrong."""
    with suppress(TypeError, ValueError, KeyError, ZeroDivisionError):
        sign = {sides[0]: 1, sides[1]: -1}[_text(side).upper()[:1]]
        whole, *rest = map(float, parts if isinstance(parts, tuple) else [parts])
        rest = [0 if math.isnan(part) else part for part in rest]  # an empty one is 0/0
        if whole >= 0 and all(0 <= part <= 60 for part in rest):
            return sign * sum(part / 60**i for i, part in enumerate([whole, *rest]))
    return math.nan


def exif_in(block: bytes | None) -> Image.Exif:
    exif = Image.Exif()
    exif.load(block or b"")
    return exif


def exif_of_tiff(file: BinaryIO) -> Image.Exif:
    """The EXIF of a TIFF, or of a RAW file laid out as one. Inner directories are read lazily."""
    file.seek(0)
    exif, head = Image.Exif(), file.read(16)
    file.seek(0)
    if b"+" in head[2:4]:  # Pillow reads only an ordinary TIFF's header here
        exif.bigtiff, exif.endian = True, "<" if head.startswith(b"II") else ">"
        exif.load_from_fp(file, struct.unpack(f"{exif.endian}Q", head[8:])[0])
    else:
        exif.load_from_fp(file)
    return exif
