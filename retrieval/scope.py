"""Narrowing a search, a list or the groups to some of a collection's pictures."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

from index.errors import InputError
from index.paths import canonical, spellings
from index.store.selection import (
    EVERYTHING,
    LISTED,
    WITH_DATE,
    WITH_PLACE,
    Condition,
    inside_of,
    named,
    rated,
    starting_with,
    taken_from,
    taken_near,
    with_text,
)
from retrieval.values import TIME_FORMS, Time, are_numbers, counted, parse_time

if TYPE_CHECKING:
    from index.store.store import Store

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]

MOST_PATHS = 2000
_FORMS: tuple[Literal["NFC", "NFD"], ...] = (
    "NFC",
    "NFD",
)  # a name is tried in both: its drive may be offline


def option(default: Any, meaning: str, **typed: str) -> Any:
    """Declare a search option as a dataclass field, with `meaning` as its help text.

    `metavar` names its value in the help. `example` is given for a list of numbers that is typed as
    text. `flag` is its name on the command line, where that differs.
    """
    return field(default=default, metadata={"help": meaning, **typed})


@dataclass(frozen=True, slots=True, kw_only=True)
class Scope:
    under: Paths | None = option(
        None,
        "Only pictures in this folder, or with keys that start so. May be repeated.",
        metavar="PATH",
    )
    exclude: Paths | None = option(
        None,
        "Leave out this folder, file or start of keys. May be repeated.",
        metavar="PATH",
        flag="except",
    )
    name: str | None = option(
        None, "Only files whose name holds this text, or fits it if it has * or ?.", metavar="TEXT"
    )
    after: Time | None = option(
        None, f"Only pictures taken from the start of this: {TIME_FORMS}.", metavar="DATE"
    )
    before: Time | None = option(None, "Only pictures taken before this starts.", metavar="DATE")
    near: Sequence[float] | None = option(
        None,
        "Only pictures taken within KM of this place.",
        metavar="LAT,LON,KM",
        example="48.858,2.294,5",
    )
    text: str | None = option(
        None, "Only pictures whose title, caption or keywords hold this text.", metavar="TEXT"
    )
    rating: int | None = option(None, "Only pictures with at least N stars.", metavar="N")

    def __post_init__(self) -> None:
        after, before = self._time("after"), self._time("before")
        if after and before and _is_empty_range(after, before):
            raise InputError(
                f"Nothing is taken both from the start of {self.after} and before {self.before} "
                "starts. For all of 2024, give after 2024 and before 2025."
            )
        near = self.near
        if near is not None and not (
            are_numbers(near, 3) and abs(near[0]) <= 90 and abs(near[1]) <= 180 and near[2] > 0
        ):
            raise InputError(
                "near must be LAT,LON,KM, such as 48.858,2.294,5: degrees north from -90 to 90, "
                "degrees east from -180 to 180, and a distance above 0."
            )
        if not isinstance(self.name, str | None):
            raise InputError(f"name must be text, not {self.name}.")
        if not isinstance(self.text, str | None) or re.search("[\ud800-\udfff]", self.text or ""):
            raise InputError("text must be valid text. Is the terminal set to UTF-8?")
        if self.rating is not None and self.rating not in range(6):
            raise InputError(f"rating must be a whole number from 0 to 5, not {self.rating}.")
        if len(_listed(self.under)) + len(_listed(self.exclude)) > MOST_PATHS:
            raise InputError(f"Give at most {MOST_PATHS:,} paths to be under or to leave out.")

    def _time(self, name: str) -> datetime | None:
        value = getattr(self, name)
        return None if value is None else parse_time(value, name)

    def check_paths(self, stores: Sequence[Store]) -> None:
        for mistake in self.mistaken_paths(stores):
            raise InputError(mistake)

    def mistaken_paths(self, stores: Sequence[Store]) -> Iterator[str]:
        """An error message for each path that neither exists nor holds a stored picture: a typo.

        In collections of keys alone, a relative path passes: it may start keys yet to be added.
        """
        for path in (*_listed(self.under), *_listed(self.exclude)):
            held = any(holds_any(store, path) for store in stores)
            keyed = not os.path.isabs(path) and not any(store.roots.all() for store in stores)
            if not held and not keyed and not os.path.exists(canonical(path)):
                yield f"{os.fspath(path)} does not exist, and no stored picture is under it."

    def by_path(self, store: Store) -> Condition:
        where = named(self.name) if self.name else EVERYTHING
        if self.under is not None:
            where = Condition.any_of(_under(store, path) for path in _listed(self.under)) & where
        if excluded := _listed(self.exclude):
            where = ~Condition.any_of(_under(store, path) for path in excluded) & where
        return where

    def condition(self, store: Store) -> Condition:
        where = self.by_path(store)
        if after := self._time("after"):
            where &= taken_from(after)
        if before := self._time("before"):
            where &= ~taken_from(before)
        if text := (self.text or "").strip():
            where &= with_text(text)
        if self.rating is not None:
            where &= rated(int(self.rating))
        return where if self.near is None else where & taken_near(*map(float, self.near))

    def notes(self, stores: Sequence[Store]) -> list[str]:
        """Notes on how many pictures a date or place filter left out for lacking that value."""
        timed = self.after is not None or self.before is not None
        asked = [("date", WITH_DATE)] * timed + [("place", WITH_PLACE)] * (self.near is not None)
        counts = {
            what: sum(
                store.holdings.count(~known & self.by_path(store) & LISTED) for store in stores
            )
            for what, known in asked
        }
        return [
            f"Left out for having no {what}: {counted(count, 'picture')}."
            for what, count in counts.items()
            if count
        ]


def _is_empty_range(after: datetime, before: datetime) -> bool:
    return (after.tzinfo is None) == (before.tzinfo is None) and after >= before


def _listed(paths: Paths | None) -> list[PathLike]:
    if paths is None:
        return []
    return (
        [paths]
        if isinstance(paths, str | bytes | os.PathLike) or not isinstance(paths, Iterable)
        else list(paths)
    )


def holds_any(store: Store, path: PathLike) -> bool:
    return store.holdings.any(_under(store, path))


def _under(store: Store, path: PathLike) -> Condition:
    """The condition that selects a folder or file in any spelling, or keys with this prefix.

    The prefix "cam1" selects "cam10/" only if no key is "cam1" or lies under "cam1/".
    """
    if path == "":
        raise InputError("The path is empty.")
    forms = [
        unicodedata.normalize(form, os.fsdecode(one)) for one in spellings(path) for form in _FORMS
    ]
    reached = list(map(inside_of, dict.fromkeys([*spellings(path), *map(os.fsencode, forms)])))
    if not os.path.isabs(path):
        whole = store.holdings.any(inside_of(key := os.fsencode(path)))
        reached.append(inside_of(key) if whole else starting_with(key))
    return Condition.any_of(reached)


class Listing(list[dict[str, Any]]):
    """Rows, with `notes` on what was left out of them."""

    def __init__(self, rows: Iterable[dict[str, Any]], notes: Iterable[str] = ()) -> None:
        super().__init__(rows)
        self.notes = list(notes)


ALL_PICTURES = Scope()
