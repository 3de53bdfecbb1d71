"""The candidate sources. Each asks one faiss index, and answers with pictures, best first."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from graphs.appearance.descriptors import VIEWS, nearest_centres
from graphs.appearance.signatures import asmk, probe_bits, signature_residuals
from graphs.arrays import Bytes, Floats, Longs, best_first
from graphs.codebook import codebook
from graphs.contours.boundaries import boundary_probability
from graphs.contours.curves import Curves, indexed_curves
from graphs.contours.layout import WHOLES, layout_index_form
from graphs.matching.voting import Probes, count_votes, scene_probes
from graphs.regions.distance import PAIRING_THRESHOLD, index_form
from graphs.scene import Regions, SceneGraph
from index.vectors.codecs import REGIONS
from index.vectors.searcher import Searcher
from retrieval.search.candidates import Candidates, first_places

MOST_POSES = 20_000


class CandidateSource(ABC):
    name: ClassVar[str]  # as a hit's `sources` have it

    @abstractmethod
    def rankings(self, searcher: Searcher, pool: Executor) -> list[Candidates]:
        """One for each thing that it was asked about; for most sources, one."""


@dataclass(frozen=True, eq=False)
class ByAppearance(CandidateSource):
    """The nearest signatures by Hamming distance, for each probe and view, scored by ASMK."""

    name = "appearance"

    residuals: Floats  # (probes, 2, WORDS, 64): VLAD
    weights: Floats  # (2,): of the views
    neighbours: int

    def rankings(self, searcher: Searcher, pool: Executor) -> list[Candidates]:
        """Each probe scores its own nearest."""

        def ranking(probe: Floats, nearest: Longs) -> Candidates:
            return replace(self, residuals=probe[None]).among(nearest, searcher)[0]

        return list(pool.map(ranking, self.residuals, self.nearest(searcher, pool)))

    def nearest(self, searcher: Searcher, pool: Executor) -> Longs:
        """(probes, n): those of both views; a missing one is -1."""
        bits = probe_bits(self.residuals)

        def scan(view: int) -> Longs:
            return searcher.nearest_signatures(VIEWS[view], bits[:, view].copy(), self.neighbours)

        return np.hstack(list(pool.map(scan, range(2))))

    def among(self, nearest: Longs, searcher: Searcher) -> list[Candidates]:
        pictures = np.unique(nearest[nearest >= 0])
        signatures = [searcher.signatures(view, pictures) for view in VIEWS]
        return [
            Candidates.ranked(
                self.name,
                pictures,
                self.weights @ np.array(list(map(asmk, probe, signatures, strict=True))),
            )
            for probe in self.residuals
        ]


def stored_signatures(pictures: Longs, searcher: Searcher) -> Bytes:
    """(pictures, 2, WORDS, 8)"""
    return np.stack([searcher.signatures(view, pictures) for view in VIEWS], axis=1)


def by_stored_appearance(pictures: Longs, searcher: Searcher, neighbours: int) -> ByAppearance:
    """With each of these pictures' own signatures."""
    residuals = signature_residuals(stored_signatures(pictures, searcher))
    return ByAppearance(residuals, np.ones(len(VIEWS), np.float32), neighbours)


@dataclass(frozen=True, eq=False)
class ByStructures(CandidateSource):
    """A picture scores by its best-supported pose under any of the probes' variants."""

    name = "structures"

    variants: Callable[[Searcher], list[Probes]]  # made in the thread that asks
    neighbours: int  # for each probe
    lists: int  # inverted lists read for each
    smallest: float  # working pixels: a pose of a smaller size gets no votes

    def rankings(self, searcher: Searcher, pool: Executor) -> list[Candidates]:
        def poll(variant: Probes) -> tuple[Longs, Floats, Floats]:
            probes = variant.curves.descriptors
            distances, ids = searcher.nearest("structures", probes, self.neighbours, self.lists)
            return count_votes(variant, distances, ids, self.smallest)

        polls = pool.map(poll, self.variants(searcher))
        pictures, scores, poses = map(np.concatenate, zip(*polls, strict=True))
        order = best_first(scores, len(scores))
        best = order[first_places(pictures[order])]
        posed = best[:MOST_POSES]
        voted = dict(zip(pictures[posed].tolist(), poses[posed], strict=True))
        return [Candidates(self.name, pictures[best], scores[best], voted)]


def by_structures(
    graph: SceneGraph,
    probes: int,
    neighbours: int,
    lists: int,
    smallest: float,
    budget: float = np.inf,
) -> ByStructures:
    """With a photo's own most salient structures. The rarest of them read `budget` stored ones."""

    def variants(searcher: Searcher) -> list[Probes]:
        curves = indexed_curves(graph.segments, boundary_probability(graph))
        homes = nearest_centres(curves.descriptors[:probes], codebook("structure_centres"))
        crowds = searcher.list_sizes("structures", homes)
        rarest = best_first(-crowds, probes)
        kept = np.sort(rarest[np.cumsum(crowds[rarest]) - crowds[rarest] < budget])
        return [scene_probes(Curves(curves.descriptors[kept], curves.places[kept]), graph.size)]

    return ByStructures(variants, neighbours, lists, smallest)


@dataclass(frozen=True, eq=False)
class ByRegions(CandidateSource):
    """Equation 8, roughly: each query region credits each picture once, for its nearest region."""

    name = "regions"

    regions: Regions
    neighbours: int  # for each region
    lists: int

    def rankings(self, searcher: Searcher, pool: Executor) -> list[Candidates]:
        probes = index_form(self.regions)
        distances, ids = searcher.nearest("regions", probes, self.neighbours, self.lists)
        region, rank = np.nonzero(ids >= 0)
        pictures = ids[region, rank] >> REGIONS.shift
        _, nearest = np.unique(pictures << REGIONS.shift | region, return_index=True)
        credit = np.maximum(PAIRING_THRESHOLD - np.sqrt(distances[region, rank][nearest]), 1e-3)
        pictures, member = np.unique(pictures[nearest], return_inverse=True)
        scores = np.bincount(member, credit, len(pictures)).astype(np.float32)
        return [Candidates.ranked(self.name, pictures, scores)]


@dataclass(frozen=True, eq=False)
class ByLayout(CandidateSource):
    """Pictures score by the likeness of their frames, or of their subjects, to the likest probe."""

    name = "layout"

    kind: int  # FRAME or SUBJECT
    layouts: Floats  # (probes, 2, SIZE)
    neighbours: int

    def rankings(self, searcher: Searcher, pool: Executor) -> list[Candidates]:
        probes = layout_index_form(self.layouts)
        distances, ids = searcher.nearest(WHOLES[self.kind], probes, self.neighbours, 1)
        return [Candidates.ranked(self.name, ids[ids >= 0], -distances[ids >= 0]).distinct()]


@dataclass(frozen=True, eq=False)
class ByEmbedding(CandidateSource):
    """Pictures score by their cosine."""

    name = "model"

    embedding: Floats
    neighbours: int

    def rankings(self, searcher: Searcher, pool: Executor) -> list[Candidates]:
        probes = self.embedding[None].astype(np.float32)
        distances, ids = searcher.nearest("embeddings", probes, self.neighbours, 1)
        return [
            Candidates(self.name, ids[ids >= 0], (1 - distances[ids >= 0] / 2).astype(np.float32))
        ]
