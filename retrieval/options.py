"""The options of a search, and their conversion from text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, Literal, get_args

from index.errors import InputError
from retrieval.parts import FORM
from retrieval.scope import Scope, option
from retrieval.values import are_numbers, parse_numbers

Mode = Literal["auto", "scene", "shape"]
Method = Literal["best", "contours", "regions"]

NO_READER = (
    "Words need a model that reads text. This adds one, of 1.5 GB: contourdb index --model siglip2"
)
MOST_HITS = 10_000
MOST_EXAMPLES = 200  # each is a search of its own
LONGEST_WORDS = 10_000  # characters; the model reads about the first 50 words


@dataclass(frozen=True, slots=True)
class Strokes:
    """A drawing as lines of (x, y) points, in any unit, with y down."""

    lines: Sequence[Sequence[Sequence[float]]]


@dataclass(frozen=True, slots=True)
class Options(Scope):
    """The search options, declared once for the Python keywords, command line and JSON API.

    On the command line, an option that is true by default is turned off by --no-NAME.
    """

    top: int = option(10, "Hits for each query.", metavar="N")
    words: str | None = option(
        None, "What the pictures show, in any language. It needs the model siglip2.", metavar="TEXT"
    )
    without: Any = option(None, "Words for what is not wanted. May be repeated.", metavar="TEXT...")
    like: Any = option(
        None,
        "One more example: a picture or PATH#box=X0,Y0,X1,Y1. May be repeated.",
        metavar="PATH",
    )
    unlike: Any = option(None, "An example of what is not wanted. May be repeated.", metavar="PATH")
    mode: Mode = option("auto", "scene for a photo, shape for an outline; auto tells them apart.")
    box: Sequence[float] | None = option(
        None,
        "Search with this part of the query, in its pixels.",
        metavar="X0,Y0,X1,Y1",
        example="10,20,300,400",
    )
    page: int | None = option(
        None, "Search with this page of a TIFF or PDF. Default: the first.", metavar="N"
    )
    method: Method = option("best", "contours and regions are the two papers as published.")
    levels: Sequence[int] = option(
        (2, 3, 4), "Structure sizes for the method contours.", metavar="K,...", example="2,3,4"
    )
    mirror: bool = option(True, "Find mirror images.")
    any_rotation: bool = option(False, "Find a drawing at any angle, not only within 20 degrees.")
    thorough: bool = option(False, "Verify every picture, not a shortlist.")
    confident: bool = option(False, "Only verified hits.")

    def __post_init__(self) -> None:
        Scope.__post_init__(self)
        if not isinstance(self.top, Integral) or not 1 <= self.top <= MOST_HITS:
            raise InputError(f"top must be a whole number from 1 to {MOST_HITS}, not {self.top}.")
        for name, texts in (("words", [self.words]), ("without", listed(self.without))):
            for text in texts if getattr(self, name) is not None else ():
                self._check_words(name, text)
        if self.page is not None and (not isinstance(self.page, Integral) or self.page < 1):
            raise InputError(f"page must be a whole number from 1, not {self.page}.")
        for name, choices in (("mode", get_args(Mode)), ("method", get_args(Method))):
            if getattr(self, name) not in choices:
                raise InputError(
                    f"{name} must be one of {', '.join(choices)}, not {getattr(self, name)}."
                )
        if (
            not isinstance(self.levels, Iterable)
            or not set(self.levels)
            or not set(self.levels) <= {2, 3, 4}
        ):
            raise InputError("levels must be one or more of 2, 3 and 4.")
        if self.box is not None and not are_numbers(self.box, 4):
            raise InputError("A box is four numbers: X0,Y0,X1,Y1.")
        examples = len(listed(self.like)) + len(listed(self.unlike))
        if examples > MOST_EXAMPLES:
            raise InputError(f"Give at most {MOST_EXAMPLES} examples, not {examples:,}.")
        if examples and self.method != "best":
            raise InputError(f"The method {self.method} takes no further examples.")

    def check_query(self, has_picture: bool) -> None:
        """Refuse a search that has nothing to look for, or no picture for its box."""
        if has_picture:
            return
        if self.words is None and not listed(self.like):
            raise InputError("Give a photo or a drawing to search with, or --words, or --like.")
        if listed(self.like) and (self.box is not None or self.page is not None):
            raise InputError(f"box and page are the query's. A part of an example is {FORM}.")

    def _check_words(self, name: str, text: object) -> None:
        if not isinstance(text, str) or not 0 < len(text.strip()) <= LONGEST_WORDS:
            raise InputError(f"{name} must be text of 1 to {LONGEST_WORDS:,} characters.")
        if re.search("[\ud800-\udfff]", text):
            raise InputError(f"{name} must be valid text. Is the terminal set to UTF-8?")
        if self.method != "best":
            raise InputError(f"The method {self.method} takes no words.")

    def described(self) -> list[str]:
        """Each option that differs from its default, but for the examples, as `name: value`."""
        given = {
            name: value
            for name, declared in OPTIONS.items()
            if name not in ("top", "like", "unlike")
            and (value := _as_text(getattr(self, name))) != _as_text(declared.default)
        }
        return [f"{OPTIONS[name].metadata.get('flag', name)}: {given[name]}" for name in given]

    @property
    def ks(self) -> tuple[int, ...]:
        return tuple(sorted({int(k) for k in self.levels}))


def _as_text(value: Any) -> str:
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return ", ".join(map(_as_text, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def listed(examples: Any) -> list[Any]:
    """The examples of `like` or `unlike`, which may be one picture or a list of them."""
    if examples is None:
        return []
    return list(examples) if isinstance(examples, list | tuple | set) else [examples]


SCOPE = tuple(one.name for one in fields(Scope))
OPTIONS = {one.name: one for one in sorted(fields(Options), key=lambda one: one.name in SCOPE)}


def as_typed(name: str) -> tuple[Any, Any]:
    """An option's type and default where it is given as text, as on a command line."""
    declared = OPTIONS[name]
    if "example" in declared.metadata:
        default: Any = declared.default
        return str | None, default and ",".join(map(str, default))
    typed = {"PATH": list[str] | None, "TEXT...": list[str] | None, "DATE": str | None}
    return typed.get(declared.metadata.get("metavar", ""), declared.type), declared.default


def from_typed(given: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The keywords of a search, from options as typed. `prefix` starts their names in errors."""
    keywords = dict(given)
    for name, text in given.items():
        if (example := OPTIONS[name].metadata.get("example")) and text is not None:
            keywords[name] = parse_numbers(text, prefix + name, example)
    return keywords
