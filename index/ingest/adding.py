"""Storing a picture that has no file."""

from index.decoding.reading import Source, read_named
from index.ingest.analysis import analyse
from index.paths import digest_of
from index.store.embeddings import Model
from index.store.files import FileRow
from index.store.store import Store
from index.vectors.families import GRAPH
from index.vectors.shards import synchronise

LONGEST_TAIL = 64  # pictures that each new process replays before they are written to a shard


def add_picture(store: Store, key: bytes, source: Source, model: Model | None) -> None:
    picture = read_named(source)
    digest = digest_of(repr(picture.size).encode(), picture.rgb.tobytes())
    analysis = None if store.pictures.pages(digest) else analyse(picture, model)
    replaced = store.files.at(key)
    with store.transaction():
        if analysis:
            analysis.put(store, digest)
        store.files.put(FileRow(key, "added", digest=digest))
    if replaced:
        store.pictures.drop_unheld({replaced.digest})
        store.pictures.empty_trash()
    tail = store.shards.uncovered(GRAPH.name, store.shards.of(GRAPH.name))
    if sum(map(len, tail)) >= LONGEST_TAIL:
        synchronise(store)
