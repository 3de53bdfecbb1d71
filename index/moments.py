"""A video's frames are stored as its pages, under negative numbers that give their times."""

import math
from typing import Any

MOST_HOURS = 24
STRETCH = 30  # seconds of a video that are decoded, and committed, together
LIVE_SECONDS = 6  # up to which a video that is named as a picture beside it is that picture's


def page_at(seconds: float) -> int:
    """The page of the frame that shows at this time: -1 less its milliseconds, rounded up."""
    return -1 - math.ceil(round(1000 * seconds, 3))


def time_at(page: int | None) -> float | None:
    return (-1 - page) / 1000 if page and page < 0 else None


def shown_place(page: int | None) -> dict[str, Any]:
    """As users are given it."""
    time = time_at(page)
    return {"page": page if time is None else None, "time": time}


def stored_page(page: int | None, time: float | None) -> int | None:
    """The reverse of `shown_place`."""
    return page if time is None else page_at(time)


def stretch_starts(duration: float) -> range:
    return range(0, max(math.ceil(duration), 1), STRETCH)


def place_name(page: int | None) -> str:
    """Such as "page 3" or "at 0:12.4". Empty for a file's only picture."""
    time = time_at(page)
    return f"at {clock(time)}" if time is not None else f"page {page}" if page else ""


def clock(seconds: float) -> str:
    """As a player shows it, to a tenth: 0:12.4 or 1:02:03.0."""
    minutes, tenths = divmod(round(10 * seconds), 600)
    start = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else str(minutes)
    return f"{start}:{tenths / 10:04.1f}"
