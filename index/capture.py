"""When, where and with what a picture was taken."""

from datetime import datetime, timedelta
from typing import NamedTuple


class Capture(NamedTuple):
    taken: datetime | None = None  # by the clock where it was taken, with its zone if that is known
    latitude: float | None = None  # degrees north
    longitude: float | None = None  # degrees east
    camera: str | None = None
    data: str | None = None  # the caller's own JSON, for a picture that was added by key


NO_CAPTURE = Capture()


_TICK = timedelta(microseconds=1)


def clock_and_zone(time: datetime) -> tuple[int, int | None]:
    """The local time since 1970, and its offset from UTC if known, both in microseconds."""
    zone = time.utcoffset()
    clock = (time.replace(tzinfo=None) - datetime(1970, 1, 1)) // _TICK
    return clock, None if zone is None else zone // _TICK
