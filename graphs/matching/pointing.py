"""From how well each patch fits some words to finds, with boxes that the graph's boundaries give.

Words light up a thing's most telling patches, and some of its surroundings. So every box of whole
patches about a peak is measured, and a small perceptron chooses. `fitting/pointing.py` fits it.
"""

import cv2
import numpy as np

from graphs.arrays import Floats, Longs, best_first, unit_rows
from graphs.contours.boundaries import boundary_probability
from graphs.find import Find
from graphs.geometry import bounds, box_overlap, inside, inverse, is_apart, onto_unit_square
from graphs.perceptron import Perceptron, fitted
from graphs.scene import SceneGraph
from graphs.tokens import Tokens

SMOOTHING = 0.7  # patches
USUAL = 0.3  # the quantile of the patches' fits that counts as none
KINSHIP = 0.15  # of two patches' cosine: less makes only the likest share their fit
SNAP, LEAST_BOUNDARY = 0.4, 0.35  # patches by which a box may grow to boundaries this probable
FEW_SEGMENTS = 4  # fewer outline nothing
CONSIDERED = 150  # best boxes
OTHER_PEAK, MOST_FINDS = 0.85, 5  # share of the best one's height that a further peak must have

_FACING = np.array([[1, 1, 1, 1, 1], [1, 1, 1, 1, -1]], np.float32)[..., None]  # for `_seams`


class Pointer:
    """Some words' fit to the patches of one picture."""

    def __init__(self, packed: bytes, embedding: Floats, graph: SceneGraph) -> None:
        self._graph, tokens = graph, Tokens.unpack([packed])
        self.side = side = round((fit := tokens.fits(embedding)).size ** 0.5)
        fit = fit.reshape(side, side)
        self._usual, top = np.quantile(fit, [USUAL, 0.99]).tolist()
        self._span = max(top - self._usual, 1e-6)
        height = ((fit - self._usual) / self._span).clip(0, 1)
        self.smooth = cv2.GaussianBlur(height, (0, 0), SMOOTHING)
        self.cell = np.array(graph.size, np.float32) / side
        self._boundary = boundary_probability(graph)
        segments, looks = graph.segments, unit_rows(tokens.looks()[0])
        column, row = (segments.midpoints / self.cell).astype(int).clip(0, side - 1).T
        weights = self._boundary**2 / np.maximum(segments.lengths, 1) / self.cell.mean()
        level, upright = (
            np.bincount(row * side + column, weights * run**2, side * side).reshape(side, side)
            for run in segments.vectors.T
        )
        edges = np.sqrt((level + upright) / ((level + upright).max() + 1e-6))
        kin = np.exp((looks @ looks.T - 1) / KINSHIP)
        shared = (kin @ height.ravel() / kin.sum(axis=1)).reshape(side, side)
        alike = (looks @ unit_rows(self.smooth.ravel() ** 4 @ looks)).clip(0).reshape(side, side)
        maps = np.array([height, height**3, shared**2, alike, edges, edges * self.smooth**2])
        sums = maps.cumsum(axis=1, dtype=np.float32).cumsum(axis=2)
        self._sums = np.pad(sums, ((0, 0), (1, 0), (1, 0)))
        looks = looks.reshape(side, side, -1)
        self._seams = (
            _seams(looks, upright, height),
            _seams(looks.swapaxes(0, 1), level.T, height.T),
        )

    def boxes_about(self, peak: int) -> Longs:
        """(n, 4): every box of whole patches that holds this one."""
        y, x = divmod(peak, self.side)
        sides = np.mgrid[: x + 1, : y + 1, x + 1 : self.side + 1, y + 1 : self.side + 1]
        return sides.reshape(4, -1).T

    def measures(self, boxes: Longs) -> Floats:
        """(n, measures): each map in a box, on its rim and past it, and the seams on its sides."""
        grow = np.array([-1, -1, 1, 1])
        (core, cores), (within, areas), (wider, widers) = (
            self._mass((boxes + step * grow).clip(0, self.side)) for step in (-1, 0, 1)
        )
        total, sides = self._sums[:, -1, -1:] + 1e-6, (boxes[:, 2:] - boxes[:, :2]).T
        x0, y0, x1, y1 = boxes.T
        pairs = (self._seams[0], y0, y1, (x0, x1)), (self._seams[1], x0, x1, (y0, y1))
        along = np.array(
            [
                facing * (seams[:, end, line] - seams[:, start, line]) / (end - start)
                for seams, start, end, lines in pairs
                for line, facing in zip(lines, _FACING, strict=True)
            ]
        )
        rows = [
            *(over(along, axis=0) for over in (np.mean, np.min, np.max)),
            within / total,
            within / areas,
            (within - core) / np.maximum(areas - cores, 1),
            (wider - within + total / self.side**2) / (widers - areas + 1),
            np.log(sides),
            [((boxes == 0) | (boxes == self.side)).mean(axis=1)],
        ]
        return np.concatenate(rows, dtype=np.float32).T

    def finds(self, score: Perceptron | None = None) -> list[Find]:
        """Best first. A find's score is the fit at its peak."""
        finds, left = list[Find](), self.smooth.copy()
        for _ in range(MOST_FINDS):
            if left.max() < OTHER_PEAK * self.smooth.max():
                break
            boxes = self.boxes_about(peak := int(left.argmax()))
            odds = (score or fitted("pointing"))(self.measures(boxes))
            x0, y0, x1, y1 = box = _likeliest(boxes, odds)
            find = self._find(box, self._usual + self._span * float(left.flat[peak]))
            if all(is_apart(find.box, other.box) for other in finds):
                finds.append(find)
            left[max(y0 - 1, 0) : y1 + 1, max(x0 - 1, 0) : x1 + 1] = -1
        return finds

    def _mass(self, boxes: Longs) -> tuple[Floats, Longs]:
        (x0, y0), (x1, y1) = boxes[:, :2].T, np.maximum(boxes[:, :2], boxes[:, 2:]).T
        sums = self._sums
        mass = sums[:, y1, x1] - sums[:, y0, x1] - sums[:, y1, x0] + sums[:, y0, x0]
        return mass, (x1 - x0) * (y1 - y0)

    def _find(self, patches: Longs, score: float) -> Find:
        """The box shrinks to the boundaries in it, and grows a little to take in any beside it."""
        box = (patches * np.tile(self.cell, 2) - 0.5).astype(np.float32)
        reach, ends = SNAP * np.concatenate([-self.cell, self.cell]), self._graph.segments.ends
        ours = (self._boundary >= LEAST_BOUNDARY) & inside(ends, box + reach).all(axis=1)
        if ours.sum() >= FEW_SEGMENTS:
            box = bounds(ends[ours])
        pairs = np.zeros((0, 2, 2), np.float32)
        return Find(score, True, box, inverse(onto_unit_square(box)), pairs, ends[ours], 1)


