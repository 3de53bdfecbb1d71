"""Relaxation among the finds of one search: those that look like the best finds move up."""

from functools import cache

import numpy as np

from graphs.appearance.descriptors import CODE_BYTES, DIMENSIONS, mirror_descriptors, mirror_map
from graphs.arrays import Bytes, Floats, Mask, unit_rows
from graphs.codebook import codebook
from graphs.compiled import kernel
from graphs.contours.layout import SHARP, SUBJECT, Lines, mirror_layout
from graphs.matching.shape.edge_table import Contours
from graphs.matching.shape.match import ShapeQuery

EXEMPLARS = 10  # finds with odds like the one at this rank, or better, are taken to be right
ROUNDS = 3
NEIGHBOURS = 12  # the rank among a find's likest at which their link is a third as strong
REACH = 0.9  # of its support that a find hands on to its own neighbours
LONELY = 0.1  # of the usual strength of a find's links: one with less is hardly supported
RIDGE = 1.5  # larger trusts single dimensions of a look less
STRENGTHS = (2.0, 1.6)  # log-odds for one deviation of the links' support, and of the regression's
# A rare object's few finds must not be buried by a crowd of false ones that look alike:
CEILING = 2.0  # ... so support counts up to this many deviations,
LEAD = 0.5  # ... and a lead by shape alone counts this much again, over the find at this rank:
LEAD_RANK = 10
FULL_STRENGTH_AT = 100  # finds: among fewer, the best are too large a share to learn from
WORD_STEP = 8  # every so many of the codebook's words is used
POOLED_POWER = 0.3  # of a word's summed residual: lower mutes detail that repeats
LOOK_WEIGHTS = (1.0, 1.0, 0.6, 0.8, 1.3)  # in the order of `looks`


def looks(query: ShapeQuery, picture: Contours, pose: Floats) -> list[Floats]:
    """Of a find: its boundaries, all its contours, its picture's subject, and its nodes' views.

    Each has length 1.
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
    """(2, CODE_BYTES, 256, 8)."""
    return np.ascontiguousarray(codebook("code_centroids").swapaxes(2, 3))


@cache
def _words(mirrored: bool) -> Floats:
    words = codebook("words")[:, ::WORD_STEP]
    return mirror_descriptors(words) if mirrored else unit_rows(words)


class Likeness:
    """Of finds to each other. A search asks several times, each with a few more finds."""

    def __init__(self) -> None:
        self._looks: list[list[Floats]] = [[] for _ in LOOK_WEIGHTS]  # in batches
        self._products = [np.zeros((0, 0), np.float32) for _ in LOOK_WEIGHTS]

    def add(self, part: int, fresh: Floats) -> None:
        """One of the `looks` of some more finds. Threads may each add a part."""
        self._looks[part].append(fresh)
        rows = np.hstack([fresh @ batch.T for batch in self._looks[part]])
        known = self._products[part]
        self._products[part] = np.block([[known, rows[:, : len(known)].T], [rows]])

    def among(self, finds: list[int]) -> Floats:
        """(n, n): cosines, after taking out what all of these have in common."""
        total = np.zeros((len(finds), len(finds)), np.float32)
        for products, weight in zip(self._products, LOOK_WEIGHTS, strict=True):
            centred = products[finds][:, finds]
            centred -= centred.mean(axis=0)
            centred -= centred.mean(axis=1, keepdims=True)
            powers = centred.diagonal()
            scale = (powers > 1e-5) / np.sqrt(np.maximum(powers, 1e-5))  # all may be one picture
            total += centred * scale * (scale[:, None] * weight / sum(LOOK_WEIGHTS))
        return total


def with_feedback(odds: Floats, alike: Floats) -> Floats:
    """Each find's log-odds, with the support of the *other* finds."""
    supports = np.array([_by_links(alike), _by_regression(alike)])
    trust, revised = min(len(odds) / FULL_STRENGTH_AT, 1), odds
    for _ in range(ROUNDS):
        labels = np.tanh(revised - np.sort(revised)[-EXEMPLARS:][0])
        support = supports @ (labels - labels.mean())
        deviations = np.minimum(support / (support.std(axis=1, keepdims=True) + 1e-9), CEILING)
        revised = odds + trust * np.array(STRENGTHS, np.float32) @ deviations
    return revised + trust * LEAD * np.maximum(odds - np.sort(odds)[-LEAD_RANK:][0], 0)


def _by_links(alike: Floats) -> Floats:
    """(n, n): diffusion over the graph of finds that are among each other's likest."""
    own = np.eye(len(alike), dtype=np.float32)
    ranks = np.empty_like(alike)
    places = np.arange(len(alike), dtype=np.float32)
    np.put_along_axis(ranks, np.argsort(2 * own - alike, axis=1), places, axis=1)
    links = np.maximum(alike - own, 0) * np.exp((ranks + ranks.T) / (-2 * NEIGHBOURS))
    degrees = links.sum(axis=1)
    scale = 1 / np.sqrt(degrees + LONELY * degrees.mean() + 1e-6)
    return np.linalg.inv(own - REACH * links * scale * scale[:, None]) * (1 - own)


def _by_regression(alike: Floats) -> Floats:
    """(n, n): what a ridge regression that leaves each find out says of it."""
    own = np.eye(len(alike), dtype=np.float32)
    solved = np.linalg.inv(alike + RIDGE * own)
    return np.asarray(own - solved / np.diag(solved)[:, None], np.float32)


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
