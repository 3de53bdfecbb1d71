"""One search by drawing as it goes on: its candidates, its placements, and what they say."""

import heapq
import math
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice

import numpy as np

from graphs.appearance.signatures import signature_residuals
from graphs.arrays import Floats, best_first, unit_rows
from graphs.contours.layout import SUBJECT
from graphs.find import Find
from graphs.matching.shape import adaptation
from graphs.matching.shape.adaptation import Adapted
from graphs.matching.shape.calibration import Calibration
from graphs.matching.shape.edge_table import Contours
from graphs.matching.shape.feedback import (
    FULL_STRENGTH_AT,
    LOOK_WEIGHTS,
    Likeness,
    looks,
    with_feedback,
)
from graphs.matching.shape.match import ShapeQuery
from graphs.matching.shape.placements import Placements
from graphs.matching.voting import outline_probes
from graphs.scene import SceneGraph
from index.parallel import in_order
from index.vectors.searcher import Searcher
from retrieval.options import Options
from retrieval.search.candidates import (
    Candidates,
    Shortlist,
    fused,
    jointly,
)
from retrieval.search.scored import PATIENT, Scored, Watcher, score_of_odds
from retrieval.search.sources import (
    ByAppearance,
    ByEmbedding,
    ByLayout,
    ByStructures,
    CandidateSource,
    ask,
)

FRUITFUL = 3.0  # log-odds over the median picture's: a batch with such a find is not the last
FEWEST_SETTLED = 10  # hits that must be verified for a search to end early, however few are wanted
GLIMPSED = 16  # pictures that are tried early, for someone who is waiting
TRIED = 60  # pictures on which the drawing is tried as it is, to be adapted
EXAMPLES = 24  # best finds whose looks are searched for, by query expansion,
COUNTEREXAMPLES, REPULSION = 48, 0.5  # ... less this share of the looks of so many of the worst
EXAMPLE_SPREAD = 3.0  # log-odds below the third best at which one counts a third as much
LOOKALIKES = 6000  # pictures that each index ranks for that
# Before each batch, pictures get a glance at the voted pose alone, for a fifth of the cost.
GLANCED_SHARE = 0.04  # of the collection past its first GLANCED_FROM pictures
GLANCED_FROM = 2000
MOST_GLANCED = 700
# For 2,000, 10,000 and 100,000 pictures: more neighbours raise recall, and longer lists hold more.
VOTES_PER_PROBE = (400, 1800, 4000)
LISTS = (4, 3, 2)
FIRST_CROWD = (
    10_000  # pictures: the first batch often settles it, and takes no more effort past this
)
SMALLEST_VOTE = 35  # working pixels along the outline's long side
RERANKED = 400  # finds that feedback re-ranks
FURTHER_HANDICAP = 3.0  # log-odds against a picture's further finds being among those
Place = tuple[int, int]  # a picture, and which of its placements


def vote(query: ShapeQuery, searcher: Searcher, pool: Executor, first: bool = False) -> Candidates:
    """Pictures in the order of the structure index's votes."""
    outline = query.outline
    probes = outline_probes(outline, query.mirror, query.any_rotation)
    votes, lists = (
        round(np.interp(np.log10(count), (3.3, 4, 5), steps))
        for count, steps in ((_crowd(searcher, first), VOTES_PER_PROBE), (searcher.count, LISTS))
    )
    return ask(
        searcher,
        pool,
        ByStructures(lambda _: probes, votes, lists, SMALLEST_VOTE / outline.extent.max()),
    )[0]


def _crowd(searcher: Searcher, first: bool) -> int:
    """The number of pictures by which a batch's effort goes."""
    return min(searcher.count, FIRST_CROWD) if first else searcher.count


def by_layout(query: ShapeQuery, searcher: Searcher, pool: Executor) -> list[Candidates]:
    """By FRAME and SUBJECT."""
    views = enumerate(query.views.layouts)
    return ask(searcher, pool, *(ByLayout(kind, layouts, LOOKALIKES) for kind, layouts in views))


