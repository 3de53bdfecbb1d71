"""Variants of a photo query, for when matching it as it is falls short."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from graphs.arrays import Bytes, Floats
from graphs.contours.layout import SHARP, Lines
from graphs.contours.segments import NODES
from graphs.find import Find
from graphs.frame import LONGEST_SIDE
from graphs.geometry import (
    chained,
    inside,
    inverse,
    is_apart,
    onto_unit_square,
)
from graphs.matching.photo.query import PhotoQuery
from graphs.matching.photo.verification import LazyPlate, Verdict, verify
from graphs.plate import Plate
from graphs.regions.detect import find_regions
from graphs.scene import Regions, SceneGraph
from graphs.working import resized, to_original

CLOSE_SHARE = 0.55  # of each side, that a corner's close view shows
DISTANT_ZOOM = 0.4
MARK_ZOOM, SMALL_ZOOM = 0.7, 0.28  # a mark is seldom as large in a picture as on its own
MARK_MARGIN = 30  # pixels of plain ground about it
BOLD = 0.58  # the strength and contrast of its contours, summed, from which a query is a mark
REPETITIVE = 0.77  # pages of text are above this, and nearly all photos below
FEWEST_CUT_NODES = 20
MOST_INSTANCES = 6
INSTANCE_SUPPORT = 3.0


class Variant(NamedTuple):
    query: PhotoQuery
    inward: Floats  # (2, 3): from the working pixels of the query that it stands for


def _variant(rgb: Bytes, box: tuple[int, ...], zoom: float, margin: int = 0) -> Variant:
    part = rgb[box[1] : box[3], box[0] : box[2]]
    size = (max(round(zoom * part.shape[1]), 1), max(round(zoom * part.shape[0]), 1))
    pixels = resized(np.ascontiguousarray(part), size)
    regions = partial(find_regions, pixels) if margin else Regions.none
    query = PhotoQuery.from_pixels(pixels, regions, False, bool(margin), margin)
    inward = inverse(to_original(np.subtract(box, 0.5).tolist(), size))
    if part.shape != rgb.shape:  # a corner's match must predict the rest of the query too
        query.plate = Plate.of(rgb).moved(inward)
    return Variant(query, inward)


def zoomed_variants(rgb: Bytes, is_part: bool) -> list[Callable[[], Variant]]:
    """Makers of the query's variants: one seen from afar, and a close view of each corner.

    A part that was boxed is wanted whole, so it has no corners.
    """
    height, width = rgb.shape[:2]
    wide, high = math.ceil(CLOSE_SHARE * width), math.ceil(CLOSE_SHARE * height)
    boxes = [(x, y, x + wide, y + high) for x in (0, width - wide) for y in (0, height - high)]
    distant = partial(_variant, rgb, (0, 0, width, height), DISTANT_ZOOM)
    close = [partial(_variant, rgb, box, 1 / CLOSE_SHARE) for box in boxes]
    return [distant] if is_part else [distant, *close]


def is_mark(query: PhotoQuery) -> bool:
    """Whether the query is a logo, a stamp or a sign, which is bold or flat.

    A page is bold or flat too, but is crowded and repeats.
    """
    segments = query.graph.segments
    lengths = segments.lengths * (segments.level == 1)
    bold = lengths @ (segments.strength + segments.contrast) > BOLD * lengths.sum()
    flat = query.plate is not None and query.plate.is_flat
    crowded = np.count_nonzero(segments.described & (segments.level == 1)) >= NODES[1]
    return bool(bold or flat) and not (crowded and query.repetition > REPETITIVE)


def mark_variants(rgb: Bytes) -> list[Callable[[], Variant]]:
    """Makers of a mark's variants on a plain background: as it is, its negative, and small."""
    whole = (0, 0, rgb.shape[1], rgb.shape[0])
    forms = [(rgb, MARK_ZOOM), (255 - rgb, MARK_ZOOM), (rgb, SMALL_ZOOM)]
    return [partial(_variant, pixels, whole, zoom, MARK_MARGIN) for pixels, zoom in forms]


class MarkLayout:
    """Where a mark's contours lie, whichever side of them is the lighter."""

    def __init__(self, mark: SceneGraph) -> None:
        self.frame, self._square = mark.frame, onto_unit_square(mark.frame)
        self._own = self._layout(mark, self._square)

    def agreement(self, graph: SceneGraph, find: Find) -> float:
        """The cosine with the layout of a picture's contours at a find."""
        theirs = self._layout(graph, chained(inverse(find.transform), self._square))
        return float(self._own @ theirs)

    @staticmethod
    def _layout(of: SceneGraph, inward: Floats) -> Floats:
        weights = (of.segments.strength * of.segments.contrast) ** 0.75
        lines = Lines(of.segments.ends, weights / (weights.max() + 1e-6))
        return lines.layouts(inward[None])[0, SHARP]


def cut_out(graph: SceneGraph, plate: Plate, box: Floats) -> PhotoQuery | None:
    """A part of a stored picture, as a query."""
    kept = inside(graph.nodes.midpoints, box)
    if kept.sum() < FEWEST_CUT_NODES:
        return None
    regions = graph.regions[inside(graph.regions.axis.mean(axis=1), box)]
    part = replace(graph.with_nodes(kept), regions=regions)
    return PhotoQuery.from_graph(part, plate.within(box), mirror=False, cut=True)


def redrawn(plate: Plate) -> PhotoQuery:
    """A part of a plate as a query. It has far more nodes than the stored graph has there."""
    sides = np.clip(np.rint(plate.frame[2:] - plate.frame[:2]), 1, LONGEST_SIDE).astype(int)
    grey = cv2.resize(plate.grey, sides.tolist(), interpolation=cv2.INTER_CUBIC)
    return PhotoQuery.from_pixels(np.dstack([grey] * 3), Regions.none, False, True)


def instances(
    query: PhotoQuery, first: Verdict, graph: SceneGraph, plate: LazyPlate
) -> Iterator[tuple[Verdict, Find]]:
    """The first place of a part in a picture, and then each other that has some support."""
    boxes: list[Floats] = []
    verdict = first
    while len(boxes) < MOST_INSTANCES and (find := verdict.find()):
        if all(is_apart(find.box, other) for other in boxes):
            yield verdict, find
        boxes.append(find.box)
        graph = graph.with_nodes(~inside(graph.nodes.midpoints, find.box))
        verdict = verify(query, query.sides[:1], graph, plate)
        if verdict.support < INSTANCE_SUPPORT and not verdict.verified:
            return
