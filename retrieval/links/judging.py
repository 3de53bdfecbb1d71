"""Matching one stored picture against its nearest: which are its edits, and which show its scene.

This needs no collection, so that worker processes can do it.
"""

import json
from dataclasses import dataclass, field
from functools import cached_property
from math import inf

import numpy as np

from graphs.arrays import Floats
from graphs.extract import extract
from graphs.geometry import corners, inverse, transformed
from graphs.matching.photo.match import match_thinned
from graphs.matching.photo.query import PhotoQuery, Side
from graphs.matching.photo.registration import found_share, register
from graphs.matching.photo.relation import (
    DISTANT,
    INSET,
    frame_map,
    has_seam,
    is_edit,
    is_same_frame,
    look_alike,
    shown_shares,
)
from graphs.matching.photo.verification import verify
from graphs.packing import pack, unpack
from graphs.plate import Plate
from graphs.scene import SceneGraph
from graphs.working import between_originals
from index.decoding.jpeg import plate_of, thumbnail_of
from index.kinds import Kind
from index.store.links import Bond, Link, Pair
from retrieval.links.ties import stored_score

SURE_AGREEMENT, SURE_CELLS = 0.8, 10  # from these up, the pixels alone prove an edit
LINK_ODDS = 2.0  # higher than a hit needs, since one false link joins two whole groups
SURE_OF_FRAMES = 30.0  # evidence that links two frames though a stamp lowers those odds
NO_MASK = np.zeros((0, 2), np.float32)
NEARLY_WHOLE = 0.72  # least share shown to test for an edit; aligning the pixels may raise it
LEAST_STEADY = 0.45  # ... and least share of the detail that is in place
HOPEFUL = 0.8  # support of a thinned query, under which next to no pair is linked in full
THINNED_GAIN = 1.5  # evidence that support gives in full, for each unit when thinned


@dataclass(frozen=True)
class PackedPicture:
    """A picture's packed graph and thumbnail, in a form that can be sent to a worker process."""

    picture: int
    size: tuple[int, int]  # of the original
    packed: bytes
    thumbnail: bytes | None
    is_frame: bool = False

    @cached_property
    def graph(self) -> SceneGraph:
        return unpack(self.packed)

    @cached_property
    def plate(self) -> Plate | None:
        return plate_of(self.thumbnail, self.graph.size)


@dataclass(frozen=True, slots=True)
class MatchTask:
    ours: PackedPicture
    masked: Floats  # (n, 2): points on overlays, which the matching ignores
    lookalikes: list[tuple[PackedPicture, int]]  # each with the symmetry that takes ours to it
    nearest: list[tuple[PackedPicture, bool]]  # each with whether the mirror image is tried too
    enough: float = inf  # scene links, after which the rest of those are only leads


@dataclass(slots=True)
class MatchResult:
    picture: int
    links: dict[int, Link] = field(default_factory=dict)  # by the other picture
    twins: set[int] = field(default_factory=set)
    leads: dict[int, float] = field(default_factory=dict)
    overlays: list[Floats] = field(default_factory=list)

    @property
    def versions(self) -> set[int]:
        return self.twins | {other for other, link in self.links.items() if link.kind == "edit"}

    def pair(self, other: int) -> Pair:
        return min(self.picture, other), max(self.picture, other)


def query_of(
    graph: SceneGraph, plate: Plate | None, masked: Floats, mirror: bool = True
) -> PhotoQuery:
    query = PhotoQuery.from_graph(graph, plate, mirror)
    return query.without(masked) if len(masked) else query


def match_batch(tasks: list[MatchTask]) -> list[MatchResult]:
    return [_PairMatcher(task).result() for task in tasks]