@dataclass(slots=True)
class ShapeRun:
    """What one search has verified so far."""

    query: ShapeQuery
    calibration: Calibration
    searcher: Searcher
    pool: Executor
    embedding: Floats | None
    voted: Candidates
    keep: int  # pictures of each batch
    watcher: Watcher = PATIENT
    sources: Shortlist = field(default_factory=dict)
    contours: dict[int, Contours] = field(default_factory=dict)
    placed: dict[int, Placements] = field(default_factory=dict)
    prepared: dict[int, Contours] = field(default_factory=dict)  # for a trial or a glance
    likeness: Likeness = field(default_factory=Likeness)
    compared: dict[Place, int] = field(default_factory=dict)  # each one's number in `likeness`
    glanced: dict[int, float] = field(default_factory=dict)
    to_beat: dict[int, float] = field(default_factory=dict)  # the log-odds that decoys ask for
    adapted: Adapted | None = None
    revised: dict[int, list[float]] | None = None  # `odds`, until more is verified

    def choose(self, rankings: list[Candidates], count: int) -> Shortlist:
        """The pictures that are best in all the rankings together."""
        poses, ready = self.voted.poses, dict[int, Contours]()
        crowd = _crowd(self.searcher, first=not self.contours)
        glances = int(np.clip(GLANCED_SHARE * (crowd - GLANCED_FROM), 0, MOST_GLANCED))
        if glances:
            posed = [
                picture for picture in fused(rankings).best(count + glances) if picture in poses
            ]

            def glance(picture: int, graph: SceneGraph) -> tuple[int, float]:
                self.watcher.check()
                ready[picture] = Contours.of(graph)
                return picture, self.query.glance(ready[picture], poses[picture])

            unseen = [picture for picture in posed if picture not in self.glanced]
            self.glanced.update(self.searcher.map(self.pool, glance, unseen))
            seen = np.array([picture for picture in posed if picture in self.glanced], np.int64)
            fits = np.array([self.glanced[picture] for picture in seen.tolist()], np.float32)
            rankings = [*rankings, Candidates.ranked("", seen, fits)]
        chosen = jointly(rankings, count, LOOKALIKES)
        self.prepared |= {picture: ready[picture] for picture in chosen if picture in ready}
        return chosen

    def glimpse(self, rankings: list[Candidates]) -> None:
        """It changes no result."""
        if self.watcher.eager:
            self.trial(jointly(rankings, GLIMPSED, LOOKALIKES))

    def trial(self, sources: Shortlist) -> "ShapeRun":
        """A search of just these pictures, which leaves this one as it is."""
        trial = replace(self, sources={}, contours={}, placed={}, likeness=Likeness(), compared={})
        trial.verify(sources)
        self.prepared |= trial.contours
        return trial

    def adapt(self, sources: Shortlist) -> None:
        """Learn from the likeliest pictures what the drawing means."""
        if self.searcher.count < FULL_STRENGTH_AT:
            return
        trial = self.trial(dict(islice(sources.items(), TRIED)))
        odds = trial.odds()
        best = heapq.nlargest(adaptation.EXAMPLES, odds, key=lambda picture: max(odds[picture]))
        examples = [trial.placed[picture][[int(np.argmax(odds[picture]))]] for picture in best]
        self.adapted = Adapted(self.query, examples)

    def vote_again(self) -> None:
        if self.adapted:
            voted = vote(self.adapted.query, self.searcher, self.pool)
            self.voted = replace(voted, poses=self.voted.poses | self.adapted.as_drawn(voted.poses))

    def is_fruitful(self, batch: Shortlist) -> bool:
        odds = {picture: placed.odds[0] for picture, placed in self.placed.items()}
        least = np.median([*odds.values()] or [0]) + FRUITFUL
        return any(odds.get(picture, -np.inf) >= least for picture in batch)

    def is_settled(self, top: int) -> bool:
        """Whether the hits that were asked for are all verified. A model may yet reorder them."""
        if self.embedding is not None or len(self.placed) <= (wanted := max(top, FEWEST_SETTLED)):
            return False
        odds = self.odds()
        pictures, (before, after) = np.array(list(odds)), self.leading(odds)
        leaders = best_first(after, wanted)
        return bool(self.calibration.stands_out(before, after)[leaders].all()) and all(
            self.pool.map(self._beats_decoys, pictures[leaders].tolist(), before[leaders].tolist())
        )

    def verify(self, sources: Shortlist) -> None:
        def place(picture: int, graph: SceneGraph) -> tuple[int, Contours, Placements | None]:
            self.watcher.check()
            contours = self.prepared.pop(picture, None) or Contours.of(graph)
            return (
                picture,
                contours,
                (self.adapted or self.query).place(contours, self.voted.poses.get(picture)),
            )

        rows, self.revised = self.searcher.map(self.pool, place, sources), None
        for picture, contours, placed in heapq.nlargest(
            self.keep, rows, key=lambda row: row[2].odds[0] if row[2] else -math.inf
        ):
            self.sources[picture], self.contours[picture] = sources[picture], contours
            if placed:
                self.placed[picture] = placed
        if self.watcher.eager:
            plain = {picture: placed.odds.tolist() for picture, placed in self.placed.items()}
            self.watcher.show(self._entries(plain, set()))

    def expand(self) -> list[Candidates]:
        """Query expansion: pictures that look like the best finds. It crosses over to photos."""
        revised = self.odds()
        best = heapq.nlargest(EXAMPLES, revised, key=lambda picture: revised[picture][0])
        if not best:
            return []
        odds = np.array([revised[picture][0] for picture in best], np.float32)
        trust = np.exp(np.minimum(odds - odds[:3][-1], 0) / EXAMPLE_SPREAD)
        worst = heapq.nsmallest(COUNTEREXAMPLES, revised, key=lambda picture: revised[picture][0])
        against = np.full(len(worst), -REPULSION * trust.sum() / len(worst), np.float32)
        trust = np.concatenate([trust, against])
        examples = [self.contours[picture] for picture in best + worst]
        signatures = np.array([one.graph.appearance.signatures for one in examples])
        residuals = unit_rows(np.tensordot(trust, signature_residuals(signatures), 1))[None]
        subjects = [one.wholes[1][SUBJECT] for one in examples]
        sources: list[CandidateSource] = [
            ByAppearance(residuals, np.ones(2, np.float32), LOOKALIKES),
            ByLayout(SUBJECT, np.tensordot(trust, subjects, 1)[None], LOOKALIKES),
        ]
        if self.embedding is not None and (vectors := self.searcher.embeddings(best)):
            sources.append(
                ByEmbedding(unit_rows(np.sum(list(vectors.values()), axis=0)), LOOKALIKES)
            )
        return ask(self.searcher, self.pool, *sources)

    def odds(self) -> dict[int, list[float]]:
        """After feedback on each picture's best find, and on the best of their further finds."""
        if self.revised is None:
            self.revised = self._with_feedback()
        return self.revised

    def _with_feedback(self) -> dict[int, list[float]]:
        plain = {picture: placed.odds.tolist() for picture, placed in self.placed.items()}
        every = [(picture, i) for picture, odds in plain.items() for i in range(len(odds))]
        finds = heapq.nlargest(
            RERANKED, every, key=lambda at: plain[at[0]][at[1]] - FURTHER_HANDICAP * bool(at[1])
        )
        if len(finds) < 3:
            return plain
        before = np.array([plain[picture][i] for picture, i in finds], np.float32)
        after = with_feedback(before, self._alike(finds))
        # The drawing's own best fit stays first: it may be the one of its kind.
        first = np.argmax([self.placed[picture].own[i] for picture, i in finds])
        after[first] = before.max() + (after - before).max() + 0.01
        lowest = min(float((after - before).min()), 0)  # finds that took no part must stay below
        revised = {picture: [one + lowest for one in odds] for picture, odds in plain.items()}
        for (picture, i), value in zip(finds, after.tolist(), strict=True):
            revised[picture][i] = value
        return revised

    def leading(self, odds: dict[int, list[float]]) -> tuple[Floats, Floats]:
        """For each picture in `odds`, its best find's log-odds before feedback and after."""
        before = [self.placed[picture].own[np.argmax(after)] for picture, after in odds.items()]
        return np.array(before, np.float32), np.array(list(map(max, odds.values())), np.float32)

    def scored(self, options: Options) -> list[Scored]:
        return self._entries(odds := self.odds(), self._verified(odds, options))

    def _entries(self, odds: dict[int, list[float]], verified: set[int]) -> list[Scored]:
        scored = []
        for picture, contours in self.contours.items():
            entry = Scored(picture, 0)
            if placed := self.placed.get(picture):
                entry = placed_entry(
                    self.calibration,
                    picture,
                    contours.graph,
                    placed,
                    odds[picture],
                    picture in verified,
                )
            scored.append(replace(entry, sources=self.sources[picture]))
        return scored

    def _verified(self, odds: dict[int, list[float]], options: Options) -> set[int]:
        """Decoys take time, so they are tried only on pictures that can become hits."""
        pictures, (before, after) = list(odds), self.leading(odds)
        order = best_first(after, len(after) if options.confident else options.top + 1)
        likely = order[self.calibration.stands_out(before, after)[order]]
        if not len(likely) or not self.calibration.decoys:
            return {pictures[i] for i in likely}

        def check(i: int) -> tuple[int, bool]:
            return pictures[i], self._beats_decoys(pictures[i], before[i])

        passed = (picture for picture, beats in in_order(self.pool, check, likely) if beats)
        return set(islice(passed, options.top + 1))

    def _beats_decoys(self, picture: int, odds: float) -> bool:
        if picture not in self.to_beat:
            self.to_beat[picture] = self.calibration.to_beat(self.contours[picture])
        return odds >= self.to_beat[picture]

    def _alike(self, finds: list[Place]) -> Floats:
        def looks_at(place: Place) -> list[Floats]:
            picture, i = place
            return looks(self.query, self.contours[picture], self.placed[picture].transforms[i])

        if fresh := [place for place in finds if place not in self.compared]:
            parts = map(np.array, zip(*self.pool.map(looks_at, fresh), strict=True))
            list(self.pool.map(self.likeness.add, range(len(LOOK_WEIGHTS)), parts))
            self.compared |= {
                place: number for number, place in enumerate(fresh, len(self.compared))
            }
        return self.likeness.among([self.compared[place] for place in finds])


def placed_entry(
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
            calibration.is_clear(placed.own),
        )
        return [
            calibration.query.describe(
                graph, placed, i, scores[i], verified and bool(i == order[0] or clear[i])
            )
            for i in order
        ]

    return Scored(picture, max(scores), verified, finds)
