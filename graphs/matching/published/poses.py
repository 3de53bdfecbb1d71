"""The contour paper's relaxation with one departure: matches support only matches of their pose.

As published, matches support each other wherever they are connected, and clutter is connected too.
Here a label is a pair of structures, which implies a scale and a shift of the whole drawing.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from graphs.arrays import Floats, Longs
from graphs.compiled import kernel, step
from graphs.contours.boundaries import boundary_probability
from graphs.contours.curves import simplified
from graphs.contours.structures import nearest_structures
from graphs.find import Find
from graphs.geometry import is_apart
from graphs.matching.published.contours import DRAWING_SIDE, Network, build_network, kernel_of
from graphs.matching.published.refitting import refitted, segment_table
from graphs.relaxation import relax
from graphs.scene import SceneGraph
from graphs.sketch.outline import Outline

CHAINS = 120  # of a picture's likeliest boundaries, at any scale
TOLERANCE = 3.0  # working pixels that those may stray from their segments
NEAREST = 6  # structures of the picture that each of the drawing's is paired with
SMALLEST, LARGEST = 40.0, 1.2  # a pose's size: in working pixels, and as a share of the picture
SHIFT, ZOOM = 0.4, 0.6  # of the size, and in its logarithm: poses so far apart lend no support
STEPS = 3  # of equation 5
POSES = 5  # the best distinct ones, which are refitted
DISTINCT = 0.15  # likeness under which two poses are


class Labels(NamedTuple):
    poses: Floats  # (n, 3): where each puts the drawing's middle, and its size
    prior: Floats  # (n,): equation 2
    members: Longs  # (n, 4): the drawing's segments that it covers; a short structure repeats one


@dataclass(frozen=True, slots=True)
class PosedDrawing:
    outline: Outline
    network: Network
    levels: tuple[int, ...]
    frames: list[Floats]  # for each k, as `_frames` gives them

    @classmethod
    def of(cls, outline: Outline, network: Network, levels: tuple[int, ...]) -> Self:
        return cls(outline, network, levels, [_frames(network, one) for one in network.members])

    def match(self, graph: SceneGraph) -> list[Find]:
        """The finds, best first, each scored by the share of the drawing that is on segments."""
        segments, boundary = simplified(
            graph.segments, boundary_probability(graph), CHAINS, TOLERANCE
        )
        labels = self._labels(build_network(segments, self.levels), max(graph.size))
        if not len(labels.prior):
            return []
        table, lengths = segment_table(segments, boundary), self.network.segments.lengths
        poses = _best_poses(*labels, lengths / lengths.sum())
        tried = (refitted(self.outline, pose, segments, table, graph.frame) for pose in poses)
        kept: list[Find] = []
        for find in sorted(tried, key=lambda find: -find.score):
            if all(is_apart(find.box, better.box) for better in kept):
                kept.append(find)
        return kept

    def _labels(self, picture: Network, long_side: int) -> Labels:
        parts = []
        for level, members in enumerate(self.network.members):
            ours, theirs, squared = nearest_structures(
                self.network.descriptors[level], picture.descriptors[level], NEAREST
            )
            drawn, seen = self.frames[level][ours], _frames(picture, picture.members[level][theirs])
            zoom, k = seen[:, 2:] / drawn[:, 2:], members.shape[1]
            poses = np.hstack([seen[:, :2] - zoom * drawn[:, :2], zoom * np.float32(DRAWING_SIDE)])
            parts.append((poses, kernel_of(squared, k), members[ours][:, np.arange(4) % k]))
        poses, prior, covered = map(np.concatenate, zip(*parts, strict=True))
        largest = LARGEST * long_side / self.outline.extent.max()
        kept = (poses[:, 2] > SMALLEST) & (poses[:, 2] < largest) & (prior > 1e-12)
        return Labels(poses[kept], prior[kept], covered[kept])


def _frames(network: Network, members: Longs) -> Floats:
    """(n, 3): the middle of each structure's ends, and their spread about it."""
    ends = network.segments.ends[members].reshape(len(members), 2 * members.shape[1], 2)
    middle = ends.mean(axis=1)
    spread = np.sqrt(np.square(ends - middle[:, None]).sum(axis=2).mean(axis=1)) + 1e-3
    return np.column_stack([middle, spread]).astype(np.float32)


@kernel
def _best_poses(poses: Floats, prior: Floats, members: Longs, shares: Floats) -> Floats:
    """The best distinct poses, each the mean of those near the likeliest remaining label."""
    alike = _likeness(poses[:, 0].copy(), poses[:, 1].copy(), poses[:, 2].copy())
    probability = relax(prior, _covered, (alike, members, shares), STEPS)
    left, best, count = probability.copy(), np.zeros((POSES, 3), np.float32), 0
    while count < POSES and left.max() > 0:
        row, total = alike[left.argmax()], 0.0
        for j in range(len(row)):
            total += row[j] * probability[j]
            left[j] = 0 if row[j] > DISTINCT else left[j]
            for part in range(3):
                best[count, part] += row[j] * probability[j] * poses[j, part]
        for part in range(3):
            best[count, part] /= total
        count += 1
    return best[:count]


@step
def _likeness(x: Floats, y: Floats, size: Floats) -> Floats:
    """(n, n): the similarity of each two poses, from 0 to 1."""
    alike, zoom = np.empty((len(x), len(x)), np.float32), np.log(size) / np.float32(ZOOM)
    for i in range(len(x)):
        for j in range(len(x)):
            shift = (x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2
            gap = shift / (size[i] * size[j] * np.float32(SHIFT**2)) + (zoom[i] - zoom[j]) ** 2
            alike[i, j] = max(np.float32(1) - gap, np.float32(0)) ** 2
    return alike


@step
def _covered(context: tuple[Floats, Longs, Floats], probability: Floats) -> Floats:
    """In place of equation 6: the share of the drawing that labels of a like pose cover.

    A label counts by the fourth root of its probability, so that no one of them takes all.
    """
    alike, members, shares = context
    standing = np.sqrt(np.sqrt(probability / probability.max()))
    support, covered = np.empty_like(probability), np.empty_like(shares)
    for i in range(len(support)):
        covered[:] = 0
        for j in range(len(support)):
            if alike[i, j] > 0:
                for place in range(4):
                    segment = members[j, place]
                    covered[segment] = max(covered[segment], alike[i, j] * standing[j])
        support[i] = (covered * shares).sum()
    return support
