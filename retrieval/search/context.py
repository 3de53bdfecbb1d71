"""Where a reading is searched for, and with what."""

from collections.abc import Callable, Mapping, Set
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from graphs.arrays import Floats
from graphs.matching.fusion import Weights
from graphs.perceptron import Perceptron
from index.parallel import Inline
from index.vectors.searcher import Searcher, TileSearcher
from retrieval.options import Options
from retrieval.readings import Reading
from retrieval.search.candidates import Candidates
from retrieval.search.evidence import Ranking
from retrieval.search.sources import CandidateSource

CHOSEN = 120  # pictures, at least, that a condition chooses for the readings that follow it


@dataclass(frozen=True, slots=True)
class Settings:
    """What a fit, an ablation or a test may change. Users get these."""

    without: Set[str] = frozenset()  # tiers, candidate sources and other steps, by name
    searched_whole: int = 500  # pictures, up to which a drawing or a paper's method tries them all
    screened_from: int = 2000  # ... and from which a drawing's candidates are screened
    score: Perceptron | None = None  # of a drawing's pose, in place of the shipped one
    calibration: tuple[Floats, Floats] | None = None  # likewise, for verifying a drawing
    fusion: Weights | None = None  # ... and for weighing the graph against a model


DEFAULTS = Settings()


@dataclass(frozen=True, slots=True)
class Context:
    searcher: Searcher
    pool: Executor
    options: Options
    settings: Settings = DEFAULTS
    judged: Mapping[int, bool] = field(default_factory=dict)  # stored examples: whether wanted
    check: Callable[[], None] = lambda: None  # raises once the search is no longer wanted
    show: Callable[[Ranking], None] | None = None  # takes the evidence so far
    chosen: list[int] | None = None  # the pictures that best meet the query's conditions
    probe: Floats | None = None  # the reading's embedding, where there is a model

    @property
    def wanted(self) -> int:
        """Pictures to rank, among which may be the query's own and the other examples."""
        return self.options.top + max(len(self.judged), 1)

    @property
    def tries_all(self) -> bool:
        return self.options.thorough or self.searcher.count <= self.settings.searched_whole

    @property
    def has_graph(self) -> bool:
        """Whether it holds several whole pictures, which can be each other's neighbours."""
        return self.searcher.count > 1 and not isinstance(self.searcher, TileSearcher)

    def uses(self, name: str) -> bool:
        return name not in self.settings.without

    def for_reading(self, reading: Reading) -> Self:
        if self.chosen is None or not reading.follows_conditions:
            return replace(self, chosen=None)
        return replace(self, searcher=self.searcher.within(np.array(self.chosen, np.int64)))

    def ask(self, *sources: CandidateSource) -> list[Candidates]:
        """Every ranking, in order. The first source spreads over the pool; others take a thread."""

        def rankings(source: CandidateSource, pool: Executor) -> list[Candidates]:
            if not self.uses(source.name):
                return [Candidates.of(source.name, {})]
            return source.rankings(self.searcher, pool)

        others = [self.pool.submit(rankings, source, Inline()) for source in sources[1:]]
        return rankings(sources[0], self.pool) + [one for job in others for one in job.result()]
