"""What a search returns."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from graphs.arrays import Bytes
    from index.store.store import StoredPicture
    from retrieval.query import Query
    from retrieval.readings import Example


@dataclass(frozen=True, slots=True)
class Match:
    """One place in a picture that fits the query.

    Coordinates are the original files' pixels, after EXIF orientation.
    """

    box: tuple[int, int, int, int]  # x0, y0, x1, y1
    score: float
    confident: bool
    coverage: float  # the share of the query's contours that it accounts for, 0 to 1
    transform: list[list[float]]  # 2 x 3: the affine map from the query to the picture
    pose: dict[str, float | bool]  # the map as scale, angle (degrees clockwise) and mirrored
    points: list[list[float]] = field(repr=False)  # each a query x, y and the picture's x, y
    contours: list[list[float]] = field(repr=False)  # each a matched segment's x0, y0, x1, y1


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a hit came from, so that it can be drawn."""

    query: Query
    example: Example | None  # the one that the hit matched
    picture: StoredPicture | Bytes  # or its pixels, if it is in no collection
    html: Callable[[Hit], str]  # how a notebook shows it


class _HasOrigin:
    """Keeps `origin` out of a hit's fields, so a table, copy or pickle holds only plain values."""

    __slots__ = ("origin",)
    origin: Origin

    def drawn_from(self, origin: Origin) -> Self:
        object.__setattr__(self, "origin", origin)
        return self


@dataclass(frozen=True, slots=True)
class Hit(_HasOrigin):
    query: str
    rank: int  # from 1
    path: str  # absolute, or the key of a picture that was added without a file
    score: float  # 0 to 1; comparable across the hits of one query
    confident: bool  # the match is verified
    sources: list[str]  # what proposed the picture
    matches: list[Match]  # best first
    mode: str  # "scene", "shape" or "words"
    example: str | None  # the query or like that its matches are of; None for words alone
    id: int  # the picture's id in its collection
    page: int | None  # from 1, in a file with several
    width: int
    height: int
    offline: bool  # its folder cannot be reached just now
    status: str  # of its file: "present", "changed", "missing", "offline", or "key" for none
    taken: str | None  # ISO 8601, by the clock where it was taken
    latitude: float | None
    longitude: float | None
    camera: str | None
    data: Any = field(hash=False)  # what `add` was given
    taken_from: str | None  # where that date was read, such as "exif", "sidecar" or "name"
    title: str | None
    caption: str | None
    keywords: list[str]
    rating: int | None  # stars, or -1 for a rejected picture
    duration: float | None  # of a video, in seconds
    time: float | None  # of its best frame
    spans: list[list[float]] | None  # the start and stop of each stretch that matches

    @property
    def finds(self) -> list[Match]:
        """The best match, and any other verified ones. The rest are only guesses."""
        return [match for i, match in enumerate(self.matches) if not i or match.confident]

    def changed(self, **fields: Any) -> Self:
        return replace(self, **fields).drawn_from(self.origin)

    def as_json(self) -> dict[str, Any]:
        """The hit as `search --json` prints it."""
        hit = {name: getattr(self, name) for name in self.__slots__}
        matches = [
            {name: getattr(match, name) for name in match.__slots__} for match in self.matches
        ]
        return hit | {"matches": matches}

    def _repr_html_(self) -> str | None:
        return self.origin.html(self) if hasattr(self, "origin") else None


class Results(list[Hit]):
    """The hits of one query, best first. `notes` says what the search had to leave out."""

    def __init__(
        self,
        hits: Iterable[Hit],
        query: Query,
        notes: Iterable[str],
        html: Callable[[Results], str],
    ) -> None:
        super().__init__(hits)
        self.query, self.mode, self.notes = query.label, query.mode, list(notes)
        self.prepared, self._html = query, html

    def with_hits(self, hits: Iterable[Hit]) -> Results:
        return Results(hits, self.prepared, self.notes, self._html)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle without the query's pixels and the HTML renderer, which needs the collection."""
        return {name: getattr(self, name) for name in ("query", "mode", "notes")}

    def _repr_html_(self) -> str | None:
        return self._html(self) if hasattr(self, "_html") else None
