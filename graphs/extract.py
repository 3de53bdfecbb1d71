"""Pixels to scene graph."""

import numpy as np

from graphs.appearance.descriptors import encode, project
from graphs.appearance.palette import palette
from graphs.appearance.patches import PATCH_SIZE, describe_patches
from graphs.appearance.signatures import vlad
from graphs.arrays import Bytes, Floats
from graphs.contours.boundaries import with_boundaries
from graphs.contours.pyramid import build_pyramid
from graphs.contours.segments import find_segments
from graphs.regions.detect import find_regions
from graphs.scene import Appearance, SceneGraph, Segments
from graphs.working import to_lab

STORED_LEVELS = 4


def contour_nodes(lab: Bytes, levels: int = STORED_LEVELS) -> tuple[Segments, Floats]:
    """A picture's segments, and the raw patches of those that are described."""
    found, patches = [Segments.none()], [np.zeros((2, 0, PATCH_SIZE), np.float32)]
    for depth, level in enumerate(build_pyramid(lab, levels)):
        segments = find_segments(level, depth)
        found.append(segments)
        patches.append(describe_patches(level, segments[segments.described]))
    return Segments.joined(found), np.concatenate(patches, axis=1)


def appearance_of(codes: Bytes, residuals: Floats, lab: Bytes) -> Appearance:
    """From the codes of a picture's descriptors, their `vlad`, and its colours."""
    return Appearance(codes, np.packbits(residuals > 0, axis=-1), palette(lab))


def extract(rgb: Bytes) -> SceneGraph:
    """The scene graph of (h, w, 3) RGB pixels that are already at their working size."""
    lab = to_lab(rgb)
    segments, patches = contour_nodes(lab)
    descriptors = project(patches)
    looks = appearance_of(encode(descriptors), vlad(descriptors)[0], lab)
    size = rgb.shape[1], rgb.shape[0]
    return with_boundaries(SceneGraph(size, segments, looks, find_regions(rgb)))
