"""Search by drawing: the structure index orders the work, alignment verifies, feedback re-ranks."""

import heapq
import math
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np

from graphs.appearance import signature_residuals
from graphs.arrays import Floats, unit_rows
from graphs.feedback import likeness, looks, with_feedback
from graphs.matches import Find
from graphs.scene import SceneGraph
from graphs.shape_match import VERIFIED, ShapeQuery, Sighting
from graphs.voting import outline_probes
from index.corpus import Corpus
from retrieval.candidates import (
    Candidates,
    by_appearance,
    by_embedding,
    by_structures,
    everything,
    fused,
    shortlist,
)
from retrieval.ranking import Scored

SEARCHED_WHOLE = 500  # pictures
# In a larger collection, pictures are verified in order of their votes, and then in an order that
# adds their likeness to the best finds so far. Each costs about 4 ms on one core.
VOTED = 100
FOLLOWED = 120
EXAMPLES = 16  # best finds whose looks are searched for
EXAMPLE_SPREAD = 3.0  # log-odds below the third best at which one counts a third as much
LOOKALIKES = 6000  # pictures that each index ranks for that
# Before each of the two, pictures get a glance at the voted pose alone, for an eighth of the cost.
GLANCED_SHARE = 0.04  # of the collection past its first GLANCED_FROM pictures
GLANCED_FROM = 2000
MOST_GLANCED = 700
# For 2,000, 10,000 and 100,000 pictures: more neighbours raise recall, and longer lists hold more.
VOTES_PER_PROBE = (400, 1800, 4000)
LISTS = (4, 3, 2)
RERANKED = 400  # finds that feedback re-ranks
FURTHER_HANDICAP = 3.0  # log-odds against a picture's further finds being among those
MODEL_SHARE = 0.7  # of the likeness between finds, where there are embeddings
MODEL_STRENGTH = 3.0  # of the feedback, likewise
QUERY_MODEL_WEIGHT = 0.4  # log-odds for one deviation of likeness to the drawing's own embedding
SCORE_SPREAD = 5.0  # the log-odds that score 0.75


@dataclass(frozen=True, slots=True)
class Searched:
    picture: int
    graph: SceneGraph
    sightings: list[Sighting]
    sources: set[str]
    odds: list[float]  # of each sighting; feedback revises them
    looks: dict[int, list[Floats]] = field(default_factory=dict)  # by sighting, made when needed


