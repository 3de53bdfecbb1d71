"""The groups that fall out of a collection's links."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import networkx as nx

from index.store.holdings import THERE
from index.store.store import Store


@dataclass(frozen=True, slots=True)
class Group:
    """Pictures that are copies of one another, or that show one scene."""

    kind: Literal["duplicate", "scene"]
    pictures: list[dict[str, Any]]  # as `Collection.list` gives them

    @property
    def paths(self) -> list[str]:
        return [picture["path"] for picture in self.pictures]


class Groups(list[Group]):
    """`waiting` counts the pictures that have not been matched yet."""

    def __init__(self, groups: Iterable[Group], waiting: int) -> None:
        super().__init__(groups)
        self.waiting = waiting


def picture_network(store: Store) -> "nx.Graph[int]":
    """Live pictures that have a link or several files, joined by their links."""
    network: nx.Graph[int] = nx.Graph()
    network.add_nodes_from(store.holdings.pictures_held_twice())
    network.add_edges_from((link.a, link.b, {"kind": link.kind}) for link in store.links.live())
    return network


def list_groups(store: Store) -> Groups:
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
    listed = sorted(
        (group for group in groups if len(group.paths) > 1),
        key=lambda group: (group.kind, -len(group.paths), group.paths),
    )
    return Groups(listed, len(store.links.waiting()))


def _group(store: Store, kind: Literal["duplicate", "scene"], ids: set[int]) -> Group:
    """A link to a file is no copy of it, nor is a missing file: deleting the rest would lose it."""
    files = {
        (os.path.realpath(held.path), held.page): held
        for held in reversed(store.holdings.of(sorted(ids)))
        if held.presence() in (*THERE, "key")
    }
    members = sorted(files.values(), key=lambda held: (held.path, held.page or 0))
    return Group(kind, [held.row() for held in members])
