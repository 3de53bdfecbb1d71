"""Colour segmentation by a Bounded Irregular Pyramid (Marfil et al. 2004).

A level is a graph. Its regular nodes sit on a grid and cover homogeneous square blocks; its
virtual nodes cover anything else. Arcs join nodes whose pixels touch.
"""

from dataclasses import dataclass

import numpy as np

from graphs.arrays import Bytes, Floats, Ints
from graphs.compiled import kernel, step

SIMILAR = 13.0  # colour distance in 8-bit Lab below which nodes link: larger gives larger regions
LIGHTNESS_WEIGHT = 0.6  # shading should split a thing less readily than a change of colour
HOPELESS = 2.0  # an arc this many times past SIMILAR is dropped: its nodes will never link

_LIGHT, _GREEN_RED, _BLUE_YELLOW, _AREA = range(4)  # columns of a node


@dataclass(frozen=True, slots=True)
class Segmentation:
    labels: Ints  # (h, w): each pixel's region
    colours: Floats  # (regions, 3): mean Lab, lightness weighted
    areas: Floats  # (regions,): pixels
    regular: list[int]  # how many regular nodes each level above the base has
    virtual: list[int]  # ... and how many virtual ones that twin links made


def segment(lab: Bytes) -> Segmentation:
    """Build levels until nothing links. Each root is a region."""
    height, width = lab.shape[:2]
    nodes = np.empty((height * width, 4), np.float32)
    arcs = np.empty((2 * height * width, 2), np.int32)
    arcs = arcs[: _base_level(lab, nodes, arcs)]
    grid = np.arange(height * width, dtype=np.int32).reshape(height, width)
    parents, regular, virtual = [], [], []
    while True:
        parent = np.full(len(nodes), -1, np.int32)
        above = np.full((grid.shape[0] // 2, grid.shape[1] // 2), -1, np.int32)
        blocks = _link_blocks(nodes, grid, parent, above)
        twins, count = _link_orphans(nodes, arcs, parent, blocks)
        if count == len(nodes):
            break
        merged = np.zeros((count, 4), np.float32)
        arcs = arcs[: _reduce(nodes, arcs, parent, merged)]
        nodes, grid = merged, above
        parents.append(parent)
        regular.append(blocks)
        virtual.append(twins)
    labels = np.arange(len(nodes), dtype=np.int32)
    for parent in reversed(parents):
        labels = labels.take(parent)
    return Segmentation(
        labels.reshape(height, width), nodes[:, :_AREA], nodes[:, _AREA], regular, virtual
    )


@step
def _distance(nodes: Floats, one: int, other: int) -> float:
    """The squared colour distance between two nodes."""
    i, j = np.uint32(one), np.uint32(other)
    light, green_red = (
        nodes[i, _LIGHT] - nodes[j, _LIGHT],
        nodes[i, _GREEN_RED] - nodes[j, _GREEN_RED],
    )
    blue_yellow = nodes[i, _BLUE_YELLOW] - nodes[j, _BLUE_YELLOW]
    return light * light + green_red * green_red + blue_yellow * blue_yellow


@kernel
def _base_level(lab: Bytes, nodes: Floats, arcs: Ints) -> int:
    height, width = lab.shape[:2]
    count = 0
    for y in range(height):
        for x in range(width):
            node = y * width + x
            nodes[node, _LIGHT], nodes[node, _AREA] = lab[y, x, 0] * np.float32(LIGHTNESS_WEIGHT), 1
            nodes[node, _GREEN_RED], nodes[node, _BLUE_YELLOW] = lab[y, x, 1], lab[y, x, 2]
            arcs[count, 0], arcs[count, 1] = node, node - 1
            count += x > 0
            arcs[count, 0], arcs[count, 1] = node, node - width
            count += y > 0
    return count


@kernel
def _link_blocks(nodes: Floats, grid: Ints, parent: Ints, above: Ints) -> int:
    """Give each 2 x 2 block of like-coloured regular nodes a regular parent."""
    count = 0
    for y in range(above.shape[0]):
        for x in range(above.shape[1]):
            north_west, north_east = grid[2 * y, 2 * x], grid[2 * y, 2 * x + 1]
            south_west, south_east = grid[2 * y + 1, 2 * x], grid[2 * y + 1, 2 * x + 1]
            if min(north_west, north_east, south_west, south_east) < 0:
                continue
            spread = max(
                _distance(nodes, north_west, north_east),
                _distance(nodes, north_west, south_west),
                _distance(nodes, north_west, south_east),
                _distance(nodes, north_east, south_west),
                _distance(nodes, north_east, south_east),
                _distance(nodes, south_west, south_east),
            )
            if spread < SIMILAR**2:
                parent[north_west] = parent[north_east] = count
                parent[south_west] = parent[south_east] = above[y, x] = count
                count += 1
    return count


@kernel
def _link_orphans(nodes: Floats, arcs: Ints, parent: Ints, count: int) -> tuple[int, int]:
    """Link each node left over through its most similar neighbour, or carry it up alone.

    Returns how many virtual parents twin links made, and how many nodes the next level has.
    """
    closest = np.full(len(nodes), SIMILAR**2, np.float32)
    neighbour = np.full(len(nodes), -1, np.int32)
    for i in range(len(arcs)):
        one, other = np.uint32(arcs[i, 0]), np.uint32(arcs[i, 1])
        if (parent[one] | parent[other]) >= 0:
            continue
        distance = _distance(nodes, one, other)
        neighbour[one] = other if distance < closest[one] else neighbour[one]
        neighbour[other] = one if distance < closest[other] else neighbour[other]
        closest[one], closest[other] = min(closest[one], distance), min(closest[other], distance)
    twins = 0
    for node in range(len(nodes)):
        if parent[node] >= 0:
            continue
        if neighbour[node] >= 0 and parent[neighbour[node]] >= 0:  # a parent link
            parent[node] = parent[neighbour[node]]
            continue
        if neighbour[node] >= 0:  # a twin link
            parent[neighbour[node]] = count
            twins += 1
        parent[node] = count
        count += 1
    return twins, count


@kernel
def _reduce(nodes: Floats, arcs: Ints, parent: Ints, merged: Floats) -> int:
    """Average the nodes into their parents, and rewrite the arcs in place to join parents."""
    for node in range(len(nodes)):
        above, area = np.uint32(parent[node]), nodes[node, _AREA]
        for i in range(_AREA):
            merged[above, i] += nodes[node, i] * area
        merged[above, _AREA] += area
    for node in range(len(merged)):
        for i in range(_AREA):
            merged[node, i] /= merged[node, _AREA]
    recent = np.full((len(merged), 2), -1, np.int32)  # catches most repeated arcs
    count = 0
    for i in range(len(arcs)):
        one, other = parent[np.uint32(arcs[i, 0])], parent[np.uint32(arcs[i, 1])]
        slot, place = np.uint32(one), np.uint32(count)
        fresh = (one != other) & (recent[slot, 0] != other) & (recent[slot, 1] != other)
        recent[slot, np.uint32(other & 1)] = other
        arcs[place, 0], arcs[place, 1] = one, other
        count += fresh
    kept = 0
    for i in range(count):
        arcs[kept, 0], arcs[kept, 1] = arcs[i, 0], arcs[i, 1]
        kept += _distance(merged, arcs[i, 0], arcs[i, 1]) < (HOPELESS * SIMILAR) ** 2
    return kept
