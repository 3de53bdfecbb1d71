"""A photo, prepared once for matching against many scene graphs."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from graphs.appearance.descriptors import decode, distance_table, project
from graphs.appearance.palette import grey_share
from graphs.appearance.patches import mirror_patches
from graphs.appearance.signatures import signature_residuals, vlad
from graphs.arrays import Bytes, Floats, Ints, Mask
from graphs.compiled import kernel
from graphs.contours.pyramid import LEVEL_RATIO
from graphs.extract import appearance_of, contour_nodes
from graphs.regions.distance import region_traits
from graphs.scene import Regions, SceneGraph, Segments
from graphs.working import to_lab

QUERY_LEVELS = 6  # two more than are stored, to find the query at a smaller size
GREY_TURNED = 0.3  # weight of the turned view, which compares colours, for a query that has none
COLOURFUL = 0.1  # share of coloured pixels from which a query's colours are fully trusted
COARSE_FROM = 2  # the first level of the probe that looks for the query small in a larger scene

# Rows of `node_table`.
X, Y, NORMAL_X, NORMAL_Y, SCALE, CHAIN = range(6)
_SCALES = LEVEL_RATIO ** -np.arange(8.0)


def node_table(segments: Segments) -> Floats:
    """(6, n): each described segment's midpoint, unit normal, scale and chain."""
    table = np.empty((6, np.count_nonzero(segments.described)), np.float32)
    _list_nodes(
        segments.ends,
        segments.described,
        segments.light_right,
        segments.level,
        segments.chain,
        table,
    )
    return table


@kernel
def _list_nodes(
    ends: Floats, described: Mask, light_right: Mask, level: Bytes, chain: Ints, table: Floats
) -> None:
    node = 0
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


@dataclass(frozen=True, slots=True)
class Side:
    """The query as it is, or its mirror image, in which x is negated."""

    mirrored: bool
    nodes: Floats  # (6, n): see `node_table`
    regions: Regions
    descriptors: Floats  # (2, n, 64): by view
    residuals: Floats  # (probes, 2, WORDS, 64): the whole query, then its coarse levels alone


class PhotoQuery:
    """`graph` is the query's own scene graph. `partial` marks a part boxed out of a photo."""

    def __init__(self, graph: SceneGraph, sides: list[Side], partial: bool = False) -> None:
        self.graph, self.sides, self.partial = graph, sides, partial
        self.traits = region_traits(graph.regions)
        self.colourfulness = float(
            np.clip((1 - grey_share(graph.appearance.palette)) / COLOURFUL, 0, 1)
        )
        turned = GREY_TURNED + (1 - GREY_TURNED) * self.colourfulness
        self.view_weights = np.array([turned, 1], np.float32)
        self._tables: dict[tuple[bool, int], Bytes] = {}

    @classmethod
    def from_pixels(
        cls, rgb: Bytes, regions: Callable[[], Regions], mirror: bool = True, partial: bool = False
    ) -> "PhotoQuery":
        """From RGB pixels at their working size. Another thread may be finding their regions."""
        lab = to_lab(rgb)
        segments, patches = contour_nodes(lab, QUERY_LEVELS)
        descriptors = project(patches)
        looks = appearance_of(descriptors, lab)
        graph = SceneGraph((rgb.shape[1], rgb.shape[0]), segments, looks, regions())
        versions = [descriptors, project(mirror_patches(patches))][: 1 + mirror]
        coarse = graph.nodes.level >= COARSE_FROM
        sides = []
        for mirrored, version in enumerate(versions):
            probes = [vlad(part) for part in (version, version[:, coarse])]
            sides.append(_side(graph, version, np.array(probes), bool(mirrored)))
        return cls(graph, sides, partial)

    @classmethod
    def from_graph(cls, graph: SceneGraph) -> "PhotoQuery":
        """From a stored picture, whose codes stand in for its descriptors."""
        residuals = signature_residuals(graph.appearance.signatures)
        descriptors = decode(graph.appearance.codes)
        return cls(graph, [_side(graph, descriptors, residuals[None], mirrored=False)])

    def distance_table(self, side: Side, view: int) -> Bytes:
        """Made on first use: most queries never need the mirrored ones."""
        key = (side.mirrored, view)
        if key not in self._tables:
            self._tables[key] = distance_table(side.descriptors[view], view)
        return self._tables[key]


def _side(graph: SceneGraph, descriptors: Floats, residuals: Floats, mirrored: bool) -> Side:
    nodes, regions = node_table(graph.segments), graph.regions
    if mirrored:
        nodes[[X, NORMAL_X]] *= -1
        regions = replace(regions, axis=regions.axis * np.array([-1, 1], np.float32))
    return Side(mirrored, nodes, regions, descriptors, residuals)
