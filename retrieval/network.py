"""A scene graph as a networkx graph, in the original picture's pixels."""

import networkx as nx
import numpy as np

from graphs.adjacency import adjacent_pairs, bordering_pairs
from graphs.extract import extract
from graphs.polylines import transformed
from graphs.scene import SceneGraph
from graphs.structures import describe_structures, find_structures
from index.pixels import Source, read_named
from retrieval.query import to_original


def picture_graph(picture: Source) -> "nx.Graph[str]":
    """The graph of any picture, whether or not it is in a collection."""
    read = read_named(picture)
    return as_network(extract(read.rgb), read.size)


def as_network(graph: SceneGraph, size: tuple[int, int]) -> "nx.Graph[str]":
    """A node's `kind` is segment, structure or region; an edge's adjacent, member or borders.

    Every attribute is a plain number or string, so that any format can hold it.
    """
    network: nx.Graph[str] = nx.Graph(width=size[0], height=size[1])
    segments, regions = graph.segments, graph.regions
    outward, zoom = to_original((0, 0, *size), graph.size), max(size) / max(graph.size)
    ends = transformed(segments.ends, outward).reshape(-1, 4).astype(float).round(1)
    _add_nodes(
        network,
        "segment",
        **dict(zip(("x0", "y0", "x1", "y1"), ends.T, strict=True)),
        strength=segments.strength.astype(float).round(4),
        contrast=segments.contrast.astype(float).round(4),
        chain=segments.chain,
        level=segments.level,
    )
    x, y = (regions.centre * size).round(1).T
    _add_nodes(
        network,
        "region",
        x=x,
        y=y,
        hue=np.degrees(regions.hue.astype(float)).round(),
        saturation=regions.saturation.astype(float).round(2),
        length=(regions.length.astype(float) * zoom).round(1),
        width=(regions.width.astype(float) * zoom).round(1),
        axis=_spelled(transformed(regions.axis, outward).reshape(len(regions), 16), 1),
    )
    described = [
        describe_structures(segments, paths) for paths in find_structures(segments).values()
    ]
    members = [row for rows, _ in described for row in rows.tolist()]
    descriptors = np.concatenate([_spelled(numbers, 3) for _, numbers in described])
    _add_nodes(network, "structure", k=np.array(list(map(len, members))), descriptor=descriptors)
    network.add_edges_from(
        ((f"segment{a}", f"segment{b}") for a, b in adjacent_pairs(segments).tolist()),
        kind="adjacent",
    )
    network.add_edges_from(
        ((f"structure{i}", f"segment{member}") for i, row in enumerate(members) for member in row),
        kind="member",
    )
    network.add_edges_from(
        ((f"region{a}", f"segment{b}") for a, b in bordering_pairs(regions, segments).tolist()),
        kind="borders",
    )
    return network


def _add_nodes(network: "nx.Graph[str]", kind: str, **columns: np.ndarray) -> None:
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    network.add_nodes_from(
        ((f"{kind}{i}", dict(zip(columns, row, strict=True))) for i, row in enumerate(rows)),
        kind=kind,
    )


def _spelled(rows: np.ndarray, digits: int) -> np.ndarray:
    """Each row of numbers as one string."""
    return np.array(
        [" ".join(map(str, row)) for row in rows.astype(float).round(digits).tolist()], str
    )
