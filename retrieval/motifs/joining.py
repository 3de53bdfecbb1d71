"""From linked parts to motifs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations

import networkx as nx
import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.special import expit

from graphs.geometry import box_under, is_apart
from graphs.working import from_working
from index.store.motifs import MotifRow, Part, PartLink

SHARED = 0.5  # of the smaller motif's pictures, in which two must overlap to be one
SURE_ODDS = 3.5  # of a link that may join two groups. A weaker one only adds a part to a group


def joined(
    parts: list[Part], links: list[PartLink], sizes: Mapping[int, tuple[int, int]]
) -> Iterator[MotifRow]:
    """`sizes` are those of the originals, by picture."""
    by_id, graph = {part.id: part for part in parts}, nx.Graph()
    graph.add_weighted_edges_from(links)
    groups = [[by_id[one] for one in sorted(group)] for group in _linked(links)]
    motifs = [_finds(group, graph) for group in _merged(groups)]
    motifs.sort(key=lambda finds: (-len({part.picture for part in finds}), finds[0].id))
    for number, finds in enumerate(motifs, 1):
        for part in finds:
            size, odds = (
                sizes[part.picture],
                max(link["weight"] for link in graph[part.id].values()),
            )
            box = np.rint(box_under(np.array(part.box), from_working(size))).clip(0, 2 * size)
            x0, y0, x1, y1 = box.astype(int).tolist()
            yield MotifRow(number, part.picture, x0, y0, x1, y1, round(float(expit(odds)), 4))


def _linked(links: list[PartLink]) -> list[set[int]]:
    """The best links join parts first. Among the many between two motifs, one will be false."""
    groups = DisjointSet({end for link in links for end in link[:2]})

    for a, b, odds in sorted(links, key=lambda link: -link[2]):
        if odds >= SURE_ODDS or min(groups.subset_size(a), groups.subset_size(b)) == 1:
            groups.merge(a, b)
    return sorted((group for group in groups.subsets() if len(group) > 1), key=min)


def _overlap(one: Part, other: Part) -> bool:
    return one.picture == other.picture and not is_apart(np.array(one.box), np.array(other.box))


def _merged(groups: list[list[Part]]) -> list[list[Part]]:
    """Groups that lie on each other in most pictures are of one thing, or of a piece of it."""
    by_picture, meetings = defaultdict(list), set()
    for number, group in enumerate(groups):
        for part in group:
            by_picture[part.picture].append((number, part))
    for picture, parts in by_picture.items():
        meetings |= {
            (a, b, picture)
            for (a, one), (b, other) in combinations(parts, 2)
            if _overlap(one, other)
        }
    spread = [len({part.picture for part in group}) for group in groups]
    same: nx.Graph[int] = nx.empty_graph(len(groups))
    for (a, b), count in Counter((a, b) for a, b, _ in meetings).items():
        if count > SHARED * min(spread[a], spread[b]):
            same.add_edge(a, b)
    return [
        [part for one in sorted(some) for part in groups[one]]
        for some in nx.connected_components(same)
    ]


def _finds(group: list[Part], graph: nx.Graph[int]) -> list[Part]:
    """Of the parts at one place, the one that is best linked."""
    kept = defaultdict[int, list[Part]](list)
    for part in sorted(group, key=lambda one: -graph.degree(one.id, "weight")):
        if not any(_overlap(part, other) for other in kept[part.picture]):
            kept[part.picture].append(part)
    return [part for parts in kept.values() for part in parts]
