"""Joining pictures along their links. Most links are plain, and are handled as arrays."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from graphs.arrays import Longs
from index.kinds import KINDS, Kind
from index.store.links import Link, Pair
from index.store.store import Store
from retrieval.links.videos import WholeVideos


class Joiner:
    """The links up to the `loosest` kind. A video's are those of the whole video."""

    def __init__(self, store: Store, videos: WholeVideos, loosest: Kind) -> None:
        frames, insets = videos.frames.keys(), store.links.insets(loosest)
        insets = [link for link in insets if not frames & link[:2]]
        self._collages = {link.collage for link in insets if link.collage}
        odd = {*insets, *store.links.around(list(self._collages))}
        self._odd = [link for link in odd if link.kind <= loosest and not frames & link[:2]]
        if loosest != "duplicate":
            of_videos = videos.linked(store.links.around(list(frames))).values()
            self._odd += [link for link in of_videos if link.kind <= loosest]
        plain = {kind: store.links.plain(kind) for kind in KINDS if kind <= loosest}
        live = store.pictures.held()
        self._count = store.pictures.ids_used() + 1  # read last, so that it is past every id
        is_plain = np.zeros(self._count, np.bool_)
        is_plain[live] = True
        is_plain[[*frames, *self._collages]] = False
        pairs = {
            kind: np.fromstring(plain[kind], np.int64, sep=",").reshape(-1, 2) for kind in plain
        }
        self._plain = {kind: some[is_plain[some].all(axis=1)] for kind, some in pairs.items()}

    def pictures(self) -> list[int]:
        """Those that have a link."""
        ends = np.concatenate([*self._plain.values(), _pairs(link[:2] for link in self._odd)])
        return np.flatnonzero(np.bincount(ends.ravel())).tolist()

    def labels(self, pairs: Iterable[Pair]) -> Longs:
        """By picture id, one number for all the pictures that these pairs connect."""
        return _merged(np.arange(self._count), _pairs(pairs))

    def joined(self, finer: Longs, loosest: Kind) -> Longs:
        """The `finer` labels, merged along the links up to a kind.

        A collage goes with just one of its parts, or it would join their unrelated groups.
        """
        links = [link for link in self._odd if link.kind <= loosest]
        outers = {link: outer for link in links if (outer := self._outer(link))}
        plain = [pairs for kind, pairs in self._plain.items() if kind <= loosest]
        plain.append(_pairs(link[:2] for link in links if link not in outers))
        labels, best = _merged(finer, np.concatenate(plain)), dict[int, Link]()
        for link in sorted(outers, key=lambda link: (link.kind, -link.score, link.a, link.b)):
            best.setdefault(labels[outers[link]], link)
        return _merged(labels, _pairs(link[:2] for link in best.values()))

    def _outer(self, link: Link) -> int | None:
        pasted = self._collages & {link.a, link.b} if link.kind == "scene" else ()
        return link.outer or min(pasted, default=None)


def scene_labels(store: Store) -> Longs:
    """By picture id, one number for all the pictures of a scene group."""
    joiner = Joiner(store, WholeVideos(store), "scene")
    return joiner.joined(joiner.labels([]), "scene")


def _pairs(pairs: Iterable[Pair]) -> Longs:
    return np.array(list(pairs), np.int64).reshape(-1, 2)


def _merged(labels: Longs, pairs: Longs) -> Longs:
    ends = labels[pairs]
    ends = ends[ends[:, 0] != ends[:, 1]]
    graph = coo_array((np.ones(len(ends), np.bool_), tuple(ends.T)), shape=2 * labels.shape)
    return connected_components(graph, directed=False)[1][labels]
