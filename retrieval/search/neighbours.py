"""The collection's graph near a photo's best pictures, and the evidence that diffuses over it.

Pictures are joined by their links and leads, and by signatures that are mutually near. The graph is
made during the search, of a few hundred pictures, so it costs the same in any collection.
"""

import heapq
import math
from collections.abc import Iterable, Mapping, Set

import numpy as np

from graphs.appearance.signatures import mutual_asmk
from graphs.arrays import Bytes, Floats
from graphs.diffusion import mutual_links, reached_from
from retrieval.links.ties import tie_strengths
from retrieval.search.context import Context
from retrieval.search.evidence import Ranking, best_of
from retrieval.search.expansion import like_signatures
from retrieval.search.sources import stored_signatures

VIEW_WEIGHTS = np.array([0.3, 1], np.float32)  # the upright view bears other light and weather
TYPICAL = 128  # pictures that stand for the collection
USUAL_RANK = 6  # a picture's likeness to the one at this rank among those means nothing
MOST_EXCESS = 3.0  # times that likeness: copies must not hold all that reaches them
NEIGHBOURS = 4  # as `mutual_links` takes it
TIE_WEIGHT = 150.0  # of the square of a tie's strength, against the square of that excess
QUERY, QUERY_WEIGHT = -1, 0.5  # the query's own node, and its weight against a verified picture's
EXAMPLES = 48  # best reached pictures, whose likes and ties the graph grows by
LEADING = 0.5  # share from which a picture's links are named as the source of others
WEIGHT = 4.5  # evidence for the logarithm of the share that reaches a picture,
UNREACHED = 0.003  # ... plus this


def evidence_of(share: float) -> float:
    return WEIGHT * math.log(share + UNREACHED)


class Neighbourhood:
    """It grows as the search finds more. The pictures in `own` are the query, and stay out."""

    def __init__(self, signatures: Bytes, own: Set[int], context: Context) -> None:
        self._context, self._own, pictures = context, own, context.searcher.pictures()
        self._typical = self._stored(pictures[:: -(-len(pictures) // TYPICAL)].tolist())
        self._rows = {QUERY: 0}  # by picture
        self._signatures, self._usual = signatures[None], self._usual_for(signatures[None])
        self._likeness = np.ones((1, 1), np.float32)
        self._ties: dict[tuple[int, int], float] = {}
        self.sources: dict[int, str] = {}  # by picture that the graph led to: a source's name

    def reached(self, ranking: Ranking, size: int) -> dict[int, float]:
        """The share, up to 1, that diffuses from the verified pictures and the best to each other.

        The graph gets about `size` pictures: the best, and those that are like what they reach.
        """
        ranking = {one: entry for one, entry in ranking.items() if one not in self._own}
        best = [entry.picture for entry in best_of(ranking, size // 3)]
        seeds = [*best[:1], *(one for one, entry in ranking.items() if entry.verified)]
        self._add([*seeds, *best])
        self._grow(self._diffused(seeds), 2 * size // 3)
        return self._diffused(seeds)

    def _grow(self, reached: Mapping[int, float], count: int) -> None:
        if not (examples := heapq.nlargest(EXAMPLES, reached, key=reached.__getitem__)):
            return
        weights = np.array([reached[one] for one in examples], np.float32)
        context = self._context
        (alike,) = context.ask(like_signatures(examples, weights, context.searcher, count))
        self.sources = dict.fromkeys(alike.best(count), alike.source) | self.sources
        tied = [(one, other) for one, other in self._ties if one in examples]
        self.sources |= {
            other: "links"
            for one, other in tied
            if reached[one] > LEADING or other not in self.sources
        }
        self._add(self.sources)

    def _add(self, pictures: Iterable[int]) -> None:
        fresh = [one for one in dict.fromkeys(pictures) if one not in self._rows]
        if not (fresh := [one for one in fresh if one not in self._own]):
            return
        signatures, known = self._stored(fresh), len(self._rows)
        self._rows |= {picture: row for row, picture in enumerate(fresh, known)}
        self._signatures = np.concatenate([self._signatures, signatures])
        self._usual = np.concatenate([self._usual, self._usual_for(signatures)])
        rows = self._alike(signatures, self._signatures)
        self._likeness = np.block([[self._likeness, rows[:, :known].T], [rows]])
        self._ties |= tie_strengths(self._context.searcher, fresh)

    def _stored(self, pictures: list[int]) -> Bytes:
        return stored_signatures(np.array(pictures), self._context.searcher)

    def _alike(self, ours: Bytes, theirs: Bytes) -> Floats:
        return mutual_asmk(ours, theirs, VIEW_WEIGHTS)

    def _usual_for(self, signatures: Bytes) -> Floats:
        return np.sort(self._alike(signatures, self._typical))[:, -USUAL_RANK:][:, 0] + 1e-6

    def _diffused(self, seeds: list[int]) -> dict[int, float]:
        scale = self._usual**-0.5
        excess = self._likeness * scale * scale[:, None] - 1
        links = mutual_links(excess, excess.clip(0, MOST_EXCESS) ** 2, NEIGHBOURS)
        for (one, other), strength in self._ties.items():
            if other in self._rows:
                links[self._rows[one], self._rows[other]] += TIE_WEIGHT * strength**2
        weights = np.zeros(len(links), np.float32)
        weights[[self._rows[picture] for picture in seeds]] = 1
        weights[self._rows[QUERY]] = QUERY_WEIGHT
        shares = dict(zip(self._rows, reached_from(weights, links).tolist(), strict=True))
        del shares[QUERY]
        return shares | dict.fromkeys(seeds, 1)
