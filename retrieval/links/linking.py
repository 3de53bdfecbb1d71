"""Matching each new picture against its nearest, and storing the links."""

from collections.abc import Callable
from concurrent.futures import Executor

import networkx as nx
import numpy as np

from graphs.arrays import Longs
from graphs.matching.photo.relation import miniature
from graphs.scene import SceneGraph
from index.decoding.jpeg import plate_of
from index.ingest.batches import store_each
from index.parallel import in_order
from index.progress import Progress, counting
from index.store.links import CROWDED, LINKED, WAITING
from index.store.store import Store
from index.vectors.searcher import Searcher
from retrieval.links.neighbours import Findings, Miniatures, Neighbourhood

CROWD = 3  # edits among a picture's nearest, from which they may be hiding other links


def link_new_pictures(store: Store, searcher: Searcher, pool: Executor, progress: Progress) -> None:
    """A kill loses a second's work."""
    _make_miniatures(store, pool, progress)
    neighbourhood = Neighbourhood(searcher, Miniatures(store.links.miniatures()))

    def match(stage: str, barred: dict[int, Longs], state: Callable[[Findings], int]) -> None:
        def explore(picture: int, graph: SceneGraph) -> Findings:
            return neighbourhood.explore(picture, graph, barred[picture])

        def put(found: Findings) -> None:
            store.links.set_state(found.picture, state(found))
            store.links.put(found.links.values(), map(found.pair, found.twins))

        store_each(
            store, searcher.map(pool, explore, barred), put, counting(progress, stage, len(barred))
        )

    waiting = {picture: np.array([picture]) for picture in store.links.pictures(WAITING)}
    match("Matching", waiting, lambda found: CROWDED if len(found.kin) >= CROWD else LINKED)
    # A crowded picture looks again, past all its kin, for as long as that finds it more of them.
    while crowded := set(store.links.pictures(CROWDED)).intersection(searcher.pictures().tolist()):
        barred = {picture: np.array([picture]) for picture in sorted(crowded)}
        for family in kin_sets(store):
            barred |= dict.fromkeys(sorted(family & crowded), np.array(sorted(family)))
        match("Matching further", barred, lambda found: CROWDED if found.kin else LINKED)


def kin_sets(store: Store) -> list[set[int]]:
    """Pictures that are joined by edits, or by looking like one frame."""
    edits = [(link.a, link.b) for link in store.links.live() if link.kind != "scene"]
    return list(nx.connected_components(nx.Graph(edits + store.links.twins())))


def _make_miniatures(store: Store, pool: Executor, progress: Progress) -> None:
    def make(row: tuple[int, bytes, int | None]) -> tuple[int, bytes] | None:
        picture, digest, page = row
        plate = plate_of(store.pictures.thumbnail(digest, page), (1, 1))
        return (picture, miniature(plate).tobytes()) if plate else None

    lacking = store.links.without_miniature()
    made = filter(None, in_order(pool, make, lacking))
    store_each(
        store, made, store.links.put_miniature, counting(progress, "Preparing", len(lacking))
    )
