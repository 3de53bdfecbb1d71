"""Finding an outline in one scene graph: poses, alignment, evidence, and distinct boxes."""

from collections.abc import Iterator

import numpy as np

from graphs.arrays import Floats, Ints
from graphs.compiled import kernel
from graphs.contours.layout import PLAIN, SHARP, SUBJECT, cosines
from graphs.find import Find
from graphs.matching.shape.alignment import Alignments, align, best_with_small, size_of, warp_kernel
from graphs.matching.shape.chamfer import find_poses, make_templates
from graphs.matching.shape.edge_table import Contours
from graphs.matching.shape.evidence import Measure, drawing_support, gather_evidence
from graphs.matching.shape.placements import Placements, distinct
from graphs.matching.shape.wholes import Windows
from graphs.perceptron import Perceptron, fitted
from graphs.scene import SceneGraph
from graphs.sketch.outline import SPACING, Outline

POSES = 14  # aligned in each picture at first: more finds more, in proportionally more time
MORE_POSES = 32  # ... and further, in a picture that shows the outline
JUDGED = 7  # of the first poses, the best fits that are refined and judged
SCANNED_POSES = 120  # poses from which those are chosen
SMALL = 0.25  # of the picture's long side: poses under this have places of their own
PROMISING = -1.5  # log-odds from which a picture may show the outline again, and smaller
ALL_OWNED = 0.85  # ... unless that find leaves hardly a boundary over

_RANKS = -np.arange(SCANNED_POSES + 1, dtype=np.float32)


class ShapeQuery:
    """An outline, prepared once for matching against many scene graphs."""

    def __init__(
        self,
        outline: Outline,
        mirror: bool = True,
        any_rotation: bool = False,
        sheet: Floats | None = None,
        score: Perceptron | None = None,
    ) -> None:
        """Prepare an outline. `sheet` is the box of what it was drawn on, in working pixels.

        `score` judges a pose, in place of the shipped perceptron.
        """
        self._score = score or fitted("evidence")
        self.outline, self.mirror, self.any_rotation = outline, mirror, any_rotation
        self.templates = make_templates(outline, mirror, any_rotation)
        self.wholes = Windows(outline, sheet, mirror)
        self._drag = warp_kernel(outline)
        self._layout = self.wholes.layouts[SUBJECT][0]

    def with_outline(self, outline: Outline) -> ShapeQuery:
        return ShapeQuery(outline, self.mirror, self.any_rotation, score=self._score)

    def try_poses(self, picture: Contours, voted: Floats | None = None) -> Iterator[Placements]:
        """Yield the judged poses in two rounds.

        The first has the two whole poses, the voted pose and the scan's best. The second has more
        of the scan's.
        """
        graph, edges, first = picture.graph, picture.edges, POSES * (1 + self.any_rotation)
        if not len(graph.segments):
            return
        poses = find_poses(self.templates, edges, graph.size, SCANNED_POSES)
        if voted is not None:
            poses = np.concatenate([voted[None], poses])
        first_judged = JUDGED if self.mirror else 2 * JUDGED  # with the time that the scan saved
        small = SMALL * max(graph.size) / self.templates.long_side
        wholes = self.wholes.laid_on(picture)
        for count, judged, sure in ((first, first_judged, 2), (MORE_POSES, 2 * JUDGED, 0)):
            chosen = best_with_small(_RANKS[: len(poses)], poses, small, count)
            if len(tried := np.concatenate([wholes.poses[:sure], poses.take(chosen, axis=0)])):
                found = align(self.outline, self._drag, edges, tried, judged, small, sure)
                yield self._judged(picture, found, wholes.likeness[:sure])
            poses = np.delete(poses, chosen, axis=0)

    def odds_at(self, picture: Contours, pose: Floats) -> float:
        """The log-odds at one pose."""
        found = align(self.outline, self._drag, picture.edges, pose[None], 0, 0.0, 1)
        return float(self._judged(picture, found, np.zeros((0, 2), np.float32)).odds[0])

    def at(self, picture: Contours, poses: Floats) -> Placements:
        """Placements at the two whole poses, then at `poses`. The picture must have a segment."""
        wholes = self.wholes.laid_on(picture)
        tried = np.concatenate([wholes.poses, poses])
        found = align(self.outline, self._drag, picture.edges, tried, 0, 0.0, len(tried))
        return self._judged(picture, found, wholes.likeness)

    def windows(self, poses: Floats) -> Floats:
        """(n, 2, 3): maps onto the unit square from where each pose puts the drawing."""
        return _undone_then(poses, self.wholes.maps[SUBJECT][0])

    def _judged(self, picture: Contours, found: Alignments, wholes: Floats) -> Placements:
        """Score alignments. `wholes` has the layout cosines of the whole poses, which lead."""
        outline, edges = self.outline, picture.edges
        support = drawing_support(outline, edges, found)
        evidence, boxes = gather_evidence(outline, edges, picture.graph.size, found, support)
        layouts = picture.lines.layouts(self.windows(found.transforms))
        _compare_layouts(layouts, self._layout, wholes, evidence)
        odds = self._score(evidence)
        return Placements(
            found.transforms,
            found.targets,
            found.segment,
            support,
            evidence,
            odds,
            odds.copy(),
            boxes,
        )

    def place(self, picture: Contours, voted: Floats | None = None) -> Placements | None:
        """The outline's distinct places in a picture, best first. None if no pose can be tried."""
        rounds = self.try_poses(picture, voted)
        tried = next(rounds, None)
        if not tried:
            return None
        best = tried.odds.argmax()
        if tried.odds[best] >= PROMISING and tried.evidence[best, Measure.OWNED] < ALL_OWNED:
            tried = sum(rounds, tried)
        return distinct(tried)

    def describe(
        self, graph: SceneGraph, placed: Placements, i: int, score: float, verified: bool
    ) -> Find:
        """Placement `i` as a find: matches that relaxation kept, and the map from query pixels."""
        outline, pose, matched = self.outline, placed.transforms[i], placed.support[i] > 0
        matched = matched if matched.any() else placed.segment[i] >= 0
        source = outline.points[matched] * np.float32(outline.size) + outline.centre
        linear = pose[:, :2] / np.float32(outline.size)
        transform = np.column_stack([linear, pose[:, 2] - linear @ outline.centre])
        pairs = np.stack([source, placed.targets[i, matched]], axis=1)
        spacing = size_of(pose) * outline.table[0, SPACING]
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


@kernel
def _undone_then(poses: Floats, then: Floats) -> Floats:
    """(n, 2, 3): each pose's inverse, followed by one map."""
    maps = np.empty_like(poses)
    for i in range(len(poses)):
        (a, b, x), (c, d, y) = poses[i]
        determinant = a * d - b * c or 1
        for row in range(2):
            across = (then[row, 0] * d - then[row, 1] * c) / determinant
            down = (then[row, 1] * a - then[row, 0] * b) / determinant
            maps[i, row, 0], maps[i, row, 1] = across, down
            maps[i, row, 2] = then[row, 2] - across * x - down * y
    return maps


@kernel
def _compare_layouts(layouts: Floats, ours: Floats, wholes: Floats, evidence: Floats) -> None:
    for pose, row in enumerate(evidence):
        row[Measure.PLAIN_LAYOUT], row[Measure.SHARP_LAYOUT] = cosines(layouts[pose], ours)
        if pose < len(wholes):
            first = Measure.AS_SUBJECT.value if pose else Measure.AS_FRAME.value
            row[first], row[first + 1], row[first + 2] = 1, wholes[pose, PLAIN], wholes[pose, SHARP]
