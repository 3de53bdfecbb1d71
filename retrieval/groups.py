"""The picture graph: the collection matched against itself, and the groups that fall out."""

import os
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import networkx as nx
import numpy as np

from graphs.photo_match import locate, match_photo
from graphs.photo_query import PhotoQuery
from graphs.polylines import corners, transformed
from graphs.scene import SceneGraph
from index.corpus import Corpus
from index.ingest import Progress, in_batches
from index.parallel import Inline, in_order
from index.store import Store
from retrieval.candidates import by_appearance
from retrieval.scene_search import score_of

NEIGHBOURS = 6  # verified for each picture; a larger group is joined up through its members
LINK_SUPPORT = 11.0  # higher than a hit needs, since one false link joins two whole groups
DUPLICATE_SHARE = 0.1  # support for each node, past which the same framing means the same picture
DUPLICATE_DRIFT = 0.012  # of the long side, by which a duplicate's corners may be off

Link = tuple[int, int, str, float]


@dataclass(frozen=True, slots=True)
class Group:
    """Pictures that are copies of one another, or that show one scene."""

    kind: Literal["duplicate", "scene"]
    pictures: list[dict[str, Any]]  # as `Collection.list` gives them

    @property
    def paths(self) -> list[str]:
        return [picture["path"] for picture in self.pictures]


def link_new_pictures(store: Store, corpus: Corpus, pool: Executor, progress: Progress) -> None:
    """Match each picture that has not been matched yet. A kill loses a second's work."""
    waiting, done = store.column("SELECT id FROM contents WHERE live AND NOT linked"), 0
    for batch in in_batches(in_order(pool, partial(_links, corpus), corpus.packed(waiting))):
        with store.transaction() as db:
            for picture, links in batch:
                db.conn.executemany(
                    "INSERT INTO links VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE "
                    "SET kind = min(kind, excluded.kind), score = max(score, excluded.score)",
                    links,
                )
                db.execute("UPDATE contents SET linked = 1 WHERE id = ?", [picture])
        progress("Matching", done := done + len(batch), len(waiting))


def _links(corpus: Corpus, row: tuple[int, bytes]) -> tuple[int, list[Link]]:
    picture, query = row[0], PhotoQuery.from_graph(corpus.unpack(*row))
    side, links = query.sides[0], []
    nearest = by_appearance(corpus, Inline(), side.residuals, query.view_weights, 8 * NEIGHBOURS)[0]
    for other, data in corpus.packed(nearest.without(np.array([picture])).best(NEIGHBOURS)):
        graph = corpus.unpack(other, data)
        match = match_photo(query, side, graph)
        find = locate(query, graph, match) if match.support >= LINK_SUPPORT else None
        if find:
            dense = match.consensus.support >= DUPLICATE_SHARE * graph.appearance.codes.shape[1]
            kind = (
                "duplicate"
                if dense and _same_frame(query.graph, graph, find.transform)
                else "scene"
            )
            links.append(
                (min(picture, other), max(picture, other), kind, round(score_of(match.evidence), 4))
            )
    return picture, links


def _same_frame(one: SceneGraph, other: SceneGraph, transform: np.ndarray) -> bool:
    ours, theirs = (
        corners(np.array([0, 0, *graph.size], np.float32) - 0.5) for graph in (one, other)
    )
    gaps = np.linalg.norm(transformed(ours, transform)[:, None] - theirs, axis=2)
    return bool(gaps.min(axis=1).max() <= DUPLICATE_DRIFT * max(other.size))


def picture_network(store: Store) -> "nx.Graph[int]":
    """Live pictures that have a link or several files, joined by their links."""
    network: nx.Graph[int] = nx.Graph()
    network.add_nodes_from(store.column("SELECT id FROM holdings GROUP BY id HAVING count(*) > 1"))
    links = store.rows(
        "SELECT a, b, kind FROM links JOIN contents one ON a = one.id "
        "JOIN contents other ON b = other.id "
        "WHERE one.live AND other.live"
    )
    network.add_edges_from((a, b, {"kind": kind}) for a, b, kind in links)
    return network


def list_groups(store: Store) -> list[Group]:
    """Duplicates, then scenes; the largest first. A scene holds two distinct pictures or more."""
    network = picture_network(store)
    copies = nx.subgraph_view(
        network, filter_edge=lambda a, b: network[a][b]["kind"] == "duplicate"
    )
    duplicates = list(nx.connected_components(copies))
    just_copies = {frozenset(group) for group in duplicates}
    scenes = [
        group for group in nx.connected_components(network) if frozenset(group) not in just_copies
    ]
    groups = [_group(store, "duplicate", ids) for ids in duplicates] + [
        _group(store, "scene", ids) for ids in scenes
    ]
    return sorted(
        (group for group in groups if len(group.paths) > 1),
        key=lambda group: (group.kind, -len(group.paths), group.paths),
    )


def _group(store: Store, kind: Literal["duplicate", "scene"], ids: set[int]) -> Group:
    """A link to a file is not a copy of it: deleting "the other one" would lose the picture."""
    files = {
        (os.path.realpath(held.path), held.page): held
        for held in reversed(store.holdings(sorted(ids)))
    }
    members = sorted(files.values(), key=lambda held: (held.path, held.page or 0))
    return Group(kind, [held.row() for held in members])
