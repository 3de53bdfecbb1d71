"""The collection's graph as files that other programs read."""

import json
import os
import re
from itertools import chain, count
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
    """Gephi and Neo4j take a backslash for an escape, so each is doubled."""
    ids = _ids(graph)
    edges = (
        {"Source": ids[edge["a"]], "Target": ids[edge["b"]], "Type": "Undirected"}
        | {"Weight": edge["score"]}
        | edge
        for *_, edge in graph.edges(data=True)
    )
    nodes = (
        {"Id": ids[node], "Label": os.path.basename(node)} | facts
        for node, facts in graph.nodes(data=True)
    )
    tables = as_csv(edges, EDGE_COLUMNS), as_csv(nodes, NODE_COLUMNS)
    return [table.replace(b"\\", b"\\\\") for table in tables]


def _as_xml(graph: "nx.Graph[str]") -> "nx.Graph[str]":
    """GraphML holds no list, and Gephi takes an attribute called b for the blue of a colour."""
    ids, safe = _ids(graph), nx.Graph()

    def plain(facts: dict[str, Any]) -> dict[str, Any]:
        facts = facts | {"data": json.dumps(facts["data"])} if "data" in facts else facts
        return {name: _text(one) if isinstance(one, str) else one for name, one in facts.items()}

    safe.add_nodes_from((ids[node], plain(facts)) for node, facts in graph.nodes(data=True))
    safe.add_edges_from(
        (
            ids[a],
            ids[b],
            {name: edge[name] for name in EDGE_FACTS if name in edge}
            | {"a_node": ids[edge["a"]], "b_node": ids[edge["b"]]},
        )
        for a, b, edge in graph.edges(data=True)
    )
    return safe


def _text(name: str) -> str:
    """XML cannot hold every character of a file's name."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(name))


def _ids(graph: "nx.Graph[str]") -> dict[str, str]:
    """The nodes' names as text. One that would then read as another gets a number."""
    ids, taken = {}, set(graph)
    for node in graph:
        text = _text(node)
        numbered = chain([text], (f"{text} ({number})" for number in count(2)))
        ids[node] = node if text == node else next(one for one in numbered if one not in taken)
        taken.add(ids[node])
    return ids
