"""A picture's contours, prepared for outline matching."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from graphs.arrays import Floats
from graphs.contours.boundaries import boundary_probability
from graphs.contours.layout import Lines
from graphs.scene import SceneGraph

WHOLE_CHAIN = 0.28  # of an object's size: a shorter chain is probably texture, and counts less
BOUNDARY_POWER = 0.25  # how much a likelier boundary is preferred

# Rows of `edges`: midpoint, unit direction with the light side on its right, half length, etc.
X, Y, ALONG_X, ALONG_Y, HALF, WEIGHT, CHAIN, CHAIN_LENGTH, LEVEL, STRENGTH, CONTRAST = range(11)
BOUNDARY = 11


@dataclass(frozen=True)
class Contours:
    graph: SceneGraph
    edges: Floats  # (12, n): one contiguous row a property
    lines: Lines

    @cached_property
    def wholes(self) -> tuple[Floats, Floats]:
        """As `Lines.wholes`."""
        return self.lines.wholes(self.graph.frame)

    @classmethod
    def of(cls, graph: SceneGraph, boundary: Floats | None = None) -> Self:
        """`boundary` is the graph's `boundary_probability`, if that is at hand."""
        segments, boundary = (
            graph.segments,
            boundary_probability(graph) if boundary is None else boundary,
        )
        lengths = np.maximum(segments.lengths, 1)
        along = segments.vectors.T / np.where(segments.light_right, lengths, -lengths)
        chain_length = np.bincount(segments.chain, lengths)[segments.chain]
        rows = [lengths / 2, boundary**BOUNDARY_POWER, segments.chain, chain_length, segments.level]
        rows += [segments.strength, segments.contrast, boundary]
        edges = np.array([*segments.midpoints.T, *along, *rows], np.float32)
        return cls(graph, edges, Lines.of_picture(graph, boundary))
