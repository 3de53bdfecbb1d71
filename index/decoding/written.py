"""What people and their programs have written about a picture, in XMP and IPTC, by Exiv2."""

import re
from collections import defaultdict
from collections.abc import Buffer
from contextlib import suppress
from typing import Any, NamedTuple

import exiv2

from index.capture import NO_CAPTURE, Capture, Source, dated, layered, placed, worded
from index.decoding.exif import text_of, time_of

_TIMES = "exif.DateTimeOriginal", "photoshop.DateCreated", "xmp.CreateDate"
_DEGREES = re.compile(r"([\d.]+)(?:,([\d.]+))?(?:,([\d.]+))?([NSEW])", re.ASCII)
_UTF_8 = 129  # the type of a tag in EXIF 3.0, which Pillow passes over

Entries = defaultdict[str, list[str]]  # by Exiv2's key, less its first word

exiv2.LogMsg.setLevel(exiv2.LogMsg.Level.mute)


class Written(NamedTuple):
    capture: Capture = NO_CAPTURE
    tags: dict[int, bytes] | None = None  # EXIF's that are in UTF-8


def written_in(content: Buffer, source: Source = "xmp") -> Written:
    """Of a file, or of a packet of XMP. Where Exiv2 cannot read it, it has nothing."""
    with suppress(exiv2.Exiv2Error):
        image = exiv2.ImageFactory.open(content)
        with suppress(exiv2.Exiv2Error):  # what it read before a fault still counts
            image.readMetadata()
        xmp, iptc = _entries(image.xmpData()), _entries(image.iptcData())
        tags = {
            one.tag(): bytes(map(int, one.toString().split()))
            for one in image.exifData()
            if one.typeId() == _UTF_8 and one.groupName() == "Image"
        }
        return Written(layered([*_of_xmp(xmp, source), *_of_iptc(iptc)]), tags)
    return Written()


def _entries(data: Any) -> Entries:
    entries: Entries = defaultdict(list)
    for one in data:
        value = one.value()
        if isinstance(value, exiv2.LangAltValue):
            texts = value.values()  # the default language is not always the first
            texts = [value["x-default"]] if "x-default" in value else texts
        else:
            texts = list(value) if isinstance(value, exiv2.XmpArrayValue) else [one.toString()]
        plain = (text_of(text.encode(errors="surrogateescape")) for text in texts)
        entries[one.key().partition(".")[2]] += filter(None, plain)
    return entries


def _first(entries: Entries, *names: str) -> str:
    return next((text for name in names for text in entries[name]), "")


def _of_xmp(entries: Entries, source: Source) -> list[Capture]:
    stars = re.fullmatch(r"(-1|[0-5])(\.\d*)?", _first(entries, "xmp.Rating"))
    return [
        *(dated(time_of(_first(entries, name)), source) for name in _TIMES),
        placed(*(_degrees(entries, f"exif.GPS{one}") for one in ("Latitude", "Longitude"))),
        worded(
            _first(entries, "dc.title", "photoshop.Headline"),
            _first(entries, "dc.description"),
            entries["dc.subject"],
        ),
        Capture(rating=int(stars[1]) if stars else None),
    ]


def _of_iptc(entries: Entries) -> list[Capture]:
    day, clock = (_first(entries, f"Application2.{one}Created") for one in ("Date", "Time"))
    # Exiv2 gives a time that has no zone that of Greenwich.
    time = time_of(f"{day}T{clock.removesuffix('+00:00')}" if clock else day)
    return [
        dated(time, "iptc"),
        worded(
            _first(entries, "Application2.ObjectName", "Application2.Headline"),
            _first(entries, "Application2.Caption"),
            entries["Application2.Keywords"],
        ),
    ]


def _degrees(entries: Entries, name: str) -> float:
    """From "48,51.48N" or "48,51,29N", or Apple's number with its side apart; else NaN."""
    text = _first(entries, name) + _first(entries, f"{name}Ref")[:1]
    with suppress(ValueError):
        if found := _DEGREES.match(text):
            size = sum(float(part) / 60**i for i, part in enumerate(found.groups("0")[:3]))
            return -size if found[4] in "SW" else size
    return float("nan")
