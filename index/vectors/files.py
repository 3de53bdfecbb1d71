"""One shard's faiss files: writing them, and opening them only if they are what was written."""

import os
import zlib
from collections.abc import Callable
from contextlib import suppress

import faiss
import numpy as np

from index.store.layout import new_shard_name
from index.store.shards import Shard
from index.store.store import Store
from index.vectors.codecs import Entries, FaissIndex
from index.vectors.families import Family, Index
from index.vectors.inventory import DamagedShardError, shard_bytes


def open_shard(
    store: Store, family: Family, shard: Shard, verify: bool = False
) -> dict[str, FaissIndex]:
    """Open a shard's indexes, by name. One from an older version serves without the newer ones."""
    first, *rest = family.indexes
    indexes = [first, *(index for index in rest if index.name in shard.files)]
    return {index.name: open_index(store, shard, index, verify) for index in indexes}


def open_index(store: Store, shard: Shard, index: Index, verify: bool = False) -> FaissIndex:
    """Map a shard's file into memory. Python opens it, since faiss cannot open every path."""
    data = np.frombuffer(shard_bytes(store, shard, index.name, verify), np.uint8)
    opened = index.codec.read(faiss.ZeroCopyIOReader(faiss.swig_ptr(data), len(data)))
    opened.referenced_objects = [data]
    return opened


def is_damaged(store: Store, family: Family, shard: Shard, verify: bool = False) -> bool:
    """Whether a shard is damaged, or lacks one of its family's indexes."""
    try:
        return len(open_shard(store, family, shard, verify)) < len(family.indexes)
    except DamagedShardError:
        return True


def build_index(index: Index, parts: list[Entries]) -> FaissIndex:
    return index.codec.build(Entries(*map(np.concatenate, zip(*parts, strict=True))))


def write_shard(
    store: Store, family: Family, first: int, last: int, parts: Callable[[Index], list[Entries]]
) -> Shard:
    """Write a shard's files. They count only once SQLite names them, so a kill does no harm."""
    name, files, counts = new_shard_name(family.name, first, last), {}, []
    for index in family.indexes:
        built = build_index(index, parts(index))
        counts.append(built.ntotal)
        data, path = index.codec.serialise(built), store.layout.shard_file(name, index.name)
        with store.plain_errors():
            with store.layout.open(path) as file:
                file.write(data.data)
                file.flush()
                os.fsync(file.fileno())
            files[index.name] = [len(data), path.stat().st_mtime_ns, zlib.crc32(data.data)]
    return Shard(name, first, last, counts[0], files)


def sweep(store: Store) -> None:
    """Delete the files that SQLite does not name."""
    named = store.shards.names()
    for shard, path in store.layout.shard_files():
        if shard not in named:
            with suppress(OSError):  # Windows keeps a file that a search has mapped
                path.unlink()
