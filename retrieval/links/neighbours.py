"""Choosing the pictures that each stored one is matched against, for many at a time."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from typing import Any

import numpy as np

from graphs.arrays import Floats, Longs
from graphs.matching.photo.verification import MOST_MASKS
from graphs.packing import unpack
from graphs.scene import SceneGraph
from index.isolation import isolated
from index.parallel import Inline
from index.store.links import Link
from index.vectors.searcher import Searcher
from retrieval.links.judging import (
    NO_MASK,
    MatchResult,
    MatchTask,
    PackedPicture,
    match_batch,
    query_of,
    warm_up,
)
from retrieval.links.miniatures import Miniatures
from retrieval.search.candidates import Candidates
from retrieval.search.sources import ByAppearance

NEIGHBOURS = 6  # verified for each picture; a larger group is joined up through its members
MIRRORED = 2  # ... and for its mirror image,
FLIPPED = 1.15  # ... where that looks this much likelier
SECONDS = 600  # of processor time, past which a batch is taken to hang
HAMMING_NEIGHBOURS = 8 * NEIGHBOURS
MOST_SKIPPED = 200  # most versions dropped after the scan; more are left out of the scan itself


@dataclass(frozen=True, slots=True)
class Job:
    picture: int
    excluded: Longs  # the picture itself, and those to look past
    linked: Mapping[int, Link] = field(default_factory=dict)  # not matched again, but they count
    count: int = NEIGHBOURS
    enough: float = inf  # scene links, after which the rest of its nearest are only leads
    masked: Floats = field(default_factory=lambda: NO_MASK)


@dataclass(frozen=True, slots=True)
class Neighbourhood:
    ours: Searcher  # holds the pictures that are explored,
    theirs: Searcher  # ... and this, those that may be their neighbours
    miniatures: Miniatures
    in_workers: bool  # worker processes do the matching

    def explore(self, jobs: list[Job]) -> list[MatchResult]:
        """Match each job's picture against its nearest.

        An overlay hides true neighbours, so a picture with one is matched again with it masked.
        """
        found = {job.picture: MatchResult(job.picture) for job in jobs}
        for _ in range(1 + MOST_MASKS):
            if not jobs:
                break
            by_picture, jobs = {job.picture: job for job in jobs}, []
            work = partial(match_batch, self._tasks(list(by_picture.values())))
            for more in isolated(work, SECONDS, ready=warm_up) if self.in_workers else work():
                found[more.picture].links |= more.links
                found[more.picture].twins |= more.twins
                found[more.picture].leads = more.leads  # earlier ones may have been an overlay's
                if more.overlays:
                    job = by_picture[more.picture]
                    masked = np.concatenate([job.masked, *more.overlays])
                    jobs.append(replace(job, linked={**job.linked, **more.links}, masked=masked))
        return list(found.values())

    def _tasks(self, jobs: list[Job]) -> list[MatchTask]:
        ours = _stored(self.ours, [job.picture for job in jobs])
        jobs = [job for job in jobs if job.picture in ours]
        if not jobs:
            return []
        nearest = self._nearest(jobs, [unpack(ours[job.picture].packed) for job in jobs])
        lookalikes = self.miniatures.nearest(
            {job.picture: job.excluded for job in jobs if not len(job.masked)}
        )
        wanted = [
            (job, lookalikes.get(job.picture, {}), sides)
            for job, sides in zip(jobs, nearest, strict=True)
        ]
        others = {
            one for job, alike, sides in wanted for one in {*alike, *sides} - job.linked.keys()
        }
        theirs = _stored(self.theirs, sorted(others))

        def fresh(job: Job, chosen: dict[int, Any]) -> list[tuple[PackedPicture, Any]]:
            return [
                (theirs[one], how)
                for one, how in chosen.items()
                if one in theirs and one not in job.linked
            ]

        return [
            MatchTask(
                ours[job.picture],
                job.masked,
                fresh(job, alike),
                fresh(job, sides),
                _lacking(job, sides),
            )
            for job, alike, sides in wanted
        ]

    def _nearest(self, jobs: list[Job], graphs: list[SceneGraph]) -> list[dict[int, bool]]:
        """Each job's nearest pictures, from one shared scan that costs little more than one's."""
        queries = [
            query_of(graph, None, job.masked) for job, graph in zip(jobs, graphs, strict=True)
        ]
        residuals = np.array([[side.residuals[0] for side in query.sides] for query in queries])
        searcher, skipped = self.theirs, max(len(job.excluded) for job in jobs)
        if skipped > MOST_SKIPPED:  # the jobs are then all of one family
            searcher, skipped = searcher.without(jobs[0].excluded), 0
        scan = ByAppearance(
            np.concatenate(residuals), queries[0].view_weights, HAMMING_NEIGHBOURS + skipped
        )
        nearest = scan.nearest(searcher, Inline()).reshape(len(jobs), -1)
        return [
            _chosen(
                *ByAppearance(probes, query.view_weights, 0).among(
                    np.setdiff1d(near, job.excluded), searcher
                ),
                count=job.count,
            )
            for job, query, probes, near in zip(jobs, queries, residuals, nearest, strict=True)
        ]


def _chosen(straight: Candidates, mirrored: Candidates, *, count: int) -> dict[int, bool]:
    """The neighbours to verify, likest first, each with whether the mirror image is tried too."""
    likeness, flipped = dict(zip(straight.best(count), straight.scores, strict=False)), set()
    for other, score in zip(mirrored.best(MIRRORED), mirrored.scores, strict=False):
        if score > FLIPPED * straight.scores[straight.pictures == other][0]:
            likeness[other] = score / FLIPPED
            flipped.add(other)
    return {one: one in flipped for one in sorted(likeness, key=lambda one: -likeness[one])}


def _lacking(job: Job, nearest: Iterable[int]) -> float:
    """How many scene links a picture still wants. Only those to its very nearest count."""
    first = (one for place, one in enumerate(nearest) if place < job.enough)
    return job.enough - sum(one in job.linked and job.linked[one].kind == "scene" for one in first)


def _stored(searcher: Searcher, pictures: list[int]) -> dict[int, PackedPicture]:
    held = dict(searcher.stored(pictures))
    return {
        picture: PackedPicture(picture, one.size, data, one.thumbnail(), bool(one.held.span))
        for picture, data in searcher.packed(list(held))
        if (one := held[picture])
    }
