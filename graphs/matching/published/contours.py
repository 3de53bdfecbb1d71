"""Contour segment matching as Chakraborty and Elgammal published it: equations 1 to 6."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphs.affine import fit_affine
from graphs.arrays import Floats, Longs, Mask
from graphs.contours.boundaries import boundary_probability
from graphs.contours.curves import simplified
from graphs.contours.structures import describe_structures, find_structures, squared_distances
from graphs.find import Find
from graphs.geometry import bounds
from graphs.relaxation import relax
from graphs.scene import SceneGraph, Segments
from graphs.sketch.outline import Outline

PICTURE_LEVEL = 1  # the pyramid level whose segments are matched
PICTURE_CHAINS = 25  # ... on its likeliest boundaries, which stand in for Berkeley's edges
PICTURE_TOLERANCE = 4.0  # working pixels that those may stray from their segments
DRAWING_SIDE = 120.0  # the size at which a drawing is split into segments
DRAWING_TOLERANCE = 1.8  # pixels, at that size, that a stroke may stray from its segments
MOST_STEPS = 8  # the assignment is nearly always stable sooner
NO_SUPPORT = 0.03  # of the highest probability: the support of a pair with no matched neighbour
SPREAD = 0.1  # the squared distance that counts as 1 for k = 2. For any k, (k - 1) squared times it
_FAR = 1e-22  # the likeness of segments that share no structure


@dataclass(frozen=True)
class Network:
    """A contour segment network at the chosen levels of k."""

    segments: Segments
    members: list[Longs]  # for each k, (n, k): each structure's segments, in order
    descriptors: list[Floats]  # for each k, (n, 4k - 2)

    @cached_property
    def context(self) -> Mask:
        """(segments, segments): equation 3, members of a common structure."""
        context = np.zeros((len(self.segments),) * 2, np.bool_)
        for members in self.members:
            context[members[:, :, None], members[:, None]] = True
        np.fill_diagonal(context, False)
        return context


def build_network(segments: Segments, levels: tuple[int, ...]) -> Network:
    paths = find_structures(segments)
    described = [describe_structures(segments, paths[k]) for k in levels]
    return Network(segments, [pair[0] for pair in described], [pair[1] for pair in described])


def drawing_network(outline: Outline, levels: tuple[int, ...]) -> Network:
    return build_network(outline.segments(DRAWING_SIDE, DRAWING_TOLERANCE), levels)


def kernel_of(squared: Floats, k: int) -> Floats:
    """Equation 2, from squared distances between structures."""
    return np.exp(squared / np.float32(-SPREAD * (k - 1) ** 2))


def inter_shape(picture: Network, drawing: Network) -> Floats:
    """Equations 1 and 2: for each pair of segments, the kernel of the least structure distance."""
    likest = np.full(len(picture.segments) * len(drawing.segments), _FAR, np.float32)
    for ours, theirs, one, other in zip(
        picture.members, drawing.members, picture.descriptors, drawing.descriptors, strict=True
    ):
        likeness = kernel_of(squared_distances(one, other).ravel(), ours.shape[1])
        for place in range(ours.shape[1]):
            pairs = ours[:, place, None] * len(drawing.segments) + theirs[:, place]
            np.maximum.at(likest, pairs.ravel(), likeness)
    return likest.reshape(len(picture.segments), len(drawing.segments))


class _AssignedSupport:
    """Equations 4 and 6: assign by the Hungarian method, then support from assigned neighbours."""

    def __init__(self, picture: Network, drawing: Network) -> None:
        self.picture, self.drawing = picture, drawing
        self.assigned: Longs = np.zeros((2, 0), np.int64)  # picture segments, drawing segments

    def update(self, flat: Floats) -> Floats:
        from scipy.optimize import linear_sum_assignment

        probability = flat.reshape(len(self.picture.segments), -1)
        before, self.assigned = (
            self.assigned,
            np.array(linear_sum_assignment(probability, maximize=True)),
        )
        if np.array_equal(before, self.assigned):
            return flat[:0]
        ours, theirs = self.assigned
        near_ours, near_theirs = (
            self.picture.context[:, ours] * 1.0,
            self.drawing.context[theirs] * 1.0,
        )
        logs = np.log(np.maximum(probability[ours, theirs] / probability.max(), 1e-300))
        count = near_ours @ near_theirs
        mean = np.exp((near_ours * logs) @ near_theirs / np.maximum(count, 1))
        support: Floats = np.where(count > 0, np.maximum(mean, NO_SUPPORT), NO_SUPPORT).ravel()
        return support


def picture_segments(graph: SceneGraph) -> Segments:
    kept = graph.segments.level == PICTURE_LEVEL
    boundary = boundary_probability(graph)[kept]
    return simplified(graph.segments[kept], boundary, PICTURE_CHAINS, PICTURE_TOLERANCE)[0]


def match_as_published(
    outline: Outline, drawing: Network, levels: tuple[int, ...], graph: SceneGraph
) -> list[Find]:
    """The published method's one find, if any, with its map from the query's working pixels."""
    find, zoom = (
        match_contours(drawing, picture_segments(graph), levels),
        DRAWING_SIDE / outline.size,
    )
    inward = np.column_stack([zoom * np.eye(2), -zoom * outline.centre]).astype(np.float32)
    return [find.after(inward)] if find else []


def match_contours(drawing: Network, segments: Segments, levels: tuple[int, ...]) -> Find | None:
    """The largest connected set of matched segments, scored by its likeness to the drawing."""
    from scipy.sparse.csgraph import connected_components

    picture = build_network(segments, levels)
    if not picture.context.any() or not drawing.context.any():
        return None
    likeness = inter_shape(picture, drawing)
    support = _AssignedSupport(picture, drawing)
    relax(likeness.ravel().astype(np.float64), _AssignedSupport.update, support, MOST_STEPS)
    ours, theirs = support.assigned
    _, groups = connected_components(picture.context[np.ix_(ours, ours)], directed=False)
    largest = groups == np.bincount(groups, 1 + 1e-3 * likeness[ours, theirs]).argmax()
    ours, theirs = ours[largest], theirs[largest]
    source, target = drawing.segments.midpoints[theirs], picture.segments.midpoints[ours]
    contours = picture.segments.ends[ours]
    score = float(likeness[ours, theirs].sum()) / len(drawing.segments)
    transform = fit_affine(source, target, np.ones(len(ours), np.float32))
    return Find(
        score,
        False,
        bounds(contours),
        transform,
        np.stack([source, target], axis=1),
        contours,
        len(theirs) / len(drawing.segments),
    )
