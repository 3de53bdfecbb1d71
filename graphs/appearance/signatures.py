"""A picture's signatures: VLAD, kept as one bit a dimension and compared by ASMK.

VLAD is the vector of locally aggregated descriptors (Jégou et al. 2010), and ASMK the aggregated
selective match kernel (Tolias et al. 2013).
"""

import numpy as np
from numpy.typing import NDArray

from graphs.appearance.descriptors import DIMENSIONS, nearest_centres
from graphs.arrays import Bytes, Floats, Longs, unit_rows
from graphs.codebook import codebook
from graphs.compiled import bit_count, kernel

WORDS = 128  # more words find smaller objects, and make every signature longer
PLANES = 4  # bits to which a query's residuals are rounded

Planes = NDArray[np.uint64]

_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
_BIT_RESIDUALS = ((_BITS * 2.0 - 1) / DIMENSIONS**0.5).astype(np.float32)
_STEP = DIMENSIONS**-0.5 / 5  # of a rounded magnitude: the last is three deviations
_CUBES = np.maximum(DIMENSIONS - 2 * np.arange(2 * DIMENSIONS + 1), 0) ** 3  # by differing bits
_Words = tuple[NDArray[np.uint64], Bytes, Floats]  # with which are unused, and each view's scale


def vlad(descriptors: Floats, firsts: tuple[int, ...] = (0,)) -> Floats:
    """(firsts, 2, WORDS, DIMENSIONS): the direction of each visual word's summed residuals.

    There is one VLAD for each of `firsts`, made of the descriptors from that index on.
    """
    sums = np.zeros((len(firsts), 2, WORDS, DIMENSIONS), np.float32)
    for view, words in enumerate(codebook("words")):
        nearest = nearest_centres(found := np.ascontiguousarray(descriptors[view]), words)
        for first, total in zip(firsts, sums, strict=True):
            _add_residuals(found[first:], words, nearest[first:], total[view])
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


def signature_residuals(signatures: Bytes) -> Floats:
    """The residual directions that signatures stand for; an unused word's is zero."""
    residuals = _BIT_RESIDUALS.take(signatures, axis=0).reshape(*signatures.shape[:-1], DIMENSIONS)
    residuals[~signatures.any(axis=-1)] = 0
    return residuals


def probe_bits(residuals: Floats) -> Bytes:
    """A signature to search with. Unused words get a pattern that is neutral to unused words."""
    bits = np.packbits(residuals > 0, axis=-1)
    bits[~residuals.any(axis=-1)] = 0b01010101
    return bits.reshape(*bits.shape[:-2], -1)


@kernel
def bit_planes(residuals: Floats) -> Planes:
    """(WORDS, 1 + PLANES): the bits of each word's signs, then of its rounded magnitudes."""
    planes = np.empty((WORDS, 1 + PLANES), np.uint64)
    marks = np.empty(DIMENSIONS, np.uint64)
    for word in range(WORDS):
        for j in range(DIMENSIONS):
            value = residuals[word, j]
            steps = min(
                np.int32(abs(value) * np.float32(1 / _STEP) + np.float32(0.5)), 2**PLANES - 1
            )
            marks[j ^ 7] = 2 * steps + (value > 0)  # packbits puts a byte's first bit highest
        for plane in range(1 + PLANES):
            bits = np.uint64(0)
            for j in range(DIMENSIONS):
                bits |= (marks[j] >> np.uint64(plane) & np.uint64(1)) << np.uint64(j)
            planes[word, plane] = bits
    return planes


def asmk(residuals: Floats, signatures: Bytes) -> Floats:
    """Likeness of (WORDS, DIMENSIONS) residuals to each of (n, WORDS, 8) signatures.

    Cubing each word's cosine mutes words that agree by chance.
    """
    return planar_asmk(bit_planes(residuals), signatures.view("<u8")[..., 0])


@kernel
def planar_asmk(planes: Planes, signatures: Planes) -> Floats:
    """`asmk` of `bit_planes` with (n, WORDS) signatures, by counting the bits that disagree."""
    likeness, totals, asked = np.empty(len(signatures), np.float32), np.zeros(WORDS, np.int64), 0
    for word in range(WORDS):
        for plane in range(PLANES):
            totals[word] += np.int64(bit_count(planes[word, 1 + plane])) << plane
        asked += totals[word] > 0
    for i in range(len(signatures)):
        total = used = 0
        for word in range(WORDS):
            wrong, product = signatures[i, word] ^ planes[word, 0], totals[word]
            for plane in range(PLANES):
                product -= np.int64(bit_count(wrong & planes[word, 1 + plane])) << plane + 1
            total += max(product, 0) ** 3 * (signatures[i, word] != 0)
            used += signatures[i, word] != 0
        likeness[i] = total * _STEP**3 / (DIMENSIONS**1.5 * np.sqrt(max(used, 1) * max(asked, 1)))
    return likeness


def mutual_asmk(ours: Bytes, theirs: Bytes, weights: Floats) -> Floats:
    """(m, n): ASMK between (m, 2, WORDS, 8) and (n, 2, WORDS, 8) signatures, weighted by view."""
    words = [some.view("<u8")[..., 0] for some in (ours, theirs)]
    scales = [np.count_nonzero(some, axis=2).clip(1).astype(np.float32) ** -0.5 for some in words]
    unused = [(some == 0) * np.uint8(DIMENSIONS) for some in words]
    return _mutual_asmk(
        (words[0], unused[0], weights * scales[0]), (words[1], unused[1], scales[1] / DIMENSIONS**3)
    )


@kernel
def _mutual_asmk(ours: _Words, theirs: _Words) -> Floats:
    """An unused word counts as differing in every bit, which spares the loop a branch."""
    (our_words, our_unused, our_scales), (their_words, their_unused, their_scales) = ours, theirs
    likeness = np.zeros((len(our_words), len(their_words)), np.float32)
    for i in range(len(our_words)):
        for j in range(len(their_words)):
            for view in range(2):
                first, second, total = our_words[i, view], their_words[j, view], 0
                first_unused, second_unused = our_unused[i, view], their_unused[j, view]
                for word in range(WORDS):
                    apart = np.uint64(first_unused[word] | second_unused[word])
                    total += _CUBES[bit_count(first[word] ^ second[word]) + apart]
                likeness[i, j] += total * our_scales[i, view] * their_scales[j, view]
    return likeness
