"""Reading date, place and camera from EXIF. A value that is missing or impossible is None."""

import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, BinaryIO

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from index.capture import Capture

FIRST_YEAR = 1826  # of photography
LEAST_LAST_YEAR = 2030  # so that a machine whose own clock is not set still reads dates
UNSET_CLOCK = datetime(1970, 1, 1)

Tags = Mapping[int, Any]

_TIME = re.compile(r"(\d{4})\D(\d\d)\D(\d\d)(?:\D(\d\d)\D(\d\d)(?:\D(\d\d))?)?", re.ASCII)
_ORIGINAL = Base.DateTimeOriginal, Base.SubsecTimeOriginal, Base.OffsetTimeOriginal
_DIGITISED = Base.DateTimeDigitized, Base.SubsecTimeDigitized, Base.OffsetTimeDigitized
_SAVED = Base.DateTime, Base.SubsecTime, Base.OffsetTime


def capture_of(read: Callable[[], Image.Exif]) -> Capture:
    """The date, place and camera in EXIF tags. Where some are broken, the others still count."""
    tags: dict[int, Any] = {}
    position: Tags = {}
    with suppress(Exception):  # Pillow raises nearly every type on it
        exif = read()
        wanted = (*_ORIGINAL, *_DIGITISED, *_SAVED, Base.Make, Base.Model, Base.Software)
        tags |= {tag: exif[tag] for tag in wanted if tag in exif}
        tags |= exif.get_ifd(IFD.Exif)
        position = exif.get_ifd(IFD.GPSInfo)
    latitude, longitude = _place(position)
    return Capture(_taken(tags), latitude, longitude, _camera(tags))


def _text(value: object) -> str:
    text = value.decode("latin-1") if isinstance(value, bytes) else value
    return text.partition("\0")[0].strip() if isinstance(text, str) else ""


def _taken(tags: Tags) -> datetime | None:
    """When the picture was taken, or else digitised, or else saved.

    The last is ignored if a Software tag is present: an editor sets it to when it saved the file.
    """
    kinds = [_ORIGINAL, _DIGITISED]
    if Base.Software not in tags:
        kinds.append(_SAVED)
    times = (_time(*(_text(tags.get(tag)) for tag in kind)) for kind in kinds)
    return next(filter(None, times), None)


def _time(text: str, fraction: str, zone: str) -> datetime | None:
    if not (found := _TIME.match(text)):
        return None
    try:
        time = datetime.fromisoformat("{}-{}-{}T{}:{}:{}".format(*found.groups("00")))
    except ValueError:
        return None
    last = max(datetime.now().year + 1, LEAST_LAST_YEAR)
    if time == UNSET_CLOCK or not FIRST_YEAR <= time.year <= last:
        return None
    if re.fullmatch(r"\d+", fraction, re.ASCII):
        time = time.replace(microsecond=int(fraction[:6].ljust(6, "0")))
    if re.fullmatch(r"[+-](0\d|1[0-4]):[0-5]\d", zone, re.ASCII):
        time = datetime.fromisoformat(time.isoformat() + zone)
    return time


def _place(position: Tags) -> tuple[float, float] | tuple[None, None]:
    """The latitude and longitude, unless the receiver had no fix: it says so or writes zeros."""
    north = _degrees(position.get(GPS.GPSLatitude), position.get(GPS.GPSLatitudeRef), "NS")
    east = _degrees(position.get(GPS.GPSLongitude), position.get(GPS.GPSLongitudeRef), "EW")
    fixed = _text(position.get(GPS.GPSStatus)) != "V" and (north, east) != (0, 0)
    return (north, east) if fixed and abs(north) <= 90 and abs(east) <= 180 else (None, None)


def _degrees(parts: Any, side: object, sides: str) -> float:
    """Signed degrees from degrees, minutes and seconds; NaN where they are missing or wrong."""
    with suppress(TypeError, ValueError, KeyError, ZeroDivisionError):
        sign = {sides[0]: 1, sides[1]: -1}[_text(side).upper()[:1]]
        numbers = [float(part) for part in (parts if isinstance(parts, tuple) else [parts])]
        if min(numbers) >= 0 and max(numbers[1:], default=0) <= 60:
            return round(sign * sum(part / 60**i for i, part in enumerate(numbers)), 7)
    return math.nan


def _camera(tags: Tags) -> str | None:
    """The camera's maker and model, without the maker if the model already starts with it."""
    maker, model = (_text(tags.get(tag))[:100] for tag in (Base.Make, Base.Model))
    named = model and model.lower().startswith(maker.lower().partition(" ")[0])
    return (model if named else f"{maker} {model}".strip()) or None


def exif_in(block: bytes | None) -> Image.Exif:
    exif = Image.Exif()
    exif.load(block or b"")
    return exif


def exif_of_tiff(file: BinaryIO) -> Image.Exif:
    """The EXIF of a TIFF, or of a RAW file laid out as one. Inner directories are read lazily."""
    file.seek(0)
    exif = Image.Exif()
    exif.load_from_fp(file)
    return exif
