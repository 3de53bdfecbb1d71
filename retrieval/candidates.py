"""The candidate sources. Each asks one faiss index, and answers with pictures, best first."""

from concurrent.futures import Executor
from dataclasses import dataclass, field

import numpy as np

from graphs.appearance import VIEWS, probe_bits, signature_likeness
from graphs.arrays import Floats, Longs, best_first
from graphs.region_match import PAIRING_THRESHOLD, index_form
from graphs.scene import Regions
from graphs.voting import Probes, count_votes
from index.corpus import Corpus
from index.kinds import REGIONS

MOST_POSES = 20_000
RANK_OFFSET = 10  # larger makes a first place in one ranking count for less
REGION_NEIGHBOURS = 60  # for each query region
REGION_LISTS = 12  # inverted lists read for each
RESCORING_NEIGHBOURS, RESCORING_LISTS = 300, 32  # the same, where regions are the only source


@dataclass(frozen=True, slots=True)
class Candidates:
    source: str
    pictures: Longs
    scores: Floats  # comparable only within one source
    poses: dict[int, Floats] = field(default_factory=dict)  # by picture: the pose voted for

    @classmethod
    def ranked(cls, source: str, pictures: Longs, scores: Floats) -> "Candidates":
        order = best_first(scores, len(scores))
        return cls(source, pictures[order], scores[order])

    def without(self, pictures: Longs) -> "Candidates":
        kept = ~np.isin(self.pictures, pictures)
        return Candidates(self.source, self.pictures[kept], self.scores[kept], self.poses)

    def best(self, count: int) -> list[int]:
        pictures: list[int] = self.pictures[:count].tolist()
        return pictures


def by_appearance(
    corpus: Corpus, pool: Executor, residuals: Floats, weights: Floats, count: int
) -> list[Candidates]:
    """One ranking for each probe of (probes, 2, WORDS, 64) residuals.

    The `count` nearest by Hamming distance, for each probe and view, are scored by the selective
    kernel, and the views are added with these weights.
    """
    bits = probe_bits(residuals)
    nearest = pool.map(
        lambda view: corpus.nearest_signatures(VIEWS[view], bits[:, view].copy(), count), range(2)
    )
    pictures = np.union1d(*nearest)

    def score(view: int) -> Floats:
        signatures = corpus.signatures(VIEWS[view], pictures)
        return np.array([signature_likeness(probe, signatures) for probe in residuals[:, view]])

    likeness = np.stack(list(pool.map(score, range(2))), axis=-1)
    return [Candidates.ranked("appearance", pictures, probe @ weights) for probe in likeness]


def by_structures(
    corpus: Corpus,
    probes: list[Probes],
    neighbours: int,
    lists: int,
    smallest: float,
    pool: Executor,
) -> Candidates:
    """A picture scores by its best-supported pose under any of the probes' variants."""

    def poll(variant: Probes) -> tuple[Longs, Floats, Floats]:
        distances, ids = corpus.nearest("structures", variant.curves.descriptors, neighbours, lists)
        return count_votes(variant, distances, ids, smallest)

    pictures, scores, poses = (
        np.concatenate(column) for column in zip(*pool.map(poll, probes), strict=True)
    )
    order = best_first(scores, len(scores))
    best = order[np.sort(np.unique(pictures[order], return_index=True)[1])]
    voted = dict(zip(pictures[best[:MOST_POSES]].tolist(), poses[best[:MOST_POSES]], strict=True))
    return Candidates("structures", pictures[best], scores[best], voted)


def by_regions(
    corpus: Corpus, regions: Regions, neighbours: int = REGION_NEIGHBOURS, lists: int = REGION_LISTS
) -> Candidates:
    """Equation 8, roughly: each query region credits each picture once, for its nearest region."""
    distances, ids = corpus.nearest("regions", index_form(regions), neighbours, lists)
    region, rank = np.nonzero(ids >= 0)
    pictures = ids[region, rank] >> REGIONS.shift
    _, nearest = np.unique(pictures * 256 + region, return_index=True)
    credit = np.maximum(PAIRING_THRESHOLD - np.sqrt(distances[region, rank][nearest]), 1e-3)
    pictures, member = np.unique(pictures[nearest], return_inverse=True)
    return Candidates.ranked(
        "regions", pictures, np.bincount(member, credit, len(pictures)).astype(np.float32)
    )


def by_embedding(corpus: Corpus, embedding: Floats, count: int) -> Candidates:
    distances, ids = corpus.nearest("embeddings", embedding[None].astype(np.float32), count, 1)
    return Candidates("model", ids[ids >= 0], (1 - distances[ids >= 0] / 2).astype(np.float32))


def fused(rankings: list[Candidates]) -> Candidates:
    """By the product of ranks. A picture that a ranking lacks is taken to be just past its end."""
    gains = [
        np.log((len(one.pictures) + RANK_OFFSET) / (np.arange(len(one.pictures)) + RANK_OFFSET))
        for one in rankings
    ]
    pictures, member = np.unique(
        np.concatenate([one.pictures for one in rankings]), return_inverse=True
    )
    return Candidates.ranked(
        "", pictures, np.bincount(member, np.concatenate(gains)).astype(np.float32)
    )


def shortlist(*proposals: tuple[Candidates, int]) -> dict[int, set[str]]:
    """So many of each source's best, and which sources named each."""
    sources: dict[int, set[str]] = {}
    for candidates, count in proposals:
        for picture in candidates.best(count):
            sources.setdefault(picture, set()).add(candidates.source)
    return sources


def everything(corpus: Corpus, named: dict[int, set[str]]) -> dict[int, set[str]]:
    """Every picture, with the sources that named it or else "scan"."""
    return {picture: named.get(picture, {"scan"}) for picture in corpus.pictures().tolist()}
