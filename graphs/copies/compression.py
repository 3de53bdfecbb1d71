"""A model of lossy compression: each 8 x 8 block's cosine components are rounded to steps.

For a JPEG that is exact, and the file gives the steps. For other codecs it is near enough, and
the step is the one at which the picture would take as many bytes as it does.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from graphs.arrays import Bytes, Floats

BLOCK = 8
SAMPLED_BLOCKS = 8192
ROUNDING = 0.15  # the variance that rounding the pixels of two files adds to a component
STRONG = 4.0  # the size, past one and a half steps, of a component that compression keeps well
FAINT = 500.0  # a sum of strong components that is too small to measure a gain by
BITS_A_COMPONENT = 3.0  # that one takes when it only just survives rounding, with its place

_WAVES = cv2.dct(np.eye(BLOCK, dtype=np.float32), flags=cv2.DCT_ROWS)
_COSINES = np.kron(_WAVES, _WAVES)
_TO_YCC = np.array(
    [[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]], np.float32
)
_FREQUENCIES = np.add.outer(range(BLOCK), range(BLOCK)).ravel()
_FINE, _COARSE = _FREQUENCIES >= 2, (_FREQUENCIES > 0) & (_FREQUENCIES <= 5)
_TRIED_STEPS = np.geomspace(0.5, 256, 19, dtype=np.float32)


@dataclass(frozen=True, slots=True)
class Frame:
    pixels: Bytes  # (h, w, 3 or 4), upright
    steps: Floats  # (2, 64): for lightness and for colour; zeros where it is lossless
    stated: bool = False  # the file gives those steps, and the next field
    grid: tuple[int, int] = (0, 0)  # rows and columns that its first blocks lack

    @property
    def is_lossless(self) -> bool:
        return not self.steps.any()

    @property
    def coarseness(self) -> float:
        """The mean step for lightness, in which the small steps count most: they are most used."""
        return 0 if self.is_lossless else float(1 / (1 / self.steps[0]).mean())


def ycc(rgb: Floats) -> Floats:
    """(3, h, w): lightness about 0, and two planes of colour, as JPEG has them."""
    planes = np.tensordot(_TO_YCC, rgb, (1, 2))
    planes[0] -= 128
    return planes


def blocks(plane: Floats) -> Floats:
    """(rows, columns, 64): the pixels of each block of a plane whose sides are whole blocks."""
    rows, columns = plane.shape[0] // BLOCK, plane.shape[1] // BLOCK
    return plane.reshape(rows, BLOCK, columns, BLOCK).swapaxes(1, 2).reshape(rows, columns, -1)


def components(plane: Floats) -> Floats:
    """(blocks, 64): each block's cosine components. As in JPEG, the first is 8 times the mean."""
    return blocks(plane).reshape(-1, BLOCK**2) @ _COSINES


def expected_loss(source: Floats, steps: Floats) -> Floats:
    """The square of what rounding takes from each of (blocks, 64) components, on average."""
    return np.where(np.abs(source) < steps / 2, np.square(source), np.square(steps) / 12)


def strong_sums(source: Floats, copy: Floats, steps: Floats) -> Floats:
    """(2,): the source's and the copy's sum of the fine components that compression keeps well."""
    sizes = np.abs([source, copy])
    return sizes[:, (sizes.mean(axis=0) > 1.5 * steps + STRONG) & _FINE].sum(axis=1)


def gain(sums: Floats) -> float:
    """The copy's `strong_sums` over the source's: under 1 if blurred, and over 1 if sharpened."""
    return float((sums[1] + FAINT) / (sums[0] + FAINT))


def earlier_steps(values: Floats) -> Floats:
    """(64,): steps to which (blocks, 64) components were once rounded; 0 where none shows."""
    steps, tried = np.zeros(BLOCK**2, np.float32), np.arange(3, 64, dtype=np.float32)[:, None]
    for frequency in np.flatnonzero(_COARSE):
        column = values[:, frequency]
        kept = np.abs(column) > tried / 2
        nearness = (np.cos(2 * np.pi * column / tried) * kept).sum(axis=1) / (kept.sum(axis=1) + 20)
        peaks = np.diff(nearness, prepend=0) >= 0  # the last of these is the top of its rise
        steps[frequency] = tried[peaks & (nearness > 0.5)].max(initial=0)
    return steps


def likely_steps(pixels: Bytes, coded_bytes: float) -> Floats:
    """(2, 64): the likely quantisation steps of a picture compressed to `coded_bytes`."""
    rows, columns = (side // BLOCK for side in pixels.shape[:2])
    if not coded_bytes or not rows * columns:
        return np.full((2, BLOCK**2), bool(coded_bytes), np.float32)
    whole = pixels[: rows * BLOCK, : columns * BLOCK, :3].reshape(rows, BLOCK, columns, BLOCK, 3)
    chosen = np.random.default_rng(0).permutation(rows * columns)[:SAMPLED_BLOCKS]
    sample = whole[chosen // columns, :, chosen % columns].reshape(-1, BLOCK, 3)
    sizes = np.abs(components(ycc(sample.astype(np.float32))[0])[:, 1:])
    bits = [
        (BITS_A_COMPONENT + np.log2(2 * sizes[sizes > step / 2] / step)).sum()
        for step in _TRIED_STEPS
    ]
    spent = 8 * coded_bytes * len(chosen) / (rows * columns)
    step = np.exp(np.interp(spent, bits[::-1], np.log(_TRIED_STEPS[::-1])))
    return np.full((2, BLOCK**2), step, np.float32)
