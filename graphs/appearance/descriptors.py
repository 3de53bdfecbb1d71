"""Descriptors of raw patches, their product-quantised codes, and distance tables for the codes."""

from functools import cache

import numpy as np

from graphs.appearance.patches import mirror_patches
from graphs.arrays import Bytes, Floats, Longs, unit_rows
from graphs.codebook import codebook
from graphs.compiled import kernel

VIEWS = ("turned", "upright")
DIMENSIONS = 64
CODE_BYTES = 8
TABLE_UNIT = 90  # steps of a distance table in one unit of squared distance
TABLE_LIMIT = 31  # so that the sum of CODE_BYTES entries fits a byte
LANES = 128  # tables are padded to a multiple of this, which spares loops their slow tails


def project(patches: Floats, mirrored: bool = False) -> Floats:
    """Project (2, n, PATCH_SIZE) patches to (2, n, DIMENSIONS) descriptors of length 1.

    If `mirrored`, the descriptors are those that the same nodes have in the mirror image.
    """
    projection = codebook("patch_projection")
    projected = patches @ (_mirrored_projection() if mirrored else projection)
    projected -= codebook("patch_mean")[:, None] @ projection
    return unit_rows(projected)


@cache
def _mirrored_projection() -> Floats:
    mirrored = mirror_patches(codebook("patch_projection").swapaxes(1, 2))
    return np.ascontiguousarray(mirrored.swapaxes(1, 2))


def nearest_centres(vectors: Floats, centres: Floats) -> Longs:
    """The nearest of (k, d) centres to each of (n, d) vectors; k is at most 4096.

    No vector or centre may be longer than 1.5.
    """
    nearest = np.empty(len(vectors), np.int64)
    _least(vectors @ centres.T, 0.5 * np.einsum("ij,ij->i", centres, centres), nearest)
    return nearest


@kernel
def _least(products: Floats, halves: Floats, nearest: Longs) -> None:
    """Find each nearest centre as the least of keys with the distance above the centre's index."""
    for i in range(len(products)):
        best = np.int32(2**31 - 1)
        for j in range(len(halves)):
            distance = np.int32((halves[j] - products[i, j]) * np.float32(2**17))
            best = min(best, np.int32(distance << 12 | j))
        nearest[i] = best & 4095


def encode(descriptors: Floats) -> Bytes:
    """(2, n, DIMENSIONS) descriptors as (2, n, CODE_BYTES) product-quantised codes."""
    codes = np.empty((2, descriptors.shape[1], CODE_BYTES), np.uint8)
    for view, centroids in enumerate(codebook("code_centroids")):
        _quantise(descriptors[view], centroids, codes[view])
    return codes


def decode(codes: Bytes) -> Floats:
    """The descriptors that (2, n, CODE_BYTES) codes stand for."""
    views, parts = np.arange(2)[:, None, None], np.arange(CODE_BYTES)
    pieces = codebook("code_centroids")[views, parts, :, codes]
    return unit_rows(pieces.reshape(2, -1, DIMENSIONS))


def distance_table(descriptors: Floats, view: int) -> Bytes:
    """(CODE_BYTES, 256, n): squared distance from each part of each descriptor to each code."""
    columns = np.full((DIMENSIONS, -(-len(descriptors) // LANES) * LANES), 9, np.float32)
    columns[:, : len(descriptors)] = descriptors.T
    table = np.empty((CODE_BYTES, 256, columns.shape[1]), np.uint8)
    _tabulate(columns, codebook("code_centroids")[view], table)
    return table


@kernel
def _quantise(descriptors: Floats, centroids: Floats, codes: Bytes) -> None:
    """Fill `codes` with the nearest centroid to each part of each descriptor.

    Centroids are (CODE_BYTES, 8, 256), so that the loop over codes runs in vector lanes.
    """
    for part in range(CODE_BYTES):
        values = centroids[part] * np.float32(-(2**20))
        lengths = np.zeros(256, np.float32)  # squared: the descriptor's own is the same for all
        for i in range(8):
            for code in range(256):
                lengths[code] += np.float32(2**19) * centroids[part, i, code] ** 2
        for node in range(len(descriptors)):
            best = np.int32(2**30)
            for code in range(256):
                distance = lengths[code]
                for i in range(8):
                    distance += descriptors[node, part * 8 + i] * values[i, code]
                best = min(best, np.int32(np.int32(distance) << 8 | code))
            codes[node, part] = best & 255


@kernel
def _tabulate(columns: Floats, centroids: Floats, table: Bytes) -> None:
    """Fill `table` with squared distances: the two squared lengths, less twice the product."""
    unit, weights = np.float32(TABLE_UNIT), np.empty(8, np.float32)
    for part in range(CODE_BYTES):
        values = columns[part * 8 : part * 8 + 8].copy()
        lengths = np.full(columns.shape[1], 0.5, np.float32)  # which rounds
        for i in range(8):
            for node in range(len(lengths)):
                lengths[node] += unit * values[i, node] * values[i, node]
        for code in range(256):
            own, row = np.float32(0), table[part, code]
            for i in range(8):
                weights[i] = np.float32(-2) * unit * centroids[part, i, code]
                own += unit * centroids[part, i, code] * centroids[part, i, code]
            a, b, c, d, e, f, g, h = weights
            for node in range(len(row)):
                early = (
                    a * values[0, node]
                    + b * values[1, node]
                    + c * values[2, node]
                    + d * values[3, node]
                )
                late = (
                    e * values[4, node]
                    + f * values[5, node]
                    + g * values[6, node]
                    + h * values[7, node]
                )
                row[node] = np.int32(
                    min(own + lengths[node] + early + late, np.float32(TABLE_LIMIT))
                )


def mirror_descriptors(descriptors: Floats) -> Floats:
    """Approximate descriptors of the mirror image, where the patches are not at hand."""
    return unit_rows(descriptors @ mirror_map())


@cache
def mirror_map() -> Floats:
    """The linear map from descriptors to those of the mirror image.

    The map exists because pictures face either way equally often, which makes the projection's span
    symmetric.
    """
    return np.linalg.pinv(codebook("patch_projection")) @ _mirrored_projection()
