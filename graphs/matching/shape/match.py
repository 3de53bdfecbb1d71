"""Finding an outline in one scene graph: poses, alignment, evidence, and distinct boxes."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from graphs.arrays import Floats, Ints, best_first
from graphs.find import Find
from graphs.geometry import box_areas, intersection
from graphs.matching.shape.alignment import (
    Alignments,
    align,
    best_with_small,
    sizes_of,
    warp_kernel,
)
from graphs.matching.shape.chamfer import find_poses, make_templates
from graphs.matching.shape.edge_table import edge_table
from graphs.matching.shape.evidence import Measure, drawing_support, gather_evidence
from graphs.scene import SceneGraph
from graphs.sketch.outline import SPACING, Outline

WEIGHTS_FILE = Path(__file__).with_name("evidence_weights.json")
POSES = 14  # aligned in each picture at first: more finds more, in proportionally more time
MORE_POSES = 32  # ... and further, in a picture that shows the outline
JUDGED = 7  # of the first poses, the best fits that are refined and judged
SCANNED_POSES = 120  # poses from which those are chosen
SMALL = 0.25  # of the picture's long side: poses under this have places of their own
MOST_FINDS = 12  # in one picture
BOX_MARGIN = 0.06  # of each side: the matched contour is often the inner of two
PROMISING = -1.5  # log-odds from which a picture may show the outline again, and smaller
RIVAL_COVER, RIVAL_OVERLAP = 0.5, 0.1  # of the smaller box, and IoU, past which two are one find
VOTING_OVERLAP = 0.4  # IoU past which a pose has a say in a better one's box
WEAKEST_FURTHER_FIND = -5.5  # log-odds below which only a picture's best find is kept


@cache
def evidence_weights() -> tuple[Floats, float]:
    """A weight for each `Measure`, and the bias, from `benchmarks/fit_evidence.py`."""
    weights = json.loads(WEIGHTS_FILE.read_text())
    return np.array([weights[measure.name.lower()] for measure in Measure], np.float32), weights[
        "bias"
    ]


@dataclass(frozen=True, slots=True)
class Placements:
    """Poses of the outline in one picture, each aligned and judged."""

    transforms: Floats  # (n, 2, 3): affine maps from the outline
    targets: Floats  # (n, points, 2): the contour point that each outline point chose
    segment: Ints  # (n, points): the segment that it chose, or -1
    support: Floats  # (n, points): after relaxation
    evidence: Floats  # (n, len(Measure))
    odds: Floats  # (n,): log-odds that the outline is there, from its shape alone
    boxes: Floats  # (n, 4)

    def __len__(self) -> int:
        return len(self.odds)

    def __getitem__(self, which: list[int]) -> Self:
        rows = np.array(which)
        return type(self)(*(getattr(self, name).take(rows, axis=0) for name in self.__slots__))

    def __add__(self, other: Self) -> Self:
        pairs = ((getattr(self, name), getattr(other, name)) for name in self.__slots__)
        return type(self)(*map(np.concatenate, pairs))


class ShapeQuery:
    """An outline, prepared once for matching against many scene graphs."""

    def __init__(self, outline: Outline, mirror: bool = True, any_rotation: bool = False) -> None:
        self.outline, self.mirror, self.any_rotation = outline, mirror, any_rotation
        self.templates = make_templates(outline, mirror, any_rotation)
        self._drag = warp_kernel(outline)

    def try_poses(self, graph: SceneGraph, voted: Floats | None = None) -> Iterator[Placements]:
        """First the scan's best poses with the one that the index voted for; then its next best."""
        if not len(graph.segments):
            return
        edges, first = edge_table(graph.segments), POSES * (1 + self.any_rotation)
        poses = find_poses(self.templates, edges, graph.size, SCANNED_POSES)
        if voted is not None:
            poses = np.concatenate([voted[None], poses])
        first_judged = JUDGED if self.mirror else 2 * JUDGED  # with the time that the scan saved
        small = SMALL * max(graph.size) / self.templates.long_side
        for count, judged in ((first, first_judged), (MORE_POSES, 2 * JUDGED)):
            chosen = best_with_small(-np.arange(len(poses)), sizes_of(poses) < small, count)
            if len(chosen):
                found = align(self.outline, self._drag, edges, poses[chosen], judged, small)
                yield self._judged(graph, edges, found)
            poses = np.delete(poses, chosen, axis=0)

    def glance(self, graph: SceneGraph, pose: Floats) -> float:
        """How well the outline fits at one pose."""
        return float(
            align(self.outline, self._drag, edge_table(graph.segments), pose[None], 1, 0).fits(1)[0]
        )

    def _judged(self, graph: SceneGraph, edges: Floats, found: Alignments) -> Placements:
        support, boxes = drawing_support(self.outline, edges, found), found.boxes
        evidence = gather_evidence(self.outline, edges, graph.size, found, boxes, support)
        margin = np.float32(BOX_MARGIN) * (boxes[:, 2:] - boxes[:, :2])
        boxes = intersection(boxes + np.hstack([-margin, margin]), graph.frame)
        weights, bias = evidence_weights()
        odds = evidence @ weights + bias
        return Placements(
            found.transforms, found.targets, found.segment, support, evidence, odds, boxes
        )

    def place(self, graph: SceneGraph, voted: Floats | None = None) -> Placements | None:
        """The distinct places, best first. None where there is not a pose to try."""
        rounds = self.try_poses(graph, voted)
        tried = next(rounds, None)
        if tried and tried.odds.max() >= PROMISING:
            tried = sum(rounds, tried)
        return _distinct(tried) if tried else None

    def describe(
        self, graph: SceneGraph, placed: Placements, i: int, score: float, verified: bool
    ) -> Find:
        """The matches that relaxation bore out, with the transform from the query's pixels."""
        outline, pose, matched = self.outline, placed.transforms[i], placed.support[i] > 0
        matched = matched if matched.any() else placed.segment[i] >= 0
        source = outline.points[matched] * np.float32(outline.size) + outline.centre
        linear = pose[:, :2] / np.float32(outline.size)
        transform = np.column_stack([linear, pose[:, 2] - linear @ outline.centre])
        pairs = np.stack([source, placed.targets[i, matched]], axis=1)
        spacing = sizes_of(pose[None])[0] * outline.table[0, SPACING]
        contours = _covered(graph.segments.ends, placed.segment[i, matched], pairs[:, 1], spacing)
        return Find(
            score, verified, placed.boxes[i], transform, pairs, contours, float(matched.mean())
        )