@dataclass(frozen=True, slots=True)
class ShapeSearch:
    query: ShapeQuery
    corpus: Corpus
    pool: Executor
    embedding: Floats | None = None

    def run(self, top: int, thorough: bool = False) -> list[Scored]:
        voted = self.vote()
        if thorough or self.corpus.count <= SEARCHED_WHOLE:
            searched = self._verify(everything(self.corpus, shortlist((voted, VOTED))), voted, top)
        else:
            rankings = [voted]
            if self.embedding is not None:
                rankings.append(by_embedding(self.corpus, self.embedding, LOOKALIKES))
            searched = self._verify(self._choose(rankings, VOTED), voted, top)
            tried = np.array([entry.picture for entry in searched])
            rankings = [ranking.without(tried) for ranking in (voted, *self._lookalikes(searched))]
            more = self._choose(rankings, max(FOLLOWED, top + 1 - len(searched)))
            if not searched:  # nothing got a vote
                more = {picture: {"scan"} for picture in self.corpus.pictures()[:FOLLOWED].tolist()}
            searched += self._verify(more, voted, top)
        self._rerank(searched)
        return [scored(self.query, entry) for entry in searched]

    def vote(self) -> Candidates:
        """Pictures in the order of the structure index's votes."""
        outline = self.query.outline
        probes = outline_probes(outline, self.query.mirror, self.query.any_rotation)
        scale = np.log10(self.corpus.count)
        votes, lists = (
            round(np.interp(scale, (3.3, 4, 5), steps)) for steps in (VOTES_PER_PROBE, LISTS)
        )
        return by_structures(
            self.corpus, probes, votes, lists, 45 / outline.extent.max(), self.pool
        )

    def _choose(self, rankings: list[Candidates], count: int) -> dict[int, set[str]]:
        """The pictures that are best in all the rankings together; the first is the votes."""
        order, poses = fused(rankings), rankings[0].poses
        glances = int(np.clip(GLANCED_SHARE * (self.corpus.count - GLANCED_FROM), 0, MOST_GLANCED))
        if glances:
            posed = [picture for picture in order.best(count + glances) if picture in poses]

            def glance(picture: int, graph: SceneGraph) -> tuple[int, float]:
                return picture, self.query.glance(graph, poses[picture])

            fits = dict(self.corpus.map(self.pool, glance, posed))
            glanced = Candidates.ranked(
                "", np.array(list(fits), np.int64), np.array(list(fits.values()), np.float32)
            )
            order = fused([*rankings, glanced])
        chosen = order.best(count)
        named = shortlist(*((ranking, LOOKALIKES) for ranking in rankings))
        return {picture: named.get(picture, {"scan"}) for picture in chosen}

    def _verify(self, sources: dict[int, set[str]], voted: Candidates, top: int) -> list[Searched]:
        def verify(picture: int, graph: SceneGraph) -> Searched:
            return search_one(
                self.query,
                graph,
                picture,
                sources[picture],
                voted.poses.get(picture),
            )

        searched = self.corpus.map(self.pool, verify, sources)
        return heapq.nlargest(
            max(top + 1, 2 * SEARCHED_WHOLE),
            searched,
            key=lambda entry: max(entry.odds, default=-math.inf),
        )

    def _lookalikes(self, searched: list[Searched]) -> list[Candidates]:
        """Pictures that look like the best finds. This crosses from drawing to photo."""
        self._rerank(searched)
        best = heapq.nlargest(
            EXAMPLES, (entry for entry in searched if entry.odds), key=lambda entry: entry.odds[0]
        )
        if not best:
            return []
        odds = np.array([entry.odds[0] for entry in best], np.float32)
        trust = np.exp(np.minimum(odds - odds[:3][-1], 0) / EXAMPLE_SPREAD)
        residuals = signature_residuals(
            np.array([entry.graph.appearance.signatures for entry in best])
        )
        residuals = unit_rows(np.tensordot(trust, residuals, 1))[None]
        rankings = by_appearance(
            self.corpus, self.pool, residuals, np.ones(2, np.float32), LOOKALIKES
        )
        vectors = self.corpus.embeddings([entry.picture for entry in best])
        if self.embedding is not None and vectors:
            rankings.append(
                by_embedding(
                    self.corpus, unit_rows(np.sum(list(vectors.values()), axis=0)), LOOKALIKES
                )
            )
        return rankings

    def _rerank(self, searched: list[Searched]) -> None:
        """Revise the odds of each picture's best find, and of the best of their further finds."""
        every = [(entry, i) for entry in searched for i in range(len(entry.sightings))]
        finds = heapq.nlargest(
            RERANKED,
            every,
            key=lambda find: find[0].sightings[find[1]].odds - FURTHER_HANDICAP * bool(find[1]),
        )
        if len(finds) < 3:
            return
        odds = np.array([entry.sightings[i].odds for entry, i in finds], np.float32)
        parts = zip(*(self._looks(entry, i) for entry, i in finds), strict=True)
        alike = np.mean(list(self.pool.map(lambda part: likeness(np.array(part)), parts)), axis=0)
        revised = self._revise(odds, alike, [entry.picture for entry, _ in finds])
        lowest = min(float((revised - odds).min()), 0)
        for entry, i in every:  # the finds that took no part must stay below those that did
            entry.odds[i] = entry.sightings[i].odds + lowest
        for (entry, i), value in zip(finds, revised.tolist(), strict=True):
            entry.odds[i] = value

    def _revise(self, odds: Floats, alike: Floats, pictures: list[int]) -> Floats:
        vectors = {} if self.embedding is None else self.corpus.embeddings(pictures)
        if self.embedding is None or not vectors:
            return with_feedback(odds, alike)
        usual = np.mean(list(vectors.values()), axis=0)
        embedded = np.array([vectors.get(picture, usual) for picture in pictures])
        cosines = embedded @ self.embedding
        odds = odds + QUERY_MODEL_WEIGHT * (cosines - cosines.mean()) / (cosines.std() + 1e-6)
        return with_feedback(
            odds, (1 - MODEL_SHARE) * alike + MODEL_SHARE * likeness(embedded), MODEL_STRENGTH
        )

    def _looks(self, entry: Searched, i: int) -> list[Floats]:
        if i not in entry.looks:
            entry.looks[i] = looks(self.query.outline, entry.graph, entry.sightings[i].transform)
        return entry.looks[i]


def search_one(
    query: ShapeQuery,
    graph: SceneGraph,
    picture: int,
    sources: set[str],
    voted: Floats | None = None,
) -> Searched:
    sightings = query.sight(graph, voted)
    return Searched(picture, graph, sightings, sources, [sighting.odds for sighting in sightings])


def scored(query: ShapeQuery, entry: Searched) -> Scored:
    scores = [0.5 + 0.5 * odds / (abs(odds) + SCORE_SPREAD) for odds in entry.odds]
    verified = any(sighting.odds >= VERIFIED for sighting in entry.sightings)
    finds = partial(_describe, query, entry.graph, zip(scores, entry.sightings, strict=True))
    return Scored(entry.picture, max(scores, default=0), entry.sources, verified, cache(finds))


def _describe(
    query: ShapeQuery, graph: SceneGraph, sightings: Iterable[tuple[float, Sighting]]
) -> list[Find]:
    finds = [query.describe(graph, sighting, score) for score, sighting in sightings]
    return sorted(finds, key=lambda find: -find.score)
