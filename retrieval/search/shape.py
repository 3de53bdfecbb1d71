"""Search by drawing: the structure index orders the work, alignment verifies, feedback re-ranks."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from graphs.arrays import Floats
from graphs.contours.layout import SUBJECT
from graphs.matching.shape.calibration import Calibration
from graphs.matching.shape.edge_table import Contours
from graphs.matching.shape.match import ShapeQuery
from graphs.scene import SceneGraph
from index.vectors.searcher import Searcher
from retrieval.options import Options
from retrieval.search.candidates import (
    SEARCHED_WHOLE,
    everything,
    shortlist,
)
from retrieval.search.scored import PATIENT, Scored, Search, Watcher, odds_of, runner_up
from retrieval.search.shape_run import LOOKALIKES, ShapeRun, by_layout, placed_entry, vote
from retrieval.search.sources import (
    ByEmbedding,
    ask,
)

# Past SEARCHED_WHOLE, pictures are verified in order of their votes, and then in an order that
# adds their likeness to the best finds so far. Each costs about 2 ms on one core.
VOTED = 100
WHOLE = 12  # ... besides those whose frames, and whose subjects, are likest the drawing
FOLLOWED = 60  # in each further batch
LEAST_BATCHES, MOST_BATCHES = 2, 6

PLAIN_NOTE = (
    "So plain a drawing fits most pictures, so no hit is verified. Draw more of the outline."
)


@dataclass(frozen=True, slots=True)
class ShapeSearch(Search):
    query: ShapeQuery
    options: Options
    watcher: Watcher = PATIENT

    def compare(self, picture: int, graph: SceneGraph) -> Scored:
        contours, calibration = Contours.of(graph), Calibration(self.query)
        placed = self.query.place(contours)
        if not placed:
            return Scored(picture, 0)
        clear = calibration.is_clear(placed.own)[0]
        verified = bool(clear and placed.odds[0] >= calibration.to_beat(contours))
        return placed_entry(calibration, picture, graph, placed, placed.odds.tolist(), verified)

    def for_tiles(self, tiles: Searcher) -> Self:
        return replace(self, watcher=PATIENT)

    def prominence(self, scores: Floats) -> Floats:
        return odds_of(scores) - runner_up(odds_of(scores))

    def notes(self) -> list[str]:
        return [PLAIN_NOTE] * Calibration(self.query).too_plain

    def run(self, searcher: Searcher, pool: Executor, embedding: Floats | None) -> list[Scored]:
        return self.explore(searcher, pool, embedding).scored(self.options)

    def explore(self, searcher: Searcher, pool: Executor, embedding: Floats | None) -> ShapeRun:
        wholes, top = by_layout(self.query, searcher, pool), self.options.top
        keep = max(top + 1, 2 * SEARCHED_WHOLE)
        run = ShapeRun(
            self.query,
            Calibration(self.query),
            searcher,
            pool,
            embedding,
            wholes[SUBJECT],
            keep,
            self.watcher,
        )
        run.glimpse([wholes[SUBJECT]])
        run.voted = voted = vote(self.query, searcher, pool, first=True)
        rankings = [voted, wholes[SUBJECT]]
        if embedding is not None:
            rankings += ask(searcher, pool, ByEmbedding(embedding, LOOKALIKES))
        run.glimpse(rankings)
        first = run.choose(rankings, VOTED) | shortlist(*((whole, WHOLE) for whole in wholes))
        run.adapt(first)
        if self.options.thorough or searcher.count <= SEARCHED_WHOLE:
            run.verify(everything(searcher, first))
            return run
        run.verify(first)
        if run.is_settled(top):
            return run
        run.vote_again()
        count = max(FOLLOWED, -(-(top + 1 - len(first)) // LEAST_BATCHES))
        for done in range(1, MOST_BATCHES + 1):
            tried = np.array(list(run.contours))
            rankings = [ranking.without(tried) for ranking in (run.voted, *run.expand())]
            run.verify(batch := run.choose(rankings, count))
            if run.is_settled(top) or (done >= LEAST_BATCHES and not run.is_fruitful(batch)):
                break
        return run
