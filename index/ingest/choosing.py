"""Giving a collection a model."""

import os

import numpy as np

from index.errors import InputError
from index.learned.encoder import Encoder, Reader
from index.learned.models import checked_weights, identified, load_encoder, model_source, same_model
from index.store.embeddings import Model
from index.store.store import Store


def choose_model(
    store: Store, chosen: str | os.PathLike[str] | None, needed: bool = True
) -> tuple[Model | None, list[str]]:
    """The model that new pictures get, and notes for the user.

    One that is asked for must load, and replaces another's embeddings. A remembered one may be
    left out, and unless it is `needed` its weights are only looked for.
    """
    remembered = store.embeddings.model()
    try:
        model = identified(model_source(chosen)) if chosen else remembered
        if model:
            if chosen:
                _try_out(load_encoder(model))
            elif needed:
                load_encoder(model)
            else:
                checked_weights(model, download=True)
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
    """Run the encoder once to build its graphs, so that a fault shows before anything changes."""
    encoder.embed(np.zeros((8, 8, 3), np.uint8))
    if isinstance(encoder, Reader):
        encoder.embed_words("")
        encoder.common()
