"""The work that is done for each new picture, in a thread, a worker or another machine."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from graphs.extract import extract
from graphs.packing import pack, unpack
from index.capture import Capture
from index.decoding.documents import File
from index.decoding.jpeg import thumbnail_of
from index.decoding.pixels import Picture, decode
from index.decoding.reading import read_picture, seconds_for
from index.ingest.embedding import embedding_of
from index.isolation import isolated
from index.store.embeddings import Embedding, Model
from index.store.pictures import Record
from index.store.store import Store
from index.vectors.families import GRAPH, Derived, Rows


@dataclass(frozen=True, slots=True)
class Analysis:
    record: Record
    tagged: Rows
    embedding: Embedding | None
    capture: Capture
    damage: str | None

    def put(self, store: Store, digest: bytes) -> int:
        picture = store.pictures.put(digest, self.record)
        if self.embedding is not None:
            store.embeddings.put(picture, self.embedding)
        return picture


def analyse(picture: Picture, model: Model | None) -> Analysis:
    packed = pack(extract(picture.rgb))
    graph = unpack(packed)  # so that the entries are just those that a rebuild would derive
    embedding = embedding_of(picture.rgb, model) if model else None
    thumbnail = thumbnail_of(picture.rgb)
    record = Record.of(picture.page, picture.size, packed, graph, thumbnail)
    return Analysis(
        record, GRAPH.tagged(Derived(graph)), embedding, picture.capture, picture.damage
    )


def analyse_page(source: File, page: int | None, model: Model | None, in_worker: bool) -> Analysis:
    """Decode and analyse one page. With `in_worker`, a worker does both, free of our GIL."""
    if not in_worker:
        return analyse(read_picture(source, page=page), model)
    work = partial(_decode_and_analyse, source, page, model)
    return isolated(work, seconds_for(source), ready=partial(warm_up, model))


def _decode_and_analyse(source: File, page: int | None, model: Model | None) -> Analysis:
    return analyse(decode(source, None, page, 1), model)


def warm_up(model: Model | None) -> None:
    """Load the compiled code and the model."""
    analyse(read_picture(np.eye(8, dtype=np.uint8) * 255), model)
