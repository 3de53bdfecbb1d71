"""One picture that is in no collection, as a search sees it."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from graphs.appearance.descriptors import VIEWS
from graphs.arrays import Bytes, Longs
from graphs.packing import pack
from graphs.plate import Plate
from graphs.scene import SceneGraph
from index.decoding.jpeg import plate_of, thumbnail_of
from index.store.clauses import Ids
from index.vectors.searcher import Searcher


class SinglePicture(Searcher):
    """A searcher over one picture, whose id is 0. Only the signature indexes propose it."""

    def __init__(self, graph: SceneGraph, rgb: Bytes) -> None:
        super().__init__([])
        self._graph, self._packed, self._rgb, self.count = graph, pack(graph), rgb, 1

    def pictures(self) -> Longs:
        return np.zeros(1, np.int64)

    def nearest_signatures(self, name: str, probes: Bytes, count: int) -> Longs:
        return np.zeros((len(probes), 1), np.int64)

    def signatures(self, name: str, pictures: Longs) -> Bytes:
        return self._graph.appearance.signatures[[VIEWS.index(name)] * len(pictures)]

    def packed(self, pictures: Ids) -> Iterator[tuple[int, bytes]]:
        return ((0, self._packed) for _ in pictures)

    def plate(self, picture: int, size: tuple[int, int]) -> Plate | None:
        return self._plate

    @cached_property
    def _plate(self) -> Plate | None:
        return plate_of(thumbnail_of(self._rgb), self._graph.size)
