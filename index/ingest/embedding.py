"""Giving stored pictures their embeddings."""

import os
from concurrent.futures import Executor
from contextlib import suppress

from graphs.arrays import Floats
from index.decoding.reading import read_picture
from index.errors import PictureError
from index.ingest.batches import store_each
from index.learned.models import load_encoder
from index.parallel import in_order
from index.progress import Progress, counting
from index.store.embeddings import Model
from index.store.holdings import Holding
from index.store.store import Store


def embed_missing(store: Store, pool: Executor, model: Model, progress: Progress) -> int:
    """Embed each stored picture that has no embedding, if its file is there and unchanged."""

    def embed(held: Holding) -> tuple[int, Floats | None]:
        with suppress(PictureError):
            if held.presence() == "present":
                rgb = read_picture(os.fsdecode(held.path), page=held.page).rgb
                return held.picture, load_encoder(model).embed(rgb)
        return held.picture, None

    missing, before = store.holdings.without_embedding(), len(store.embeddings)

    def put(made: tuple[int, Floats | None]) -> None:
        if made[1] is not None:
            store.embeddings.put(made[0], made[1])

    store_each(
        store, in_order(pool, embed, missing), put, counting(progress, "Embedding", len(missing))
    )
    return len(store.embeddings) - before
