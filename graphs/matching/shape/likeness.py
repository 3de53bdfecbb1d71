"""How much a drawing's finds look like each other."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np

from graphs.appearance.descriptors import CODE_BYTES, DIMENSIONS, mirror_descriptors, mirror_map
from graphs.arrays import Bytes, Floats, Mask, unit_rows
from graphs.codebook import codebook
from graphs.compiled import kernel
from graphs.contours.layout import SHARP, SUBJECT, Lines, mirror_layout
from graphs.diffusion import centred
from graphs.matching.shape.edge_table import Contours
from graphs.matching.shape.match import ShapeQuery

WORD_STEP = 8  # every so many of the codebook's words is used
POOLED_POWER = 0.3  # of a word's summed residual: lower mutes detail that repeats
LOOKS = 5  # that `looks` gives


def looks(query: ShapeQuery, picture: Contours, pose: Floats) -> list[Floats]:
    """Five unit vectors that describe a find.

    They are of its boundaries, all its contours, its picture's subject, and its nodes' two views.
    """
    graph, lines = picture.graph, picture.lines
    inward = query.windows(pose[None])
    mirrored = bool(pose[0, 0] * pose[1, 1] < pose[0, 1] * pose[1, 0])
    own, whole = lines.layouts(inward)[0, SHARP], picture.wholes[1][SUBJECT, SHARP]
    every = Lines(lines.ends, np.sqrt(np.sqrt(lines.weights))).layouts(inward)[0, SHARP]
    words = _words(mirrored)
    sums = np.zeros((2, 4 * words.shape[1], DIMENSIONS), np.float32)
    _pool(
        graph.segments.ends, graph.segments.described, graph.appearance.codes,
        _centroids(), words, inward[0], sums,
    )  # fmt: skip
    nodes = sums @ mirror_map() if mirrored else sums
    _even_out(sums, nodes)
    return [own, every, mirror_layout(whole) if mirrored else whole, *nodes.reshape(2, -1)]


@cache
def _centroids() -> Floats:
    """(2, CODE_BYTES, 256, 8): the product quantiser's centroids, each one contiguous."""
    return np.ascontiguousarray(codebook("code_centroids").swapaxes(2, 3))


@cache
def _words(mirrored: bool) -> Floats:
    words = codebook("words")[:, ::WORD_STEP]
    return mirror_descriptors(words) if mirrored else unit_rows(words)


class FindLikeness:
    """The similarity between finds, cached: a search asks several times, with a few more each."""

    def __init__(self, query: ShapeQuery, spread: Callable[..., Iterable[Any]] = map) -> None:
        """Start with no finds. `spread` is a `map` that may use threads."""
        self._query, self._map = query, spread
        self._numbers: dict[Hashable, int] = {}
        self._looks: list[list[Floats]] = [[] for _ in range(LOOKS)]  # in batches
        self._products = [np.zeros((0, 0), np.float32) for _ in range(LOOKS)]

    def among(self, finds: Mapping[Any, tuple[Contours, Floats]]) -> Floats:
        """(n, n): cosines between finds, after taking out what all of them have in common.

        Each find is a picture and a pose, under a key by which it is known the next time.
        """
        if fresh := [key for key in finds if key not in self._numbers]:
            rows = self._map(lambda key: looks(self._query, *finds[key]), fresh)
            parts = map(np.array, zip(*rows, strict=True))
            list(self._map(self._add, range(LOOKS), parts))
            self._numbers |= {key: i for i, key in enumerate(fresh, len(self._numbers))}
        numbers = [self._numbers[key] for key in finds]
        return np.mean([centred(one[numbers][:, numbers]) for one in self._products], axis=0)

    def _add(self, part: int, fresh: Floats) -> None:
        self._looks[part].append(fresh)
        rows = np.hstack([fresh @ batch.T for batch in self._looks[part]])
        known = self._products[part]
        self._products[part] = np.block([[known, rows[:, : len(known)].T], [rows]])


@kernel
def _pool(
    ends: Floats,
    described: Mask,
    codes: Bytes,
    centroids: Floats,
    words: Floats,
    inward: Floats,
    sums: Floats,
) -> None:
    """VLAD in each quarter of the unit square, onto which `inward` brings the find."""
    node, descriptor = -1, np.empty(DIMENSIONS, np.float32)
    for i in range(len(ends)):
        node += described[i]
        x, y = (ends[i, 0, 0] + ends[i, 1, 0]) / 2, (ends[i, 0, 1] + ends[i, 1, 1]) / 2
        across = inward[0, 0] * x + inward[0, 1] * y + inward[0, 2]
        down = inward[1, 0] * x + inward[1, 1] * y + inward[1, 2]
        if not (described[i] and 0 < across < 1 and 0 < down < 1):
            continue
        for view in range(2):
            for part in range(CODE_BYTES):
                for j in range(8):
                    descriptor[8 * part + j] = centroids[view, part, codes[view, node, part], j]
            nearest, best = 0, np.float32(-9)
            for word in range(words.shape[1]):
                product = np.float32(0)
                for j in range(DIMENSIONS):
                    product += descriptor[j] * words[view, word, j]
                nearest, best = word if product > best else nearest, max(best, product)
            for corner in range(4):
                share = np.float32(abs(corner % 2 - across) * abs(corner // 2 - down))
                for j in range(DIMENSIONS):
                    residual = descriptor[j] - best * words[view, nearest, j]
                    sums[view, 4 * nearest + corner, j] += share * residual


@kernel
def _even_out(sums: Floats, out: Floats) -> None:
    """Give each row of `out` a low power of its length in `sums`, and each view length 1."""
    scales = np.empty(sums.shape[1], np.float32)
    for view in range(2):
        total = np.float32(1e-18)
        for row in range(len(scales)):
            before = after = np.float32(1e-18)
            for j in range(DIMENSIONS):
                before += sums[view, row, j] * sums[view, row, j]
                after += out[view, row, j] * out[view, row, j]
            length = before ** np.float32(POOLED_POWER / 2) * (before > 1e-17)
            scales[row], total = length / np.sqrt(after), total + length * length
        for row in range(len(scales)):
            for j in range(DIMENSIONS):
                out[view, row, j] *= scales[row] / np.sqrt(total)
