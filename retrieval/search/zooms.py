"""A second look, for a photo that matches nothing well. Scores are raw evidence."""

import heapq
from concurrent.futures import Executor
from dataclasses import replace
from functools import cache
from operator import call

import numpy as np

from graphs.arrays import Bytes
from graphs.find import Find
from graphs.matching.photo.query import PhotoQuery
from graphs.matching.photo.views import View, zoomed_views
from graphs.scene import SceneGraph
from index.decoding.jpeg import plate_of
from index.vectors.searcher import Searcher
from retrieval.search.candidates import shortlist
from retrieval.search.scored import Scored
from retrieval.search.sources import ByAppearance, ask

WEAK_SUPPORT = 3.5  # where no picture has this much, the query is zoomed,
RECONSIDERED = 50  # ... and tried on so many of the best,
PROPOSED = 8  # ... and on so many that each view proposes,
NEIGHBOURS = 100  # ... of its nearest signatures


def with_zooms(
    query: PhotoQuery,
    rgb: Bytes,
    searcher: Searcher,
    pool: Executor,
    scored: dict[int, Scored],
    own: set[int],
) -> dict[int, Scored]:
    """The scene may be much nearer or farther. This reorders, and verifies nothing.

    `own` has the query's own picture.
    """
    views = [View(query, np.eye(2, 3, dtype=np.float32)), *pool.map(call, zoomed_views(rgb))]
    residuals = np.array([view.query.sides[0].residuals[0] for view in views[1:]])
    rankings = ask(searcher, pool, ByAppearance(residuals, query.view_weights, NEIGHBOURS))
    proposed = shortlist(*((ranking, PROPOSED) for ranking in rankings))
    scored = {one: Scored(one, 0, sources=named) for one, named in proposed.items()} | scored
    best = {*heapq.nlargest(RECONSIDERED, scored, key=lambda at: scored[at].score), *proposed} - own

    def again(picture: int, graph: SceneGraph) -> Scored:
        plate = cache(lambda: plate_of(searcher.thumbnail(picture), graph.size))
        verdicts = [view.verdict(graph, plate) for view in views]
        likeness, evidence = np.array([(one.likeness, one.evidence) for one in verdicts]).T
        entry = scored[picture]
        evidence[0] = max(evidence[0], entry.score)  # it may have matched the mirror image
        gains = evidence - likeness
        score = likeness.mean() + gains.mean() + gains.max()
        view, verdict = views[gains.argmax()], verdicts[gains.argmax()]

        def finds() -> list[Find]:
            find = verdict.find()
            return [replace(find.after(view.inward), verified=False)] if find else entry.finds()

        return replace(entry, score=float(score), finds=finds)

    # They change places among themselves, and keep the scores that those places had.
    revised = sorted(searcher.map(pool, again, best), key=lambda entry: -entry.score)
    places = sorted((scored[picture].score for picture in best), reverse=True)
    return {one.picture: replace(one, score=old) for one, old in zip(revised, places, strict=False)}
