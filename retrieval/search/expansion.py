"""Query expansion: the pictures that are like the best ones so far, by any likeness."""

import heapq
from collections.abc import Callable

import numpy as np

from graphs.appearance.descriptors import VIEWS
from graphs.appearance.signatures import signature_residuals
from graphs.arrays import Floats, unit_rows
from graphs.diffusion import example_weights
from index.vectors.searcher import Searcher
from retrieval.search.candidates import Candidates
from retrieval.search.context import Context
from retrieval.search.evidence import Ranking, best_of
from retrieval.search.sources import ByAppearance, ByEmbedding, CandidateSource, stored_signatures

EXAMPLES = 24  # best pictures that are searched for,
COUNTEREXAMPLES, REPULSION = 48, 0.5  # ... less this share of so many of the worst
EXAMPLE_SPREAD = 3.0  # evidence below the third best's, at which an example counts a third as much
RANKED = 6000  # pictures that each index ranks

# From pictures and their weights to a source of the pictures that are like them, if it has any.
Likeness = Callable[[list[int], Floats, Searcher], CandidateSource | None]


def expand(ranking: Ranking, context: Context, *likenesses: Likeness) -> list[Candidates]:
    best = best_of(ranking, EXAMPLES)
    if not best:
        return []
    totals = np.array([entry.total for entry in best], np.float32)
    trust = example_weights(totals, EXAMPLE_SPREAD)
    count = COUNTEREXAMPLES if context.uses("counterexamples") else 0
    worst = heapq.nsmallest(count, ranking.values(), key=lambda entry: entry.total)
    against = np.full(len(worst), -REPULSION * trust.sum() / max(len(worst), 1), np.float32)
    pictures, weights = [entry.picture for entry in best + worst], np.concatenate([trust, against])
    sources = [like(pictures, weights, context.searcher) for like in likenesses]
    return context.ask(*filter(None, sources)) if any(sources) else []


def like_signatures(
    pictures: list[int], weights: Floats, searcher: Searcher, count: int = RANKED
) -> CandidateSource:
    signatures = stored_signatures(np.array(pictures), searcher)
    residuals = unit_rows(np.tensordot(weights, signature_residuals(signatures), 1))
    return ByAppearance(residuals[None], np.ones(len(VIEWS), np.float32), count)


def like_embeddings(
    pictures: list[int], weights: Floats, searcher: Searcher
) -> CandidateSource | None:
    if not (vectors := searcher.embeddings(pictures)):
        return None
    known = np.array([picture in vectors for picture in pictures])
    rows = np.array([vectors[picture] for picture in pictures if picture in vectors])
    return ByEmbedding(unit_rows(weights[known] @ rows), RANKED)
