"""From raw patches to descriptors, their codes, and a picture's signatures and palette."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from graphs.arrays import Bytes, Floats, Longs, unit_rows
from graphs.codebook import codebook
from graphs.compiled import kernel
from graphs.scene import Appearance

VIEWS = ("turned", "upright")
DIMENSIONS = 64
CODE_BYTES = 8
WORDS = 128  # more words find smaller objects, and make every signature longer
TABLE_UNIT = 90  # steps of a distance table in one unit of squared distance
TABLE_LIMIT = 31  # so that the sum of CODE_BYTES entries fits a byte
LANES = 128  # tables are padded to a multiple of this, which spares loops their slow tails

_BIT_SIGNS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1) * np.float32(2) - 1
_BIT_MASKS = (1 << (np.arange(32) ^ 7)).astype(np.uint32)  # packbits puts the first bit highest


def project(patches: Floats) -> Floats:
    """(2, n, PATCH_SIZE) patches to (2, n, DIMENSIONS) descriptors of length 1."""
    projection = codebook("patch_projection")
    projected = patches @ projection
    projected -= codebook("patch_mean")[:, None] @ projection
    return unit_rows(projected)


def nearest_centres(vectors: Floats, centres: Floats) -> Longs:
    """For (n, d) vectors and (k, d) centres, each vector's nearest centre; k is at most 4096.

    None may be longer than 1.5.
    """
    nearest = np.empty(len(vectors), np.int64)
    _least(vectors @ centres.T, 0.5 * np.einsum("ij,ij->i", centres, centres), nearest)
    return nearest


@kernel
def _least(products: Floats, halves: Floats, nearest: Longs) -> None:
    """The distance goes in the high bits of one number, and the centre in the low."""
    for i in range(len(products)):
        best = np.int32(2**31 - 1)
        for j in range(len(halves)):
            distance = np.int32((halves[j] - products[i, j]) * np.float32(2**17))
            best = min(best, np.int32(distance << 12 | j))
        nearest[i] = best & 4095


def summed_residuals(descriptors: Floats) -> Floats:
    """(2, WORDS, DIMENSIONS): the direction in which each word's descriptors lie from it (VLAD)."""
    sums = np.zeros((2, WORDS, DIMENSIONS), np.float32)
    for view, words in enumerate(codebook("words")):
        found = np.ascontiguousarray(descriptors[view])
        _add_residuals(found, words, nearest_centres(found, words), sums[view])
    return unit_rows(sums @ codebook("signature_rotation"))


@kernel
def _add_residuals(descriptors: Floats, words: Floats, nearest: Longs, sums: Floats) -> None:
    for i in range(len(descriptors)):
        word, total, power = words[nearest[i]], sums[nearest[i]], np.float32(1e-12)
        for j in range(DIMENSIONS):
            power += (descriptors[i, j] - word[j]) * (descriptors[i, j] - word[j])
        scale = np.float32(1) / np.sqrt(power)
        for j in range(DIMENSIONS):
            total[j] += (descriptors[i, j] - word[j]) * scale


def encode(descriptors: Floats, lab: Bytes) -> Appearance:
    """What is stored of a picture's descriptors and colours."""
    codes = np.empty((2, descriptors.shape[1], CODE_BYTES), np.uint8)
    for view, centroids in enumerate(codebook("code_centroids")):
        _quantise(descriptors[view], centroids, codes[view])
    signatures = np.packbits(summed_residuals(descriptors) > 0, axis=-1)
    return Appearance(codes, signatures, palette(lab))


def decode(codes: Bytes) -> Floats:
    """The descriptors that (2, n, CODE_BYTES) codes stand for."""
    views, parts = np.arange(2)[:, None, None], np.arange(CODE_BYTES)
    pieces = codebook("code_centroids")[views, parts, :, codes]
    return unit_rows(pieces.reshape(2, -1, DIMENSIONS))


def signature_residuals(signatures: Bytes) -> Floats:
    """The residual directions that signatures stand for; an unused word's is zero."""
    signs = _BIT_SIGNS[signatures].reshape(*signatures.shape[:-1], DIMENSIONS)
    return unit_rows(signs * signatures.any(axis=-1, keepdims=True))


def probe_bits(residuals: Floats) -> Bytes:
    """A signature to search with. Unused words get a pattern that is neutral to unused words."""
    bits = np.packbits(residuals > 0, axis=-1)
    bits[~residuals.any(axis=-1)] = 0b01010101
    return bits.reshape(*bits.shape[:-2], -1)


