"""What is known of a file besides its pixels: its time, place and camera, and people's words."""

import json
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

Source = Literal["given", "sidecar", "exif", "container", "xmp", "iptc", "takeout", "name"]

FIRST_YEAR = 1826  # of photography
LEAST_LAST_YEAR = 2030  # so that a machine whose own clock is not set still reads dates
UNSET_CLOCKS = datetime(1970, 1, 1), datetime(1904, 1, 1)  # of Unix and of QuickTime
LONGEST_TEXT, MOST_KEYWORDS = 10_000, 1000

_TICK = timedelta(microseconds=1)


class Phrases(list[str]):
    """Strings that are printed as a list in JSON, and joined by commas in a table."""


class Capture(NamedTuple):
    taken: datetime | None = None  # by the clock where it was taken, with its zone if that is known
    latitude: float | None = None  # degrees north
    longitude: float | None = None  # degrees east
    camera: str | None = None
    data: str | None = None  # the caller's own JSON, for a picture that was added by key
    taken_from: Source | None = None
    title: str | None = None
    caption: str | None = None
    keywords: str | None = None  # a JSON list
    rating: int | None = None  # stars, or -1 for a rejected picture
    duration: float | None = None  # a video's seconds


NO_CAPTURE = Capture()


def layered(captures: Iterable[Capture]) -> Capture:
    """Each field from the first of these that has it."""
    return Capture._make(
        next((value for value in values if value is not None), None)
        for values in zip(*captures, NO_CAPTURE, strict=True)
    )


def dated(time: datetime | None, source: Source) -> Capture:
    """Nothing, if no picture can have been taken then."""
    last = max(datetime.now().year + 1, LEAST_LAST_YEAR)
    if time and time.replace(tzinfo=None) not in UNSET_CLOCKS and FIRST_YEAR <= time.year <= last:
        return Capture(time, taken_from=source)
    return NO_CAPTURE


def placed(north: float, east: float) -> Capture:
    """Nothing, if it is no place. A receiver with no fix writes zeros."""
    known = (north, east) != (0, 0) and abs(north) <= 90 and abs(east) <= 180
    return Capture(None, round(north, 7), round(east, 7)) if known else NO_CAPTURE


def made_with(maker: str, model: str) -> Capture:
    """The maker is left out if the model already starts with it."""
    named = model and model.lower().startswith(maker.lower().partition(" ")[0])
    return Capture(camera=(model if named else f"{maker} {model}".strip())[:200] or None)


def worded(title: str = "", caption: str = "", keywords: Iterable[str] = ()) -> Capture:
    distinct = list(dict.fromkeys(filter(None, map(_kept, keywords))))[:MOST_KEYWORDS]
    listed = json.dumps(distinct, ensure_ascii=False) if distinct else None
    return Capture(title=_kept(title), caption=_kept(caption), keywords=listed)


def _kept(text: str) -> str | None:
    """As SQLite can hold it: with no NUL, and no half of a surrogate pair."""
    return text[:LONGEST_TEXT].replace("\0", "").encode(errors="replace").decode().strip() or None


def clock_and_zone(time: datetime) -> tuple[int, int | None]:
    """The local time since 1970, and its offset from UTC if known, both in microseconds."""
    zone = time.utcoffset()
    clock = (time.replace(tzinfo=None) - datetime(1970, 1, 1)) // _TICK
    return clock, None if zone is None else zone // _TICK
