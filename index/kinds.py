"""The faiss indexes: what each holds of a picture, and how each is built on shipped quantisers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import faiss
import numpy as np

from graphs.appearance import VIEWS, WORDS, nearest_centres
from graphs.arrays import Bytes, Floats, Longs
from graphs.codebook import codebook
from graphs.region_match import DESCRIPTOR_SIZE, index_form
from graphs.salient import TAG_BITS, salient_structures
from graphs.scene import SceneGraph

EMBEDDING_SIZE = 384
EMBEDDING_RANGE = 0.35  # components of a unit embedding almost never pass this

FaissIndex = Any  # faiss's wrappers are made at import time, and have no common type


class Entries(NamedTuple):
    """Rows of an index. An id is the picture's id shifted left, then the row's own tag."""

    ids: Longs
    codes: Bytes


class SignatureKind:
    """One binary signature a picture, scanned whole."""

    shift = 0

    def build(self, entries: Entries) -> FaissIndex:
        index = faiss.IndexBinaryIDMap(faiss.IndexBinaryFlat(WORDS * 64))
        index.add_with_ids(entries.codes, entries.ids)
        return index

    def dump(self, index: FaissIndex) -> Entries:
        """Views into the index's own memory, in order of id."""
        if not index.ntotal:
            return Entries(np.zeros(0, np.int64), np.zeros((0, WORDS * 8), np.uint8))
        flat = faiss.downcast_IndexBinary(index.index)
        codes = faiss.rev_swig_ptr(flat.xb.data(), flat.xb.size()).reshape(index.ntotal, -1)
        return Entries(faiss.rev_swig_ptr(index.id_map.data(), index.ntotal), codes)

    serialise = staticmethod(faiss.serialize_index_binary)
    read = staticmethod(faiss.read_index_binary)


@dataclass(frozen=True)
class InvertedKind:
    """Vectors in inverted lists, as scalar-quantised residuals."""

    shift: int
    empty: Callable[[], FaissIndex]

    @cached_property
    def _encoder(self) -> FaissIndex:
        return self.empty()

    def encode(self, vectors: Floats, lists: Longs | None = None) -> Bytes:
        """Each vector's list and residual. faiss finds the lists unless they are given."""
        if lists is None:
            return self._encoder.sa_encode(vectors)
        vectors = np.ascontiguousarray(vectors, np.float32)
        codes = np.empty((len(vectors), self._encoder.sa_code_size()), np.uint8)
        self._encoder.encode_vectors(
            len(vectors), *map(faiss.swig_ptr, (vectors, lists, codes)), True
        )
        return codes

    def build(self, entries: Entries) -> FaissIndex:
        index = self.empty()
        faiss.extract_index_ivf(index).add_sa_codes(entries.codes, entries.ids)
        index.ntotal = len(entries.ids)
        return index

    def dump(self, index: FaissIndex) -> Entries:
        inverted = faiss.extract_index_ivf(index)
        lists, width, prefix = inverted.invlists, inverted.code_size, inverted.coarse_code_size()
        sizes = [lists.list_size(number) for number in range(inverted.nlist)]
        ids, codes = (
            np.empty(sum(sizes), np.int64),
            np.empty((sum(sizes), prefix + width), np.uint8),
        )
        numbers = np.repeat(np.arange(inverted.nlist, dtype="<u4"), sizes)
        codes[:, :prefix] = numbers.view(np.uint8).reshape(-1, 4)[:, :prefix]
        start = 0
        for number, size in enumerate(sizes):
            if size:
                rows = slice(start, start := start + size)
                ids[rows] = faiss.rev_swig_ptr(lists.get_ids(number), size)
                codes[rows, prefix:] = faiss.rev_swig_ptr(
                    lists.get_codes(number), size * width
                ).reshape(size, -1)
        return Entries(ids, codes)

    serialise = staticmethod(faiss.serialize_index)
    read = staticmethod(faiss.read_index)


def _inverted(centres: Floats, reach: Floats, precision: int) -> FaissIndex:
    """An empty index whose residuals run from -reach to reach in each dimension."""
    coarse = faiss.IndexFlatL2(centres.shape[1])
    coarse.add(centres)
    index = faiss.IndexIVFScalarQuantizer(coarse, centres.shape[1], len(centres), precision)
    faiss.copy_array_to_vector(np.concatenate([-reach, 2 * reach]), index.sq.trained)
    index.is_trained = True
    return index


def _structure_index() -> FaissIndex:
    return _inverted(
        codebook("structure_centres"), codebook("structure_reach"), faiss.ScalarQuantizer.QT_4bit
    )


def _region_index() -> FaissIndex:
    """It takes 260-d records, and keeps their principal components."""
    basis = codebook("region_basis")
    projection = faiss.LinearTransform(DESCRIPTOR_SIZE, len(basis), False)
    faiss.copy_array_to_vector(basis.ravel(), projection.A)
    projection.is_trained = True
    inverted = _inverted(
        codebook("region_centres"), codebook("region_reach"), faiss.ScalarQuantizer.QT_8bit
    )
    return faiss.IndexPreTransform(projection, inverted)


def _embedding_index() -> FaissIndex:
    reach = np.full(EMBEDDING_SIZE, EMBEDDING_RANGE, np.float32)
    return _inverted(
        np.zeros((1, EMBEDDING_SIZE), np.float32), reach, faiss.ScalarQuantizer.QT_8bit
    )


SIGNATURES = SignatureKind()
STRUCTURES = InvertedKind(TAG_BITS, _structure_index)  # tagged with the structure's place and size
REGIONS = InvertedKind(8, _region_index)  # tagged with the region's number
EMBEDDINGS = InvertedKind(0, _embedding_index)
KINDS: dict[str, SignatureKind | InvertedKind] = {
    **dict.fromkeys(VIEWS, SIGNATURES),
    "structures": STRUCTURES,
    "regions": REGIONS,
    "embeddings": EMBEDDINGS,
}


def graph_entries(graph: SceneGraph) -> dict[str, Entries]:
    """A picture's rows in each index, with tags for ids."""
    alone = np.zeros(1, np.int64)
    structures = salient_structures(graph.segments)
    lists = nearest_centres(
        structures.descriptors, codebook("structure_centres")
    )  # faiss takes 6 times as long
    return {
        **{
            name: Entries(alone, graph.appearance.signatures[view].reshape(1, -1).copy())
            for view, name in enumerate(VIEWS)
        },
        "structures": Entries(structures.tags, STRUCTURES.encode(structures.descriptors, lists)),
        "regions": Entries(
            np.arange(len(graph.regions)), REGIONS.encode(index_form(graph.regions))
        ),
    }


def embedding_entries(vector: bytes) -> dict[str, Entries]:
    codes = EMBEDDINGS.encode(np.frombuffer(vector, "<f2").astype(np.float32)[None])
    return {"embeddings": Entries(np.zeros(1, np.int64), codes)}
