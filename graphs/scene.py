"""The scene graph: everything that is kept of a picture."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from graphs.arrays import Bytes, Floats, Ints, Longs, Mask


@dataclass(frozen=True, slots=True)
class Segments:
    """Straight pieces of contour, in working pixels: x right, y down.

    They are in order of level, then chain, then place along the chain.
    """

    ends: Floats  # (n, 2, 2): start and end point, in whole pixels
    strength: Floats  # (n,): mean gradient magnitude, 0 to 1
    contrast: Floats  # (n,): how much the areas on its two sides differ, 0 to 1
    chain: Ints  # (n,): the traced contour that each lies on
    level: Bytes  # (n,): pyramid level
    light_right: Mask  # (n,): going from start to end, the lighter side is on the right
    described: Mask  # (n,): it is a node that carries appearance

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, which: Mask | Longs | Ints) -> Self:
        rows = np.flatnonzero(which) if which.dtype == np.bool_ else which
        return type(self)(*(getattr(self, name).take(rows, axis=0) for name in self.__slots__))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """All of `parts` in order, with chains numbered afresh from 0."""
        columns = {
            field.name: np.concatenate([getattr(part, field.name) for part in parts])
            for field in fields(cls)
        }
        fresh = np.concatenate([np.diff(part.chain, prepend=-1) != 0 for part in parts])
        columns["chain"] = np.cumsum(fresh, dtype=np.int32) - 1
        return cls(**columns)

    @classmethod
    def plain(cls, ends: Floats, chain: Ints) -> Self:
        """Full-strength segments with no appearance, such as a drawing's."""
        ones, no = np.ones(len(ends), np.float32), np.zeros(len(ends), np.bool_)
        return cls(ends, ones, ones, chain, np.zeros(len(ends), np.uint8), no, no)

    @classmethod
    def none(cls) -> Self:
        return cls.plain(np.zeros((0, 2, 2), np.float32), np.zeros(0, np.int32))

    @property
    def midpoints(self) -> Floats:
        return (self.ends[:, 0] + self.ends[:, 1]) * np.float32(0.5)

    @property
    def vectors(self) -> Floats:
        return self.ends[:, 1] - self.ends[:, 0]

    @property
    def lengths(self) -> Floats:
        vectors = self.vectors
        return np.hypot(vectors[:, 0], vectors[:, 1])

    @property
    def normal_angles(self) -> Floats:
        """The direction from each segment's dark side to its light side, in radians."""
        vectors = self.vectors
        quarter = np.where(self.light_right, np.float32(np.pi / 2), np.float32(-np.pi / 2))
        return np.arctan2(vectors[:, 1], vectors[:, 0]) + quarter


AXIS_POINTS = 8
CURVATURE_POINTS = 256
HALF_TURN = 48  # stored curvature steps in an angle of pi


@dataclass(frozen=True, slots=True)
class Regions:
    """Curvilinear regions: long, evenly coloured areas with parallel borders."""

    centre: Floats  # (n, 2): centre of mass, as a share of the picture's width and height
    hue: Floats  # (n,): radians
    saturation: Floats  # (n,): 0 to 1
    curvature: NDArray[np.int8]  # (n, CURVATURE_POINTS): of the normalised border; HALF_TURN is pi
    axis: Floats  # (n, AXIS_POINTS, 2): the medial axis, in whole working pixels
    length: Floats  # (n,): along the axis, in working pixels
    width: Floats  # (n,): mean, in working pixels

    def __len__(self) -> int:
        return len(self.hue)

    def __getitem__(self, which: Mask | Longs | Ints | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[which] for field in fields(self)))

    @classmethod
    def none(cls) -> Self:
        empty = np.zeros(0, np.float32)
        curvature = np.zeros((0, CURVATURE_POINTS), np.int8)
        axis = empty.reshape(0, AXIS_POINTS, 2)
        return cls(empty.reshape(0, 2), empty, empty, curvature, axis, empty, empty)


@dataclass(frozen=True, slots=True)
class Appearance:
    """What the described segments look like, in two views: turned to the segment, and upright."""

    codes: Bytes  # (2, nodes, 8): product-quantised descriptors
    signatures: Bytes  # (2, words, 8): a bit for each dimension of each word's summed residual
    palette: Bytes  # (256,): square-rooted Lab histogram of the whole picture, of length 255


@dataclass(frozen=True, slots=True)
class SceneGraph:
    """A picture's nodes. Adjacency and k-structures are derived from the segments when needed."""

    size: tuple[int, int]  # width and height in working pixels
    segments: Segments
    appearance: Appearance
    regions: Regions
    boundary: Floats | None = None  # (segments,): see `boundary_probability`; format 1 lacks it

    @classmethod
    def bare(cls, size: tuple[int, int], segments: Segments) -> Self:
        """A graph of contours alone, such as a drawing's."""
        nothing = np.zeros((2, 0, 8), np.uint8)
        return cls(size, segments, Appearance(nothing, nothing, nothing.ravel()), Regions.none())

    @property
    def nodes(self) -> Segments:
        """The segments that carry appearance, in the order of its codes."""
        return self.segments[self.segments.described]

    def with_nodes(self, kept: Mask) -> Self:
        """A copy of the graph in which only the `kept` nodes carry appearance."""
        described = self.segments.described.copy()
        described[described] = kept
        looks = replace(self.appearance, codes=self.appearance.codes.compress(kept, axis=1))
        return replace(self, segments=replace(self.segments, described=described), appearance=looks)

    @property
    def frame(self) -> Floats:
        """The box about the whole picture. A pixel's centre is at whole coordinates."""
        return np.array([0, 0, *self.size], np.float32) - np.float32(0.5)
