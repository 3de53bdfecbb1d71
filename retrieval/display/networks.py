"""The collection's graph as files that other programs read."""

import json
import os
import re
from itertools import chain, count
from pathlib import Path
from typing import Any

import networkx as nx

from index.decoding.formats import HEAD_BYTES
from index.errors import InputError
from retrieval.display.export import CREATOR_TAG_BYTES, check_target, graph_file, write_file
from retrieval.display.terminal import CAPTURE_COLUMNS, as_csv, printable
from retrieval.links.network import EDGE_FACTS
from retrieval.links.pairs import Pairs
from retrieval.values import counted

TYPES = (".graphml", ".json", ".csv")
UNFIT_NAMES = "Left out {}, such as {}: a list of pairs cannot hold a space or a first #."
# Gephi recognises the capitalised column names.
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
    """The files to write, each with the bytes that identify it as ours.

    CSV takes two files, for edges and nodes, which are identified by their headers.
    """
    if path.suffix.lower() != ".csv":
        return {path: CREATOR_TAG_BYTES}
    nodes = path.with_suffix(f".nodes{path.suffix}")
    return {path: as_csv([], EDGE_COLUMNS), nodes: as_csv([], NODE_COLUMNS)}


def check_network_target(path: Path) -> None:
    for file, tag in _files(path).items():
        check_target(file, TYPES, tag)


def write_network(path: Path, graph: nx.Graph[str]) -> list[Path]:
    files, suffix = _files(path), path.suffix.lower()
    if suffix == ".csv":
        contents = _tables(graph)
    else:
        contents = [graph_file(graph if suffix == ".json" else _as_xml(graph), path)]
    for (file, tag), content in zip(files.items(), contents, strict=True):
        write_file(file, TYPES, content, tag)
    return list(files)


def write_pairs(path: Path, pairs: Pairs) -> list[str]:
    """Write a line for each pair, as COLMAP and hloc read them, and return what to tell the user.

    The format has no comments, so a file is taken to be ours if it starts with such a pair.
    """
    names = {name for pair in pairs for name in pair}
    unfit = {name for name in names if name.startswith("#") or name.split() != [name]}
    lines = [os.fsencode(f"{a} {b}\n") for a, b in pairs if a not in unfit and b not in unfit]
    notes = [UNFIT_NAMES.format(counted(len(unfit), "picture"), min(unfit))] if unfit else []
    if unfit and not lines:
        raise InputError(notes[0])
    first = b""
    if path.is_file():
        with path.open("rb") as file:
            first = file.readline(HEAD_BYTES)
    ends = os.fsdecode(first).split()
    is_ours = len(ends) == 2 and all(
        end in names or os.path.isfile(os.path.join(pairs.folder, end)) for end in ends
    )
    write_file(path, (".txt",), b"".join(lines), first if is_ours else CREATOR_TAG_BYTES)
    where = f" Their paths are relative to {pairs.folder}." if pairs.folder else ""
    return [*notes, f"Wrote {counted(len(lines), 'pair')} to {path}.{where}"]


def _tables(graph: nx.Graph[str]) -> list[bytes]:
    """The edges and the nodes as CSV. Backslashes are doubled: Gephi and Neo4j unescape them."""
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


def _as_xml(graph: nx.Graph[str]) -> nx.Graph[str]:
    """A copy of the graph that GraphML can hold and Gephi can read.

    GraphML has no lists, and Gephi takes an attribute called b for the blue of a colour.
    """
    ids, safe = _ids(graph), nx.Graph()

    def plain(facts: dict[str, Any]) -> dict[str, Any]:
        facts = facts | {"data": json.dumps(facts["data"])} if "data" in facts else facts
        facts = facts | {"keywords": ", ".join(facts["keywords"])} if "keywords" in facts else facts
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
    """A file name with the characters that XML cannot hold escaped or replaced."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(name))


def _ids(graph: nx.Graph[str]) -> dict[str, str]:
    """A printable id for each node. An escaped name that collides with another gets a number."""
    ids, taken = {}, set(graph)
    for node in graph:
        text = _text(node)
        numbered = chain([text], (f"{text} ({number})" for number in count(2)))
        ids[node] = node if text == node else next(one for one in numbered if one not in taken)
        taken.add(ids[node])
    return ids
