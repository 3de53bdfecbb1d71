"""A picture's patch embeddings in under 8 KB, and how well each fits some words.

Neighbouring patches say much the same, so they are kept as their mean and a few directions of the
picture's own, with each patch's share of each.
"""

from collections.abc import Sequence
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
    """Those of several pictures, still packed. Each array has a first axis for the pictures."""

    scales: Floats  # (n, 1 + 2 RANK): of the mean, each direction, and the shares of each
    mean: Bytes  # (n, 1, bytes)
    directions: Bytes  # (n, RANK, bytes)
    shares: Bytes  # (n, RANK, bytes)

    @classmethod
    def unpack(cls, packed: Sequence[bytes]) -> Self:
        """They must all be of one model, and at least one."""
        (first,) = np.frombuffer(packed[0], _HEADER, 1)
        width, patches = int(first["width"]), int(first["patches"])
        sizes = width * _MEAN[0], RANK * width * _DIRECTIONS[0], RANK * patches * _SHARES[0]
        rows = np.frombuffer(b"".join(packed), np.uint8).reshape(len(packed), -1)
        head, *parts, _ = np.split(rows, np.cumsum([8 * _HEADER.itemsize, *sizes]) // 8, axis=1)
        scales = np.ascontiguousarray(head).view(_HEADER)["scales"][:, 0].astype(np.float32)
        heights = zip(parts, (1, RANK, RANK), strict=True)
        return cls(scales, *(part.reshape(len(rows), height, -1) for part, height in heights))

    def fits(self, embedding: Floats) -> Floats:
        """(n, patches): each patch's product with an embedding."""
        mean = _values(self.mean, _MEAN[0]) @ embedding * self.scales[:, :1]
        by_byte = embedding.reshape(-1, 8 // _DIRECTIONS[0]) @ _LEVELS[_DIRECTIONS[0]].T
        places = np.arange(0, by_byte.size, 256, dtype=np.int32)
        along = by_byte.take(self.directions + places).sum(axis=2)
        along *= self.scales[:, 1 : 1 + RANK] * self.scales[:, 1 + RANK :]
        return mean + (along[:, None] @ _values(self.shares, _SHARES[0]))[:, 0]

    def best_fits(self, embedding: Floats) -> Floats:
        """(n,): the mean of each picture's best few patches."""
        return np.sort(self.fits(embedding), axis=1)[:, -BEST_PATCHES:].mean(axis=1)

    def looks(self) -> Floats:
        """(n, patches, RANK): vectors with the products that the patches have, about their mean."""
        directions = _values(self.directions, _DIRECTIONS[0]) * self.scales[:, 1 : 1 + RANK, None]
        powers, axes = np.linalg.eigh(directions @ directions.mT)
        shares = _values(self.shares, _SHARES[0]) * self.scales[:, 1 + RANK :, None]
        return shares.mT @ (axes * np.sqrt(powers.clip(0))[:, None])


def _values(packed: Bytes, bits: int) -> Floats:
    return _LEVELS[bits].take(packed, axis=0).reshape(*packed.shape[:2], -1)


def pack_tokens(patches: Floats) -> bytes:
    """(patches, width) embeddings, whose width is a multiple of 4, of an even number."""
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
