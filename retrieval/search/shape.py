"""Search by drawing: the structure index orders the work, alignment verifies, feedback re-ranks."""

import heapq
import math
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import islice

import numpy as np

from graphs.appearance.signatures import signature_residuals
from graphs.arrays import Floats, best_first, unit_rows
from graphs.find import Find
from graphs.matching.shape.calibration import Calibration
from graphs.matching.shape.feedback import likeness, looks, with_feedback
from graphs.matching.shape.match import Placements, ShapeQuery
from graphs.matching.voting import outline_probes
from graphs.scene import SceneGraph
from index.parallel import in_order
from index.vectors.searcher import Searcher
from retrieval.options import Options
from retrieval.search.candidates import (
    SEARCHED_WHOLE,
    Candidates,
    Shortlist,
    everything,
    fused,
    shortlist,
)
from retrieval.search.scored import SCANNED, Scored, Search, odds_of, runner_up, score_of_odds
from retrieval.search.sources import ByAppearance, ByEmbedding, ByStructures, CandidateSource, ask

# Past SEARCHED_WHOLE, pictures are verified in order of their votes, and then in an order that
# adds their likeness to the best finds so far. Each costs about 4 ms on one core.
VOTED = 100
FOLLOWED = 120
EXAMPLES = 16  # best finds whose looks are searched for, by query expansion
EXAMPLE_SPREAD = 3.0  # log-odds below the third best at which one counts a third as much
LOOKALIKES = 6000  # pictures that each index ranks for that
# Before each of the two, pictures get a glance at the voted pose alone, for an eighth of the cost.
GLANCED_SHARE = 0.04  # of the collection past its first GLANCED_FROM pictures
GLANCED_FROM = 2000
MOST_GLANCED = 700
# For 2,000, 10,000 and 100,000 pictures: more neighbours raise recall, and longer lists hold more.
VOTES_PER_PROBE = (400, 1800, 4000)
LISTS = (4, 3, 2)
SMALLEST_VOTE = 45  # working pixels along the outline's long side
RERANKED = 400  # finds that feedback re-ranks
FURTHER_HANDICAP = 3.0  # log-odds against a picture's further finds being among those

PLAIN_NOTE = (
    "So plain a drawing fits most pictures, so no hit is verified. Draw more of the outline."
)

Place = tuple[int, int]  # a picture, and which of its placements


@dataclass(frozen=True, slots=True)
class ShapeSearch(Search):
    query: ShapeQuery
    options: Options

    def compare(self, picture: int, graph: SceneGraph) -> Scored:
        placed, calibration = self.query.place(graph), Calibration(self.query)
        if not placed:
            return Scored(picture, 0)
        clear = calibration.is_clear(placed.odds)[0]
        verified = bool(clear and calibration.beats_decoys(graph, placed.odds[0]))
        return _scored(calibration, picture, graph, placed, placed.odds.tolist(), verified)

    def prominence(self, scores: Floats) -> Floats:
        return odds_of(scores) - runner_up(odds_of(scores))

    def notes(self) -> list[str]:
        return [PLAIN_NOTE] * Calibration(self.query).too_plain

    def run(self, searcher: Searcher, pool: Executor, embedding: Floats | None) -> list[Scored]:
        return self.explore(searcher, pool, embedding).scored(self.options)

    def explore(self, searcher: Searcher, pool: Executor, embedding: Floats | None) -> "ShapeRun":
        voted, top = vote(self.query, searcher, pool), self.options.top
        run = ShapeRun(
            self.query, searcher, pool, embedding, voted, max(top + 1, 2 * SEARCHED_WHOLE)
        )
        if self.options.thorough or searcher.count <= SEARCHED_WHOLE:
            run.verify(everything(searcher, shortlist((voted, VOTED))))
            return run
        rankings = [voted]
        if embedding is not None:
            rankings += ask(searcher, pool, ByEmbedding(embedding, LOOKALIKES))
        run.verify(run.choose(rankings, VOTED))
        tried = np.array(list(run.graphs))
        rankings = [ranking.without(tried) for ranking in (voted, *run.expand())]
        if len(tried):
            run.verify(run.choose(rankings, max(FOLLOWED, top + 1 - len(tried))))
        else:  # nothing got a vote
            run.verify(dict.fromkeys(searcher.pictures()[:FOLLOWED].tolist(), SCANNED))
        return run


