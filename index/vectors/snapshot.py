"""A collection's open indexes: its shards, and the tail that no shard has yet."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import faiss
import numpy as np

from graphs.appearance.descriptors import VIEWS
from graphs.arrays import Floats, Longs, Mask
from index.errors import CollectionError
from index.store.clauses import Ids
from index.store.embeddings import Model
from index.store.selection import EVERYTHING, Condition
from index.store.shards import Shard
from index.store.store import Store
from index.vectors.codecs import SIGNATURES, Entries, FaissIndex
from index.vectors.families import DETAIL, FAMILIES, Family, Rows
from index.vectors.files import build_index, open_shard
from index.vectors.inventory import TILE, DamagedShardError
from index.vectors.shards import replay, synchronise


def _selector(allowed: Mask, total: int, tag_bits: int) -> Any:
    if np.count_nonzero(allowed) == total:
        return None
    if not tag_bits:
        return faiss.IDSelectorBitmap(np.packbits(allowed, bitorder="little"))
    return faiss.IDSelectorBitmap((allowed * np.uint8(0xFF)).repeat(2**tag_bits // 8))


@dataclass(frozen=True)
class Snapshot:
    """The indexes as they stood at one moment, and the pictures that a search may return."""

    store: Store
    indexes: dict[str, list[FaissIndex]]
    allowed: Mask  # by picture id
    total: int  # pictures in the indexes, allowed or not
    model: Model | None  # whose embeddings they hold
    owners: Callable[[], Longs]  # by tile id, its picture or 0; the last stands for any later id
    where: Condition = EVERYTHING  # the files and keys that may be hits

    def of_tiles(self) -> Snapshot:
        """A snapshot of the allowed pictures' tiles, in which each tile counts as a picture."""
        indexes = {one.name.removeprefix(TILE): self.indexes[one.name] for one in DETAIL.indexes}
        total = sum(index.ntotal for index in indexes["turned"])
        allowed = self.allowed.take(self.owners() if total else [0], mode="clip")
        return Snapshot(
            self.store,
            indexes,
            allowed,
            total,
            None,
            self.owners,
        )

    def embeddings(self, pictures: Ids) -> dict[int, Floats]:
        """These pictures' embeddings; empty if the collection's model has changed since."""
        vectors = self.store.embeddings.of(pictures)
        return vectors if vectors and self.store.embeddings.model() == self.model else {}

    @cached_property
    def signatures(self) -> dict[str, list[Entries]]:
        """By view, what each of its indexes holds."""
        return {
            view: [SIGNATURES.dump(one) for one in self.indexes[view] if one.ntotal]
            for view in VIEWS
        }

    @cached_property
    def selector(self) -> Callable[[int], Any]:
        """A function from the bits of an id's tag (0, or 3 or more) to a faiss selector.

        The selector is None where every picture is allowed.
        """
        return cache(partial(_selector, self.allowed, self.total))

    def without(self, pictures: Longs) -> Snapshot:
        return replace(self, allowed=self.allowed & ~self.within(pictures).allowed)

    def held_to(self, where: Condition) -> Snapshot:
        return replace(
            self.within(np.array(self.store.holdings.pictures(where), np.int64)), where=where
        )

    def within(self, pictures: Longs) -> Snapshot:
        allowed = np.zeros_like(self.allowed)
        allowed[pictures[pictures < len(allowed)]] = True
        return replace(self, allowed=allowed & self.allowed)


class Snapshots:
    """Keeps a snapshot up to date, opening and replaying only what is new."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._opened: dict[str, dict[str, FaissIndex]] = {}
        self._tails: dict[str, dict[int, Rows]] = {}
        self._latest: tuple[tuple[int, int], Snapshot] | None = None
        self._narrowed: tuple[Snapshot, Snapshot] | None = None

    def snapshot(self) -> Snapshot:
        with self._lock:
            version = self._store.version()
            if not self._latest or self._latest[0] != version:
                self._latest = version, self._take()
            return self._latest[1]

    def held_to(self, where: Condition) -> Snapshot:
        """The snapshot narrowed to a scope. The last is cached, since searches often share one."""
        whole = self.snapshot()
        if where == EVERYTHING:
            return whole
        last = self._narrowed
        if not last or last[0] is not whole or last[1].where != where:
            self._narrowed = last = whole, whole.held_to(where)
        return last[1]

    def _take(self) -> Snapshot:
        model = self._store.embeddings.model()
        shards, whole = self._open_shards()
        if not whole:
            with suppress(CollectionError), self._store.writing(wait=0):  # read-only, or busy
                synchronise(self._store)
            shards, _ = self._open_shards()
        indexes: dict[str, list[FaissIndex]] = {}
        for family in FAMILIES:
            tail = self._tail(family, shards[family.name])
            for index in family.indexes:
                opened = (self._opened[shard.name] for shard in shards[family.name])
                parts = [files[index.name] for files in opened if index.name in files]
                parts += [build_index(index, [rows[index.name] for rows in tail])] if tail else []
                indexes[index.name] = parts
        pictures = np.concatenate(
            [[0], *(SIGNATURES.dump(index).ids for index in indexes["turned"])]
        )
        allowed = np.zeros(pictures.max() + 2, np.bool_)  # the last entry stands for any later id
        allowed[pictures[1:]] = True
        allowed[[min(picture, len(allowed) - 1) for picture in self._store.pictures.hidden()]] = (
            False
        )
        if self._store.embeddings.model() != model:  # it was changed meanwhile
            return self._take()
        return Snapshot(
            self._store,
            indexes,
            allowed,
            len(pictures) - 1,
            model,
            cache(self._owners),
        )

    def _owners(self) -> Longs:
        tiles, pictures = np.array(self._store.tiles.owners(), np.int64).reshape(-1, 2).T
        owners = np.zeros(tiles.max(initial=0) + 2, np.int64)
        owners[tiles] = pictures
        return owners

    def _open_shards(self) -> tuple[dict[str, list[Shard]], bool]:
        """The sound shards of each family, and whether all were sound."""
        opened, whole = {}, True
        shards: dict[str, list[Shard]] = {family.name: [] for family in FAMILIES}
        for family in FAMILIES:
            for shard in self._store.shards.of(family.name):
                try:
                    opened[shard.name] = self._opened.get(shard.name) or open_shard(
                        self._store, family, shard
                    )
                    shards[family.name].append(shard)
                except DamagedShardError:
                    whole = False
        self._opened = opened
        return shards, whole

    def _tail(self, family: Family, shards: list[Shard]) -> list[Rows]:
        ids = [row for run in self._store.shards.uncovered(family.name, shards) for row in run]
        known = self._tails.get(family.name, {})
        known |= replay(self._store, family, [row for row in ids if row not in known])
        self._tails[family.name] = {row: known[row] for row in ids if row in known}
        return list(self._tails[family.name].values())
