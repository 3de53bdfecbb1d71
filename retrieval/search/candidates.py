"""Rankings of candidate pictures, and shortlists that are drawn from several."""

from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass, field, replace

import numpy as np

from graphs.arrays import Floats, Longs, best_first
from index.vectors.searcher import Searcher
from retrieval.search.evidence import SCANNED

Shortlist = dict[int, Set[str]]  # by picture: the sources that named it

RANK_OFFSET = 10  # larger makes a first place in one ranking count for less


@dataclass(frozen=True, slots=True)
class Candidates:
    source: str
    pictures: Longs
    scores: Floats  # comparable only within one source
    poses: dict[int, Floats] = field(default_factory=dict)  # by picture: the pose voted for

    @classmethod
    def ranked(cls, source: str, pictures: Longs, scores: Floats) -> Candidates:
        order = best_first(scores, len(scores))
        return cls(source, pictures[order], scores[order])

    @classmethod
    def of(cls, source: str, scores: Mapping[int, float]) -> Candidates:
        pictures = np.fromiter(scores, np.int64)
        return cls.ranked(source, pictures, np.fromiter(scores.values(), np.float32))

    def without(self, pictures: Collection[int]) -> Candidates:
        kept = ~np.isin(self.pictures, list(pictures))
        return Candidates(self.source, self.pictures[kept], self.scores[kept], self.poses)

    def distinct(self) -> Candidates:
        """Each picture at its best place."""
        kept = first_places(self.pictures)
        return replace(self, pictures=self.pictures[kept], scores=self.scores[kept])

    def first(self, count: int) -> Candidates:
        return replace(self, pictures=self.pictures[:count], scores=self.scores[:count])

    def best(self, count: int) -> list[int]:
        pictures: list[int] = self.pictures[:count].tolist()
        return pictures


def first_places(pictures: Longs) -> Longs:
    """Where each first appears, in order."""
    places, first = np.arange(len(pictures)), np.full(pictures.max(initial=0) + 1, len(pictures))
    np.minimum.at(first, pictures, places)
    return places[first[pictures] == places]


def fused(rankings: list[Candidates]) -> Candidates:
    """By the product of ranks. A picture that a ranking lacks is taken to be just past its end."""
    gains = [
        np.log((len(one.pictures) + RANK_OFFSET) / (np.arange(len(one.pictures)) + RANK_OFFSET))
        for one in rankings
    ]
    sums = np.bincount(np.concatenate([one.pictures for one in rankings]), np.concatenate(gains))
    pictures = np.flatnonzero(sums)
    return Candidates.ranked("", pictures, sums[pictures].astype(np.float32))


def shortlist(*proposals: tuple[Candidates, int], only: list[int] | None = None) -> Shortlist:
    """So many of each source's best, and which sources named each."""
    sources: Shortlist = {}
    for candidates, count in proposals:
        best = candidates.pictures[:count]
        for picture in (best if only is None else best[np.isin(best, only)]).tolist():
            sources[picture] = {*sources.get(picture, ()), candidates.source}
    return sources


def everything(searcher: Searcher, named: Shortlist) -> Shortlist:
    """Every picture, with the sources that named it or else "scan"."""
    return {picture: named.get(picture, SCANNED) for picture in searcher.pictures().tolist()}


def merged(*shortlists: Shortlist) -> Shortlist:
    joined: Shortlist = {}
    for picture, sources in (row for one in shortlists for row in one.items()):
        joined[picture] = {*joined.get(picture, ()), *sources}
    return joined


def jointly(rankings: list[Candidates], count: int, depth: int) -> Shortlist:
    """The best in all the rankings together, with the sources that have each within `depth`."""
    best = fused(rankings).best(count)
    named = shortlist(*((ranking, depth) for ranking in rankings if ranking.source), only=best)
    return {picture: named.get(picture, SCANNED) for picture in best}
