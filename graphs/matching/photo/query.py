"""A photo, prepared once for matching against many scene graphs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from graphs.appearance.descriptors import LANES, decode, distance_table, mirror_descriptors, project
from graphs.appearance.palette import grey_share
from graphs.appearance.signatures import Planes, bit_planes, signature_residuals, vlad
from graphs.arrays import Bytes, Floats, Ints, Mask
from graphs.compiled import kernel
from graphs.contours.pyramid import LEVEL_RATIO
from graphs.extract import appearance_of, contour_nodes
from graphs.geometry import distances_to, squared_gaps
from graphs.plate import Plate
from graphs.regions.distance import region_traits
from graphs.scene import Regions, SceneGraph, Segments
from graphs.working import to_lab

QUERY_LEVELS = 6  # two more than are stored, to find the query at a smaller size
GREY_TURNED = 0.3  # weight of the turned view, which compares colours, for a query that has none
COLOURFUL = 0.1  # share of coloured pixels from which a query's colours are fully trusted
COARSE_FROM = 2  # the first level of the probe that looks for the query small in a larger scene
FINE_LEVELS = 2  # on which repetition is judged
TWINS = 20  # a node is as repeated as it is like the other node that is this far down in likeness,
TWIN_DISTANCE = 40  # ... of those that are this many working pixels away
PATCH_REACH = 12  # level pixels from a node within which an overlay colours its appearance

# Rows of `node_table`.
X, Y, NORMAL_X, NORMAL_Y, SCALE, CHAIN = range(6)
_SCALES = LEVEL_RATIO ** -np.arange(8.0)


def node_table(segments: Segments) -> Floats:
    """(6, n): each described segment's midpoint, unit normal, scale and chain."""
    return list_nodes(*node_columns(segments))


def node_columns(segments: Segments) -> tuple[Floats, Mask, Mask, Bytes, Ints]:
    return segments.ends, segments.described, segments.light_right, segments.level, segments.chain


@kernel
def list_nodes(
    ends: Floats, described: Mask, light_right: Mask, level: Bytes, chain: Ints
) -> Floats:
    table, node = np.empty((6, described.sum()), np.float32), 0
    for i in range(len(ends)):
        if described[i]:
            side = np.float32(1 if light_right[i] else -1)
            table[X, node], table[Y, node] = (
                (ends[i, 0, 0] + ends[i, 1, 0]) / 2,
                (ends[i, 0, 1] + ends[i, 1, 1]) / 2,
            )
            across, down = (
                side * (ends[i, 0, 1] - ends[i, 1, 1]),
                side * (ends[i, 1, 0] - ends[i, 0, 0]),
            )
            length = np.sqrt(across * across + down * down) + np.float32(1e-6)
            table[NORMAL_X, node], table[NORMAL_Y, node] = across / length, down / length
            table[SCALE, node], table[CHAIN, node] = _SCALES[level[i]], chain[i]
            node += 1
    return table


@dataclass(frozen=True)
class Side:
    """The query as it is, or its mirror image, in which x is negated."""

    mirrored: bool
    nodes: Floats  # (6, n): see `node_table`
    regions: Regions
    descriptors: Floats  # (2, n, 64): by view
    residuals: Floats  # (probes, 2, WORDS, 64): the whole query, then its coarse levels alone

    @cached_property
    def planes(self) -> Planes:
        return np.array(list(map(bit_planes, self.residuals[0])))


