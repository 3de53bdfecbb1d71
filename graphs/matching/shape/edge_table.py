"""A picture's contours, prepared for outline matching."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from graphs.arrays import Floats, Ints, Mask
from graphs.compiled import kernel
from graphs.contours.boundaries import boundary_probability
from graphs.contours.layout import Lines
from graphs.scene import SceneGraph

WHOLE_CHAIN = 0.28  # of an object's size: a shorter chain is probably texture, and counts less
BOUNDARY_POWER = 0.25  # how much a likelier boundary is preferred

# Rows of `edges`: midpoint, unit direction with the light side on its right, half length, etc.
X, Y, ALONG_X, ALONG_Y, HALF, WEIGHT, CHAIN, CHAIN_LENGTH, BOUNDARY = range(9)


@dataclass(frozen=True)
class Contours:
    graph: SceneGraph
    edges: Floats  # (9, n): one contiguous row a property
    lines: Lines

    @cached_property
    def wholes(self) -> tuple[Floats, Floats]:
        """The maps of the frame and the subject onto the unit square, and their layouts."""
        return self.lines.wholes(self.graph.frame)

    @classmethod
    def of(cls, graph: SceneGraph) -> Self:
        segments, boundary = graph.segments, boundary_probability(graph)
        edges = np.empty((BOUNDARY + 1, len(segments)), np.float32)
        edges[CHAIN], edges[BOUNDARY] = segments.chain, boundary
        _tabulate(segments.ends, segments.light_right, segments.chain, edges)
        return cls(graph, edges, Lines.of_picture(graph, boundary))


@kernel
def _tabulate(ends: Floats, light_right: Mask, chain: Ints, edges: Floats) -> None:
    """Fill in the rows of `edges` other than CHAIN and BOUNDARY, which are already set."""
    half, lengths = np.float32(0.5), np.zeros(len(ends), np.float32)  # by chain
    for i in range(len(ends)):
        across, down = ends[i, 1, 0] - ends[i, 0, 0], ends[i, 1, 1] - ends[i, 0, 1]
        length = max(np.sqrt(across * across + down * down), np.float32(1))
        signed = length if light_right[i] else -length
        edges[X, i], edges[Y, i] = ends[i, 0, 0] + half * across, ends[i, 0, 1] + half * down
        edges[ALONG_X, i], edges[ALONG_Y, i] = across / signed, down / signed
        edges[HALF, i] = half * length
        edges[WEIGHT, i] = edges[BOUNDARY, i] ** np.float32(BOUNDARY_POWER)
        lengths[chain[i]] += length
    for i in range(len(ends)):
        edges[CHAIN_LENGTH, i] = lengths[chain[i]]
