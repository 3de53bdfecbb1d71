"""Finding an outline in one scene graph: poses, alignment, evidence, and distinct boxes."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from graphs.alignment import Alignments, align, best_with_small, sizes_of, warp_kernel
from graphs.arrays import Floats, Longs, best_first
from graphs.edge_table import edge_table
from graphs.evidence import EVIDENCE, drawing_support, gather_evidence
from graphs.matches import Find
from graphs.outline import Outline
from graphs.polylines import box_areas, intersection
from graphs.poses import find_poses, make_templates
from graphs.scene import SceneGraph

WEIGHTS_FILE = Path(__file__).with_name("evidence_weights.json")
POSES = 14  # aligned in each picture at first: more finds more, in proportionally more time
MORE_POSES = 32  # ... and further, in a picture that shows the outline
JUDGED = 7  # of the first poses, the best fits that are refined and judged
SCANNED = 120  # poses from which those are chosen
SMALL = 0.25  # of the picture's long side: poses under this have places of their own
MOST_FINDS = 12  # in one picture
BOX_MARGIN = 0.06  # of each side: the matched contour is often the inner of two
VERIFIED = 0.0  # log-odds
WEAKEST_FURTHER_FIND = -5.5  # log-odds below which only a picture's best find is kept


@cache
def evidence_weights() -> tuple[Floats, float]:
    """A weight for each of EVIDENCE, and the bias, from `benchmarks/fit_evidence.py`."""
    weights = json.loads(WEIGHTS_FILE.read_text())
    return np.array([weights[name] for name in EVIDENCE], np.float32), weights["bias"]


@dataclass(frozen=True, slots=True)
class Trial:
    """Every pose that was tried in one picture."""

    found: Alignments
    support: Floats  # (poses, points)
    evidence: Floats  # (poses, len(EVIDENCE))
    boxes: Floats  # (poses, 4)


@dataclass(frozen=True, slots=True)
class Sighting:
    """One distinct place where the outline may be."""

    odds: float  # log-odds that it is, from its shape alone
    box: Floats
    trial: Trial
    pose: int

    @property
    def transform(self) -> Floats:
        transform: Floats = self.trial.found.transforms[self.pose]
        return transform


class ShapeQuery:
    """An outline, prepared once for matching against many scene graphs."""

    def __init__(self, outline: Outline, mirror: bool = True, any_rotation: bool = False) -> None:
        self.outline, self.mirror, self.any_rotation = outline, mirror, any_rotation
        self.templates = make_templates(outline, mirror, any_rotation)
        self._drag = warp_kernel(outline)

    def try_poses(self, graph: SceneGraph, voted: Floats | None = None) -> Iterator[Trial]:
        """First the scan's best poses with the one that the index voted for; then its next best."""
        if not len(graph.segments):
            return
        edges, first = edge_table(graph.segments), POSES * (1 + self.any_rotation)
        poses = find_poses(self.templates, edges, graph.size, SCANNED)
        if voted is not None:
            poses = np.concatenate([voted[None], poses])
        first_judged = JUDGED if self.mirror else 2 * JUDGED  # with the time that the scan saved
        small = SMALL * max(graph.size) / self.templates.long_side
        for count, judged in ((first, first_judged), (MORE_POSES, 2 * JUDGED)):
            chosen = best_with_small(-np.arange(len(poses)), sizes_of(poses) < small, count)
            if len(chosen):
                found = align(self.outline, self._drag, edges, poses[chosen], judged, small)
                yield self._trial(graph, edges, found)
            poses = np.delete(poses, chosen, axis=0)

    def glance(self, graph: SceneGraph, pose: Floats) -> float:
        """How well the outline fits at one pose."""
        return float(
            align(self.outline, self._drag, edge_table(graph.segments), pose[None], 1, 0).fits(1)[0]
        )

    def _trial(self, graph: SceneGraph, edges: Floats, found: Alignments) -> Trial:
        support, boxes = drawing_support(self.outline, edges, found), found.boxes
        evidence = gather_evidence(self.outline, edges, graph.size, found, boxes, support)
        margin = np.float32(BOX_MARGIN) * (boxes[:, 2:] - boxes[:, :2])
        boxes = intersection(boxes + np.hstack([-margin, margin]), graph.frame)
        return Trial(found, support, evidence, boxes)

    def sight(self, graph: SceneGraph, voted: Floats | None = None) -> list[Sighting]:
        """The distinct places, best first."""
        trials, sightings = [], []
        for trial in self.try_poses(graph, voted):
            trials.append(trial)
            sightings = _distinct(trials)
            if sightings[0].odds < VERIFIED - 1.5:  # else there may be more, and smaller
                break
        return sightings

    def describe(self, graph: SceneGraph, sighting: Sighting, score: float) -> Find:
        """The matches that relaxation bore out, with the transform from the query's pixels."""
        found, pose, outline = sighting.trial.found, sighting.pose, self.outline
        matched = sighting.trial.support[pose] > 0
        matched = matched if matched.any() else found.segment[pose] >= 0
        source = outline.points[matched] * np.float32(outline.size) + outline.centre
        linear = sighting.transform[:, :2] / np.float32(outline.size)
        transform = np.column_stack([linear, sighting.transform[:, 2] - linear @ outline.centre])
        pairs = np.stack([source, found.targets[pose, matched]], axis=1)
        contours = _covered(
            graph.segments.ends,
            found.segment[pose, matched],
            pairs[:, 1],
            found.sizes[pose] * outline.model[0, 6],
        )
        return Find(score, sighting.odds >= VERIFIED, sighting.box, transform, pairs, contours)


def _covered(ends: Floats, segment: Longs, points: Floats, spacing: float) -> Floats:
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


def _distinct(trials: list[Trial]) -> list[Sighting]:
    """Drop poses that a better one mostly covers, and let them vote on its box."""
    weights, bias = evidence_weights()
    odds = np.concatenate([trial.evidence for trial in trials]) @ weights + bias
    boxes = np.concatenate([trial.boxes for trial in trials])
    areas, origins = (
        box_areas(boxes),
        [(trial, i) for trial in trials for i in range(len(trial.boxes))],
    )
    common = box_areas(intersection(boxes[:, None], boxes))
    overlap = common / (areas[:, None] + areas - common + 1)
    rivals = ((common > 0.5 * np.minimum(areas[:, None], areas)) & (overlap > 0.1)).tolist()
    votes = np.exp(np.minimum(odds - odds[:, None], 0)) * (overlap > 0.4) + np.eye(len(odds)) * 1e-6
    voted = (votes @ boxes / votes.sum(axis=1, keepdims=True)).astype(np.float32)
    kept: list[int] = []
    for pose in best_first(odds, len(odds)).tolist():
        if len(kept) == MOST_FINDS or (kept and odds[pose] < WEAKEST_FURTHER_FIND):
            break
        if not any(rivals[pose][better] for better in kept):
            kept.append(pose)
    return [Sighting(float(odds[pose]), voted[pose], *origins[pose]) for pose in kept]
