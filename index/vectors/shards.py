"""Keeping the immutable faiss shards up with SQLite: deriving, repairing and merging them."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from graphs.arrays import Longs
from graphs.packing import DamagedGraphError
from index.isolation import isolated, stop_idle_workers
from index.parallel import in_order, threads
from index.progress import Progress, quiet
from index.store.shards import Shard
from index.store.store import Store
from index.vectors.codecs import Entries
from index.vectors.families import DETAIL, FAMILIES, GRAPH, MODEL, Family, Index, Rows
from index.vectors.files import is_damaged, open_index, sweep, write_shard

NEW_SHARD = 512  # pictures: while indexing, searches replay up to this many from SQLite
SMALL_SHARDS = 2048  # pictures: shards that together hold no more are always merged
LARGEST_SHARD = 32768  # pictures: this bounds the memory that a merge takes

MANY = 1500  # rows from which worker processes repay their start: threads queue for the GIL
BATCH, SECONDS = 32, 600  # rows in a worker's task, and the time past which it has hung

Stored = tuple[int, int, bytes]  # a row, its picture, and its data


def replay(store: Store, family: Family, ids: list[int]) -> dict[int, Rows]:
    """Derive the entries of these rows from SQLite alone. `check` names those that are damaged."""

    def derive(batch: list[Stored]) -> list[tuple[int, int, Rows | None]]:
        work = partial(_entries, family.name, batch)
        return isolated(work, SECONDS) if len(ids) >= MANY and family is not MODEL else work()

    if not ids:
        return {}
    stored = store.shards.source_rows(family.name, ids)
    batches = iter(lambda: list(islice(stored, BATCH)), [])
    with threads() as pool:
        derived = [one for batch in in_order(pool, derive, batches) for one in batch]
    if family is GRAPH:
        store.layout.suspect(picture for _, picture, rows in derived if not rows)
    return {row: rows for row, _, rows in derived if rows}


def _entries(name: str, batch: list[Stored]) -> list[tuple[int, int, Rows | None]]:
    (family,) = (one for one in FAMILIES if one.name == name)

    def derive(picture: int, data: bytes) -> Rows | None:
        with suppress(DamagedGraphError):
            return family.with_picture(family.tagged(family.load(data)), picture)
        return None

    return [(row, picture, derive(picture, data)) for row, picture, data in batch]


def synchronise(
    store: Store, ready: dict[int, Rows] | None = None, progress: Progress = quiet
) -> None:
    """Bring the files up to date with SQLite: repair, drop what was deleted, add, and compact.

    `ready` holds graph entries that need not be derived again.
    """
    with store.writing():
        dropped = store.pictures.dropped()
        for family in FAMILIES:
            _repair(store, family, bool(dropped) or family is DETAIL, progress)
            _extend(store, family, (ready or {}) if family is GRAPH else {}, progress)
        if dropped:
            store.pictures.forget_ids(dropped)
        store.pictures.empty_trash()
        sweep(store)
    if not ready:
        stop_idle_workers()


def _repair(store: Store, family: Family, thinned: bool, progress: Progress) -> None:
    """Derive damaged shards again and, if rows may have been deleted (`thinned`), drop those."""
    damaged, kept = [], store.shards.pictures(family.name) if thinned else []
    for shard in store.shards.of(family.name):
        if is_damaged(store, family, shard):
            damaged.append(shard)
        elif thinned and len(lost := np.setdiff1d(_pictures(store, family, shard), kept)):
            _merge(store, family, [shard], lost)
        else:
            _refresh_dates(store, family, shard)
    derive_again(store, family, damaged, progress)


def _extend(store: Store, family: Family, ready: dict[int, Rows], progress: Progress) -> None:
    runs, done = store.shards.uncovered(family.name, store.shards.of(family.name)), 0
    for run in runs:
        for start in range(0, len(run), SMALL_SHARDS):
            ids = run[start : start + SMALL_SHARDS]
            _swap(store, family, [], _derived(store, family, ids, ready))
            _compact(store, family, ids[-1])
            if not ready:
                progress("Deriving indexes", done := done + len(ids), sum(map(len, runs)))


def _pictures(store: Store, family: Family, shard: Shard) -> Longs:
    opened = open_index(store, shard, family.indexes[0])
    return family.indexes[0].codec.dump(opened).ids.copy()


def derive_again(
    store: Store, family: Family, shards: list[Shard], progress: Progress = quiet
) -> None:
    """Replace each shard in one step, so that readers never lack it and no gap is left."""
    done, total = 0, sum(shard.pictures for shard in shards)
    for shard in shards:
        ids = store.shards.source_ids(family.name, shard.first, shard.last)
        _swap(store, family, [shard], _derived(store, family, ids, {}))
        progress("Deriving indexes", done := done + shard.pictures, total)


def _derived(store: Store, family: Family, ids: list[int], ready: dict[int, Rows]) -> Shard | None:
    rows = ready | replay(store, family, [row for row in ids if row not in ready])
    sound = [rows[row] for row in ids if row in rows]
    if not sound:
        return None
    return write_shard(
        store, family, ids[0], ids[-1], lambda index: [row[index.name] for row in sound]
    )


def _refresh_dates(store: Store, family: Family, shard: Shard) -> None:
    """Record the files' dates, or a copied file would be checksummed at every opening."""
    files = {
        name: [size, store.layout.shard_file(shard.name, name).stat().st_mtime_ns, checksum]
        for name, (size, _, checksum) in shard.files.items()
        if any(index.name == name for index in family.indexes)
    }
    if files != shard.files:
        _swap(store, family, [shard], replace(shard, files=files))


def _compact(store: Store, family: Family, last: int) -> None:
    """Merge the shards up to `last` in tiers of four, so that each row is rewritten few times."""
    shards = [shard for shard in store.shards.of(family.name) if shard.last <= last]
    for start, shard in enumerate(shards[:-1]):
        total = sum(later.pictures for later in shards[start:])
        if total <= SMALL_SHARDS or 4 * shard.pictures <= total <= LARGEST_SHARD:
            _merge(store, family, shards[start:], np.zeros(0, np.int64))
            return


def _merge(store: Store, family: Family, shards: list[Shard], dropped: Longs) -> None:
    def kept(shard: Shard, index: Index) -> Entries:
        opened = open_index(store, shard, index)  # the dump is a view into it
        ids, codes = index.codec.dump(opened)
        stays = ~np.isin(ids >> index.codec.shift, dropped)
        return Entries(ids[stays], codes[stays])

    # Damage must not be copied into a file with a fresh checksum.
    if damaged := [shard for shard in shards if is_damaged(store, family, shard, verify=True)]:
        derive_again(store, family, damaged)
        return
    first, last = shards[0].first, shards[-1].last
    merged = write_shard(
        store, family, first, last, lambda index: [kept(shard, index) for shard in shards]
    )
    _swap(store, family, shards, merged)


def _swap(store: Store, family: Family, old: list[Shard], new: Shard | None) -> None:
    store.shards.swap(family.name, old, new)
    sweep(store)
