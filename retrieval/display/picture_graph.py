"""A scene graph as a networkx graph, in the original picture's pixels."""

import networkx as nx
import numpy as np

from graphs.contours.adjacency import adjacent_pairs, bordering_pairs
from graphs.contours.structures import all_structures
from graphs.extract import extract
from graphs.scene import SceneGraph
from graphs.working import region_columns, segment_columns
from index.decoding.reading import Source, read_named
from retrieval.parts import page_of

REGION_DIGITS = {"x": 1, "y": 1, "hue": 0, "saturation": 2, "length": 1, "width": 1}


def picture_graph(picture: Source) -> nx.Graph[str]:
    """The graph of any picture, whether or not it is in a collection."""
    part = page_of(picture)
    read = read_named(part.whole, page=part.page)
    return as_network(extract(read.rgb), read.size)


def as_network(graph: SceneGraph, size: tuple[int, int]) -> nx.Graph[str]:
    """A scene graph as a networkx graph, in the pixels of an original of this `size`.

    A node's `kind` is segment, structure or region; an edge's is adjacent, member or borders.
    Every attribute is a plain number or string, so that any format can hold it.
    """
    network: nx.Graph[str] = nx.Graph(width=size[0], height=size[1])
    segments, regions = graph.segments, graph.regions
    _add_nodes(network, "segment", **segment_columns(graph, size))
    columns = region_columns(graph, size)
    rounded = {name: columns[name].round(digits) for name, digits in REGION_DIGITS.items()}
    _add_nodes(
        network,
        "region",
        **rounded,
        axis=_as_strings(columns["axis"].astype(float).round(1).tolist()),
    )
    members, numbers = all_structures(segments)
    descriptors = _as_strings(numbers)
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


def _add_nodes(network: nx.Graph[str], kind: str, **columns: np.ndarray) -> None:
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    network.add_nodes_from(
        ((f"{kind}{i}", dict(zip(columns, row, strict=True))) for i, row in enumerate(rows)),
        kind=kind,
    )


def _as_strings(rows: list[list[float]]) -> np.ndarray:
    """Each row of numbers as one string."""
    return np.array([" ".join(map(str, row)) for row in rows], str)
