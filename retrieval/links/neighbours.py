"""One stored picture against its nearest: which are edits of it, and which show its scene."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np

from graphs.arrays import Floats, Longs, best_first
from graphs.find import Find
from graphs.geometry import corners, inverse, transformed
from graphs.matching.photo.query import PhotoQuery
from graphs.matching.photo.registration import Plate, Registration, found_share, register
from graphs.matching.photo.relation import (
    DISTANT,
    INSET,
    MINIATURE_SIDE,
    frame_map,
    has_seam,
    is_edit,
    is_same_frame,
    look_alike,
    miniature,
    miniature_vectors,
    shown_shares,
    turned_miniatures,
)
from graphs.matching.photo.verification import verify
from graphs.scene import SceneGraph
from index.decoding.jpeg import plate_of
from index.parallel import Inline
from index.store.links import Bond, Link, Pair
from index.vectors.searcher import Searcher
from retrieval.search.scene import MOST_ATTEMPTS
from retrieval.search.scored import score_of
from retrieval.search.sources import ByAppearance, ask

NEIGHBOURS = 6  # verified for each picture; a larger group is joined up through its members
MIRRORED = 2  # ... and for its mirror image,
FLIPPED = 1.15  # ... where that looks this much likelier
LOOKALIKES = 4  # nearest miniatures
FARTHEST_MINIATURE = 0.45  # distance between their vectors
SURE_AGREEMENT, SURE_CELLS = 0.8, 10  # from which pixels alone make an edit
LINK_SUPPORT = 11.0  # higher than a hit needs, since one false link joins two whole groups


@dataclass(slots=True)
class Findings:
    picture: int
    links: dict[int, Link] = field(default_factory=dict)  # by the other picture
    twins: set[int] = field(default_factory=set)

    @property
    def kin(self) -> set[int]:
        return self.twins | {other for other, link in self.links.items() if link.kind == "edit"}

    def pair(self, other: int) -> Pair:
        return min(self.picture, other), max(self.picture, other)


class Miniatures:
    """Those of a whole collection. They find the same frame even where it has no contours."""

    def __init__(self, rows: list[tuple[int, bytes]]) -> None:
        self._pictures = np.array([picture for picture, _ in rows], np.int64)
        pixels = np.frombuffer(b"".join(data for _, data in rows), np.uint8)
        self._vectors = miniature_vectors(pixels.reshape(-1, MINIATURE_SIDE, MINIATURE_SIDE))
        self._powers = np.square(self._vectors).sum(axis=1)

    def nearest(self, plate: Plate, barred: Longs) -> list[tuple[int, int]]:
        """Pictures, each with the symmetry that takes the plate to it."""
        probes = miniature_vectors(turned_miniatures(miniature(plate)))
        gaps = self._powers - 2 * probes @ self._vectors.T + np.square(probes[0]).sum()
        gaps[1:] += 1e-3  # a symmetric picture is most likely as it was
        least = gaps.min(axis=0)
        near = np.flatnonzero(least < FARTHEST_MINIATURE**2)
        near = near[~np.isin(self._pictures[near], barred)]
        near = near[best_first(-least[near], LOOKALIKES)]
        return list(
            zip(self._pictures[near].tolist(), gaps[:, near].argmin(axis=0).tolist(), strict=True)
        )


@dataclass(frozen=True, slots=True)
class Neighbourhood:
    searcher: Searcher
    miniatures: Miniatures

    def explore(self, picture: int, graph: SceneGraph, barred: Longs) -> Findings:
        """`barred` are the picture and any others that are already known to be its kin."""
        found = Findings(picture)
        query = PhotoQuery.from_graph(graph, self._plate(picture, graph))
        searcher = self.searcher.without(barred) if len(barred) > 1 else self.searcher
        if query.plate:
            lookalikes = dict(self.miniatures.nearest(query.plate, barred))
            for other, theirs in searcher.graphs(list(lookalikes)):
                self._compare_frames(found, query, other, theirs, lookalikes[other])
        for _ in range(MOST_ATTEMPTS):
            if not (overlays := self._match_nearest(found, query, searcher)):
                break
            query = query.without(np.concatenate(overlays))
        return found

    def _plate(self, picture: int, graph: SceneGraph) -> Plate | None:
        return plate_of(self.searcher.thumbnail(picture), graph.size)

    def _compare_frames(
        self, found: Findings, query: PhotoQuery, other: int, graph: SceneGraph, symmetry: int
    ) -> None:
        if not query.plate or not (plate := self._plate(other, graph)):
            return
        upright = frame_map(0, query.graph.size, graph.size)
        if is_same_frame(query.graph, graph, upright) and look_alike(query.plate, plate):
            found.twins.add(other)
        seen = register(query.plate, plate, frame_map(symmetry, query.graph.size, graph.size))
        if found_share(seen.in_place) >= SURE_AGREEMENT and len(seen.in_place) >= SURE_CELLS:
            self._relate(found, query, other, graph, plate, seen, float(np.median(seen.in_place)))

    def _match_nearest(
        self, found: Findings, query: PhotoQuery, searcher: Searcher
    ) -> list[Floats]:
        """Returns the overlays that it met."""
        residuals = np.concatenate([side.residuals for side in query.sides])
        looks = ByAppearance(residuals, query.view_weights, 8 * NEIGHBOURS)
        itself = np.array([found.picture])
        straight, mirrored = (ranking.without(itself) for ranking in ask(searcher, Inline(), looks))
        plain = dict(zip(straight.pictures.tolist(), straight.scores, strict=True))
        sides = dict.fromkeys(straight.best(NEIGHBOURS), query.sides[:1])
        for other, score in zip(mirrored.best(MIRRORED), mirrored.scores, strict=False):
            if score > FLIPPED * plain[other]:
                sides[other] = query.sides
        overlays = []
        for other, graph in searcher.graphs([other for other in sides if other not in found.links]):
            plate = cache(partial(self._plate, other, graph))
            verdict = verify(query, sides[other], graph, plate)
            if verdict.overlay is not None:
                overlays.append(verdict.overlay)
            elif verdict.verified and verdict.support >= LINK_SUPPORT and (find := verdict.find()):
                self._link_match(
                    found, query, other, graph, plate, find, score_of(verdict.evidence)
                )
        return overlays

    def _link_match(
        self,
        found: Findings,
        query: PhotoQuery,
        other: int,
        graph: SceneGraph,
        plate: Callable[[], Plate | None],
        find: Find,
        score: float,
    ) -> None:
        ours, theirs = shown_shares(query.graph, graph, find.transform)
        if max(ours, theirs) > INSET and query.plate and (pixels := plate()):
            self._relate(
                found,
                query,
                other,
                graph,
                pixels,
                register(query.plate, pixels, find.transform),
                score,
                find.transform,
            )
        else:
            found.links[other] = Link(*found.pair(other), "scene", round(score, 4))

    def _relate(
        self,
        found: Findings,
        query: PhotoQuery,
        other: int,
        graph: SceneGraph,
        plate: Plate,
        seen: Registration,
        score: float,
        matched: Floats | None = None,
    ) -> None:
        """`matched` is the transform that the graphs agreed on, if they did."""
        edit = query.plate is not None and is_edit(query.plate, query.graph, graph, seen)
        transform = seen.transform if edit or matched is None else matched
        if not edit and matched is None:
            return
        if edit and is_same_frame(query.graph, graph, transform):
            found.twins.add(other)
        ours, theirs = shown_shares(query.graph, graph, transform)
        bond: Bond = "plain"
        if min(ours, theirs) < INSET < max(ours, theirs):
            inner, outer, part = (
                (found.picture, plate, transformed(corners(query.graph.frame), transform))
                if ours > theirs
                else (other, query.plate, transformed(corners(graph.frame), inverse(transform)))
            )
            if (outer and has_seam(outer, part)) if edit else min(ours, theirs) < DISTANT:
                bond = "a in b" if inner == found.pair(other)[0] else "b in a"
        found.links[other] = Link(
            *found.pair(other), "edit" if edit else "scene", round(score, 4), bond
        )
