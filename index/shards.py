"""faiss files: immutable shards over ranges of SQLite rows, written, merged and checked here."""

import json
import os
import re
import secrets
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import faiss
import numpy as np

from graphs.appearance import VIEWS
from graphs.arrays import Longs
from index.errors import DamageError
from index.kinds import KINDS, Entries, FaissIndex, embedding_entries, graph_entries
from index.parallel import in_order, threads
from index.store import AMONG, BATCH, Store, listed

NEW_SHARD = 512  # pictures: while indexing, searches replay up to this many from SQLite
SMALL_SHARDS = 2048  # pictures: shards that together hold no more are always merged
LARGEST_SHARD = 32768  # pictures: this bounds the memory that a merge takes
ALWAYS_VERIFIED = 8_000_000  # bytes: a larger file is checksummed only if its date or size changed

Rows = dict[str, Entries]  # one picture's entries, by index
_OUR_FILE = re.compile(r"(graph|model)-\d+-\d+-[0-9a-f]{8}\.[a-z]+\.faiss")


class DamagedShardError(Exception):
    """A shard's file is missing, or is not what SQLite recorded."""


@dataclass(frozen=True, slots=True)
class Family:
    """Indexes that are derived together from one table, whose ids only grow."""

    name: str
    kinds: tuple[str, ...]
    table: str
    columns: str  # the picture, and what to derive from
    derive: Callable[[Store, int, bytes], Rows]


GRAPH = Family(
    "graph",
    (*VIEWS, "structures", "regions"),
    "graphs",
    "id, data",
    lambda store, picture, data: graph_entries(store.unpack(picture, data)),
)
MODEL = Family(
    "model",
    ("embeddings",),
    "embeddings",
    "picture, vector",
    lambda _, __, data: embedding_entries(data),
)
FAMILIES = (GRAPH, MODEL)


@dataclass(frozen=True, slots=True)
class Shard:
    name: str
    first: int  # of the ids in the family's table that it covers
    last: int
    pictures: int
    files: dict[str, list[int]]  # by index: size, date in ns, CRC-32

    def path(self, store: Store, kind: str) -> Path:
        return store.folder / "faiss" / f"{self.name}.{kind}.faiss"


def list_shards(store: Store, family: Family) -> list[Shard]:
    sql = "SELECT name, first, last, pictures, files FROM shards WHERE family = ? ORDER BY first"
    return [Shard(*row[:4], json.loads(row[4])) for row in store.rows(sql, [family.name])]  # type: ignore[call-arg]


def open_index(store: Store, shard: Shard, kind: str, verify: bool = False) -> FaissIndex:
    """Map a shard's file into memory. Python opens it, since faiss cannot open every path."""
    size, modified, checksum = shard.files[kind]
    path = shard.path(store, kind)
    try:
        data, status = np.memmap(path, mode="r"), path.stat()
    except (OSError, ValueError) as error:
        raise DamagedShardError(f"{path.name} is missing or empty") from error
    unsure = verify or size <= ALWAYS_VERIFIED or status.st_mtime_ns != modified
    if status.st_size != size or (unsure and zlib.crc32(data.data) != checksum):
        raise DamagedShardError(f"{path.name} is not the file that was written")
    index = KINDS[kind].read(faiss.ZeroCopyIOReader(faiss.swig_ptr(data), size))
    index.referenced_objects = [data]
    return index


def _is_damaged(store: Store, shard: Shard, verify: bool = False) -> bool:
    try:
        for kind in shard.files:
            open_index(store, shard, kind, verify)
    except DamagedShardError:
        return True
    return False


def uncovered(store: Store, family: Family, shards: list[Shard]) -> list[list[int]]:
    """Runs of the family's ids that lie before, between and after these shards."""
    lows, highs = (
        [0, *(shard.last for shard in shards)],
        [*(shard.first for shard in shards), 2**62],
    )
    sql = f"SELECT id FROM {family.table} WHERE id > ? AND id < ?"
    return [
        run
        for low, high in zip(lows, highs, strict=True)
        if (run := store.column(sql, [low, high]))
    ]


def replay(store: Store, family: Family, ids: list[int]) -> dict[int, Rows]:
    """Derive the entries of these rows from SQLite alone."""

    def stored() -> Iterator[tuple[int, int, bytes]]:
        sql = f"SELECT id, {family.columns} FROM {family.table} WHERE id {AMONG}"
        for start in range(0, len(ids), BATCH):
            yield from store.rows(sql, listed(ids[start : start + BATCH]))

    def derive(row: tuple[int, int, bytes]) -> tuple[int, Rows | None]:
        try:
            return row[0], with_picture(family.derive(store, row[1], row[2]), row[1])
        except DamageError:  # `check` names it; it must not keep the rest from being searched
            return row[0], None

    if not ids:
        return {}
    with threads() as pool:
        return {row: rows for row, rows in in_order(pool, derive, stored()) if rows}


def with_picture(rows: Rows, picture: int) -> Rows:
    """Turn tags into ids."""
    return {
        kind: Entries(ids | picture << KINDS[kind].shift, codes)
        for kind, (ids, codes) in rows.items()
    }


def build_index(kind: str, parts: list[Entries]) -> FaissIndex:
    return KINDS[kind].build(
        Entries(*(np.concatenate(column) for column in zip(*parts, strict=True)))
    )


