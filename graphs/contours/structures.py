"""k-structures: paths of k adjacent segments, and their descriptors (Ferrari's kAS)."""

import numpy as np

from graphs.arrays import Floats, Longs
from graphs.compiled import kernel
from graphs.contours.adjacency import find_links
from graphs.scene import Segments

LEVELS = (2, 3, 4)


def find_structures(segments: Segments) -> dict[int, Longs]:
    """For each k, (n, k) paths, each once. A path lists the tip at which it enters each segment."""
    links = find_links(segments)
    links = np.concatenate([links, links[:, ::-1]])
    links = links[np.argsort(links[:, 0], kind="stable")]
    starts = np.searchsorted(links[:, 0], np.arange(2 * len(segments) + 1))
    paths = np.arange(2 * len(segments))[:, None]
    found = {}
    for k in LEVELS:
        exits = paths[:, -1] ^ 1
        ways = starts[exits + 1] - starts[exits]
        choice = np.arange(ways.sum()) + np.repeat(starts[exits] - np.cumsum(ways) + ways, ways)
        paths, onward = np.repeat(paths, ways, axis=0), links[choice, 1]
        fresh = np.logical_and.reduce([column // 2 != onward // 2 for column in paths.T])
        paths = np.column_stack([paths, onward])[fresh]
        found[k] = paths[paths[:, 0] < paths[:, -1]]
    return found


def describe_structures(segments: Segments, paths: Longs) -> tuple[Longs, Floats]:
    """Each structure's segments in order, and its 4k - 2 numbers.

    The segment nearest the centroid is first, and the rest go from left to right. The numbers
    are the other midpoints' offsets from the first, the orientations in [0, pi), and the
    lengths; offsets and lengths are over the distance between the farthest midpoints.
    """
    members = paths // 2
    midpoints = segments.midpoints[members]
    central = np.linalg.norm(midpoints - midpoints.mean(axis=1, keepdims=True), axis=2)
    key = midpoints[..., 0] + 1e-4 * midpoints[..., 1].astype(np.float64)
    if paths.shape[1] > 2:  # two segments are equally near their centroid
        key[np.arange(len(key)), central.argmin(axis=1)] = -np.inf
    members = np.take_along_axis(members, np.argsort(key, axis=1), axis=1)
    midpoints, vectors = segments.midpoints[members], segments.vectors[members]
    span = np.linalg.norm(midpoints[:, None] - midpoints[:, :, None], axis=3).max(axis=(1, 2))
    span = np.maximum(span, 1)[:, None]
    steps = (midpoints[:, 1:] - midpoints[:, :1]).reshape(len(paths), 2 * paths.shape[1] - 2)
    orientations = np.arctan2(vectors[..., 1], vectors[..., 0]) % np.pi
    parts = [steps / span, orientations, segments.lengths[members] / span]
    return members, np.column_stack(parts).astype(np.float32)


def squared_distances(one: Floats, other: Floats) -> Floats:
    """Squared distances between descriptors of the same k. Orientations wrap at pi."""
    return _squared_distances(one, np.ascontiguousarray(other.T))


@kernel
def _squared_distances(rows: Floats, columns: Floats) -> Floats:
    k, squared = (len(columns) + 2) // 4, np.zeros((len(rows), columns.shape[1]), np.float32)
    for i in range(len(rows)):
        for part in range(len(columns)):
            period = np.float32(np.pi if 2 * k - 2 <= part < 3 * k - 2 else 1e9)
            for j in range(columns.shape[1]):
                gap = abs(rows[i, part] - columns[part, j])
                squared[i, j] += min(gap, period - gap) ** 2
    return squared


def nearest_structures(one: Floats, other: Floats, count: int) -> tuple[Longs, Longs, Floats]:
    """Pair each of `one` with its `count` nearest in `other`: both rows, and squared distances."""
    squared, count = squared_distances(one, other), min(count, len(other))
    ours = np.repeat(np.arange(len(one)), count)
    theirs = np.argpartition(squared, count - 1, axis=1)[:, :count].ravel() if count else ours
    return ours, theirs, squared[ours, theirs]


def all_structures(segments: Segments) -> tuple[list[list[int]], list[list[float]]]:
    """The k-structures of every k as users see them: their segments, and their descriptors."""
    described = [
        describe_structures(segments, paths) for paths in find_structures(segments).values()
    ]
    return (
        [row for members, _ in described for row in members.tolist()],
        [row for _, numbers in described for row in numbers.astype(float).round(3).tolist()],
    )
