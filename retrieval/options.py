"""What a search can be asked for."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Literal, TypedDict, get_args

from index.errors import InputError

Mode = Literal["auto", "scene", "shape"]
Method = Literal["best", "contours", "regions"]
PathLike = str | os.PathLike[str]

MOST_HITS = 10_000


@dataclass(frozen=True, slots=True)
class Strokes:
    """A drawing as lines of (x, y) points, in any unit, with y down."""

    lines: Sequence[Sequence[Sequence[float]]]


class SearchOptions(TypedDict, total=False):
    """The keywords of `Collection.search`; `Options` has their defaults."""

    mode: Mode
    box: Sequence[float] | None
    method: Method
    levels: Sequence[int]
    mirror: bool
    any_rotation: bool
    thorough: bool
    under: PathLike | Sequence[PathLike] | None
    confident: bool


@dataclass(frozen=True, slots=True)
class Options:
    top: int = 10
    mode: Mode = "auto"
    box: Sequence[float] | None = None  # x0, y0, x1, y1: search with this part of the query
    method: Method = "best"
    levels: Sequence[int] = (2, 3, 4)  # the k of the structures that method "contours" uses
    mirror: bool = True  # find mirror images too
    any_rotation: bool = False  # find a drawing at any angle; photos always are
    thorough: bool = False  # verify every picture, not a shortlist
    under: PathLike | Sequence[PathLike] | None = None  # only pictures in these folders
    confident: bool = False  # only verified hits

    def __post_init__(self) -> None:
        if not isinstance(self.top, Integral) or not 1 <= self.top <= MOST_HITS:
            raise InputError(f"top must be a whole number from 1 to {MOST_HITS}, not {self.top}.")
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
        if self.box is not None and not _is_box(self.box):
            raise InputError("A box is four numbers: X0,Y0,X1,Y1.")

    @property
    def ks(self) -> tuple[int, ...]:
        return tuple(sorted({int(k) for k in self.levels}))

    @property
    def folders(self) -> list[PathLike] | None:
        if self.under is None:
            return None
        return (
            [self.under] if isinstance(self.under, str | bytes | os.PathLike) else list(self.under)
        )


def _is_box(box: Sequence[float]) -> bool:
    try:
        return len(box) == 4 and all(map(math.isfinite, box))
    except TypeError:
        return False


def parse_numbers(text: str, what: str, example: str) -> list[float]:
    """Numbers as people type or paste them: `1,2,3`, `1 2 3` or `[1, 2, 3]`."""
    try:
        return [float(part) for part in text.strip("[]() ").replace(",", " ").split()]
    except ValueError:
        raise InputError(
            f"{what} must be numbers with commas between, such as {example}, not {text}."
        ) from None
