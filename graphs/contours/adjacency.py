"""Which segments are adjacent: along a chain, across a small gap, or at a junction."""

import numpy as np

from graphs.arrays import Bytes, Floats, Ints, Longs
from graphs.compiled import kernel
from graphs.contours.pyramid import LEVEL_RATIO
from graphs.scene import Regions, Segments

GAP = 5.0  # level pixels that a link may bridge: wider mends more breaks and links more clutter
BORDER_SLACK = 4.0  # working pixels by which a segment may miss a region's border
BORDER_COSINE = 0.85  # the least between a region's axis and a segment along its border


def find_links(segments: Segments) -> Longs:
    """(n, 2) linked tips, each pair once, where tip 2i starts segment i and tip 2i + 1 ends it.

    A chain's loose end links to the two nearest segments of its level within GAP, at whichever
    of their tips is nearer. That covers gaps, corners and T-junctions.
    """
    tips = segments.ends.reshape(-1, 2)
    joined = (tips[1:-1:2] == tips[2::2]).all(axis=1) & (np.diff(segments.chain) == 0)
    along = 2 * np.flatnonzero(joined)[:, None] + np.array([1, 2])
    loose = np.ones(len(tips), np.bool_)
    loose[along] = False
    ends = np.flatnonzero(loose)
    across = np.empty((len(ends), 2), np.int32)
    lines = np.vstack([segments.ends[:, 0].T, segments.vectors.T])
    starts = np.searchsorted(segments.level, np.arange(9))
    _bridge(np.ascontiguousarray(lines), segments.level, starts, ends, across)
    bridges = np.column_stack([np.repeat(ends, 2), across.ravel()])[across.ravel() >= 0]
    keys = np.unique(bridges.min(axis=1) * len(tips) + bridges.max(axis=1))
    return np.concatenate([along, np.column_stack(np.divmod(keys, max(len(tips), 1)))])


def adjacent_pairs(segments: Segments) -> Longs:
    """(n, 2) adjacent segments, each pair once, the lower number first."""
    return np.unique(find_links(segments) // 2, axis=0)


def bordering_pairs(regions: Regions, segments: Segments) -> Longs:
    """(n, 2): a region, and a segment that runs along its border."""
    starts, legs = regions.axis[:, :-1, None], np.diff(regions.axis, axis=1)[:, :, None]
    offset, spans = segments.midpoints - starts, np.maximum(np.linalg.norm(legs, axis=-1), 1e-6)
    share = ((offset * legs).sum(axis=-1) / spans**2).clip(0, 1)
    distance = np.linalg.norm(offset - share[..., None] * legs, axis=-1)
    cosine = np.abs((legs * segments.vectors).sum(axis=-1)) / (
        spans * np.maximum(segments.lengths, 1)
    )
    beside = np.abs(distance - regions.width[:, None, None] / 2) < BORDER_SLACK
    return np.argwhere((beside & (cosine > BORDER_COSINE)).any(axis=1))


@kernel
def _bridge(lines: Floats, level: Bytes, starts: Longs, ends: Longs, across: Ints) -> None:
    """Fill `across` with the nearer tips of the two segments closest to each loose end, or -1.

    `lines` is (4, n): each segment's start and vector. `starts` is where each level begins.
    """
    all_xs, all_ys, all_along_x, all_along_y = lines[0], lines[1], lines[2], lines[3]
    distances = np.empty(lines.shape[1], np.float32)
    for end in range(len(ends)):
        own, far = ends[end] // 2, np.float32(ends[end] % 2)
        x, y = all_xs[own] + far * all_along_x[own], all_ys[own] + far * all_along_y[own]
        first, stop = starts[level[own]], starts[level[own] + 1]
        xs, ys = all_xs[first:stop], all_ys[first:stop]
        along_x, along_y = all_along_x[first:stop], all_along_y[first:stop]
        for j in range(stop - first):
            share = (x - xs[j]) * along_x[j] + (y - ys[j]) * along_y[j]
            share /= along_x[j] * along_x[j] + along_y[j] * along_y[j] + np.float32(1e-6)
            share = min(max(share, np.float32(0)), np.float32(1))
            miss_x, miss_y = xs[j] + share * along_x[j] - x, ys[j] + share * along_y[j] - y
            distances[j] = miss_x * miss_x + miss_y * miss_y
        nearest = second = np.float32((GAP / LEVEL_RATIO ** level[own]) ** 2)
        across[end, 0] = across[end, 1] = -1
        inward = own + 1 - 2 * (ends[end] % 2)  # its neighbour at its other tip
        for j in range(stop - first):
            if distances[j] >= second or first + j == own or first + j == inward:
                continue
            beyond = (
                2 * ((x - xs[j]) * along_x[j] + (y - ys[j]) * along_y[j])
                > along_x[j] ** 2 + along_y[j] ** 2
            )
            second, across[end, 1] = distances[j], 2 * (first + j) + beyond
            if second < nearest:
                nearest, second = second, nearest
                across[end, 0], across[end, 1] = across[end, 1], across[end, 0]
