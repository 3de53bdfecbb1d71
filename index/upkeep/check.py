"""Finding damage, and deriving again what can be."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from graphs.contours.boundaries import with_boundaries
from graphs.packing import DamagedGraphError, pack, unpack
from index.errors import DamageError
from index.ingest.batches import store_each
from index.parallel import in_order, threads
from index.progress import Progress, counting
from index.store.pictures import Pictures
from index.store.shards import Shard
from index.store.store import Store
from index.store.tiles import Tiles
from index.vectors.families import FAMILIES, GRAPH, Family
from index.vectors.files import open_shard
from index.vectors.inventory import DamagedShardError
from index.vectors.shards import derive_again, synchronise


def check(store: Store, progress: Progress) -> list[str]:
    """A description of each problem in the collection. Nothing that is stored is changed."""
    try:
        return [
            *(f"SQLite: {line}" for line in store.integrity_problems()),
            *_picture_problems(store, progress),
            *(f"{problem}. Run `contourdb rebuild`." for problem in _shard_problems(store)),
        ]
    except DamageError as error:
        return [str(error)]


def _picture_problems(store: Store, progress: Progress) -> list[str]:
    faults = dict(store.pictures.faults(store.pictures.held(), progress))
    store.layout.suspect(faults)
    return [store.pictures.describe(*fault) for fault in faults.items()] + [
        f"{os.fsdecode(path)} has no stored picture. Remove it, then index it again."
        for path in store.files.without_pictures()
    ]


def _shard_problems(store: Store) -> Iterator[str]:
    for family in FAMILIES:
        for shard in store.shards.of(family.name):
            problem = _shard_problem(store, family, shard)
            if problem and shard.name in store.shards.names():  # else a writer has just merged it
                yield problem


def _shard_problem(store: Store, family: Family, shard: Shard) -> str | None:
    try:
        first, *_ = open_shard(store, family, shard, verify=True).values()
    except DamagedShardError as error:
        return str(error)
    lacking = len(store.shards.source_ids(family.name, shard.first, shard.last)) > first.ntotal
    return f"{shard.name} lacks pictures that it should hold" if lacking else None


def rebuild(store: Store, progress: Progress) -> None:
    """Derive every faiss file again from SQLite, a shard at a time."""
    with store.writing(progress):
        _store_boundaries(store, progress)
        for family in FAMILIES:
            derive_again(store, family, store.shards.of(family.name), progress)
        synchronise(store, progress=progress)
        store.set_current_boundaries()


def _store_boundaries(store: Store, progress: Progress) -> None:
    """Work out and store the boundary probabilities of the graphs that need them.

    A graph from format 1 lacks them, and after a refit they are all another network's.
    """
    stale = not store.has_current_boundaries()

    def repacked(row: tuple[int, bytes]) -> tuple[int, bytes | None]:
        with suppress(DamagedGraphError):  # `check` names it
            if ((graph := unpack(row[1])).boundary is None or stale) and len(graph.segments):
                return row[0], pack(with_boundaries(replace(graph, boundary=None)))
        return row[0], None

    def repack(table: Pictures | Tiles, ids: list[int]) -> None:
        store_each(
            store,
            in_order(pool, repacked, table.packed(ids)),
            lambda row: table.repack(row[0], row[1]) if row[1] else None,
            counting(progress, "Reading graphs", len(ids)),
        )

    with threads() as pool:
        repack(store.pictures, store.shards.pictures(GRAPH.name))
        repack(store.tiles, [tile for tile, _ in store.tiles.owners()] if stale else [])
