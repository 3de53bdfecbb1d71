"""A picture's standing in one search, before it becomes a hit."""

import heapq
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Set
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from graphs.arrays import Floats
from graphs.find import Find
from graphs.geometry import box_areas
from graphs.scene import SceneGraph
from index.vectors.searcher import Searcher

SCANNED = frozenset({"scan"})  # the sources of a picture that no index proposed
SCORE_SPREAD = 5.0  # the log-odds that score 0.75
HALF_SCORE = 8.0  # the evidence of a photo match that scores 0.5
RUNNER_UP = 30
KEPT = 500  # pictures that a scan keeps at least: each holds its graph


@dataclass(slots=True)
class Scored:
    """One picture's standing. Its finds are worked out only if it becomes a hit."""

    picture: int
    score: float
    verified: bool = False
    finds: Callable[[], list[Find]] = field(default=list)
    sources: Set[str] = SCANNED  # what proposed it


def rescored(entry: Scored, score: float) -> Scored:
    """With a new score, which its best find shares."""

    def finds() -> list[Find]:
        return [find if i else replace(find, score=score) for i, find in enumerate(entry.finds())]

    return replace(entry, score=score, finds=finds)


def doubted(entry: Scored) -> Scored:
    """Not verified after all."""
    return replace(
        entry,
        verified=False,
        finds=lambda: [replace(find, verified=False) for find in entry.finds()],
    )


def best_of(scored: Iterable[Scored], count: int) -> list[Scored]:
    """A bounded part of a scan's results. A shortlist fits."""
    return heapq.nlargest(max(count, KEPT), scored, key=lambda entry: entry.score)


def score_of_odds(odds: float, spread: float = SCORE_SPREAD) -> float:
    """From 0 to 1."""
    return 0.5 + 0.5 * odds / (abs(odds) + spread)


def odds_of(scores: Floats) -> Floats:
    signed = 2 * scores - 1
    return SCORE_SPREAD * signed / np.maximum(1 - np.abs(signed), 0.01)


def runner_up(values: Floats) -> float:
    """A good value that is likely to be a wrong picture's."""
    return float(-np.sort(-values)[min(RUNNER_UP, len(values) // 2)])


class Search(ABC):
    """One method, prepared for one query."""

    @abstractmethod
    def compare(self, picture: int, graph: SceneGraph) -> Scored:
        """What the two alone say, with a score from 0 to 1."""

    @abstractmethod
    def run(self, searcher: Searcher, pool: Executor, embedding: Floats | None) -> list[Scored]:
        """The best pictures of a collection. `embedding` proposes further candidates."""

    def for_tiles(self, tiles: Searcher) -> Self:
        """The same, to be run among these."""
        return self

    def prominence(self, scores: Floats) -> Floats:
        """How far each of a run's scores stands out, for weighing them against a model's."""
        return scores - runner_up(scores)

    def notes(self) -> list[str]:
        """What the user should know of the query."""
        return []


def score_of(evidence: float) -> float:
    """A photo match's, from 0 to 1."""
    return evidence / (evidence + HALF_SCORE)


def evidence_of(scores: Any) -> Any:
    """What `score_of` was given, for a number or an array."""
    return HALF_SCORE * scores / np.maximum(1 - scores, 1e-6)


def filled_by_finds(entries: Iterable[Scored], searcher: Searcher, share: float) -> set[int]:
    """The pictures of the verified ones whose best find takes up more than this share."""
    verified = {entry.picture: entry for entry in entries if entry.verified}
    return {
        picture
        for picture, graph in searcher.graphs(list(verified))
        if box_areas(verified[picture].finds()[0].box) > share * box_areas(graph.frame)
    }


class Watcher:
    """Whoever waits for a long search. This one wants only its end. Either method may raise."""

    eager = False  # it would see hits before they are settled

    def check(self) -> None:
        """Called often, so that the search can be given up."""

    def show(self, scored: list[Scored]) -> None:
        """The standings so far, none of them verified."""


PATIENT = Watcher()