def _seams(looks: Floats, boundary: Floats, height: Floats) -> Floats:
    """(5, side + 1, side + 1): running sums down each line between two columns of patches.

    They are of how unlike the patches on its two sides are, of the boundary along it, of the fit
    that it cuts through, of that where the patches are alike, and of the fit's rise across it.
    """
    sides, beside = ((0, 0), (1, 1)), np.s_[:, 1:]
    unlike = np.pad(1 - (looks[beside] * looks[:, :-1]).sum(axis=2), sides, constant_values=0.5)
    along = np.pad(np.sqrt(np.maximum(boundary[beside], boundary[:, :-1])), sides)
    cut = np.pad(np.minimum(height[beside], height[:, :-1]), sides)
    maps = [unlike, along, cut**2, cut * np.exp(-4 * unlike), np.diff(np.pad(height, sides))]
    return np.pad(np.cumsum(maps, axis=1, dtype=np.float32), ((0, 0), (1, 0), (0, 0)))


def _likeliest(boxes: Longs, odds: Floats) -> Longs:
    """The box that is likeliest to overlap the true one well, if that is drawn by these odds."""
    best = best_first(odds, CONSIDERED)
    some, chances = boxes[best].astype(np.float32), np.exp(odds[best] - odds.max())
    return np.asarray(
        boxes[best[(box_overlap(some[:, None], some).clip(0, 0.7) ** 2 @ chances).argmax()]]
    )
