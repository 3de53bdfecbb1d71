"""Bringing the motifs up to date. A kill loses about a second's work."""

import networkx as nx
import numpy as np

from graphs.arrays import Floats
from graphs.geometry import box_overlap
from index.ingest.batches import store_each
from index.parallel import in_order, threads
from index.progress import Progress, counting
from index.store.links import Link
from index.store.motifs import Part
from index.store.store import Store
from index.vectors.searcher import Searcher
from retrieval.motifs.joining import joined
from retrieval.motifs.panes import Panes
from retrieval.motifs.seeking import Found, first_finds, further_finds

SAME_PART = 0.5  # overlap from which two boxes in a picture are one part
SCENE_COLOURS = 0.6  # likeness of two palettes
WELL_KNOWN = 5  # pictures whose searches found a part, from which its own would find few more
MOST_ROUNDS = 3  # of searching with the last round's finds, which drift from the first part


def update_motifs(store: Store, searcher: Searcher, progress: Progress) -> None:
    """Look at each new picture, and then search with each part that is found.

    The links must be current, and the caller must hold the store for writing.
    """
    frames = [frame.picture for some in store.videos.frames().values() for frame in some]
    searcher = searcher.without(np.array(frames, np.int64))  # or all in a video would recur
    panes, scenes, motifs = Panes(searcher), _scenes(store, searcher), store.motifs

    def part_at(picture: int, box: Floats) -> int:
        overlaps = {one.id: box_overlap(box, np.array(one.box)) for one in motifs.parts(picture)}
        best = max(overlaps, key=lambda part: float(overlaps[part]), default=None)
        return (
            best if best and overlaps[best] >= SAME_PART else motifs.add_part(picture, box.tolist())
        )

    def put_first(found: tuple[int, list[tuple[Floats, Found]]]) -> None:
        picture, parts = found
        for box, find in parts:
            motifs.link(part_at(picture, box), part_at(find.picture, find.box), find.odds)
        motifs.set_explored(picture)

    def further(part: Part) -> tuple[Part, list[Found]]:
        if len(known := set(motifs.linked_pictures(part.id))) >= WELL_KNOWN:
            return part, []
        return part, further_finds(panes, part.picture, np.array(part.box, np.float32), known)

    def put_further(found: tuple[Part, list[Found]]) -> None:
        part, finds = found
        for find in finds:
            motifs.link(part.id, part_at(find.picture, find.box), find.odds)
        motifs.set_searched(part.id)

    with threads() as pool:
        pictures = motifs.unexplored()
        first = in_order(pool, lambda one: (one, first_finds(panes, one, scenes)), pictures)
        store_each(store, first, put_first, counting(progress, "Matching parts", len(pictures)))
        for _ in range(MOST_ROUNDS):
            if not (parts := motifs.unsearched()):
                break
            report = counting(progress, "Matching parts further", len(parts))
            store_each(store, in_order(pool, further, parts), put_further, report)
    with store.transaction():
        for part in motifs.unsearched():
            motifs.set_searched(part.id)
    parts = motifs.parts()
    sizes = store.pictures.sizes(list({part.picture for part in parts}))
    motifs.replace(joined(parts, motifs.links(), sizes))


def _scenes(store: Store, searcher: Searcher) -> dict[int, int]:
    """For each picture that is linked as a whole, the lowest id of those that it is joined to.

    A large logo links its pictures too, so other views must also have much the same colours.
    """
    whole = [link for link in store.links.live() if link.outer is None]
    views = {end for link in whole if link.kind == "scene" for end in (link.a, link.b)}
    palettes = {one: graph.appearance.palette for one, graph in searcher.graphs(list(views))}

    def is_one_scene(link: Link) -> bool:
        if link.kind != "scene" or not palettes.keys() >= {link.a, link.b}:
            return True
        return bool((palettes[link.a] / 255) @ (palettes[link.b] / 255) >= SCENE_COLOURS)

    links = [(link.a, link.b) for link in whole if is_one_scene(link)]
    groups = nx.connected_components(nx.Graph(links + store.links.twins()))
    return {picture: first for group in groups for first in [min(group)] for picture in group}
