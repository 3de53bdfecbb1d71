"""Naming a part of a file: `PATH#page=N`, `PATH#t=SECONDS` or `PATH#box=X0,Y0,X1,Y1`."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable
from urllib.parse import parse_qsl

from index.errors import InputError
from index.moments import page_at, stored_page, time_at
from index.store.holdings import Holding
from retrieval.values import are_numbers, parse_numbers

FORM = "PATH#box=X0,Y0,X1,Y1, PATH#page=N or PATH#t=SECONDS, and & joins a box to either"
_NAMED = re.compile(r"(.+)#((?:box|page|t)=[^#/]*)", re.DOTALL)
_TIME = re.compile(r"(?:\d{1,6}:){0,2}\d{1,6}(?:\.\d*)?|\.\d+", re.ASCII)


@dataclass(frozen=True, slots=True)
class Part:
    whole: Any  # a picture, in any of the ways in which one is given
    box: tuple[float, float, float, float] | None = None  # in its pixels
    page: int | None = None

    @property
    def suffix(self) -> str:
        """What follows the path in the part's name."""
        time = time_at(self.page)
        terms = [f"page={self.page}" if time is None else f"t={time:.10g}"] if self.page else []
        if self.box is not None:
            terms.append("box=" + ",".join(f"{value:.10g}" for value in self.box))
        return "#" + "&".join(terms) if terms else ""


@runtime_checkable
class Found(Protocol):
    """A hit, which stands for its picture."""

    @property
    def path(self) -> str: ...

    @property
    def page(self) -> int | None: ...

    @property
    def time(self) -> float | None: ...


def name_of(held: Holding) -> str:
    """A stored picture's path or key, with its page if the file has several."""
    return os.fsdecode(held.path) + Part(None, page=held.page).suffix


def page_of(source: Any, is_stored: Callable[[str], object] = lambda _: False) -> Part:
    """Like `part_of`, where a box would mean nothing."""
    if (part := part_of(source, is_stored)).box is not None:
        raise InputError(f"{source} is a part of a picture. Name the whole of it here.")
    return part


def part_of(source: Any, is_stored: Callable[[str], object] = lambda _: False) -> Part:
    """The part that `source` names. A file or stored picture with that very name comes first."""
    if isinstance(source, Part):
        return source
    if isinstance(source, Found):
        return Part(source.path, page=stored_page(source.page, source.time))
    if not isinstance(source, str | os.PathLike):
        return Part(source)
    name = os.fsdecode(source)
    found = _NAMED.fullmatch(name)
    if not found or os.path.lexists(os.path.expanduser(name)) or is_stored(name):
        return Part(source)
    pairs = parse_qsl(found[2], keep_blank_values=True)
    terms = dict(pairs)
    if len(terms) < len(pairs) or terms.keys() - {"box"} not in (set(), {"page"}, {"t"}):
        raise InputError(f"{name} names no part of a picture. A part is {FORM}.")
    box = parse_box(terms["box"], name) if "box" in terms else None
    if "page" in terms and not re.fullmatch("0*[1-9][0-9]{0,8}", terms["page"]):
        raise InputError(f"{name}: a page is a whole number from 1.")
    page = int(terms["page"]) if "page" in terms else None
    page = page_at(_seconds(terms["t"], name)) if "t" in terms else page
    return Part(found[1], box, page)


def parse_box(text: str, name: str) -> tuple[float, float, float, float]:
    box = parse_numbers(text, "box", "10,20,300,400")
    if not are_numbers(box, 4):
        raise InputError(f"{name}: a box is four numbers, X0,Y0,X1,Y1.")
    return box[0], box[1], box[2], box[3]


def _seconds(text: str, name: str) -> float:
    if not _TIME.fullmatch(text):
        raise InputError(
            f"{name}: a time is seconds, such as 75.5, or as a player shows it: 1:15.5."
        )
    return sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))
