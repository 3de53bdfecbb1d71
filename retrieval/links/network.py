"""The collection as a networkx graph: its files, pages and keys, and their links."""

import json
from collections import defaultdict

import networkx as nx

from index.kinds import KINDS, Kind
from index.store.links import Link
from index.store.selection import Condition
from index.store.store import Store
from retrieval.motifs.listing import list_motifs, share_of
from retrieval.parts import name_of

EDGE_FACTS = ("kind", "score", "a_shown", "b_shown", "transform")
SAME = "[[1,0,0],[0,1,0]]"


def network(store: Store, where: Condition, kinds: tuple[Kind, ...]) -> nx.Graph[str]:
    """The selected pictures and their links. Unknown values are left out: GraphML has no null.

    Where files have the same bytes, each is joined to the first of them, and to the first file of
    each linked picture.
    """
    graph: nx.Graph[str] = nx.Graph()
    nodes = defaultdict(list)
    for held in store.holdings.chosen(where):
        row = held.row()
        row["picture"] = row.pop("id")  # node-link JSON has an `id` of its own
        graph.add_node(
            name_of(held), **{name: value for name, value in row.items() if value not in (None, [])}
        )
        nodes[held.picture].append(name_of(held))
    same = [
        Link(one, one, "duplicate", 1.0, "plain", SAME, 1.0, 1.0) for one in nodes if nodes[one][1:]
    ]
    for link in (*same, *store.links.live(max(kinds, default=KINDS[0]))):
        if link.kind in kinds and link.a in nodes and link.b in nodes:
            (first, *ours), (other, *theirs) = nodes[link.a], nodes[link.b]
            pairs = [
                (first, other),
                *((one, other) for one in ours),
                *((first, one) for one in theirs),
            ]
            facts = {
                name: value for name in EDGE_FACTS if (value := getattr(link, name)) is not None
            }
            graph.add_edges_from((a, b, {"a": a, "b": b} | facts) for a, b in pairs if a != b)
    return graph


def add_motifs(graph: nx.Graph[str], store: Store, where: Condition) -> None:
    """A node for each motif, which is joined to each picture by its best find there."""
    names = {(facts["path"], facts.get("page")): node for node, facts in graph.nodes(data=True)}
    for motif in list_motifs(store, where):
        graph.add_node(node := f"#motif={motif.number}", motif=motif.number)
        for find in reversed(motif.finds):
            (x0, y0, x1, y1), picture = find["box"], names[find["path"], find["page"]]
            onto = json.dumps([[x1 - x0, 0, x0], [0, y1 - y0, y0]], separators=(",", ":"))
            facts = {"kind": "motif", "score": find["score"], "transform": onto}
            graph.add_edge(
                node, picture, a=node, b=picture, a_shown=1.0, b_shown=share_of(find), **facts
            )
