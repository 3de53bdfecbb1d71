"""Giving stored pictures their embeddings."""

import os
from concurrent.futures import Executor
from contextlib import suppress

from graphs.arrays import Bytes
from graphs.tokens import pack_tokens
from index.decoding.reading import read_picture
from index.errors import PictureError
from index.ingest.batches import store_each
from index.learned.encoder import Reader
from index.learned.models import load_encoder
from index.parallel import in_order
from index.progress import Progress, counting
from index.store.embeddings import Embedding, Model
from index.store.holdings import Holding
from index.store.store import Store


def embedding_of(rgb: Bytes, model: Model) -> Embedding:
    if not isinstance(encoder := load_encoder(model), Reader):
        return Embedding(encoder.embed(rgb))
    rows = encoder.embed_patches(rgb)
    return Embedding(rows[0], pack_tokens(rows[1:]))


def embed_missing(store: Store, pool: Executor, model: Model, progress: Progress) -> int:
    """Embed each stored picture that lacks any of it, if its file is there and unchanged."""

    def embed(held: Holding) -> tuple[int, Embedding | None]:
        with suppress(PictureError):
            if held.presence() == "present":
                rgb = read_picture(os.fsdecode(held.path), page=held.page).rgb
                return held.picture, embedding_of(rgb, model)
        return held.picture, None

    if not isinstance(load_encoder(model), Reader):
        store.embeddings.set_tokenless()
    missing, done = store.holdings.without_embedding(), list[int]()

    def put(made: tuple[int, Embedding | None]) -> None:
        if made[1]:
            store.embeddings.put(made[0], made[1])
            done.append(made[0])

    report = counting(progress, "Embedding", len(missing))
    store_each(store, in_order(pool, embed, missing), put, report)
    return len(done)
