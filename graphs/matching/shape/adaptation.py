"""A drawing, bent toward the things that it was found on.

People draw a mug too square and a giraffe too stout. Its best finds show what was meant.
"""

import numpy as np

from graphs.arrays import Floats
from graphs.geometry import chained, inverse, squared_gaps, transformed
from graphs.matching.shape.edge_table import Contours
from graphs.matching.shape.match import ShapeQuery
from graphs.matching.shape.placements import Placements, distinct
from graphs.sketch.outline import make_outline

EXAMPLES = 12
RELUCTANCE = 1.0  # examples' worth of staying as it was drawn
BEND_RADIUS = 0.05  # of the size: how far one point's displacement drags the strokes
OWN_SHARE = 0.3  # of a placement's log-odds that is the drawing's own


class Adapted:
    """Searches with the bent drawing, and reports how the drawing itself lies on its finds."""

    def __init__(self, query: ShapeQuery, examples: list[Placements]) -> None:
        """Bend the query's drawing toward `examples`, each of which holds one placement."""
        outline, self._drawn = query.outline, query
        shifts, votes = (
            np.zeros_like(outline.points),
            np.full(len(outline.points), RELUCTANCE, np.float32),
        )
        forms = [RELUCTANCE * np.eye(2, dtype=np.float32)]
        for placed in examples:
            pose, matched = placed.transforms[0], placed.segment[0] >= 0
            shifts += matched[:, None] * (
                transformed(placed.targets[0], inverse(pose)) - outline.points
            )
            votes += matched
            forms.append(_form(pose))
        form = _form(np.sum(forms, axis=0))

        def bent(stroke: Floats) -> Floats:
            drag = np.exp(squared_gaps(stroke, outline.points) / (-2 * BEND_RADIUS**2))
            moved = stroke + drag @ shifts / (drag @ votes + 1e-6)[:, None]
            return np.asarray(outline.size * moved @ form.T, np.float32)

        shape = make_outline(list(map(bent, outline.strokes))) or outline
        self.query = query.with_outline(shape)
        onto = np.column_stack([outline.size * form, -shape.centre]) / shape.size
        self._onto = onto.astype(np.float32)  # from the drawing's plane to the bent one's

    def as_drawn(self, poses: dict[int, Floats]) -> dict[int, Floats]:
        """The drawing's poses, from the bent one's."""
        stacked = np.array([*poses.values()], np.float32).reshape(-1, 2, 3)
        return dict(zip(poses, chained(self._onto, stacked), strict=True))

    def place(self, picture: Contours, voted: Floats | None) -> Placements | None:
        """Place the bent drawing as `ShapeQuery.place` does, and try the original's whole poses."""
        voted = None if voted is None else chained(inverse(self._onto), voted)
        if not (placed := self.query.place(picture, voted)):
            return None
        own = self._drawn.at(picture, chained(self._onto, placed.transforms))
        odds = OWN_SHARE * own.odds[2:] + (1 - OWN_SHARE) * placed.odds
        own.odds[2:], own.boxes[2:] = odds, placed.boxes
        return distinct(own)


def _form(pose: Floats) -> Floats:
    """(2, 2): a pose's stretch and shear, without its size, its hand and its turn."""
    _, sides, axes = np.linalg.svd(pose[:, :2])
    return np.asarray(axes.T * sides @ axes / np.sqrt(sides.prod() + 1e-9), np.float32)