def vote(query: ShapeQuery, searcher: Searcher, pool: Executor) -> Candidates:
    """Pictures in the order of the structure index's votes."""
    outline, scale = query.outline, np.log10(searcher.count)
    probes = partial(outline_probes, outline, query.mirror, query.any_rotation)
    votes, lists = (
        round(np.interp(scale, (3.3, 4, 5), steps)) for steps in (VOTES_PER_PROBE, LISTS)
    )
    return ask(
        searcher, pool, ByStructures(probes, votes, lists, SMALLEST_VOTE / outline.extent.max())
    )[0]


@dataclass(slots=True)
class ShapeRun:
    """What one search has verified so far."""

    query: ShapeQuery
    searcher: Searcher
    pool: Executor
    embedding: Floats | None
    voted: Candidates
    keep: int  # pictures of each batch
    sources: Shortlist = field(default_factory=dict)
    graphs: dict[int, SceneGraph] = field(default_factory=dict)
    placed: dict[int, Placements] = field(default_factory=dict)
    looks: dict[Place, list[Floats]] = field(default_factory=dict)  # made when needed

    def choose(self, rankings: list[Candidates], count: int) -> Shortlist:
        """The pictures that are best in all the rankings together."""
        order, poses = fused(rankings), self.voted.poses
        glances = int(
            np.clip(GLANCED_SHARE * (self.searcher.count - GLANCED_FROM), 0, MOST_GLANCED)
        )
        if glances:
            posed = [picture for picture in order.best(count + glances) if picture in poses]

            def glance(picture: int, graph: SceneGraph) -> tuple[int, float]:
                return picture, self.query.glance(graph, poses[picture])

            fits = dict(self.searcher.map(self.pool, glance, posed))
            pictures, scores = (
                np.array(list(fits), np.int64),
                np.array(list(fits.values()), np.float32),
            )
            order = fused([*rankings, Candidates.ranked("", pictures, scores)])
        named = shortlist(*((ranking, LOOKALIKES) for ranking in rankings))
        return {picture: named.get(picture, SCANNED) for picture in order.best(count)}

    def verify(self, sources: Shortlist) -> None:
        def place(picture: int, graph: SceneGraph) -> tuple[int, SceneGraph, Placements | None]:
            return picture, graph, self.query.place(graph, self.voted.poses.get(picture))

        rows = self.searcher.map(self.pool, place, sources)
        for picture, graph, placed in heapq.nlargest(
            self.keep, rows, key=lambda row: row[2].odds[0] if row[2] else -math.inf
        ):
            self.sources[picture], self.graphs[picture] = sources[picture], graph
            if placed:
                self.placed[picture] = placed

    def expand(self) -> list[Candidates]:
        """Query expansion: pictures that look like the best finds. It crosses over to photos."""
        revised = self.odds()
        best = heapq.nlargest(EXAMPLES, revised, key=lambda picture: revised[picture][0])
        if not best:
            return []
        odds = np.array([revised[picture][0] for picture in best], np.float32)
        trust = np.exp(np.minimum(odds - odds[:3][-1], 0) / EXAMPLE_SPREAD)
        signatures = np.array([self.graphs[picture].appearance.signatures for picture in best])
        residuals = unit_rows(np.tensordot(trust, signature_residuals(signatures), 1))[None]
        sources: list[CandidateSource] = [
            ByAppearance(residuals, np.ones(2, np.float32), LOOKALIKES)
        ]
        if self.embedding is not None and (vectors := self.searcher.embeddings(best)):
            sources.append(
                ByEmbedding(unit_rows(np.sum(list(vectors.values()), axis=0)), LOOKALIKES)
            )
        return ask(self.searcher, self.pool, *sources)

    def odds(self) -> dict[int, list[float]]:
        """After feedback on each picture's best find, and on the best of their further finds."""
        plain = {picture: placed.odds.tolist() for picture, placed in self.placed.items()}
        every = [(picture, i) for picture, odds in plain.items() for i in range(len(odds))]
        finds = heapq.nlargest(
            RERANKED, every, key=lambda at: plain[at[0]][at[1]] - FURTHER_HANDICAP * bool(at[1])
        )
        if len(finds) < 3:
            return plain
        before = np.array([plain[picture][i] for picture, i in finds], np.float32)
        parts = zip(*map(self._looks, finds), strict=True)
        alike = np.mean(list(self.pool.map(lambda part: likeness(np.array(part)), parts)), axis=0)
        after = with_feedback(before, alike)
        lowest = min(float((after - before).min()), 0)  # finds that took no part must stay below
        revised = {picture: [one + lowest for one in odds] for picture, odds in plain.items()}
        for (picture, i), value in zip(finds, after.tolist(), strict=True):
            revised[picture][i] = value
        return revised

    def leading(self, odds: dict[int, list[float]]) -> tuple[Floats, Floats]:
        """For each picture in `odds`, its best find's log-odds before feedback and after."""
        before = [self.placed[picture].odds[np.argmax(after)] for picture, after in odds.items()]
        return np.array(before, np.float32), np.array(list(map(max, odds.values())), np.float32)

    def scored(self, options: Options) -> list[Scored]:
        odds, calibration = self.odds(), Calibration(self.query)
        verified, scored = self._verified(calibration, odds, options), []
        for picture, graph in self.graphs.items():
            entry = Scored(picture, 0)
            if placed := self.placed.get(picture):
                entry = _scored(
                    calibration, picture, graph, placed, odds[picture], picture in verified
                )
            scored.append(replace(entry, sources=self.sources[picture]))
        return scored

    def _verified(
        self, calibration: Calibration, odds: dict[int, list[float]], options: Options
    ) -> set[int]:
        """Decoys take time, so they are tried only on pictures that can become hits."""
        pictures, (before, after) = list(odds), self.leading(odds)
        order = best_first(after, len(after) if options.confident else options.top + 1)
        likely = order[calibration.stands_out(before, after)[order]]
        if not len(likely) or not calibration.decoys:
            return {pictures[i] for i in likely}

        def check(i: int) -> tuple[int, bool]:
            return pictures[i], calibration.beats_decoys(self.graphs[pictures[i]], before[i])

        passed = (picture for picture, beats in in_order(self.pool, check, likely) if beats)
        return set(islice(passed, options.top + 1))

    def _looks(self, place: Place) -> list[Floats]:
        if place not in self.looks:
            picture, i = place
            transform = self.placed[picture].transforms[i]
            self.looks[place] = looks(self.query.outline, self.graphs[picture], transform)
        return self.looks[place]


def _scored(
    calibration: Calibration,
    picture: int,
    graph: SceneGraph,
    placed: Placements,
    odds: list[float],
    verified: bool,
) -> Scored:
    scores = list(map(score_of_odds, odds))

    @cache
    def finds() -> list[Find]:
        """A further find in a verified picture must be clear on its own."""
        order, clear = (
            best_first(np.array(scores), len(scores)).tolist(),
            calibration.is_clear(placed.odds),
        )
        return [
            calibration.query.describe(
                graph, placed, i, scores[i], verified and bool(i == order[0] or clear[i])
            )
            for i in order
        ]

    return Scored(picture, max(scores), verified, finds)
