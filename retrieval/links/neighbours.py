"""Choosing the pictures that each stored one is matched against, for many at a time."""

from collections.abc import Set
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from graphs.arrays import Floats, Longs
from graphs.packing import unpack
from graphs.scene import SceneGraph
from index.isolation import isolated
from index.parallel import Inline
from index.vectors.searcher import Searcher
from retrieval.links.judging import NO_MARKS, Case, Findings, Stored, judge, query_of, warm_up
from retrieval.links.miniatures import Miniatures
from retrieval.search.candidates import Candidates
from retrieval.search.scene import MOST_ATTEMPTS
from retrieval.search.sources import ByAppearance

NEIGHBOURS = 6  # verified for each picture; a larger group is joined up through its members
MIRRORED = 2  # ... and for its mirror image,
FLIPPED = 1.15  # ... where that looks this much likelier
SECONDS = 600  # of processor time, past which a batch is taken to hang
HAMMING_NEIGHBOURS = 8 * NEIGHBOURS
MOST_SKIPPED = 200  # kin that are passed over among the nearest; more are barred from the scan


@dataclass(frozen=True, slots=True)
class Errand:
    picture: int
    barred: Longs  # itself, and any that are known to be its kin
    settled: Set[int] = frozenset()  # linked to it already: they count among its nearest
    marks: Floats = field(default_factory=lambda: NO_MARKS)


@dataclass(frozen=True, slots=True)
class Neighbourhood:
    ours: Searcher  # holds the pictures that are explored,
    theirs: Searcher  # ... and this, those that may be their neighbours
    miniatures: Miniatures
    apart: bool  # worker processes do the matching

    def explore(self, errands: list[Errand]) -> list[Findings]:
        """An overlay hides true neighbours, so a picture that meets one looks again without it."""
        found = {errand.picture: Findings(errand.picture) for errand in errands}
        for _ in range(MOST_ATTEMPTS):
            if not errands:
                break
            by_picture, errands = {errand.picture: errand for errand in errands}, []
            work = partial(judge, self._cases(list(by_picture.values())))
            for more in isolated(work, SECONDS, ready=warm_up) if self.apart else work():
                found[more.picture].links |= more.links
                found[more.picture].twins |= more.twins
                found[more.picture].leads = more.leads  # earlier ones may have been an overlay's
                if more.overlays:
                    errand = by_picture[more.picture]
                    marks = np.concatenate([errand.marks, *more.overlays])
                    errands.append(
                        replace(errand, settled={*errand.settled, *more.links}, marks=marks)
                    )
        return list(found.values())

    def _cases(self, errands: list[Errand]) -> list[Case]:
        ours = _stored(self.ours, [errand.picture for errand in errands])
        errands = [errand for errand in errands if errand.picture in ours]
        if not errands:
            return []
        nearest = self._nearest(
            errands, [unpack(ours[errand.picture].packed) for errand in errands]
        )
        lookalikes = self.miniatures.nearest(
            {errand.picture: errand.barred for errand in errands if not len(errand.marks)}
        )
        wanted = [
            (errand, lookalikes.get(errand.picture, {}), sides)
            for errand, sides in zip(errands, nearest, strict=True)
        ]
        others = {
            one for errand, alike, sides in wanted for one in {*alike, *sides} - errand.settled
        }
        theirs = _stored(self.theirs, sorted(others))

        def fresh(errand: Errand, chosen: dict[int, Any]) -> list[tuple[Stored, Any]]:
            return [
                (theirs[one], how)
                for one, how in chosen.items()
                if one in theirs and one not in errand.settled
            ]

        return [
            Case(ours[errand.picture], errand.marks, fresh(errand, alike), fresh(errand, sides))
            for errand, alike, sides in wanted
        ]

    def _nearest(self, errands: list[Errand], graphs: list[SceneGraph]) -> list[dict[int, bool]]:
        """One scan serves them all, and costs little more than one picture's."""
        queries = [
            query_of(graph, None, errand.marks)
            for errand, graph in zip(errands, graphs, strict=True)
        ]
        residuals = np.array([[side.residuals[0] for side in query.sides] for query in queries])
        searcher, skipped = self.theirs, max(len(errand.barred) for errand in errands)
        if skipped > MOST_SKIPPED:  # they are then of one family
            searcher, skipped = searcher.without(errands[0].barred), 0
        scan = ByAppearance(
            np.concatenate(residuals), queries[0].view_weights, HAMMING_NEIGHBOURS + skipped
        )
        nearest = scan.nearest(searcher, Inline()).reshape(len(errands), -1)
        return [
            _chosen(
                *ByAppearance(probes, query.view_weights, 0).among(
                    np.setdiff1d(near, errand.barred), searcher
                )
            )
            for errand, query, probes, near in zip(
                errands, queries, residuals, nearest, strict=True
            )
        ]


def _chosen(straight: Candidates, mirrored: Candidates) -> dict[int, bool]:
    """Each with whether the mirror image is tried on it."""
    sides = dict.fromkeys(straight.best(NEIGHBOURS), False)
    for other, score in zip(mirrored.best(MIRRORED), mirrored.scores, strict=False):
        if score > FLIPPED * straight.scores[straight.pictures == other][0]:
            sides[other] = True
    return sides


def _stored(searcher: Searcher, pictures: list[int]) -> dict[int, Stored]:
    held = dict(searcher.stored(pictures))
    return {
        picture: Stored(picture, held[picture].size, data, held[picture].thumbnail())
        for picture, data in searcher.packed(list(held))
    }
