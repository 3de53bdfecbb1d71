"""Pieces of SQL that many statements share, and their parameters."""

import json
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the command line needs this module before it needs numpy
    from graphs.arrays import Longs

type Ids = "Sequence[int] | Longs"

AMONG = "IN (SELECT value FROM json_each(?))"  # takes `listed` ids
AT_OR_UNDER = "(path >= ? AND path < ? OR path = ?)"  # takes `at_or_under` a path


def listed(ids: Iterable[int]) -> list[str]:
    return [json.dumps([int(picture) for picture in ids])]


def at_or_under(path: bytes) -> list[bytes]:
    separator = os.fsencode(os.sep)
    stem = path.rstrip(separator)
    return [stem + separator, stem + bytes([separator[0] + 1]), path]


def within(folder: bytes | None) -> tuple[str, list[bytes]]:
    """A condition and its parameters, for one folder or for everywhere."""
    return ("true", []) if folder is None else (AT_OR_UNDER, at_or_under(folder))
