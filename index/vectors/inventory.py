"""Which faiss files there should be, and whether they are intact, without importing faiss."""

import mmap
import zlib
from itertools import product

from index.errors import raise_if_machine
from index.store.shards import Shard
from index.store.store import Store

GRAPH_INDEXES = ("turned", "upright", "structures", "regions", "frames", "subjects")
TILE = "tile-"  # starts the names of the tiles' indexes
# By family. An index that is added is derived for a collection when it is next written to.
INDEXES = {
    "graph": GRAPH_INDEXES,
    "model": ("embeddings",),
    "detail": tuple(TILE + name for name in GRAPH_INDEXES),
}
SMALL = 8_000_000  # bytes: a larger file is checksummed only if its date or size changed


class DamagedShardError(Exception):
    """A shard's file is missing, or is not what SQLite recorded."""


def shard_bytes(store: Store, shard: Shard, name: str, verify: bool = False) -> bytes | mmap.mmap:
    """One index's file, in memory or mapped."""
    if name not in shard.files:
        raise DamagedShardError(f"{shard.name} lists no {name} index")
    size, modified, checksum = shard.files[name]
    path = store.layout.shard_file(shard.name, name)
    try:
        status = path.stat()  # a map keeps its file open, so a small one is read
        with path.open("rb") as file:
            small = status.st_size <= SMALL
            data = file.read() if small else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise_if_machine(error)
        raise DamagedShardError(f"{path.name} is missing or cannot be read") from error
    unsure = verify or size <= SMALL or status.st_mtime_ns != modified
    if status.st_size != size or (unsure and zlib.crc32(data) != checksum):
        raise DamagedShardError(f"{path.name} is not the file that was written")
    return data


def is_synchronised(store: Store) -> bool:
    """Whether `synchronise` would find nothing to do."""
    if store.pictures.dropped() or store.pictures.has_trash():
        return False
    if not {shard for shard, _ in store.layout.shard_files()} <= store.shards.names():
        return False
    return all(_is_covered(store, family) for family in INDEXES)


def _is_covered(store: Store, family: str) -> bool:
    shards = store.shards.of(family)
    if store.shards.uncovered(family, shards) or sum(
        shard.pictures for shard in shards
    ) != store.shards.source_count(family):
        return False
    try:
        for shard, name in product(shards, INDEXES[family]):
            shard_bytes(store, shard, name)
            if store.layout.shard_file(shard.name, name).stat().st_mtime_ns != shard.files[name][1]:
                return False
    except DamagedShardError:
        return False
    return True
