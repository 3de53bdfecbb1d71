"""Giving a collection a model, and its pictures their embeddings."""

import os
from concurrent.futures import Executor
from contextlib import suppress

import numpy as np

from graphs.arrays import Floats
from index.decoding.reading import read_picture
from index.errors import InputError, PictureError
from index.ingest.batches import store_each
from index.learned.encoder import Encoder, Reader
from index.learned.models import identified, load_encoder, model_source, same_model
from index.parallel import in_order
from index.progress import Progress, counting
from index.store.embeddings import Model
from index.store.holdings import Holding
from index.store.store import Store


def choose_model(
    store: Store, chosen: str | os.PathLike[str] | None
) -> tuple[Model | None, list[str]]:
    """The model that new pictures get, and notes for the user.

    One that is asked for must load, and replaces another's embeddings. A remembered one may be
    left out.
    """
    remembered = store.embeddings.model()
    try:
        model = identified(model_source(chosen)) if chosen else remembered
        if model:
            encoder = load_encoder(model)
            if chosen:
                _try_out(encoder)
            model = model if model.identity else identified(model.source)
    except InputError as error:
        if chosen:
            raise
        return None, [f"New pictures got no embedding; a later run will add them. {error}"]
    if not model or model == remembered:
        return model, []
    same = not remembered or same_model(model, remembered)
    store.embeddings.set_model(model, keep=same)
    return model, [] if same else ["The model is a new one, so the embeddings were made afresh."]


def _try_out(encoder: Encoder) -> None:
    """Its graphs are built now, so that a fault shows before anything is changed."""
    encoder.embed(np.zeros((8, 8, 3), np.uint8))
    if isinstance(encoder, Reader):
        encoder.embed_words("")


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
