"""Search by photo: candidates from every index, relaxation on each, and one fused score."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from graphs.arrays import Floats
from graphs.matches import Find
from graphs.photo_match import VERIFIED_SUPPORT, PhotoMatch, coincidence, locate, match_photo
from graphs.photo_query import PhotoQuery
from graphs.salient import salient_structures
from graphs.scene import SceneGraph
from graphs.voting import scene_probes
from index.corpus import Corpus
from index.parallel import Inline
from retrieval.candidates import (
    Candidates,
    by_appearance,
    by_embedding,
    by_regions,
    by_structures,
    everything,
    shortlist,
)
from retrieval.ranking import Scored, best_of, rescored

HALF_SCORE = 8.0  # the evidence that scores 0.5
MODEL_WEIGHT = 5.0  # evidence for an embedding's cosine
HAMMING_NEIGHBOURS = 400  # for each probe and view; they are then scored by the selective kernel
UNVERIFIED_WEIGHT = 25.0  # evidence for likeness alone: never more than verifying it would give
RIVALS = 5  # best verified pictures that are checked for being a copy
COPY_COINCIDENCE = 0.6  # past which a picture is a copy of a drawing
COPY_BONUS = 2.0  # share of its evidence that a perfect copy gains
STRUCTURE_PROBES = 64
FLIPPED = 1.3  # a mirror image that looks this much likelier gets as large a share
MIRROR_HANDICAP = 0.97  # most scenes are not mirrored, and many are nearly symmetric


@dataclass(frozen=True, slots=True)
class Quota:
    """How many of each source's best are verified: more is surer, and proportionally slower."""

    appearance: int = 36
    small: int = 6  # for the query's coarse levels, which match it where it is small
    mirrored: int = 4
    structures: int = 3
    regions: int = 3
    model: int = 16


WHOLE_PHOTO = Quota()
BOXED_PART = Quota(appearance=30, small=50, mirrored=8)


@dataclass(frozen=True, slots=True)
class Proposal:
    sources: dict[int, set[str]]  # the shortlist, and what named each picture
    mirrored: set[int]  # those of it that the mirror image is tried on too
    rankings: list[Candidates]  # each source's; the first is the whole query's appearance


