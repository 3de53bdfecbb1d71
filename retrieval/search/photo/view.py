"""A view of a photo, and what matching it with one picture gives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

from graphs.arrays import Floats
from graphs.find import Find
from graphs.matching.photo.locating import coincidence
from graphs.matching.photo.query import PhotoQuery, Side
from graphs.matching.photo.registration import Plate
from graphs.matching.photo.verification import verify
from graphs.matching.photo.views import MarkLayout, bears_out_mark, is_mark
from graphs.scene import SceneGraph

COPY_BONUS = 2.0  # share of its evidence that a perfect copy gains

LazyPlate = Callable[[], Plate | None]


@dataclass(frozen=True, slots=True)
class ViewMatch:
    terms: Mapping[str, float]  # a picture takes the most that any view gives under each name
    support: float  # about the number of node matches that agree
    verified: bool
    finds: Callable[[], list[Find]]
    precedence: int = 0  # in giving the picture's finds
    coincidence: float = 0  # of a verified match's contours, from 0 to 1
    overlay: Floats | None = None  # (n, 2): points of the query that lie on one

    @property
    def total(self) -> float:
        return sum(self.terms.values())


@dataclass(frozen=True, eq=False)
class PhotoView(ABC):
    query: PhotoQuery

    @property
    def side(self) -> Side:
        return self.query.sides[0]

    @property
    def matched(self) -> list[tuple[PhotoQuery, Side]]:
        """All that `match` compares a picture with."""
        return [(self.query, self.side)]

    @abstractmethod
    def match(self, graph: SceneGraph, plate: LazyPlate) -> ViewMatch:
        """`plate` gives the picture's pixels, which only a doubtful match needs."""


@dataclass(frozen=True, eq=False)
class Whole(PhotoView):
    """The photo at its own size."""

    mirrored: bool = False

    @property
    def side(self) -> Side:
        return self.query.sides[self.mirrored]

    @cached_property
    def sides(self) -> list[Whole]:
        """Itself, and its mirror image where that is wanted."""
        return [self, *(Whole(self.query, True) for _ in self.query.sides[1:])]

    @cached_property
    def is_mark(self) -> bool:
        return not len(self.query.masked) and is_mark(self.query)

    @cached_property
    def layout(self) -> MarkLayout:
        return MarkLayout(self.query.graph)

    def match(self, graph: SceneGraph, plate: LazyPlate) -> ViewMatch:
        """Coinciding contours put a copy above another view of the same thing."""
        verdict = verify(self.query, [self.side], graph, plate)
        verified, alike = False, 0.0
        if verdict.verified and (find := verdict.find()):
            alike = coincidence(self.query.graph, graph, find.transform)
            verified = not self.is_mark or bears_out_mark(
                self.layout.agreement(graph, find), verdict.support
            )
        return ViewMatch(
            {"match": verdict.evidence, "copy": COPY_BONUS * alike**4 * verdict.evidence},
            verdict.support,
            verified,
            lambda: list(filter(None, [verdict.find()])),
            coincidence=alike,
            overlay=verdict.overlay,
        )
