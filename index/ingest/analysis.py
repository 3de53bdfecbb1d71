"""The work that is done for each new picture, in a thread or on another machine."""

from dataclasses import dataclass

from graphs.arrays import Floats
from graphs.extract import extract
from graphs.packing import pack, unpack
from index.decoding.jpeg import thumbnail_of
from index.decoding.pixels import Picture, Source, read_pages
from index.learned.models import load_encoder
from index.store.embeddings import Model
from index.store.pictures import Record
from index.store.store import Store
from index.vectors.families import GRAPH, Rows


@dataclass(frozen=True, slots=True)
class Analysis:
    record: Record
    tagged: Rows
    embedding: Floats | None

    def put(self, store: Store, digest: bytes) -> int:
        picture = store.pictures.put(digest, self.record)
        if self.embedding is not None:
            store.embeddings.put(picture, self.embedding)
        return picture


def analyse(picture: Picture, model: Model | None) -> Analysis:
    packed = pack(extract(picture.rgb))
    graph = unpack(packed)  # so that the entries are just those that a rebuild would derive
    embedding = load_encoder(model).embed(picture.rgb) if model else None
    thumbnail = thumbnail_of(picture.rgb)
    record = Record(picture.page, picture.size, packed, graph, thumbnail)
    return Analysis(record, GRAPH.tagged(graph), embedding)


def analyse_file(source: Source, model: Model | None) -> list[Analysis]:
    """Every page of a file."""
    return [analyse(picture, model) for picture in read_pages(source)]
