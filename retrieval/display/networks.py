"""The collection's graph as files that other programs read."""

import json
import os
import re
from pathlib import Path
from typing import Any

import networkx as nx

from retrieval.display.export import MARK, check_target, graph_file, write_file
from retrieval.display.terminal import CAPTURE_COLUMNS, as_csv, printable
from retrieval.links.network import EDGE_FACTS

TYPES = (".graphml", ".json", ".csv")
# Gephi knows the capitalised ones.
NODE_COLUMNS = (
    "Id",
    "Label",
    "path",
    "page",
    "width",
    "height",
    *CAPTURE_COLUMNS,
    "data",
    "picture",
)
EDGE_COLUMNS = ("Source", "Target", "Type", "Weight", *EDGE_FACTS)


def _files(path: Path) -> dict[Path, bytes]:
    """Each with its mark. CSV takes two files, which are known by their headers."""
    if path.suffix.lower() != ".csv":
        return {path: MARK}
    nodes = path.with_suffix(f".nodes{path.suffix}")
    return {path: as_csv([], EDGE_COLUMNS), nodes: as_csv([], NODE_COLUMNS)}


def check_network_target(path: Path) -> None:
    for file, mark in _files(path).items():
        check_target(file, TYPES, mark)


def write_network(path: Path, graph: "nx.Graph[str]") -> list[Path]:
    files, suffix = _files(path), path.suffix.lower()
    if suffix == ".csv":
        contents = _tables(graph)
    else:
        contents = [graph_file(graph if suffix == ".json" else _as_xml(graph), path)]
    for (file, mark), content in zip(files.items(), contents, strict=True):
        write_file(file, TYPES, content, mark)
    return list(files)


def _tables(graph: "nx.Graph[str]") -> list[bytes]:
    edges = (
        {"Source": edge["a"], "Target": edge["b"], "Type": "Undirected", "Weight": edge["score"]}
        | edge
        for *_, edge in graph.edges(data=True)
    )
    nodes = (
        {"Id": node, "Label": os.path.basename(node)} | facts
        for node, facts in graph.nodes(data=True)
    )
    return [as_csv(edges, EDGE_COLUMNS), as_csv(nodes, NODE_COLUMNS)]


def _as_xml(graph: "nx.Graph[str]") -> "nx.Graph[str]":
    """XML cannot hold every character of a file's name, nor GraphML a list."""

    def text(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return re.sub("[\ufffe\uffff]", "\ufffd", printable(value))

    def plain(facts: dict[str, Any]) -> dict[str, Any]:
        return {
            name: text(json.dumps(value) if name == "data" else value)
            for name, value in facts.items()
        }

    safe: nx.Graph[str] = nx.Graph()
    safe.add_nodes_from((text(node), plain(facts)) for node, facts in graph.nodes(data=True))
    safe.add_edges_from((text(a), text(b), plain(facts)) for a, b, facts in graph.edges(data=True))
    return safe
