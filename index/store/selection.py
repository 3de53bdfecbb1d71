"""Which files and keys a search or a list is held to, as a condition on the view `holdings`."""

import json
import math
import os
import sqlite3
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Self

from index.capture import clock_and_zone
from index.store.clauses import AT_OR_UNDER, at_or_under

EARTH_KM = 6371.0088  # its mean radius


@dataclass(frozen=True, slots=True)
class Condition:
    sql: str = "true"
    parameters: tuple[object, ...] = ()

    def __and__(self, other: Condition) -> Condition:
        if EVERYTHING in (self, other):
            return self if other == EVERYTHING else other
        return Condition(f"{self.sql} AND {other.sql}", self.parameters + other.parameters)

    def __invert__(self) -> Condition:
        return Condition(f"NOT ({self.sql})", self.parameters)

    @classmethod
    def any_of(cls, conditions: Iterable[Condition]) -> Self:
        """The OR of these conditions, as a balanced tree: SQLite limits an expression's depth."""
        parts = list(conditions) or [cls("false")]
        if len(parts) > 2:
            parts = [cls.any_of(parts[: len(parts) // 2]), cls.any_of(parts[len(parts) // 2 :])]
        sql = " OR ".join(part.sql for part in parts)
        return cls(f"({sql})", tuple(value for part in parts for value in part.parameters))


EVERYTHING = Condition()
LISTED = Condition("listed")  # every picture and page, and one frame of each video
WITH_DATE, WITH_PLACE = Condition("clock NOT NULL"), Condition("latitude NOT NULL")


def inside_of(path: bytes) -> Condition:
    return Condition(AT_OR_UNDER, tuple(at_or_under(path)))


def starting_with(prefix: bytes) -> Condition:
    """Matches the keys with this prefix. It relies on no key holding the byte 0xFF."""
    return Condition("(state = 'added' AND path >= ? AND path < ?)", (prefix, prefix + b"\xff"))


def taken_from(time: datetime) -> Condition:
    """Matches pictures taken at or after a time, by local clocks if either has no zone."""
    clock, zone = clock_and_zone(time)
    return Condition("clock - coalesce(zone - ?, 0) >= ?", (zone, clock))


def taken_near(latitude: float, longitude: float, km: float) -> Condition:
    band = math.degrees(km / EARTH_KM)
    return Condition(
        "(latitude BETWEEN ? AND ? AND distance_km(latitude, longitude, ?, ?) <= ?)",
        (latitude - band, latitude + band, latitude, longitude, km),
    )


def named(text: str) -> Condition:
    """Matches files whose name contains the text, or with * or ? matches it as a whole."""
    pattern = _folded(text).replace("[", "[[]")
    wild = "*" in text or "?" in text
    return Condition("has_name(path, ?)", (os.fsencode(pattern if wild else f"*{pattern}*"),))


def with_text(text: str) -> Condition:
    """Matches pictures whose title, caption or one of whose keywords contains the text."""
    written = "title, caption, keywords"
    return Condition(f"(coalesce({written}) NOT NULL AND has_text({written}, ?))", (_folded(text),))


def rated(stars: int) -> Condition:
    """Matches pictures with at least so many stars. One that has no rating has none."""
    return Condition("coalesce(rating, 0) >= ?", (stars,))


def _has_text(title: str | None, caption: str | None, keywords: str | None, text: str) -> bool:
    return any(
        text in _folded(one) for one in (title, caption, *json.loads(keywords or "[]")) if one
    )


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def _has_name(path: bytes, pattern: bytes) -> bool:
    return fnmatchcase(_folded(os.fsdecode(os.path.basename(path))), os.fsdecode(pattern))


def distance_km(*degrees: float | None) -> float | None:
    """The great-circle distance from one latitude and longitude to another."""
    if None in degrees:
        return None
    north, east, to_north, to_east = (math.radians(angle or 0) for angle in degrees)
    across = math.cos(north) * math.cos(to_north) * math.sin((to_east - east) / 2) ** 2
    return (
        2
        * EARTH_KM
        * math.asin(min(math.sqrt(abs(math.sin((to_north - north) / 2) ** 2 + across)), 1))
    )


def add_functions(connection: sqlite3.Connection) -> None:
    connection.create_function("distance_km", 4, distance_km, deterministic=True)
    connection.create_function("has_text", 4, _has_text, deterministic=True)
    connection.create_function("has_name", 2, _has_name, deterministic=True)