def synchronise(
    store: Store,
    ready: dict[int, Rows] | None = None,
    report: Callable[[int], None] = lambda _: None,
) -> None:
    """Bring the files up to date with SQLite: repair, add, drop what was deleted, and compact.

    `ready` holds graph entries that need not be derived again. `report` hears of pictures done.
    """
    with store.writing():
        deleted = np.array(store.column("SELECT id FROM contents WHERE digest IS NULL"), np.int64)
        for family in FAMILIES:
            for shard in list_shards(store, family):
                if _is_damaged(store, shard):
                    derive_again(store, family, shard)
                elif len(deleted) and np.isin(deleted, _pictures(store, family, shard)).any():
                    _merge(store, family, [shard], deleted)
                else:
                    _refresh_dates(store, family, shard)
            for run in uncovered(store, family, list_shards(store, family)):
                for start in range(0, len(run), SMALL_SHARDS):
                    ids = run[start : start + SMALL_SHARDS]
                    _swap(
                        store,
                        family,
                        [],
                        _derived(store, family, ids, ready if family is GRAPH else None),
                    )
                    _compact(store, family, ids[-1])
                    report(len(ids))
        if len(deleted):
            with store.transaction() as db:
                db.execute(f"DELETE FROM contents WHERE id {AMONG}", listed(deleted))
        _sweep(store)


def _pictures(store: Store, family: Family, shard: Shard) -> Longs:
    kind = family.kinds[0]
    index = open_index(store, shard, kind)
    return KINDS[kind].dump(index).ids.copy()


def derive_again(store: Store, family: Family, shard: Shard) -> None:
    """Replace a shard in one step, so that readers never lack it and no gap is left."""
    ids = store.column(
        f"SELECT id FROM {family.table} WHERE id BETWEEN ? AND ?", [shard.first, shard.last]
    )
    _swap(store, family, [shard], _derived(store, family, ids, None))


def _derived(
    store: Store, family: Family, ids: list[int], ready: dict[int, Rows] | None
) -> Shard | None:
    rows = (ready or {}) | replay(store, family, [row for row in ids if row not in (ready or {})])
    sound = [rows[row] for row in ids if row in rows]
    if not sound:
        return None
    return _write(
        store, family, ids[0], ids[-1], lambda kind: build_index(kind, [row[kind] for row in sound])
    )


def _refresh_dates(store: Store, family: Family, shard: Shard) -> None:
    """A sound file that was copied has a new date, and would be checksummed at every opening."""
    files = {
        kind: [size, shard.path(store, kind).stat().st_mtime_ns, checksum]
        for kind, (size, _, checksum) in shard.files.items()
    }
    if files != shard.files:
        _swap(store, family, [shard], replace(shard, files=files))


def _compact(store: Store, family: Family, last: int) -> None:
    """Merge the shards up to `last` in tiers of four, so that each row is rewritten few times."""
    shards = [shard for shard in list_shards(store, family) if shard.last <= last]
    for start, shard in enumerate(shards[:-1]):
        total = sum(later.pictures for later in shards[start:])
        if total <= SMALL_SHARDS or 4 * shard.pictures <= total <= LARGEST_SHARD:
            _merge(store, family, shards[start:], np.zeros(0, np.int64))
            return


def _merge(store: Store, family: Family, shards: list[Shard], deleted: Longs) -> None:
    def merged(kind: str) -> FaissIndex:
        parts = []
        for shard in shards:
            index = open_index(store, shard, kind)
            ids, codes = KINDS[kind].dump(index)
            kept = ~np.isin(ids >> KINDS[kind].shift, deleted)
            parts.append(Entries(ids[kept], codes[kept]))
        return build_index(kind, parts)

    # Damage must not be copied into a file with a fresh checksum.
    damaged = [shard for shard in shards if _is_damaged(store, shard, verify=True)]
    for shard in damaged:
        derive_again(store, family, shard)
    if not damaged:
        _swap(
            store, family, shards, _write(store, family, shards[0].first, shards[-1].last, merged)
        )


def _write(
    store: Store, family: Family, first: int, last: int, make: Callable[[str], FaissIndex]
) -> Shard:
    name = f"{family.name}-{first}-{last}-{secrets.token_hex(4)}"
    shard, counts = Shard(name, first, last, 0, {}), []
    for kind in family.kinds:
        index = make(kind)
        counts.append(index.ntotal)
        data, path = KINDS[kind].serialise(index), shard.path(store, kind)
        with store.plain_errors():
            path.parent.mkdir(exist_ok=True)
            with path.open("wb") as file:
                file.write(data.data)
                file.flush()
                os.fsync(file.fileno())
            shard.files[kind] = [len(data), path.stat().st_mtime_ns, zlib.crc32(data.data)]
    return Shard(name, first, last, counts[0], shard.files)


def _swap(store: Store, family: Family, old: list[Shard], new: Shard | None) -> None:
    """Files count only once SQLite names them, so a kill at any point leaves a sound set."""
    with store.transaction() as db:
        for shard in old:
            db.execute("DELETE FROM shards WHERE name = ?", [shard.name])
        if new:
            row = [new.name, family.name, new.first, new.last, new.pictures, json.dumps(new.files)]
            db.execute("INSERT INTO shards VALUES (?, ?, ?, ?, ?, ?)", row)
    _sweep(store)


def _sweep(store: Store) -> None:
    named = set(store.column("SELECT name FROM shards"))
    for path in (store.folder / "faiss").glob("*.faiss"):
        if _OUR_FILE.fullmatch(path.name) and path.name.partition(".")[0] not in named:
            with suppress(OSError):  # Windows keeps a file that a search has mapped
                path.unlink()
