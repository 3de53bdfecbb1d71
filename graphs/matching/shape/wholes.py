"""A drawing of a whole picture, or of its one subject: the two poses that need no search."""

from dataclasses import dataclass

import numpy as np

from graphs.arrays import Floats
from graphs.compiled import kernel
from graphs.contours.layout import PLAIN, SHARP, Lines, cosines
from graphs.geometry import onto_unit_square
from graphs.matching.shape.edge_table import Contours
from graphs.sketch.outline import Outline

MIRROR_HANDICAP = 0.02  # of a cosine


@dataclass(frozen=True, slots=True)
class Wholes:
    """The poses that lay a drawing on one picture's FRAME and on its SUBJECT."""

    poses: Floats  # (2, 2, 3)
    likeness: Floats  # (2, 2): the cosines of the plain layouts, and of the sharp


class Windows:
    """The parts of a drawing's sheet that may stand for a picture's frame, or for its subject."""

    def __init__(self, outline: Outline, sheet: Floats | None, mirror: bool) -> None:
        """Compute each window's layout. `sheet` is a box in the query's working pixels."""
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

    def laid_on(self, picture: Contours) -> Wholes:
        found = Wholes(np.empty((2, 2, 3), np.float32), np.empty((2, 2), np.float32))
        _lay_on(tuple(self.maps), tuple(self.layouts), *picture.wholes, found.poses, found.likeness)
        return found


@kernel
def _lay_on(
    maps: tuple[Floats, ...], layouts: tuple[Floats, ...], their_maps: Floats, theirs: Floats,
    poses: Floats, likeness: Floats,
) -> None:  # fmt: skip
    """Fill in the pose and cosines of the best window for the frame, and for the subject.

    No map here turns or shears.
    """
    for kind in range(2):
        best, top, onto = 0, -9.0, their_maps[kind]
        for view in range(len(maps[kind])):
            plain, sharp = cosines(layouts[kind][view], theirs[kind])
            score = plain + sharp - 2 * MIRROR_HANDICAP * (maps[kind][view, 0, 0] < 0)
            if score > top or not view:
                best, top, likeness[kind, PLAIN], likeness[kind, SHARP] = view, score, plain, sharp
        for axis in range(2):
            for column in range(3):
                shift = onto[axis, 2] * (column == 2)
                poses[kind, axis, column] = (maps[kind][best, axis, column] - shift) / onto[
                    axis, axis
                ]
