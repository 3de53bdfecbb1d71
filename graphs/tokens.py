"""A picture's patch embeddings in under 8 KB, and how well each fits some words.

Neighbouring patches say much the same, so they are kept as their mean and a few directions of the
picture's own, with each patch's share of each.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from graphs.arrays import Bytes, Floats
from graphs.checksum import with_checksum

RANK = 24  # directions
BEST_PATCHES = 4
# Bits a value, and a step in standard deviations. None clips nothing: a small thing is an outlier.
_MEAN, _DIRECTIONS, _SHARES = (8, None), (2, 1.0), (4, None)
_HEADER = np.dtype([("patches", "<u2"), ("width", "<u2"), ("scales", "<f2", 1 + 2 * RANK)])


@dataclass(frozen=True, slots=True)
class Tokens:
    mean: Floats  # (width,)
    directions: Floats  # (RANK, width)
    shares: Floats  # (RANK, patches)

    def fit(self, embedding: Floats) -> Floats:
        """(side, side): each patch's product with an embedding."""
        side = round(self.shares.shape[1] ** 0.5)
        products = self.mean @ embedding + self.directions @ embedding @ self.shares
        return np.reshape(products, (side, side))

    def best_fit(self, embedding: Floats) -> float:
        """The mean of its best few patches."""
        return float(np.sort(self.fit(embedding), axis=None)[-BEST_PATCHES:].mean())

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        (header,) = np.frombuffer(data, _HEADER, 1)
        patches, width = int(header["patches"]), int(header["width"])
        shapes = (1, width), (RANK, width), (RANK, patches)
        scales = np.split(header["scales"].astype(np.float32)[:, None], [1, 1 + RANK])
        parts, start = [], _HEADER.itemsize
        for shape, scale, (bits, _) in zip(
            shapes, scales, (_MEAN, _DIRECTIONS, _SHARES), strict=True
        ):
            packed = np.frombuffer(data, np.uint8, shape[0] * shape[1] * bits // 8, start)
            parts.append(_LEVELS[bits].take(packed, axis=0).reshape(shape) * scale)
            start += len(packed)
        return cls(parts[0][0], parts[1], parts[2])


def pack_tokens(patches: Floats) -> bytes:
    """(patches, width) embeddings, whose width is a multiple of 4."""
    spread = patches - (mean := patches.mean(axis=0))
    leading = np.linalg.eigh(spread @ spread.T)[1][:, ::-1][:, :RANK].T
    directions = np.zeros((RANK, len(mean)), np.float32)
    directions[: len(leading)] = leading @ spread
    rounded = _rounded(directions, *_DIRECTIONS)
    kept = (rounded[0] - np.float32(2 ** (_DIRECTIONS[0] - 1) - 0.5)) * rounded[1][:, None]
    shares = np.linalg.pinv(kept @ kept.T, 1e-5, hermitian=True) @ (kept @ spread.T)
    parts = _rounded(mean[None], *_MEAN), rounded, _rounded(shares, *_SHARES)
    header = np.array((*patches.shape, np.concatenate([scale for _, scale in parts])), _HEADER)
    widths = (_MEAN[0], _DIRECTIONS[0], _SHARES[0])
    packed = (_packed(steps, bits) for (steps, _), bits in zip(parts, widths, strict=True))
    return with_checksum(b"".join([header.tobytes(), *packed]))


def _rounded(rows: Floats, bits: int, step: float | None) -> tuple[Bytes, Floats]:
    """Each row in steps from the lowest, and their size. With no `step`, nothing is clipped."""
    half = 2 ** (bits - 1)
    scales = (
        np.sqrt(np.square(rows).mean(axis=1)) * step if step else np.abs(rows).max(axis=1) / half
    )
    scales = np.maximum(scales, 1e-6).astype(np.float16).astype(np.float32)
    return (np.floor(rows / scales[:, None]) + half).clip(0, 2 * half - 1).astype(np.uint8), scales


def _packed(steps: Bytes, bits: int) -> bytes:
    return bytes(np.packbits(np.unpackbits(steps.reshape(-1, 1), axis=1)[:, -bits:]))


def _levels(bits: int) -> Floats:
    """(256, 8 / bits): the values that a byte stands for, in steps."""
    steps = np.arange(256)[:, None] >> np.arange(8 - bits, -1, -bits) & (2**bits - 1)
    return (steps - (2 ** (bits - 1) - 0.5)).astype(np.float32)


_LEVELS = {bits: _levels(bits) for bits in (2, 4, 8)}
