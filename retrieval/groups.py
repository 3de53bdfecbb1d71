"""The picture graph: the collection matched against itself, and the groups that fall out."""

import os
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import cv2
import networkx as nx
import numpy as np

from graphs.arrays import Floats
from graphs.photo_match import locate, match_photo
from graphs.photo_query import PhotoQuery
from graphs.polylines import corners, transformed
from graphs.scene import SceneGraph
from index.corpus import Corpus
from index.errors import PictureError
from index.ingest import Progress, in_batches
from index.parallel import Inline
from index.pixels import read_picture
from index.store import Store
from retrieval.candidates import by_appearance
from retrieval.scene_search import score_of

NEIGHBOURS = 6  # verified for each picture; a larger group is joined up through its members
LINK_SUPPORT = 11.0  # higher than a hit needs, since one false link joins two whole groups
# Between two duplicates' blurred thumbnails: in lightness anywhere, in a channel, and on average.
DUPLICATE_DIFFERENCES = (34, 70, 8)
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
    for batch in in_batches(corpus.map(pool, partial(_links, corpus), waiting)):
        with store.transaction() as db:
            for picture, links in batch:
                db.conn.executemany(
                    "INSERT INTO links VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE "
                    "SET kind = min(kind, excluded.kind), score = max(score, excluded.score)",
                    links,
                )
                db.execute("UPDATE contents SET linked = 1 WHERE id = ?", [picture])
        progress("Matching", done := done + len(batch), len(waiting))


def _links(corpus: Corpus, picture: int, stored: SceneGraph) -> tuple[int, list[Link]]:
    query = PhotoQuery.from_graph(stored)
    side, links = query.sides[0], []
    nearest = by_appearance(corpus, Inline(), side.residuals, query.view_weights, 8 * NEIGHBOURS)[0]
    for other, data in corpus.packed(nearest.without(np.array([picture])).best(NEIGHBOURS)):
        graph = corpus.unpack(other, data)
        match = match_photo(query, side, graph)
        find = locate(query, graph, match) if match.support >= LINK_SUPPORT else None
        if find and find.verified:
            same = _is_duplicate(corpus, picture, other, stored, graph, find.transform)
            kind = "duplicate" if same else "scene"
            links.append(
                (min(picture, other), max(picture, other), kind, round(score_of(match.evidence), 4))
            )
    return picture, links


def _is_duplicate(
    corpus: Corpus,
    picture: int,
    other: int,
    ours: SceneGraph,
    theirs: SceneGraph,
    transform: Floats,
) -> bool:
    """People delete duplicates, and graphs alone would miss another name on the same form."""
    ends = [corners(graph.frame) for graph in (ours, theirs)]
    gaps = np.linalg.norm(transformed(ends[0], transform)[:, None] - ends[1], axis=2)
    if not gaps.min(axis=1).max() <= DUPLICATE_DRIFT * max(theirs.size):
        return False
    files = {
        held_id: store.thumbnail(held.digest, held.page)
        for held_id, store, held in corpus.holdings([picture, other])
    }
    if not (one := files.get(picture)) or not (two := files.get(other)):
        return False
    exact = cv2.getAffineTransform(ends[0][:3], ends[1][gaps.argmin(axis=1)[:3]])
    try:
        first, second = (
            cv2.resize(read_picture(file).rgb, graph.size)
            for file, graph in ((one, ours), (two, theirs))
        )
    except PictureError:
        return False
    first = cv2.warpAffine(first, exact, theirs.size, borderMode=cv2.BORDER_REPLICATE)
    difference = cv2.GaussianBlur(first.astype(np.float32) - second, (0, 0), 2.5)
    seen = (
        np.abs(difference.mean(axis=2)).max(),
        np.abs(difference).max(),
        np.abs(difference).mean(),
    )
    return bool(np.less_equal(seen, DUPLICATE_DIFFERENCES).all())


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
    """A link to a file is no copy of it, nor is a missing file: deleting the rest would lose it."""
    files = {
        (os.path.realpath(held.path), held.page): held
        for held in reversed(store.holdings(sorted(ids)))
        if held.state == "added" or os.path.exists(held.path)
    }
    members = sorted(files.values(), key=lambda held: (held.path, held.page or 0))
    return Group(kind, [held.row() for held in members])
