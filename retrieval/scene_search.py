"""Search by photo: candidates from every index, relaxation on each, and one fused score."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from graphs.arrays import Floats
from graphs.matches import Find
from graphs.photo_match import VERIFIED_SUPPORT, PhotoMatch, locate, match_photo
from graphs.photo_query import PhotoQuery
from graphs.salient import salient_structures
from graphs.scene import SceneGraph
from graphs.voting import scene_probes
from index.corpus import Corpus
from index.parallel import Inline, in_order
from retrieval.candidates import (
    Candidates,
    by_appearance,
    by_embedding,
    by_regions,
    by_structures,
    shortlist,
)
from retrieval.ranking import Scored, best_of

HALF_SCORE = 8.0  # the evidence that scores 0.5
MODEL_WEIGHT = 12.0  # evidence for an embedding's cosine
HAMMING_NEIGHBOURS = 400  # for each probe and view; they are then scored by the selective kernel
STRUCTURE_PROBES = 64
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
class SceneSearch:
    query: PhotoQuery
    corpus: Corpus
    pool: Executor
    embedding: Floats | None = None
    regions: bool = True  # off only to measure what regions add

    def run(self, top: int, thorough: bool = False, quota: Quota | None = None) -> list[Scored]:
        quota = quota or (BOXED_PART if self.query.partial else WHOLE_PHOTO)
        sources, mirrored, rankings = self.propose(quota, top)
        if thorough:
            sources = {
                picture: sources.get(picture, {"scan"})
                for picture in self.corpus.pictures().tolist()
            }
            mirrored = set(sources)
        wanted = [
            (side, view) for side in self.query.sides[: 1 + bool(mirrored)] for view in range(2)
        ]
        list(self.pool.map(self.query.distance_table, *zip(*wanted, strict=True)))
        scored = self._verify(sources, mirrored, keep=top + 1)
        # A scene may have more true matches than the shortlist holds: go on while they last.
        tried, place = set(sources), quota.appearance
        waiting = rankings[0].best(len(rankings[0].pictures))
        while place < top + 1 and any(
            scored[p].verified for p in waiting[max(place - 8, 0) : place] if p in scored
        ):
            more = {p: {"appearance"} for p in waiting[place : place + 32] if p not in tried}
            scored |= self._verify(more, set(), keep=top + 1)
            place += 32
        for candidates in rankings:
            self._add_unverified(scored, candidates, top + 1)
        self._fuse_model(scored)
        return [finished(entry) for entry in scored.values()]

    def propose(
        self, quota: Quota, top: int
    ) -> tuple[dict[int, set[str]], set[int], list[Candidates]]:
        """The shortlist with its sources, those of it to try mirrored, and each source's ranking."""
        sides, graph = self.query.sides, self.query.graph
        structures = self.pool.submit(self._by_structures) if quota.structures else None
        regions = (
            self.pool.submit(by_regions, self.corpus, graph.regions)
            if quota.regions and self.regions
            else None
        )
        residuals, tables = (
            np.concatenate([getattr(side, name) for side in sides])
            for name in ("residuals", "likeness")
        )
        looks = by_appearance(
            self.corpus, self.pool, residuals, tables, max(top + 1, HAMMING_NEIGHBOURS)
        )
        straight, turned_over = looks[: len(sides[0].residuals)], looks[len(sides[0].residuals) :]
        # Where the mirror image looks the likelier, it gets the larger share.
        flipped = (
            bool(turned_over)
            and turned_over[0].scores[:1].sum() > 1.3 * straight[0].scores[:1].sum()
        )
        shares, fewer = (
            (quota.appearance, quota.small),
            (quota.mirrored, quota.mirrored * quota.small // 16),
        )
        mirrors = list(zip(turned_over, shares if flipped else fewer, strict=False))
        proposals = list(zip(straight, shares, strict=False))
        proposals += [
            (job.result(), count)
            for job, count in ((structures, quota.structures), (regions, quota.regions))
            if job
        ]
        if self.embedding is not None:
            proposals.append(
                (by_embedding(self.corpus, self.embedding, max(top + 1, quota.model)), quota.model)
            )
        return (
            shortlist(*proposals, *mirrors),
            set(shortlist(*mirrors)),
            [ranking for ranking, _ in proposals],
        )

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
        def verify(row: tuple[int, bytes]) -> Scored:
            picture, data = row
            graph = self.corpus.unpack(picture, data)
            return compare(
                self.query, graph, picture in mirrored, self.regions, picture, sources[picture]
            )

        verified = in_order(self.pool, verify, self.corpus.packed(list(sources)))
        return {entry.picture: entry for entry in best_of(verified, keep)}

    def _add_unverified(
        self, scored: dict[int, Scored], candidates: Candidates, count: int
    ) -> None:
        """Past the shortlist a picture has only the evidence of its signatures, or none."""
        if candidates.source in ("appearance", "model"):
            for picture, score in zip(
                candidates.best(count), candidates.scores.tolist(), strict=False
            ):
                evidence = score if candidates.source == "appearance" else 0
                scored.setdefault(picture, Scored(picture, evidence, {candidates.source}))

    def _fuse_model(self, scored: dict[int, Scored]) -> None:
        if self.embedding is not None:
            for picture, vector in self.corpus.embeddings(list(scored)).items():
                scored[picture].score += MODEL_WEIGHT * max(float(vector @ self.embedding), 0)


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

    def finds() -> list[Find]:
        find = locate(query, graph, best)
        return [find] if find else []

    verified = best.consensus.support >= VERIFIED_SUPPORT and bool(finds())
    return Scored(picture, _evidence(best), sources, verified, finds)


def _evidence(match: PhotoMatch) -> float:
    return match.evidence * (MIRROR_HANDICAP if match.mirrored else 1)


def score_of(evidence: float) -> float:
    """From 0 to 1."""
    return evidence / (evidence + HALF_SCORE)


def finished(entry: Scored) -> Scored:
    score = score_of(entry.score)
    return replace(
        entry, score=score, finds=lambda: [replace(find, score=score) for find in entry.finds()]
    )
