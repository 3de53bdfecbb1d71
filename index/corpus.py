"""One or several collections as a search sees them: one set of indexes and one range of ids."""

from collections.abc import Iterator
from typing import Any

import faiss
import numpy as np

from graphs.appearance import WORDS
from graphs.arrays import Bytes, Floats, Longs, offsets
from graphs.scene import SceneGraph
from index.kinds import KINDS, SIGNATURES
from index.lookup import Snapshot
from index.store import Holding, Ids, Store

MOST_FETCHED = 6000  # neighbours of a probe from one shard, when most pictures are out of scope


class Corpus:
    """Each collection's picture ids are shifted past those of the one before."""

    def __init__(self, parts: list[Snapshot]) -> None:
        self._parts = parts
        self._starts = offsets([len(part.allowed) for part in parts])
        self._allowed = np.concatenate([part.allowed for part in parts])
        self.count = int(np.count_nonzero(self._allowed))

    def pictures(self) -> Longs:
        return np.flatnonzero(self._allowed)

    def nearest(self, kind: str, probes: Floats, count: int, lists: int) -> tuple[Floats, Longs]:
        """(probes, count) squared distances and ids, nearest first; a missing id is -1."""
        shift, parameters = KINDS[kind].shift, faiss.SearchParametersIVF(nprobe=lists)
        best = faiss.ResultHeap(len(probes), count)
        for part, start in zip(self._parts, self._starts.tolist(), strict=False):
            allowed = int(np.count_nonzero(part.allowed))
            fetch = max(count, min(count * part.total // max(allowed, 1), MOST_FETCHED))
            for index in part.indexes[kind] if len(probes) and allowed else []:
                distances, ids = index.search(probes, fetch, params=parameters)
                distances[(ids < 0) | ~part.allowed.take(ids >> shift, mode="clip")] = np.inf
                best.add_result(distances, ids + (start << shift))
        best.finalize()
        return best.D, best.I

    def nearest_signatures(self, kind: str, probes: Bytes, count: int) -> Longs:
        """The pictures that are among the nearest by Hamming distance to any of the probes."""
        found: list[Any] = [np.full((2, len(probes), 1), -1)]
        for part, start in zip(self._parts, self._starts, strict=False):
            bitmap = np.packbits(part.allowed, bitorder="little")
            filtered = np.count_nonzero(part.allowed) < part.total
            selector = faiss.IDSelectorBitmap(bitmap) if filtered else None
            for index in part.indexes[kind]:
                distances, ids = index.search(
                    probes, count, params=faiss.SearchParameters(sel=selector)
                )
                found.append([distances, np.where(ids >= 0, ids + start, -1)])
        distances, ids = np.concatenate(found, axis=2)
        order = np.argsort(np.where(ids >= 0, distances, 2**30), axis=1, kind="stable")[:, :count]
        ids = np.take_along_axis(ids, order, 1)
        return np.unique(ids[ids >= 0])

    def signatures(self, kind: str, pictures: Longs) -> Bytes:
        """(pictures, WORDS, 8), read from the index."""
        signatures = np.zeros((len(pictures), WORDS * 8), np.uint8)
        for part, start in zip(self._parts, self._starts, strict=False):
            for ids, codes in (
                SIGNATURES.dump(index) for index in part.indexes[kind] if index.ntotal
            ):
                places = np.searchsorted(ids, pictures - start).clip(max=len(ids) - 1)
                here = ids[places] == pictures - start
                signatures[here] = codes[places[here]]
        return signatures.reshape(-1, WORDS, 8)

    def packed(self, pictures: Ids) -> Iterator[tuple[int, bytes]]:
        for store, start, ids in self._split(pictures):
            yield from ((picture + start, data) for picture, data in store.packed(ids))

    def unpack(self, picture: int, data: bytes) -> SceneGraph:
        part = int(np.searchsorted(self._starts, picture, "right")) - 1
        return self._parts[part].store.unpack(picture - int(self._starts[part]), data)

    def embeddings(self, pictures: Ids) -> dict[int, Floats]:
        split = self._split(pictures)
        return {
            picture + start: vector
            for store, start, ids in split
            for picture, vector in store.embeddings(ids).items()
        }

    def holdings(self, pictures: Ids) -> Iterator[tuple[int, Store, Holding]]:
        for store, start, ids in self._split(pictures):
            yield from ((held.picture + start, store, held) for held in store.holdings(ids))

    def _split(self, pictures: Ids) -> Iterator[tuple[Store, int, Longs]]:
        ids = np.asarray(pictures, np.int64)
        for part, start in zip(self._parts, self._starts.tolist(), strict=False):
            yield part.store, start, ids[(ids >= start) & (ids < start + len(part.allowed))] - start
