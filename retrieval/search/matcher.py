"""What a kind of reading must provide, and the record of one search for it."""

import copy
import heapq
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, Protocol, Self

from graphs.find import Find
from graphs.scene import SceneGraph
from index.compiling import Work
from retrieval.readings import Reading
from retrieval.search.candidates import Shortlist
from retrieval.search.context import Context
from retrieval.search.evidence import SCANNED, Ranking

KEPT = 1000  # pictures of a batch, at least: a match holds its picture's graph


class Weighed(Protocol):
    @property
    def total(self) -> float: ...


@dataclass(frozen=True, slots=True)
class Batch[View]:
    candidates: Mapping[View, Shortlist]
    is_trial: bool = False  # it is only shown or learned from, and settles nothing


class Matcher[Read: Reading, View, Match: Weighed](ABC):
    """One reading's search among one searcher's pictures. It holds all the matches so far."""

    is_bare = False  # the reading has too little in it to rank pictures by
    is_part = False  # it is looked for as a thing in a picture, and no whole scene

    def __init__(self, reading: Read, context: Context) -> None:
        self.reading, self.context = reading, context
        self.first_view = self.prepared()
        self.begin()

    @abstractmethod
    def prepared(self) -> View:
        """The reading as it is, ready to be matched."""

    @abstractmethod
    def compare_all(self, views: dict[int, list[View]]) -> Iterable[tuple[int, dict[View, Match]]]:
        """Each picture with its views. Most kinds do that `on_graphs`."""

    @abstractmethod
    def weigh(self) -> Ranking:
        """The evidence of the matches so far. `ranking` remembers it."""

    def is_settled(self) -> bool:
        """Whether further tiers are unlikely to change the hits."""
        return False

    def verified(self) -> Ranking:
        """The final evidence."""
        return self.ranking

    def locate(self, picture: int) -> list[Find]:
        """Its finds in a picture that only a model proposed."""
        return []

    def judge(self, pictures: Set[int]) -> Ranking:
        """As `Gathered.judge`."""
        return {}

    def notes(self) -> list[str]:
        """What the user should know of the reading."""
        return []

    def begin(self) -> None:
        """Make all that belongs to one searcher."""
        self.matches: dict[int, dict[View, Match]] = {}
        self.restart(self.first_view)

    def restart(self, view: View) -> None:
        """Forget the matches, and take this view for the reading from now on."""
        self.view, self.matches = view, {}
        self.sources: Shortlist = {}
        self._ranking: Ranking | None = None

    def in_context(self, context: Context) -> Self:
        """A new search for the same prepared reading."""
        other = copy.copy(self)
        other.context = context
        other.begin()
        return other

    @property
    def ranking(self) -> Ranking:
        if self._ranking is None:
            self._ranking = self.weigh()
        return self._ranking

    def match(self, batch: Batch[View]) -> None:
        """Each view with its candidates, but for the pairs that have been matched already."""
        for picture, matches in heapq.nlargest(
            max(self.context.wanted, KEPT),
            self.compare_all(self.unmatched(batch.candidates)),
            key=lambda row: max(match.total for match in row[1].values()),
        ):
            self.matches[picture] = self.matches.get(picture, {}) | matches
        for candidates in batch.candidates.values():
            for picture in self.matches.keys() & candidates:
                named = {*self.sources.get(picture, ()), *candidates[picture]} - SCANNED
                self.sources[picture] = named or SCANNED
        self._ranking = None

    def unmatched(self, candidates: Mapping[View, Shortlist]) -> dict[int, list[View]]:
        """By picture, the views that propose it and have not been matched with it."""
        views: dict[int, list[View]] = {}
        for view, pictures in candidates.items():
            for picture in pictures:
                if view not in self.matches.get(picture, ()):
                    views.setdefault(picture, []).append(view)
        return views

    def on_graphs[Result](
        self, compare: Callable[[View, int, SceneGraph], Result], views: dict[int, list[View]]
    ) -> Iterator[tuple[int, dict[View, Result]]]:
        """In the pool's threads, reading each picture's graph once."""

        def with_each(picture: int, graph: SceneGraph) -> tuple[int, dict[View, Result]]:
            self.context.check()
            return picture, {view: compare(view, picture, graph) for view in views[picture]}

        return self.context.searcher.map(self.context.pool, with_each, views)


Tier = Callable[[Any], Iterator[Batch[Any]]]  # takes the matcher; may yield nothing


@dataclass(frozen=True, slots=True)
class Method:
    """How one kind of reading is searched for."""

    matcher: Callable[[Any, Context], Matcher[Any, Any, Any]]
    tiers: Sequence[Tier]  # in order, the cheapest and likeliest first
    in_tiles: bool = False
    work: Work | None = None  # whose kernels it calls
