"""The faiss indexes, and what each holds of a picture."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from graphs.appearance.descriptors import VIEWS, nearest_centres
from graphs.arrays import Floats
from graphs.codebook import codebook
from graphs.contours.boundaries import boundary_probability, with_boundaries
from graphs.contours.curves import indexed_curves
from graphs.contours.layout import WHOLES, Lines, layout_index_form
from graphs.packing import unpack
from graphs.regions.distance import index_form
from graphs.scene import SceneGraph
from index.store.embeddings import embedding_vector
from index.vectors.codecs import (
    EMBEDDINGS,
    LAYOUTS,
    REGIONS,
    SIGNATURES,
    STRUCTURES,
    Entries,
    InvertedCodec,
    SignatureCodec,
)
from index.vectors.inventory import INDEXES, TILE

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
    load: Callable[[bytes], Any]  # from its stored data
    indexes: list[Index]

    def tagged(self, loaded: Any) -> Rows:
        return {index.name: index.entries(loaded) for index in self.indexes}

    def with_picture(self, tagged: Rows, picture: int) -> Rows:
        """The entries with the picture's id joined to their tags, which makes them full ids."""
        return {
            index.name: tagged[index.name]._replace(
                ids=tagged[index.name].ids | picture << index.codec.shift
            )
            for index in self.indexes
        }


@dataclass(frozen=True)
class Derived:
    """A graph, and what several indexes derive from it."""

    graph: SceneGraph

    @classmethod
    def of(cls, packed: bytes) -> Self:
        return cls(with_boundaries(unpack(packed)))

    @cached_property
    def wholes(self) -> Floats:
        lines = Lines.of_picture(self.graph, boundary_probability(self.graph))
        return layout_index_form(lines.wholes(self.graph.frame)[1])


def _signature(view: int, of: Derived) -> Entries:
    signature = of.graph.appearance.signatures[view]
    return Entries(np.zeros(1, np.int64), signature.reshape(1, -1).copy())


def _whole(kind: int, of: Derived) -> Entries:
    return Entries(np.zeros(1, np.int64), LAYOUTS.encode(of.wholes[kind, None]))


def _structures(of: Derived) -> Entries:
    curves = indexed_curves(of.graph.segments, boundary_probability(of.graph))
    # faiss takes six times as long to find the lists.
    lists = nearest_centres(curves.descriptors, codebook("structure_centres"))
    return Entries(curves.tags, STRUCTURES.encode(curves.descriptors, lists))


def _regions(of: Derived) -> Entries:
    regions = of.graph.regions
    return Entries(np.arange(len(regions)), REGIONS.encode(index_form(regions)))


def _embedding(vector: Floats) -> Entries:
    return Entries(np.zeros(1, np.int64), EMBEDDINGS.encode(vector[None]))


_CONTENTS: dict[str, tuple[SignatureCodec | InvertedCodec, Callable[[Any], Entries]]] = {
    **{name: (SIGNATURES, partial(_signature, view)) for view, name in enumerate(VIEWS)},
    "structures": (STRUCTURES, _structures),
    "regions": (REGIONS, _regions),
    **{name: (LAYOUTS, partial(_whole, kind)) for kind, name in enumerate(WHOLES)},
    "embeddings": (EMBEDDINGS, _embedding),
}


def _family(name: str, load: Callable[[bytes], Any]) -> Family:
    return Family(
        name, load, [Index(one, *_CONTENTS[one.removeprefix(TILE)]) for one in INDEXES[name]]
    )


GRAPH = _family("graph", Derived.of)
MODEL = _family("model", embedding_vector)
DETAIL = _family("detail", Derived.of)
FAMILIES = (GRAPH, MODEL, DETAIL)


def index_named(name: str) -> Index:
    return next(index for family in FAMILIES for index in family.indexes if index.name == name)