def distance_table(descriptors: Floats, view: int) -> Bytes:
    """(CODE_BYTES, 256, n): squared distance from each part of each descriptor to each code."""
    columns = np.full((DIMENSIONS, -(-len(descriptors) // LANES) * LANES), 9, np.float32)
    columns[:, : len(descriptors)] = descriptors.T
    table = np.empty((CODE_BYTES, 256, columns.shape[1]), np.uint8)
    _tabulate(columns, codebook("code_centroids")[view], table)
    return table


def signature_likeness(residuals: Floats, signatures: Bytes) -> Floats:
    """Likeness of (WORDS, DIMENSIONS) residuals to each of (n, WORDS, 8) signatures.

    Cubing each word's cosine (the selective match kernel) mutes words that agree by chance.
    """
    likeness = np.empty(len(signatures), np.float32)
    _selective_kernel(residuals, signatures.view("<u4"), likeness)
    return likeness


@kernel
def _selective_kernel(residuals: Floats, signatures: NDArray[np.uint32], likeness: Floats) -> None:
    """Signatures are (n, WORDS, 2). Testing a bit against a mask runs in vector lanes."""
    asked = 0
    for word in range(WORDS):
        asked += residuals[word, 0] != 0
    for i in range(len(signatures)):
        total, used = np.float32(0), 0
        for word in range(WORDS):
            low, high, cosine = signatures[i, word, 0], signatures[i, word, 1], np.float32(0)
            for j in range(32):
                first, second = residuals[word, j], residuals[word, 32 + j]
                cosine += first if np.uint32(low & _BIT_MASKS[j]) else -first
                cosine += second if np.uint32(high & _BIT_MASKS[j]) else -second
            cosine = max(cosine, np.float32(0)) * np.float32((low | high) != 0)
            total += cosine * cosine * cosine
            used += (low | high) != 0
        likeness[i] = total / (DIMENSIONS**1.5 * np.sqrt(max(used, 1) * max(asked, 1)))


def _shares(places: NDArray[np.float64], bins: int) -> Floats:
    """(256, bins): how each byte is shared between the two bins beside its place."""
    return np.maximum(1 - np.abs(places.clip(0, bins - 1)[:, None] - np.arange(bins)), 0).astype(
        np.float32
    )


_CHROMA = np.arange(-128, 128)
_LIGHT_SHARES = _shares(np.arange(256) / 85, 4)
_CHROMA_SHARES = _shares(np.sign(_CHROMA) * np.sqrt(np.abs(_CHROMA)) / 2 + 3.5, 8)


def palette(lab: Bytes) -> Bytes:
    """A soft 4 x 8 x 8 histogram of Lab, with finer bins near grey."""
    pixels = cv2.resize(lab, (32, 32), interpolation=cv2.INTER_NEAREST).reshape(-1, 3)
    light, green_red = _LIGHT_SHARES.take(pixels[:, 0], 0), _CHROMA_SHARES.take(pixels[:, 1], 0)
    blue_yellow = _CHROMA_SHARES.take(pixels[:, 2], 0)
    histogram = (light.T[:, None] * green_red.T).reshape(32, -1) @ blue_yellow
    return cast(Bytes, np.rint(255 * np.sqrt(histogram.ravel() / len(pixels))).astype(np.uint8))


@kernel
def _quantise(descriptors: Floats, centroids: Floats, codes: Bytes) -> None:
    """Centroids are (CODE_BYTES, 8, 256), so that the loop over codes runs in vector lanes."""
    for part in range(CODE_BYTES):
        for node in range(len(descriptors)):
            best = np.int32(2**30)
            for code in range(256):
                distance = np.float32(0)
                for i in range(8):
                    gap = descriptors[node, part * 8 + i] - centroids[part, i, code]
                    distance += gap * gap
                best = min(best, np.int32(np.int32(distance * np.float32(2**19)) << 8 | code))
            codes[node, part] = best & 255


@kernel
def _tabulate(columns: Floats, centroids: Floats, table: Bytes) -> None:
    distances = np.empty(columns.shape[1], np.float32)
    for part in range(CODE_BYTES):
        for code in range(256):
            for node in range(len(distances)):
                distance = np.float32(0)
                for i in range(8):
                    gap = columns[part * 8 + i, node] - centroids[part, i, code]
                    distance += gap * gap
                distances[node] = min(
                    distance * np.float32(TABLE_UNIT) + np.float32(0.5), np.float32(TABLE_LIMIT)
                )
            for node in range(len(distances)):
                table[part, code, node] = np.int32(distances[node])
