"""Whether a fit means that the outline is there, judged against how it fits where it is not.

A plain outline fits every picture well, and an intricate one fits none well, so no one threshold
serves both. `fitting/calibration.py` fits the weights.
"""

import json
import math
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import cv2
import numpy as np

from graphs.arrays import Floats, Mask, best_first
from graphs.contours.segments import STRAIGHTNESS
from graphs.fitted import FOLDER
from graphs.frame import WORKING_SIDE
from graphs.geometry import linear_map
from graphs.matching.shape.edge_table import Contours
from graphs.matching.shape.match import ShapeQuery
from graphs.matching.shape.placements import WEAKEST_FURTHER_FIND
from graphs.scene import SceneGraph
from graphs.sketch.outline import BEND, SPACING, TANGENT_X, TANGENT_Y, Outline, make_outline

WEIGHTS_FILE = FOLDER / "calibration.json"
CHANCE_QUANTILE = 0.9  # of the log-odds in photos that lack the outline: its chance level
LEAST_CHANCE = -5.5  # which even the most intricate outline has
TOO_PLAIN = -1.5  # the chance level from which nothing is verified
CLEAR_LEAD = 2.7  # log-odds over that level, from which a fit needs no company
TOWERING = 5.0  # ... and over the median picture's, from which it needs none even in a crowd
CROWD = 50  # pictures from which they are judged against each other
MOST_TYPICAL = 1.0  # over the chance level: a higher median means that most pictures show the thing
LEADERS = 10
DECOY_SIZE = 200  # working pixels
LEAST_ASYMMETRY = 3.0  # log-odds that a decoy must lose on the drawing itself, to be one
DECOY_SHARE = 0.14  # of that, which the decoys must lose on a picture, on average


class Traits(NamedTuple):
    """What makes an outline fit by chance."""

    length: float
    bending: float
    winding: float  # its length against that of its convex hull
    depth: float  # how far its points lie inside that hull
    elongation: float
    squareness: float  # how much of it is level or upright
    bias: float = 1


class Standing(NamedTuple):
    """How each picture's best find stands among those of a search. Each field is (pictures,)."""

    odds: Floats
    typical: Floats  # the median picture's odds
    lead: Floats  # over the last of the LEADERS
    feedback: Floats  # what its likeness to the best finds added
    coherence: Floats  # the mean of that for the LEADERS: whether they look like one thing
    rank: Floats
    bias: Floats


@cache
def calibration_weights() -> tuple[Floats, Floats]:
    """The fitted weights of the `Traits` and of the `Standing`."""
    weights = json.loads(WEIGHTS_FILE.read_text())
    traits = [weights["chance"][name] for name in Traits._fields]
    standing = [weights["standing"][name] for name in Standing._fields]
    return np.array(traits, np.float32), np.array(standing, np.float32)


def traits_of(outline: Outline) -> Traits:
    table, hull = outline.table, cv2.convexHull(np.ascontiguousarray(outline.points))
    length = float(table[:, SPACING].sum())
    depths = [cv2.pointPolygonTest(hull, point, True) for point in outline.points.tolist()]
    angles = np.arctan2(table[:, TANGENT_Y], table[:, TANGENT_X])
    return Traits(
        length=math.log(length),
        bending=math.log1p(table[:, BEND].sum()),
        winding=math.log(length / (cv2.arcLength(hull, True) + 1e-3)),
        depth=float(np.mean(depths)),
        elongation=abs(math.log((outline.extent[0] + 0.1) / (outline.extent[1] + 0.1))),
        squareness=float(np.cos(4 * angles).mean()),
    )


class Calibration:
    def __init__(self, query: ShapeQuery, weights: tuple[Floats, Floats] | None = None) -> None:
        """Estimate the outline's chance level. `weights` replace `calibration_weights`."""
        self.query, self._weights = query, weights or calibration_weights()
        self.chance = max(float(self._weights[0] @ traits_of(query.outline)), LEAST_CHANCE)

    @property
    def too_plain(self) -> bool:
        return self.chance >= TOO_PLAIN

    def is_clear(self, odds: Floats) -> Mask:
        """Which fits are good enough on their own."""
        return (odds >= self.chance + CLEAR_LEAD) & (not self.too_plain)

    def standing(self, odds: Floats, revised: Floats) -> Standing:
        """The standing of each picture, from its log-odds before and after feedback."""
        leaders = best_first(odds, LEADERS)
        lead = np.maximum(odds - odds[leaders[-1]], 0)
        feedback = revised - odds
        return Standing(
            odds=odds,
            typical=np.full_like(odds, min(np.median(odds), self.chance + MOST_TYPICAL)),
            lead=lead,
            feedback=feedback,
            coherence=np.full_like(odds, feedback[leaders].mean()),
            rank=np.log1p(np.argsort(best_first(revised, len(revised))), dtype=np.float32),
            bias=np.ones_like(odds),
        )

    def stands_out(self, odds: Floats, revised: Floats) -> Mask:
        """Which of a search's pictures are likely to show the outline."""
        if len(odds) < CROWD or self.too_plain:
            return self.is_clear(odds)
        standing = self.standing(odds, revised)
        likely = (self._weights[1] @ np.array(standing) > 0) & (odds >= self.chance)
        return likely | self.towers(standing)

    def towers(self, standing: Standing) -> Mask:
        """Which fits are clear, and so far above the typical picture's that nothing else counts."""
        return self.is_clear(standing.odds) & (standing.odds >= standing.typical + TOWERING)

    def to_beat(self, picture: Contours) -> float:
        """The log-odds that a fit needs in this picture to beat the decoys.

        A ball fits a heart upside down as well as it fits a heart. A heart does not.
        """
        asked = [_best_odds(decoy, picture) + margin for decoy, margin in self.decoys]
        return sum(asked) / len(asked) if asked else -math.inf

    @cached_property
    def decoys(self) -> list[tuple[ShapeQuery, float]]:
        """The outline upside down and on its side, each with the margin by which it must lose."""
        outline, side = self.query.outline, WORKING_SIDE
        drawn = outline.segments(DECOY_SIZE, STRAIGHTNESS)
        placed = replace(drawn, ends=drawn.ends + side // 2)
        itself = Contours.of(SceneGraph.bare((side, side), placed))
        own, decoys = _best_odds(self.query, itself), []
        for turn in () if self.query.any_rotation else (np.pi, np.pi / 2):
            linear = DECOY_SIZE * linear_map(1, 1, turn)
            if turned := make_outline([stroke @ linear.T for stroke in outline.strokes]):
                decoy = self.query.with_outline(turned)
                if (asymmetry := own - _best_odds(decoy, itself)) > LEAST_ASYMMETRY:
                    decoys.append((decoy, DECOY_SHARE * asymmetry))
        return decoys


def _best_odds(query: ShapeQuery, picture: Contours) -> float:
    tried = next(query.try_poses(picture), None)
    return float(tried.odds.max()) if tried else WEAKEST_FURTHER_FIND