def _covered(ends: Floats, segment: Ints, points: Floats, spacing: float) -> Floats:
    """The part of each matched segment that its points lie on; a long edge may run far beyond."""
    segments, member = np.unique(segment, return_inverse=True)
    start, vector = ends[segments, 0], ends[segments, 1] - ends[segments, 0]
    length = np.maximum(np.linalg.norm(vector, axis=1), 1e-6)
    along = ((points - start[member]) * vector[member]).sum(axis=1) / length[member]
    span = np.tile([np.inf, -np.inf], (len(segments), 1))
    np.minimum.at(span[:, 0], member, along - spacing)
    np.maximum.at(span[:, 1], member, along + spacing)
    shares = (span / length[:, None]).clip(0, 1).astype(np.float32)
    covered: Floats = start[:, None] + shares[..., None] * vector[:, None]
    return covered


def _distinct(tried: Placements) -> Placements:
    """Drop poses that a better one mostly covers, and let them vote on its box."""
    odds, boxes, areas = tried.odds, tried.boxes, box_areas(tried.boxes)
    common = box_areas(intersection(boxes[:, None], boxes))
    overlap = common / (areas[:, None] + areas - common + 1)
    covered = common > RIVAL_COVER * np.minimum(areas[:, None], areas)
    rivals = (covered & (overlap > RIVAL_OVERLAP)).tolist()
    votes = np.exp(np.minimum(odds - odds[:, None], 0)) * (overlap > VOTING_OVERLAP)
    votes = votes + np.eye(len(odds)) * 1e-6
    voted = (votes @ boxes / votes.sum(axis=1, keepdims=True)).astype(np.float32)
    kept: list[int] = []
    for pose in best_first(odds, len(odds)).tolist():
        if len(kept) == MOST_FINDS or (kept and odds[pose] < WEAKEST_FURTHER_FIND):
            break
        if not any(rivals[pose][better] for better in kept):
            kept.append(pose)
    return replace(tried, boxes=voted)[kept]
