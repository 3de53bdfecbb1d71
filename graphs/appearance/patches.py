"""Raw appearance of a node: gradient directions and colours on a grid about its midpoint."""

import numpy as np

from graphs.arrays import Floats
from graphs.compiled import kernel, step
from graphs.contours.pyramid import BINS, CELL, Level
from graphs.scene import Segments

GRID = 4  # samples along a patch's side
SAMPLE_GAP = 10.0  # between samples, in a level's pixels
DIRECTIONS = 8
GRADIENT_SIZE = GRID * GRID * DIRECTIONS
PATCH_SIZE = GRADIENT_SIZE + GRID * GRID * 3
UPRIGHT = np.float32(np.pi / 2)


def describe_patches(level: Level, nodes: Segments) -> Floats:
    """(2, n, PATCH_SIZE): each node's patch turned to its segment, and upright.

    A patch is square-rooted gradient histograms of length 1, then Lab about mid-grey over 128.
    """
    centres = (nodes.midpoints + np.float32(0.5)) / np.float32(level.scale * CELL) - np.float32(0.5)
    patches = np.empty((2, len(nodes), PATCH_SIZE), np.float32)
    for view, angles in enumerate((nodes.normal_angles, np.full(len(nodes), UPRIGHT))):
        _sample(level.directions, level.colours, centres, angles, patches[view])
    return patches


def mirror_patches(patches: Floats) -> Floats:
    """The patches that the same nodes have in the mirror image."""
    places = np.arange(PATCH_SIZE)
    gradients = places[:GRADIENT_SIZE].reshape(GRID, GRID, DIRECTIONS)
    gradients = gradients[:, ::-1, -np.arange(DIRECTIONS)]
    colours = places[GRADIENT_SIZE:].reshape(GRID, GRID, 3)[:, ::-1]
    return patches[..., np.concatenate([gradients.ravel(), colours.ravel()])]


@step
def _interpolate(cells: Floats, channels: int, x: float, y: float, out: Floats) -> None:
    rows, columns, _ = cells.shape
    x, y = min(max(x, 0.0), columns - 1.001), min(max(y, 0.0), rows - 1.001)
    left, top = np.uint64(x), np.uint64(y)
    right, bottom = left + np.uint64(1), top + np.uint64(1)
    across, down = np.float32(x - left), np.float32(y - top)
    for i in range(channels):
        upper = cells[top, left, i] + across * (cells[top, right, i] - cells[top, left, i])
        lower = cells[bottom, left, i] + across * (cells[bottom, right, i] - cells[bottom, left, i])
        out[i] = upper + down * (lower - upper)


@kernel
def _sample(
    directions: Floats, colours: Floats, centres: Floats, angles: Floats, patches: Floats
) -> None:
    sample, turned = np.empty(BINS, np.float32), np.empty(BINS + 1, np.float32)
    for node in range(len(centres)):
        cos, sin = (
            np.cos(angles[node]) * SAMPLE_GAP / CELL,
            np.sin(angles[node]) * SAMPLE_GAP / CELL,
        )
        turn = angles[node] * BINS / (2 * np.pi) + 2 * BINS
        whole, part = int(turn), np.float32(turn - int(turn))
        total = np.float32(1e-3)
        for cell in range(GRID * GRID):
            outward, along = cell // GRID - (GRID - 1) / 2, cell % GRID - (GRID - 1) / 2
            x = centres[node, 0] + outward * cos + along * sin
            y = centres[node, 1] + outward * sin - along * cos
            _interpolate(directions, np.int64(BINS), x, y, sample)
            for i in range(BINS + 1):
                before = sample[(whole + i - 1) & (BINS - 1)]
                turned[i] = before + part * (sample[(whole + i) & (BINS - 1)] - before)
            for i in range(DIRECTIONS):
                energy = turned[2 * i + 1] + np.float32(0.5) * (turned[2 * i] + turned[2 * i + 2])
                patches[node, cell * DIRECTIONS + i] = energy
                total += energy
            _interpolate(colours, np.int64(3), x, y, sample)
            for i in range(3):
                patches[node, GRADIENT_SIZE + cell * 3 + i] = sample[i] / np.float32(128) - 1
        for i in range(GRADIENT_SIZE):
            patches[node, i] = np.sqrt(max(patches[node, i], np.float32(0)) / total)
