"""Array type names, and a few small operations on arrays."""

from typing import cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]

LONG_SORT = 500  # values, from which `rising` is the quicker


def unit_rows(vectors: Floats) -> Floats:
    """Scale each vector along the last axis to length 1; zero vectors stay zero."""
    norms = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    return cast(Floats, vectors / np.maximum(norms, np.float32(1e-9)))


def offsets(counts: list[int] | Longs | Ints) -> Longs:
    """Where each of several runs starts when they are laid end to end, and where the last ends."""
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def best_first(scores: NDArray[np.floating] | Longs | Ints, count: int) -> Longs:
    """Indices of the `count` highest scores; ties go to the lower index."""
    if scores.dtype == np.float32 and len(scores) > LONG_SORT:
        return rising(-cast(Floats, scores))[:count]
    return (-scores).argsort(kind="stable")[:count]


def rising(values: Floats) -> Longs:
    """A stable argsort of the last axis, as a far quicker sort of integers that hold the index."""
    bits = (values + np.float32(0)).view(np.int32)  # -0 becomes 0
    keys = (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64) << 32
    keys |= np.arange(values.shape[-1])
    keys.sort()
    keys &= 0xFFFFFFFF
    return keys


def square(side: int) -> Bytes:
    """A square structuring element for OpenCV's morphology."""
    return np.ones((side, side), np.uint8)
