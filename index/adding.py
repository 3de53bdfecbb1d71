"""Storing a picture that has no file."""

from index.admin import drop_unheld
from index.analysis import analyse
from index.ingest import digest_of
from index.pixels import Source, read_named
from index.shards import GRAPH, list_shards, synchronise
from index.store import Store

LONGEST_TAIL = 64  # pictures that each new process replays before they are written to a shard


def add_picture(store: Store, key: bytes, source: Source, model: str | None) -> None:
    picture = read_named(source)
    digest = digest_of(repr(picture.size).encode(), picture.rgb.tobytes())
    analysis = None if store.knows(digest) else analyse(picture, model)
    replaced = {held.digest for held in store.held_at(key)}
    with store.transaction():
        if analysis:
            store.put_picture(digest, analysis.record)
        store.put_file(key, "added", digest=digest)
    if replaced:
        drop_unheld(store, replaced)
    covered = max((shard.last for shard in list_shards(store, GRAPH)), default=0)
    if store.value("SELECT count(*) FROM contents WHERE id > ?", [covered]) >= LONGEST_TAIL:
        synchronise(store)
