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
def _blend(
    cells: Floats,
    channels: int,
    first: np.uint64,
    row: np.uint64,
    across: float,
    down: float,
    out: Floats,
) -> None:
    """Between four cells of a flattened grid: the one at `first`, the next, and the two below."""
    width = np.uint64(channels)
    for i in range(channels):
        at = first * width + np.uint64(i)
        upper = cells[at] + across * (cells[at + width] - cells[at])
        at += row * width
        out[i] = upper + down * (cells[at] + across * (cells[at + width] - cells[at]) - upper)


@kernel
def _sample(
    directions: Floats, colours: Floats, centres: Floats, angles: Floats, patches: Floats
) -> None:
    rows, columns, _ = directions.shape
    energies, tints = directions.reshape(-1), colours.reshape(-1)
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    last_x, last_y = np.float32(columns - 1.001), np.float32(rows - 1.001)
    samples = np.empty((GRID * GRID, BINS), np.float32)
    for node in range(len(centres)):
        cos = np.cos(angles[node]) * np.float32(SAMPLE_GAP / CELL)
        sin = np.sin(angles[node]) * np.float32(SAMPLE_GAP / CELL)
        patch = patches[node]
        for cell in range(GRID * GRID):
            outward, along = (
                np.float32(cell // GRID - (GRID - 1) / 2),
                np.float32(cell % GRID - (GRID - 1) / 2),
            )
            x = min(max(centres[node, 0] + outward * cos + along * sin, zero), last_x)
            y = min(max(centres[node, 1] + outward * sin - along * cos, zero), last_y)
            first, row = np.uint64(int(y) * columns + int(x)), np.uint64(columns)
            across, down = x - np.floor(x), y - np.floor(y)
            _blend(energies, np.int64(BINS), first, row, across, down, samples[cell])
            _blend(tints, np.int64(3), first, row, across, down, patch[GRADIENT_SIZE + 3 * cell :])
        # Each direction takes in its bin and half of those beside it, turned by a part of a bin.
        turn = angles[node] * BINS / (2 * np.pi) + 2 * BINS
        whole, part, total = int(turn), np.float32(turn - int(turn)), np.float32(1e-3)
        shares = half * (one - part), one - half * part, half * (one + part), half * part
        for i in range(DIRECTIONS):
            a, b = np.uint64((whole + 2 * i - 1) % BINS), np.uint64((whole + 2 * i) % BINS)
            c, d = np.uint64((whole + 2 * i + 1) % BINS), np.uint64((whole + 2 * i + 2) % BINS)
            for cell in range(GRID * GRID):
                energy = shares[0] * samples[cell, a] + shares[1] * samples[cell, b]
                patch[cell * DIRECTIONS + i] = (
                    energy + shares[2] * samples[cell, c] + shares[3] * samples[cell, d]
                )
        for i in range(GRADIENT_SIZE):
            total += patch[i]
        for i in range(GRADIENT_SIZE):
            patch[i] = np.sqrt(max(patch[i], zero) / total)
        for i in range(GRADIENT_SIZE, PATCH_SIZE):
            patch[i] = patch[i] / np.float32(128) - one
