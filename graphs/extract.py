"""Pixels to scene graph."""

import numpy as np

from graphs import appearance
from graphs.arrays import Bytes, Floats
from graphs.contours import find_segments
from graphs.patches import PATCH_SIZE, describe_patches
from graphs.pyramid import build_pyramid, to_lab
from graphs.regions import find_regions
from graphs.scene import SceneGraph, Segments

STORED_LEVELS = 4


def contour_nodes(lab: Bytes, levels: int = STORED_LEVELS) -> tuple[Segments, Floats]:
    """A picture's segments, and the raw patches of those that are described."""
    found, patches = [Segments.none()], [np.zeros((2, 0, PATCH_SIZE), np.float32)]
    for depth, level in enumerate(build_pyramid(lab, levels)):
        segments = find_segments(level, depth)
        found.append(segments)
        patches.append(describe_patches(level, segments[segments.described]))
    return Segments.joined(found), np.concatenate(patches, axis=1)


def extract(rgb: Bytes) -> SceneGraph:
    """The scene graph of (h, w, 3) RGB pixels that are already at their working size."""
    lab = to_lab(rgb)
    segments, patches = contour_nodes(lab)
    looks = appearance.encode(appearance.project(patches), lab)
    return SceneGraph((rgb.shape[1], rgb.shape[0]), segments, looks, find_regions(rgb))
