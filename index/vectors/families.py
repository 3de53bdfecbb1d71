"""The faiss indexes, and what each holds of a picture.

An index that is added here is derived for existing collections when they are next used.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from graphs.appearance.descriptors import VIEWS, nearest_centres
from graphs.arrays import Floats
from graphs.codebook import codebook
from graphs.contours.curves import indexed_curves
from graphs.regions.distance import index_form
from graphs.scene import SceneGraph
from index.store.embeddings import embedding_vector
from index.store.store import Store
from index.vectors.codecs import (
    EMBEDDINGS,
    REGIONS,
    SIGNATURES,
    STRUCTURES,
    Entries,
    InvertedCodec,
    SignatureCodec,
)

Rows = dict[str, Entries]  # one picture's entries, by index


@dataclass(frozen=True, slots=True)
class Index:
    name: str
    codec: SignatureCodec | InvertedCodec
    entries: Callable[[Any], Entries]  # from what its family loads, with tags for ids


@dataclass(frozen=True, slots=True)
class Family:
    """Indexes that are derived together from one table. The first has one row for each picture."""

    name: str
    load: Callable[[Store, int, bytes], Any]  # from a picture's id and its stored data
    indexes: list[Index]

    def tagged(self, loaded: Any) -> Rows:
        return {index.name: index.entries(loaded) for index in self.indexes}

    def with_picture(self, tagged: Rows, picture: int) -> Rows:
        """Turn tags into ids."""
        return {
            index.name: tagged[index.name]._replace(
                ids=tagged[index.name].ids | picture << index.codec.shift
            )
            for index in self.indexes
        }


def _signature(view: int, graph: SceneGraph) -> Entries:
    return Entries(np.zeros(1, np.int64), graph.appearance.signatures[view].reshape(1, -1).copy())


def _structures(graph: SceneGraph) -> Entries:
    curves = indexed_curves(graph.segments)
    # faiss takes six times as long to find the lists.
    lists = nearest_centres(curves.descriptors, codebook("structure_centres"))
    return Entries(curves.tags, STRUCTURES.encode(curves.descriptors, lists))


def _regions(graph: SceneGraph) -> Entries:
    return Entries(np.arange(len(graph.regions)), REGIONS.encode(index_form(graph.regions)))


def _embedding(vector: Floats) -> Entries:
    return Entries(np.zeros(1, np.int64), EMBEDDINGS.encode(vector[None]))


GRAPH = Family(
    "graph",
    lambda store, picture, data: store.pictures.unpack(picture, data),
    [
        *(Index(name, SIGNATURES, partial(_signature, view)) for view, name in enumerate(VIEWS)),
        Index("structures", STRUCTURES, _structures),
        Index("regions", REGIONS, _regions),
    ],
)
MODEL = Family(
    "model",
    lambda store, picture, data: embedding_vector(data),
    [Index("embeddings", EMBEDDINGS, _embedding)],
)
FAMILIES = (GRAPH, MODEL)


def index_named(name: str) -> Index:
    return next(index for family in FAMILIES for index in family.indexes if index.name == name)
