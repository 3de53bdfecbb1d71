"""A drawing of a whole picture, or of its one subject: the two poses that need no search."""

from dataclasses import dataclass

import numpy as np

from graphs.arrays import Floats
from graphs.contours.layout import Lines
from graphs.geometry import chained, inverse, onto_unit_square
from graphs.matching.shape.edge_table import Contours
from graphs.sketch.outline import Outline

MIRROR_HANDICAP = 0.02  # of a cosine


@dataclass(frozen=True, slots=True)
class Wholes:
    """Of one picture, by FRAME and SUBJECT."""

    poses: Floats  # (2, 2, 3)
    likeness: Floats  # (2, 2): the cosines of the plain layouts, and of the sharp


class Views:
    """The parts of a drawing's sheet that may stand for a picture's frame, or for its subject."""

    def __init__(self, outline: Outline, sheet: Floats | None, mirror: bool) -> None:
        """`sheet` is a box in the query's working pixels."""
        lines = Lines.of_strokes(outline.strokes)
        frames = [np.concatenate([-outline.window, outline.window]) / 2]
        if sheet is not None:
            frames.append((sheet - np.tile(outline.centre, 2)) / np.float32(outline.size))
        orders = [[0, 1, 2, 3], [2, 1, 0, 3]][: 1 + mirror]
        boxes = [
            [box[order] for order in orders for box in kind] for kind in (frames, [lines.subject()])
        ]
        self.maps = [np.array(list(map(onto_unit_square, kind))) for kind in boxes]
        self.layouts = list(map(lines.layouts, self.maps))

    def wholes(self, picture: Contours) -> Wholes:
        poses, likeness = [], []
        for maps, ours, theirs, layout in zip(
            self.maps, self.layouts, *picture.wholes, strict=True
        ):
            cosines = np.einsum("ikj,kj->ik", ours, layout)
            best = (cosines.sum(axis=1) - 2 * MIRROR_HANDICAP * (maps[:, 0, 0] < 0)).argmax()
            poses.append(chained(maps[best], inverse(theirs)))
            likeness.append(cosines[best])
        return Wholes(np.array(poses), np.array(likeness))
