"""Pseudo-relevance feedback: finds that look like the best finds move up."""

import numpy as np

from graphs.appearance.descriptors import CODE_BYTES, DIMENSIONS
from graphs.arrays import Bytes, Floats, Mask, unit_rows
from graphs.codebook import codebook
from graphs.compiled import kernel
from graphs.geometry import inverse, transformed
from graphs.scene import SceneGraph
from graphs.sketch.outline import SILHOUETTE_ZOOM, Outline

EXEMPLARS = 5  # finds with odds like the one at this rank, or better, are taken to be right
ROUNDS = 3
RIDGE = 6.0  # larger trusts single dimensions of a look less
STRENGTH = 1.8  # log-odds for one standard deviation of likeness to those finds
# A rare object's few finds must not be buried by a crowd of false ones that look alike:
CEILING = 2.0  # ... so likeness counts up to this many deviations,
LEAD = 2.0  # ... and a lead by shape alone counts this much again, over the find at this rank:
FULL_STRENGTH_AT = 100  # finds: among fewer, the best are too large a share to learn from
LEAD_RANK = 10
EDGE_MARGIN = 0.25  # of the size, added to the box in which contours are pooled
NODE_MARGIN = 0.12  # of the size: how far outside the silhouette a node still counts
NODE_GRID = 3  # cells along a side of the box, for appearance
EDGE_GRID = 6  # ... and for the directions of contours
EDGE_DIRECTIONS = 6


def looks(outline: Outline, graph: SceneGraph, transform: Floats) -> list[Floats]:
    """A find's looks in the outline's own frame: two views of its nodes, and its contours."""
    segments = graph.segments
    ends = transformed(segments.ends, inverse(transform))
    nodes = np.zeros((2, NODE_GRID + 1, NODE_GRID + 1, DIMENSIONS), np.float32)
    edges = np.zeros((EDGE_GRID + 2, EDGE_GRID + 2, EDGE_DIRECTIONS), np.float32)
    _pool(
        ends, segments.contrast, segments.described, graph.appearance.codes,
        codebook("code_centroids"), outline.silhouette, outline.extent, nodes, edges,
    )  # fmt: skip
    # A mirrored find's upright patches are mirrored too, so only their rows can be compared.
    return [
        nodes[0, :-1, :-1].ravel(),
        nodes[1, :-1].sum(axis=1).ravel(),
        np.sqrt(edges[1:-1, 1:-1]).ravel(),
    ]


def likeness(descriptors: Floats) -> Floats:
    """(n, n): cosines, after taking out what all have in common."""
    unit = unit_rows(descriptors)
    centred = unit_rows(unit - unit.mean(axis=0))
    return centred @ centred.T


def with_feedback(odds: Floats, alike: Floats, strength: float = STRENGTH) -> Floats:
    """Add to each find's log-odds what a ridge regression on all the *other* finds says of it."""
    solved = np.linalg.inv(alike + RIDGE * np.eye(len(odds), dtype=np.float32))
    trust, revised = min(len(odds) / FULL_STRENGTH_AT, 1), odds
    for _ in range(ROUNDS):
        labels = np.tanh((revised - np.sort(revised)[-EXEMPLARS:][0]) / 2)
        labels -= labels.mean()
        predicted = labels - solved @ labels / np.diag(solved)
        revised = odds + trust * strength * np.minimum(
            predicted / (predicted.std() + 1e-9), CEILING
        )
    return revised + trust * LEAD * np.maximum(odds - np.sort(odds)[-LEAD_RANK:][0], 0)


@kernel
def _pool(
    ends: Floats,
    contrast: Floats,
    described: Mask,
    codes: Bytes,
    centroids: Floats,
    silhouette: Floats,
    extent: Floats,
    nodes: Floats,
    edges: Floats,
) -> None:
    """Spread each segment over the four nearest cells of each grid."""
    node = -1
    for i in range(len(ends)):
        node += described[i]
        x, y = (ends[i, 0, 0] + ends[i, 1, 0]) / 2, (ends[i, 0, 1] + ends[i, 1, 1]) / 2
        across, down = x / (extent[0] + EDGE_MARGIN) + 0.5, y / (extent[1] + EDGE_MARGIN) + 0.5
        if not (0 < across < 1 and 0 < down < 1):
            continue
        along_x, along_y = ends[i, 1, 0] - ends[i, 0, 0], ends[i, 1, 1] - ends[i, 0, 1]
        angle = (np.arctan2(along_y, along_x) / np.pi + 2) * EDGE_DIRECTIONS
        mass = np.sqrt((along_x * along_x + along_y * along_y) * contrast[i])
        depth = silhouette[int((y + 2) * SILHOUETTE_ZOOM), int((x + 2) * SILHOUETTE_ZOOM)]
        for corner in range(4):
            column, row = across * EDGE_GRID + 0.5, down * EDGE_GRID + 0.5
            cell_x, cell_y = int(column) + corner % 2, int(row) + corner // 2
            share = mass * (1 - abs(column - cell_x)) * (1 - abs(row - cell_y))
            edges[cell_y, cell_x, int(angle) % EDGE_DIRECTIONS] += share * (1 - angle % 1)
            edges[cell_y, cell_x, int(angle + 1) % EDGE_DIRECTIONS] += share * (angle % 1)
            if not described[i] or depth <= -NODE_MARGIN:
                continue
            column = min(max(x / extent[0] + 0.5, 0), 1) * (NODE_GRID - 1)
            row = min(max(y / extent[1] + 0.5, 0), 1) * (NODE_GRID - 1)
            cell_x, cell_y = int(column) + corner % 2, int(row) + corner // 2
            weight = np.float32(
                min(1 + depth / NODE_MARGIN, 1)
                * (1 - abs(column - cell_x))
                * (1 - abs(row - cell_y))
            )
            for view in range(2):
                cell = nodes[view, cell_y, cell_x]
                for part in range(CODE_BYTES):
                    code = codes[view, node, part]
                    for j in range(8):
                        cell[8 * part + j] += weight * centroids[view, part, j, code]
