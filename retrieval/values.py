"""Numbers and times as people type, pass and read them."""

import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime
from numbers import Integral, Real
from typing import Any

from index.errors import InputError

Time = str | datetime | date | float

YEARS = range(1800, 2201)  # whole numbers that could be meant as a year or as seconds
TIME_FORMS = "2024, 2024-03, 2024-03-15 or 2024-03-15T18:30"
_DAY = re.compile(r"(\d{4})(?:[-/:.](\d\d?)(?:[-/:.](\d\d?)(?:[T ]+(\d\d?)(.*))?)?)?", re.I | re.A)


def parse_time(value: object, what: str) -> datetime:
    """Parse a time. A year, month or day means its start, and a number is a Unix timestamp."""
    if isinstance(value, Integral) and value in YEARS:
        raise InputError(f'{what}={value} could be a year or seconds. Give "{value}" or {value}.0.')
    if type(value).__name__ == "datetime64":  # numpy's, which the command line need not import
        value = str(value)
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(value, datetime):
            return datetime.fromisoformat(value.isoformat())  # plain, if it is a subclass
        if isinstance(value, date):
            return datetime(value.year, value.month, value.day)
        if isinstance(value, Real) and not isinstance(value, bool):
            return datetime.fromtimestamp(float(value), UTC).astimezone()
        if isinstance(value, str) and (found := _DAY.fullmatch(value.strip())):
            year, month, day, hour, rest = found.groups()
            text = f"{year}-{month or 1:0>2}-{day or 1:0>2}T{hour or 0:0>2}{rest or ''}"
            return datetime.fromisoformat(text.upper().replace(" ", ""))
        if isinstance(value, str):
            return datetime.fromisoformat(value.strip())
    raise InputError(
        f"{what} must be a year, month, day or time, such as {TIME_FORMS}, not {value}."
    )


def parse_numbers(text: str, what: str, example: str) -> list[float]:
    """Numbers as people type or paste them: `1,2,3`, `1 2 3` or `[1, 2, 3]`."""
    try:
        return [float(part) for part in text.strip("[]() ").replace(",", " ").split()]
    except ValueError:
        raise InputError(
            f"{what} must be numbers with commas between, such as {example}, not {text}."
        ) from None


def are_numbers(values: Any, count: int) -> bool:
    try:
        return len(values) == count and all(map(math.isfinite, values))
    except TypeError:
        return False


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
