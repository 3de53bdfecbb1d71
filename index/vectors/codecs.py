"""How vectors become codes and codes a faiss index, on shipped quantisers, and back again."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import faiss
import numpy as np

from graphs.appearance.signatures import WORDS
from graphs.arrays import Bytes, Floats, Longs
from graphs.codebook import codebook
from graphs.contours.curves import TAG_BITS
from graphs.contours.layout import INDEXED_SIZE
from graphs.regions.distance import DESCRIPTOR_SIZE

EMBEDDING_RANGE = 0.35 * 384**0.5  # root mean squares that a component almost never passes
LAYOUT_MIDDLE, LAYOUT_REACH = 0.08, 0.12  # of the values that a layout nearly always has

FaissIndex = Any  # faiss's wrappers are made at import time, and have no common type


class Entries(NamedTuple):
    """Rows of an index. An id is the picture's id shifted left, then the row's own tag."""

    ids: Longs
    codes: Bytes


class SignatureCodec:
    """One binary signature a picture, scanned whole."""

    shift = 0

    def build(self, entries: Entries) -> FaissIndex:
        index = faiss.IndexBinaryIDMap(faiss.IndexBinaryFlat(WORDS * 64))
        index.add_with_ids(entries.codes, entries.ids)
        return index

    def dump(self, index: FaissIndex) -> Entries:
        """The index's entries in order of id, as views into its own memory."""
        if not index.ntotal:
            return Entries(np.zeros(0, np.int64), np.zeros((0, WORDS * 8), np.uint8))
        flat = faiss.downcast_IndexBinary(index.index)
        codes = faiss.rev_swig_ptr(flat.xb.data(), flat.xb.size()).reshape(index.ntotal, -1)
        return Entries(faiss.rev_swig_ptr(index.id_map.data(), index.ntotal), codes)

    serialise = staticmethod(faiss.serialize_index_binary)
    read = staticmethod(faiss.read_index_binary)


@dataclass(frozen=True)
class InvertedCodec:
    """Vectors in inverted lists, as scalar-quantised residuals."""

    shift: int
    empty: Callable[[int], FaissIndex]  # takes the bytes of a code, or the length of a vector

    def encode(self, vectors: Floats, lists: Longs | None = None) -> Bytes:
        """Each vector's list and residual. faiss finds the lists unless they are given."""
        encoder = _encoder(self.empty, vectors.shape[1])
        if lists is None:
            return encoder.sa_encode(vectors)
        vectors = np.ascontiguousarray(vectors, np.float32)
        codes = np.empty((len(vectors), encoder.sa_code_size()), np.uint8)
        encoder.encode_vectors(len(vectors), *map(faiss.swig_ptr, (vectors, lists, codes)), True)
        return codes

    def build(self, entries: Entries) -> FaissIndex:
        index = self.empty(entries.codes.shape[1])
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


@cache
def _encoder(empty: Callable[[int], FaissIndex], width: int) -> FaissIndex:
    return empty(width)


def _inverted(centres: Floats, reach: Floats, precision: int) -> FaissIndex:
    """An empty index whose residuals run from -reach to reach in each dimension."""
    coarse = faiss.IndexFlatL2(centres.shape[1])
    coarse.add(centres)
    index = faiss.IndexIVFScalarQuantizer(coarse, centres.shape[1], len(centres), precision)
    faiss.copy_array_to_vector(np.concatenate([-reach, 2 * reach]), index.sq.trained)
    index.is_trained = True
    return index


def _structure_index(_: int) -> FaissIndex:
    return _inverted(
        codebook("structure_centres"), codebook("structure_reach"), faiss.ScalarQuantizer.QT_4bit
    )


def _region_index(_: int) -> FaissIndex:
    """An empty region index, which takes 260-d records and keeps their principal components."""
    basis = codebook("region_basis")
    projection = faiss.LinearTransform(DESCRIPTOR_SIZE, len(basis), False)
    faiss.copy_array_to_vector(basis.ravel(), projection.A)
    projection.is_trained = True
    inverted = _inverted(
        codebook("region_centres"), codebook("region_reach"), faiss.ScalarQuantizer.QT_8bit
    )
    return faiss.IndexPreTransform(projection, inverted)


def _embedding_index(dimensions: int) -> FaissIndex:
    """An empty embedding index: one list, and a byte a dimension.

    A code is therefore as long as its vector.
    """
    reach = np.full(dimensions, min(EMBEDDING_RANGE / dimensions**0.5, 1), np.float32)
    return _inverted(np.zeros((1, dimensions), np.float32), reach, faiss.ScalarQuantizer.QT_8bit)


def _layout_index(_: int) -> FaissIndex:
    """An empty layout index: one list, and half a byte a dimension."""
    centre = np.full((1, INDEXED_SIZE), LAYOUT_MIDDLE, np.float32)
    return _inverted(
        centre, np.full(INDEXED_SIZE, LAYOUT_REACH, np.float32), faiss.ScalarQuantizer.QT_4bit
    )


SIGNATURES = SignatureCodec()
STRUCTURES = InvertedCodec(TAG_BITS, _structure_index)  # tagged with the structure's place and size
REGIONS = InvertedCodec(8, _region_index)  # tagged with the region's number
LAYOUTS = InvertedCodec(0, _layout_index)
EMBEDDINGS = InvertedCodec(0, _embedding_index)
