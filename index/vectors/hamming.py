"""The nearest signatures by Hamming distance, from faiss's flat binary indexes.

faiss compares every bit of every signature. Here one is given up after its first few words, unless
those are among the nearest, as they are for nearly every pair of pictures that match.
"""

import numpy as np

from graphs.appearance.signatures import WORDS, Planes
from graphs.arrays import Bytes, Longs
from graphs.compiled import bit_count, kernel, step
from index.vectors.codecs import Entries

HEAD = 16  # words
LEAST_SHARE = 1 / 16  # of the signatures that are read past it,
READ_A_NEIGHBOUR = 64  # ... or so many for each that is wanted
SAMPLE = 512  # signatures that tell how near such a head is
ID_BITS = 40  # of a key, below its distance
NOBODY = np.iinfo(np.int64).max


def nearest(stored: list[Entries], probes: Bytes, count: int) -> Longs:
    """(probes, count) ids, nearest first, then -1. An entry whose id is -1 is passed over."""
    words, keys = probes.view("<u8"), np.full((len(probes), count), NOBODY)
    heads = words[:, :HEAD].copy()
    bounds = _bounds(stored, heads, count)
    for ids, codes in stored:
        _scan(ids, codes.view("<u8"), words, heads, bounds, keys)
    keys.sort()
    return np.where(keys == NOBODY, -1, keys % 2**ID_BITS)


def _bounds(stored: list[Entries], heads: Planes, count: int) -> Longs:
    """For each probe, the distance of a head past which a signature is given up."""
    rows = [np.flatnonzero(ids >= 0) for ids, _ in stored]
    total = sum(map(len, rows))
    if total <= READ_A_NEIGHBOUR * count:
        return np.full(len(heads), NOBODY)
    stride, share = -(-total // SAMPLE), max(LEAST_SHARE, READ_A_NEIGHBOUR * count / total)
    sample = np.concatenate(
        [one.codes[some[::stride], : 8 * HEAD] for one, some in zip(stored, rows, strict=True)]
    )
    distances = np.bitwise_count(heads[:, None] ^ sample.view("<u8")).sum(axis=2, dtype=np.int64)
    return np.quantile(distances, share, axis=1, method="higher")


@kernel
def _scan(
    ids: Longs, codes: Planes, probes: Planes, heads: Planes, bounds: Longs, keys: Longs
) -> None:
    """Each row of `keys` is a heap, with the farthest first."""
    for i in range(len(ids)):
        for probe in range(len(probes) if ids[i] >= 0 else 0):
            distance = np.int64(0)
            for word in range(HEAD):
                distance += np.int64(bit_count(heads[probe, word] ^ codes[i, word]))
            if distance <= bounds[probe]:
                for word in range(HEAD, WORDS):
                    distance += np.int64(bit_count(probes[probe, word] ^ codes[i, word]))
                key = distance << ID_BITS | ids[i]
                if key < keys[probe, 0]:
                    _replace_farthest(keys[probe], key)


@step
def _replace_farthest(heap: Longs, key: np.int64) -> None:
    place, child = 0, 1
    while child < len(heap):
        if child + 1 < len(heap) and heap[child + 1] > heap[child]:
            child += 1
        if heap[child] <= key:
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    heap[place] = key