@dataclass(frozen=True, slots=True)
class SceneSearch:
    query: PhotoQuery
    corpus: Corpus
    pool: Executor
    embedding: Floats | None = None
    regions: bool = True  # off only to measure what regions add

    @property
    def quota(self) -> Quota:
        return BOXED_PART if self.query.partial else WHOLE_PHOTO

    def run(self, top: int, thorough: bool = False) -> list[Scored]:
        proposed = self.propose(top)
        sources, mirrored = proposed.sources, proposed.mirrored
        if thorough:
            sources = everything(self.corpus, sources)
            mirrored = set(sources)
        wanted = product(self.query.sides[: 1 + bool(mirrored)], range(2))
        list(self.pool.map(self.query.distance_table, *zip(*wanted, strict=True)))
        scored = self._verify(sources, mirrored, keep=top + 1)
        self._follow(scored, set(sources), proposed.rankings[0].pictures.tolist(), top + 1)
        self._favour_copies(scored)
        for candidates in proposed.rankings:
            self._add_unverified(scored, candidates, top + 1)
        self._fuse_model(scored)
        return [finished(entry) for entry in scored.values()]

    def propose(self, top: int) -> Proposal:
        quota = self.quota
        jobs = [(self.pool.submit(self._by_structures), quota.structures)]
        if self.regions:
            jobs.append(
                (self.pool.submit(by_regions, self.corpus, self.query.graph.regions), quota.regions)
            )
        if self.embedding is not None:
            count = max(top + 1, quota.model)
            jobs.append(
                (self.pool.submit(by_embedding, self.corpus, self.embedding, count), quota.model)
            )
        straight, turned_over = self._by_appearance(top)
        shares = [quota.appearance, quota.small]
        proposals = list(zip(straight, shares, strict=False))
        proposals += [(job.result(), count) for job, count in jobs]
        if (
            not turned_over
            or turned_over[0].scores[:1].sum() < FLIPPED * straight[0].scores[:1].sum()
        ):
            shares = [quota.mirrored, quota.mirrored * quota.small // 16]
        mirrors = list(zip(turned_over, shares, strict=False))
        rankings = [ranking for ranking, _ in proposals]
        return Proposal(shortlist(*proposals, *mirrors), set(shortlist(*mirrors)), rankings)

    def _by_appearance(self, top: int) -> tuple[list[Candidates], list[Candidates]]:
        """A ranking for each of the query's probes, and for each of its mirror image's."""
        sides = self.query.sides
        residuals = np.concatenate([side.residuals for side in sides])
        count = max(top + 1, HAMMING_NEIGHBOURS)
        rankings = by_appearance(self.corpus, self.pool, residuals, self.query.view_weights, count)
        return rankings[: len(sides[0].residuals)], rankings[len(sides[0].residuals) :]

    def _follow(
        self, scored: dict[int, Scored], tried: set[int], ranked: list[int], top: int
    ) -> None:
        """A scene may have more true matches than the shortlist holds: go on while they last."""
        for place in range(self.quota.appearance, top, 32):
            if not any(
                scored[last].verified for last in ranked[place - 8 : place] if last in scored
            ):
                return
            more = [picture for picture in ranked[place : place + 32] if picture not in tried]
            scored |= self._verify({picture: {"appearance"} for picture in more}, set(), keep=top)

    def _by_structures(self) -> Candidates:
        graph = self.query.graph
        probes = scene_probes(salient_structures(graph.segments), graph.size, STRUCTURE_PROBES)
        return by_structures(
            self.corpus,
            [probes],
            neighbours=30,
            lists=1,
            smallest=0.2 * max(graph.size),
            pool=Inline(),
        )

    def _verify(
        self, sources: dict[int, set[str]], mirrored: set[int], keep: int
    ) -> dict[int, Scored]:
        def verify(picture: int, graph: SceneGraph) -> Scored:
            return compare(
                self.query, graph, picture in mirrored, self.regions, picture, sources[picture]
            )

        verified = self.corpus.map(self.pool, verify, sources)
        return {entry.picture: entry for entry in best_of(verified, keep)}

    def _favour_copies(self, scored: dict[int, Scored]) -> None:
        """Raise those of the best pictures whose contours coincide with the query's."""
        best = [entry for entry in best_of(scored.values(), 0) if entry.verified][:RIVALS]
        for picture, data in self.corpus.packed([entry.picture for entry in best]):
            graph, transform = (
                self.corpus.unpack(picture, data),
                scored[picture].finds()[0].transform,
            )
            scored[picture].score *= (
                1 + COPY_BONUS * coincidence(self.query.graph, graph, transform) ** 4
            )

    def _add_unverified(
        self, scored: dict[int, Scored], candidates: Candidates, count: int
    ) -> None:
        """Past the shortlist a picture has only the evidence of its signatures, or none."""
        if candidates.source in ("appearance", "model"):
            for picture, score in zip(
                candidates.best(count), candidates.scores.tolist(), strict=False
            ):
                evidence = UNVERIFIED_WEIGHT * score if candidates.source == "appearance" else 0
                scored.setdefault(picture, Scored(picture, evidence, {candidates.source}))

    def _fuse_model(self, scored: dict[int, Scored]) -> None:
        if self.embedding is not None:
            for picture, vector in self.corpus.embeddings(list(scored)).items():
                scored[picture].score += MODEL_WEIGHT * max(float(vector @ self.embedding), 0)


def find_copies(query: PhotoQuery, corpus: Corpus, pool: Executor, count: int) -> list[Scored]:
    """Pictures that hold the very same marks as a drawing does, at any size."""
    nearest = by_appearance(
        corpus, pool, query.sides[0].residuals[:1], query.view_weights, HAMMING_NEIGHBOURS
    )[0]
    copies = []
    for picture, data in corpus.packed(nearest.best(count)):
        graph = corpus.unpack(picture, data)
        entry = compare(query, graph, False, True, picture, {nearest.source})
        if (
            entry.verified
            and coincidence(query.graph, graph, entry.finds()[0].transform) > COPY_COINCIDENCE
        ):
            copies.append(finished(entry))
    return copies


def compare(
    query: PhotoQuery,
    graph: SceneGraph,
    mirrored: bool,
    regions: bool,
    picture: int,
    sources: set[str],
) -> Scored:
    """Relax the query against one graph. The score is raw evidence."""
    matches = [match_photo(query, side, graph, regions) for side in query.sides[: 1 + mirrored]]
    best = max(matches, key=_evidence)

    @cache
    def finds() -> list[Find]:
        find = locate(query, graph, best)
        return [find] if find else []

    verified = best.support >= VERIFIED_SUPPORT and any(find.verified for find in finds())
    return Scored(picture, _evidence(best), sources, verified, finds)


def _evidence(match: PhotoMatch) -> float:
    return match.evidence * (MIRROR_HANDICAP if match.mirrored else 1)


def score_of(evidence: float) -> float:
    """From 0 to 1."""
    return evidence / (evidence + HALF_SCORE)


def finished(entry: Scored) -> Scored:
    return rescored(entry, score_of(entry.score))
