"""A learned model's part in a search by photo or drawing."""

import json
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Self

import numpy as np

from graphs.arrays import Floats, best_first, unit_rows
from graphs.matching.fusion import Standings, Weights, fuse
from graphs.sketch.redrawing import redrawn
from graphs.sketch.strokes import find_strokes
from index.learned.encoder import Encoder
from index.learned.spaces import FOLDER, probe_of
from index.parallel import Inline
from index.vectors.searcher import Searcher
from retrieval.query import Query
from retrieval.search.scored import Scored, Search, doubted, rescored, score_of_odds
from retrieval.search.sources import ByEmbedding

WEIGHTS_FILE = FOLDER / "fusion.json"
TYPICAL = 400  # pictures that stand for the collection
PROPOSED = {"scene": 100, "shape": 300}  # pictures that the model proposes, at least
FEW = 20  # pictures: the mean of so few says more of each than of the collection
HALF_SCORE = 8.0  # the fused evidence that scores 0.75
DOUBTED = 0.5  # of the third best's fused evidence, under which a drawing's hit is not verified
BY_MODEL = frozenset({"model"})


@cache
def fusion_weights(model: str, mode: str) -> Weights:
    fitted = json.loads(WEIGHTS_FILE.read_text())
    return Weights(**fitted.get(model, next(iter(fitted.values())))[mode])


def embed_query(encoder: Encoder, query: Query, pool: Executor) -> Floats:
    """A drawing is seen as it is and in a standard pen."""
    rgb = query.picture.rgb
    views = [rgb]
    if query.outline is not None:
        inked = query.as_photo is not None and not query.unclear
        views.append(redrawn((inked and find_strokes(rgb)) or query.outline.strokes))
    return np.mean(
        [encoder.embed(view, alone=not isinstance(pool, Inline)) for view in views], axis=0
    )


@dataclass(slots=True)
class Meaning:
    """What one query asks for, in the embeddings of one collection."""

    searcher: Searcher
    query: Query
    weights: Weights
    centre: Floats
    probe: Floats
    typical: list[int]
    embeddings: dict[int, Floats] = field(default_factory=dict)  # those that were read so far

    @classmethod
    def of(cls, encoder: Encoder, query: Query, searcher: Searcher, pool: Executor) -> Self | None:
        """None while no picture has an embedding."""
        pictures = searcher.pictures()
        sample = searcher.embeddings(pictures[:: -(-len(pictures) // TYPICAL)])
        if not sample:
            return None
        centre = np.sum(list(sample.values()), axis=0) / max(len(sample), FEW)
        embedding = embed_query(encoder, query, pool)
        probe = probe_of(encoder.name, embedding, centre, query.mode == "shape")
        weights = fusion_weights(encoder.name, query.mode)
        return cls(searcher, query, weights, centre, probe, list(sample), sample)

    def rerank(self, search: Search, scored: list[Scored], pool: Executor) -> list[Scored]:
        """The graph's pictures and the model's, in one order."""
        pictures, standings = self.standings(search, scored, pool)
        scores = fuse(standings, self.weights)[0]
        entries, drawn = {entry.picture: entry for entry in scored}, self.query.mode == "shape"
        best = best_first(scores, max(self.query.options.top + 1, len(scored)))
        if drawn and not self.query.options.confident:
            shown = [pictures[i] for i in best[: self.query.options.top + 1]]
            unplaced = [picture for picture in shown if picture not in entries]
            for entry in self.searcher.map(pool, search.compare, unplaced):
                entries[entry.picture] = doubted(replace(entry, sources=BY_MODEL))
        least = DOUBTED * scores[best[:3][-1]] if drawn else -np.inf
        ranked = []
        for i in np.union1d(best, np.flatnonzero(standings.verified)).tolist():
            entry = entries.get(pictures[i]) or Scored(pictures[i], 0, sources=BY_MODEL)
            score = float(score_of_odds(scores[i], HALF_SCORE))
            ranked.append(rescored(doubted(entry) if scores[i] < least else entry, score))
        return ranked

    def standings(
        self, search: Search, scored: list[Scored], pool: Executor
    ) -> tuple[list[int], Standings]:
        """Of the graph's pictures, the model's, and those that are like the best of both."""
        count = max(PROPOSED[self.query.mode], self.query.options.top + 1)
        prominence = search.prominence(np.array([one.score for one in scored] or [0], np.float32))
        judged = {
            entry.picture: (evidence, entry.verified)
            for entry, evidence in zip(scored, prominence.tolist(), strict=False)
        }

        def with_nearest(probe: Floats, known: list[int]) -> tuple[list[int], Standings]:
            nearest = ByEmbedding(probe, count).rankings(self.searcher, pool)[0].best(count)
            pictures = sorted({*known, *nearest})
            unread = [picture for picture in pictures if picture not in self.embeddings]
            self.embeddings |= self.searcher.embeddings(unread)
            # A picture that has no embedding yet is taken to be like any other.
            vectors = np.array([self.embeddings.get(one, self.centre) for one in pictures])
            vectors = unit_rows(vectors - self.centre)
            evidence, verified = np.array([judged.get(one, (-np.inf, 0)) for one in pictures]).T
            typical = np.isin(pictures, self.typical)
            cosines = vectors @ self.probe
            return pictures, Standings(
                evidence.astype(np.float32), verified > 0, cosines, vectors, typical
            )

        pictures, standings = with_nearest(self.probe, [*judged, *self.typical])
        if self.query.mode == "scene":
            return pictures, standings
        return with_nearest(unit_rows(fuse(standings, self.weights)[1]), pictures)