class PhotoQuery:
    """A photo query with its own scene `graph`. `partial` means a part boxed out of a photo."""

    def __init__(
        self, graph: SceneGraph, sides: list[Side], plate: Plate | None, partial: bool = False
    ) -> None:
        self.graph, self.sides, self.plate, self.partial = graph, sides, plate, partial
        self.masked = np.zeros((0, 2), np.float32)  # the points that it has been made blind to
        self.traits = region_traits(graph.regions)
        self.colourfulness = float(
            np.clip((1 - grey_share(graph.appearance.palette)) / COLOURFUL, 0, 1)
        )
        self.palette = np.float32(self.colourfulness / 255**2) * graph.appearance.palette
        turned = GREY_TURNED + (1 - GREY_TURNED) * self.colourfulness
        self.view_weights = np.array([turned, 1], np.float32)
        self._tables: dict[tuple[bool, int], Bytes] = {}
        self._thinned: dict[bool, PhotoQuery] = {}

    @classmethod
    def from_pixels(
        cls,
        rgb: Bytes,
        regions: Callable[[], Regions],
        mirror: bool = True,
        partial: bool = False,
        margin: int = 0,
    ) -> PhotoQuery:
        """A query from RGB pixels at their working size. Another thread may be finding `regions`.

        With a `margin`, the pixels are analysed as they would be on a plain background.
        """
        lab = to_lab(rgb)
        segments, patches = contour_nodes(_on_ground(lab, margin), QUERY_LEVELS)
        segments.ends[:] -= margin
        versions = [project(patches, mirrored) for mirrored in (False, True)[: 1 + mirror]]
        residuals, plate = _residuals(segments, versions, probes=2), Plate.of(rgb)
        no_codes = np.zeros((*versions[0].shape[:2], 0), np.uint8)  # it keeps its descriptors
        looks = appearance_of(no_codes, residuals[0][0], lab)
        graph = SceneGraph((rgb.shape[1], rgb.shape[0]), segments, looks, regions())
        return cls(graph, _sides(graph, versions, residuals), plate, partial)

    @classmethod
    def from_graph(
        cls, graph: SceneGraph, plate: Plate | None, mirror: bool = True, cut: bool = False
    ) -> PhotoQuery:
        """A query from a stored picture, whose codes stand in for its descriptors.

        A `cut` graph has only some of its nodes, so its stored signatures are not used.
        """
        descriptors = decode(graph.appearance.codes)
        versions = [descriptors, mirror_descriptors(descriptors)] if mirror else [descriptors]
        stored = [] if cut else [signature_residuals(graph.appearance.signatures)[None]]
        residuals = stored + _residuals(graph.segments, versions[len(stored) :], probes=1)
        return cls(graph, _sides(graph, versions, residuals), plate, cut)

    def without(self, points: Floats) -> PhotoQuery:
        """A copy of the query without the nodes and regions near these (n, 2) points."""
        graph, nodes = self.graph, self.sides[0].nodes
        kept = distances_to(self.points, points) > PATCH_REACH * nodes[SCALE]
        clear = distances_to(graph.regions.axis.mean(axis=1), points) > PATCH_REACH
        graph = replace(graph.with_nodes(kept), regions=graph.regions[clear])
        versions = [side.descriptors[:, kept] for side in self.sides]
        residuals = _residuals(graph.segments, versions, len(self.sides[0].residuals))
        blind = PhotoQuery(graph, _sides(graph, versions, residuals), self.plate, self.partial)
        blind.masked = np.concatenate([self.masked, points])
        return blind

    def thinned(self, side: Side) -> PhotoQuery:
        """A query of one side's nodes, evenly thinned to the narrowest distance table."""
        if side.mirrored not in self._thinned:
            count = side.nodes.shape[1]
            kept = np.linspace(0, count - 1, min(count, LANES)).astype(int)
            nodes, descriptors = side.nodes.take(kept, 1), side.descriptors[:, kept]
            few = replace(side, nodes=nodes, descriptors=descriptors)
            self._thinned[side.mirrored] = PhotoQuery(self.graph, [few], self.plate, self.partial)
        return self._thinned[side.mirrored]

    @property
    def frame(self) -> Floats:
        """The box about what is looked for."""
        return self.plate.frame if self.plate else self.graph.frame

    @cached_property
    def points(self) -> Floats:
        """(n, 2): the positions of the query's nodes."""
        return np.ascontiguousarray(self.sides[0].nodes[[X, Y]].T)

    @cached_property
    def repetition(self) -> float:
        """How much its fine detail recurs elsewhere in it, up to 1."""
        fine = self.sides[0].nodes[SCALE] < _SCALES[FINE_LEVELS] - 0.01
        points, descriptors = self.points[fine], self.sides[0].descriptors[0, fine]
        if len(points) <= TWINS:
            return 0
        likeness = descriptors @ descriptors.T * (squared_gaps(points, points) > TWIN_DISTANCE**2)
        return float(np.median(np.partition(likeness, -TWINS)[:, -TWINS]))

    def distance_table(self, side: Side, view: int) -> Bytes:
        """One view's distance table, made on first use: most queries never need a mirrored one."""
        key = (side.mirrored, view)
        if key not in self._tables:
            self._tables[key] = distance_table(side.descriptors[view], view)
        return self._tables[key]


def _on_ground(pixels: Bytes, margin: int) -> Bytes:
    if not margin:
        return pixels
    rim = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    colour = np.median(rim, axis=0).tolist()
    return np.asarray(cv2.copyMakeBorder(pixels, *[margin] * 4, cv2.BORDER_CONSTANT, value=colour))


def _residuals(segments: Segments, versions: list[Floats], probes: int) -> list[Floats]:
    """The VLAD of each of `versions`: the descriptors, and perhaps those of the mirror image."""
    fine = int(np.count_nonzero(segments.level[segments.described] < COARSE_FROM))
    return [vlad(descriptors, (0, fine)[:probes]) for descriptors in versions]


def _sides(graph: SceneGraph, versions: list[Floats], residuals: list[Floats]) -> list[Side]:
    sides = []
    for mirrored, descriptors in enumerate(versions):
        nodes, regions = node_table(graph.segments), graph.regions
        if mirrored:
            nodes[[X, NORMAL_X]] *= -1
            regions = replace(regions, axis=regions.axis * np.array([-1, 1], np.float32))
        sides.append(Side(bool(mirrored), nodes, regions, descriptors, residuals[mirrored]))
    return sides
