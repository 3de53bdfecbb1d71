"""Search by words: alone, choosing the things that a drawing is placed on, or ordering matches."""

import math
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from graphs.arrays import Floats
from index.vectors.searcher import Searcher
from retrieval.search.scored import Scored, Search, doubted, odds_of, rescored, score_of_odds
from retrieval.search.sources import ByEmbedding

SOURCES = frozenset({"words"})
SPARE = 30  # more are read than are wanted, since the index holds each value in one byte
EVEN_COSINE, STEEPNESS = 0.08, 25  # the cosine that scores 0.5, and the slope of its log-odds
PLACED = 120  # pictures, at least, on which a drawing is placed
CHOSEN = 0.65  # of the best cosine, from which a picture is taken to show what the words say
SHORTFALL = 300  # the outline's log-odds that are lost for a unit of cosine under that,
SURPLUS = 40  # ... and gained over it


def by_words(searcher: Searcher, pool: Executor, embedding: Floats, count: int) -> list[Scored]:
    cosines = _nearest(searcher, pool, embedding, count)
    return [Scored(one, _score(cosine), sources=SOURCES) for one, cosine in cosines.items()]


def with_drawing(
    searcher: Searcher, pool: Executor, embedding: Floats, count: int, search: Search
) -> list[Scored]:
    """The words choose the things, and the outline orders them by how it fits."""
    cosines = _nearest(searcher, pool, embedding, max(count, PLACED))
    best = max(cosines.values(), default=0)
    least = best - (1 - CHOSEN) * abs(best)

    def judged(entry: Scored) -> Scored:
        over = cosines[entry.picture] - least
        odds = max(float(odds_of(np.array(entry.score))), -10)
        entry = replace(entry if over >= 0 else doubted(entry), sources=SOURCES)
        return rescored(entry, score_of_odds(odds + over * (SURPLUS if over >= 0 else SHORTFALL)))

    return list(map(judged, searcher.map(pool, search.compare, cosines)))


def with_photo(searcher: Searcher, embedding: Floats, scored: list[Scored]) -> list[Scored]:
    """Verified matches stay first, in the order of the words. The rest go by both."""
    cosines = _cosines(searcher, embedding, [entry.picture for entry in scored])

    def judged(entry: Scored) -> Scored:
        said = _score(cosines.get(entry.picture, 0))
        return rescored(entry, (1 + said if entry.verified else said * entry.score) / 2)

    return list(map(judged, scored))


def _nearest(searcher: Searcher, pool: Executor, embedding: Floats, count: int) -> dict[int, float]:
    ranking = ByEmbedding(embedding, count + SPARE).rankings(searcher, pool)[0]
    return _cosines(searcher, embedding, ranking.pictures.tolist())


def _cosines(searcher: Searcher, embedding: Floats, pictures: list[int]) -> dict[int, float]:
    return {one: float(vector @ embedding) for one, vector in searcher.embeddings(pictures).items()}


def _score(cosine: float) -> float:
    return 1 / (1 + math.exp(STEEPNESS * (EVEN_COSINE - cosine)))
