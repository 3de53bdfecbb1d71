"""A view of a photo, and what matching it with one picture gives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from graphs.arrays import Floats
from graphs.find import Find
from graphs.matching.photo.locating import coincidence
from graphs.matching.photo.query import PhotoQuery, Side
from graphs.matching.photo.verification import LazyPlate, Verdict, verify
from graphs.matching.photo.views import MarkLayout, is_mark
from graphs.scene import SceneGraph

COPY_BONUS = 2.0  # share of its evidence that a perfect copy gains
DETAIL_WEIGHT = 1.5  # evidence for the odds that a match is real,
DETAIL_ODDS = -1.5, 4.0  # ... between these


@dataclass(frozen=True, slots=True)
class ViewMatch:
    terms: Mapping[str, float]  # a picture takes the most that any view gives under each name
    support: float  # about the number of node matches that agree
    verified: bool
    finds: Callable[[], list[Find]]
    precedence: int = 0  # in giving the picture's finds
    coincidence: float = 0  # of a verified match's contours, from 0 to 1
    overlay: Floats | None = None  # (n, 2): points of the query that lie on one
    measures: Sequence[Floats | None] = ()  # of its verdicts, on which the test is fitted

    @property
    def total(self) -> float:
        return sum(self.terms.values())


def detail_evidence(verdict: Verdict) -> float:
    """It orders a part's finds. Among views of a scene, support tells the nearest better."""
    least, most = DETAIL_ODDS
    return DETAIL_WEIGHT * max(min(verdict.odds, most) - least, 0)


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
        """`plate` gives the picture's pixels, which only a match with some support needs."""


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
        verdict, alike = verify(self.query, [self.side], graph, plate), 0.0
        if verdict.verified and (find := verdict.find()):
            alike = coincidence(self.query.graph, graph, find.transform)
        copy = COPY_BONUS * alike**4 * verdict.evidence
        detail = detail_evidence(verdict) if self.query.partial else 0
        return ViewMatch(
            {"match": verdict.evidence, "copy": copy, "detail": detail},
            verdict.support,
            verdict.verified,
            lambda: list(filter(None, [verdict.find()])),
            coincidence=alike,
            overlay=verdict.overlay,
            measures=[verdict.measures],
        )