class _PairMatcher:
    def __init__(self, task: MatchTask) -> None:
        self._task, self._ours, self._found = task, task.ours, MatchResult(task.ours.picture)

    def result(self) -> MatchResult:
        task, ours, found = self._task, self._ours, self._found
        for other, symmetry in task.lookalikes:
            self._compare_frames(other, symmetry)
        if nearest := [pair for pair in task.nearest if pair[0].picture not in found.links]:
            query = query_of(ours.graph, ours.plate, task.masked, any(both for _, both in nearest))
            for other, mirrored in nearest:
                self._try(query, query.sides[: 1 + mirrored], other)
        return found

    def _try(self, query: PhotoQuery, sides: list[Side], other: PackedPicture) -> None:
        """Only a side whose thinned match has some support is matched in full."""
        seen = [match_thinned(query, side, other.graph) for side in sides]
        hopeful = [side for side, one in zip(sides, seen, strict=True) if one.support > HOPEFUL]
        scenes = sum(link.kind == "scene" for link in self._found.links.values())
        if hopeful and scenes < self._task.enough:
            self._match(query, hopeful, other)
        else:
            likeness = seen[0].likeness
            self._lead(other, likeness + THINNED_GAIN * (seen[0].evidence - likeness))

    def _compare_frames(self, other: PackedPicture, symmetry: int) -> None:
        ours = self._ours
        if not ours.plate or not other.plate:
            return
        sizes = ours.graph.size, other.graph.size
        if is_same_frame(ours.graph, other.graph, frame_map(0, *sizes)) and look_alike(
            ours.plate, other.plate
        ):
            self._found.twins.add(other.picture)
        seen = register(ours.plate, other.plate, frame_map(symmetry, *sizes))
        sure = found_share(seen.in_place) >= SURE_AGREEMENT and len(seen.in_place) >= SURE_CELLS
        if sure and is_edit(ours.plate, ours.graph, other.graph, seen):
            self._link(other, "edit", float(np.median(seen.in_place)), seen.transform)

    def _match(self, query: PhotoQuery, sides: list[Side], other: PackedPicture) -> None:
        ours, verdict = self._ours, verify(query, sides, other.graph, lambda: other.plate)
        is_stamped = ours.is_frame and other.is_frame and verdict.evidence >= SURE_OF_FRAMES
        if verdict.overlay is not None:
            self._found.overlays.append(verdict.overlay)
        elif (verdict.odds >= LINK_ODDS or is_stamped) and (find := verdict.find()):
            score = stored_score(verdict.evidence)
            whole = max(shown_shares(ours.graph, other.graph, find.transform)) > NEARLY_WHOLE
            steady = whole and verdict.detail and verdict.detail.steadiness >= LEAST_STEADY
            if steady and ours.plate and other.plate:
                seen = register(ours.plate, other.plate, find.transform)
                if is_edit(ours.plate, ours.graph, other.graph, seen):
                    self._link(other, "edit", score, seen.transform)
                    return
            self._link(other, "scene", score, find.transform)
        else:
            self._lead(other, verdict.evidence)

    def _lead(self, other: PackedPicture, evidence: float) -> None:
        self._found.leads[other.picture] = round(stored_score(evidence), 4)

    def _link(self, other: PackedPicture, kind: Kind, score: float, transform: Floats) -> None:
        """Record a link to `other`. `transform` maps our working pixels to the other's."""
        ends = [self._ours, other]
        if kind == "edit" and is_same_frame(self._ours.graph, other.graph, transform):
            self._found.twins.add(other.picture)
        if other.picture < self._ours.picture:
            ends, transform = ends[::-1], inverse(transform)
        a, b = ends
        shares = shown_shares(a.graph, b.graph, transform)
        bond: Bond = "plain"
        if _is_inset(a, b, transform, shares, kind):
            bond = "a in b"
        elif _is_inset(b, a, inverse(transform), shares[::-1], kind):
            bond = "b in a"
        rows = between_originals(transform, a.size, b.size).astype(float).round(5).tolist()
        text, shown = (
            json.dumps(rows, separators=(",", ":")),
            [round(min(share, 1), 3) for share in shares],
        )
        link = Link(a.picture, b.picture, kind, round(min(score, 1), 4), bond, text, *shown)
        self._found.links[other.picture] = link


def _is_inset(
    inner: PackedPicture,
    outer: PackedPicture,
    transform: Floats,
    shares: tuple[float, float],
    kind: Kind,
) -> bool:
    """Whether `inner` is a small part of `outer` and not a crop of it, as in a collage."""
    if not shares[1] < INSET < shares[0]:
        return False
    if kind != "edit":
        return shares[1] < DISTANT
    return bool(
        outer.plate and has_seam(outer.plate, transformed(corners(inner.graph.frame), transform))
    )


def warm_up() -> None:
    """Load the compiled code, by matching a random picture with itself."""
    blocks = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)
    rgb = blocks.repeat(32, axis=0).repeat(32, axis=1)
    one = PackedPicture(1, rgb.shape[1::-1], pack(extract(rgb)), thumbnail_of(rgb))
    match_batch([MatchTask(one, NO_MASK, [], [(one, True)])])
