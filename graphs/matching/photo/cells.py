"""Phase correlation of small square cells.

The transforms are products with fixed matrices, which at this size are quicker than an FFT.
"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from graphs.arrays import Bytes, Floats, Longs, Mask
from graphs.compiled import kernel, step

Spectra = NDArray[np.complex64]  # (cells, CELL, CELL / 2 + 1)

CELL = 32  # pixels: larger tells pages apart more surely, and sees less of where they differ
REACH = 7  # pixels by which a cell may be displaced
GRAIN = 1.2  # grey levels of noise that a thumbnail may have; fainter detail is not whitened
RINGING = 0.1  # ... nor is detail under this share of the cell's contrast
FINEST = 0.27  # cycles a pixel, past which resampling and compression leave little in common
LEAST_DETAIL = 3.0  # grey levels by which a cell must vary to say anything

_TAPER = np.sqrt(np.hanning(CELL + 2)[1:-1])  # the window is its outer product
_UNIT = float(np.square(_TAPER).sum() ** 2)  # the power at one frequency, of noise of a grey level
_DOWN_FREQUENCIES, _ALONG_FREQUENCIES = np.fft.fftfreq(CELL), np.fft.rfftfreq(CELL)
_FREQUENCIES = np.hypot(_DOWN_FREQUENCIES[:, None], _ALONG_FREQUENCIES)
_COUNTS = np.where(_ALONG_FREQUENCIES % 0.5, 2, 1)  # of each column, in a full transform
_BAND = np.exp(-0.5 * (_FREQUENCIES / FINEST) ** 4) * (_FREQUENCIES > 1.2 / CELL)
_WEIGHTS = np.array([_BAND, _BAND * _COUNTS], np.float32).reshape(2, -1)  # once, and in full
_SHIFTS = np.arange(-REACH - 1, REACH + 2)


def _waves(one: NDArray[Any], other: NDArray[Any], weights: NDArray[Any] | float = 1) -> Spectra:
    return np.asarray(np.exp(-2j * np.pi * np.outer(one, other)) * weights, np.complex64)


_ALONG = _waves(np.arange(CELL), _ALONG_FREQUENCIES, _TAPER[:, None]).view(np.float32)
_DOWN = _waves(_DOWN_FREQUENCIES, np.arange(CELL), _TAPER)
_PLAIN = np.outer(_DOWN.sum(axis=1), _ALONG.view(np.complex64).sum(axis=0))  # of an even cell
_BACK_DOWN = _waves(-_SHIFTS, _DOWN_FREQUENCIES)
_BACK_ALONG = _waves(_SHIFTS, _ALONG_FREQUENCIES, _COUNTS).view(np.float32).T.copy()


def spectra(grey: Bytes, origins: Longs) -> Spectra:
    """The spectra of the cells with these top left pixels, windowed and less their means."""
    if not len(origins):
        return np.zeros((0, *_BAND.shape), np.complex64)
    cells = sliding_window_view(grey, (CELL, CELL))[origins[:, 1], origins[:, 0]]
    rows = cells.swapaxes(0, 1).astype(np.float32, order="C").reshape(-1, CELL) @ _ALONG
    whole = (_DOWN @ rows.view(np.complex64).reshape(CELL, -1)).reshape(CELL, len(origins), -1)
    return whole.swapaxes(0, 1) - whole[0, :, :1, None] / _PLAIN[0, 0] * _PLAIN


def correlate(ours: Spectra, theirs: Spectra) -> tuple[Mask, Floats]:
    """A (2, n) mask of the cells with detail, and correlations at _SHIFTS where either has any."""
    both = np.array([ours, theirs]).reshape(2, len(ours), _BAND.size)
    detailed, products = _whitened_products(both, _WEIGHTS)
    rows = (_BACK_DOWN @ products.reshape(-1, *_BAND.shape)).view(np.float32)
    surfaces = rows.reshape(-1, len(_BACK_ALONG)) @ _BACK_ALONG
    return detailed, surfaces.reshape(-1, len(_SHIFTS), len(_SHIFTS))


@kernel
def _whitened_products(both: Spectra, weights: Floats) -> tuple[Mask, Spectra]:
    powers = np.empty(both.shape, np.float32)
    noises, detailed = np.zeros(both.shape[1], np.float32), np.empty(both.shape[:2], np.bool_)
    for side in range(2):
        for i in range(both.shape[1]):
            power, total = powers[side, i], np.float32(0)
            for j in range(len(power)):
                value = both[side, i, j]
                power[j] = (value.real**2 + value.imag**2) * np.float32(1 / _UNIT)
                total += power[j] * weights[1, j]
            detailed[side, i] = total / CELL**2 > LEAST_DETAIL**2
            noises[i] += (GRAIN**2 + RINGING**2 * total / CELL**2) / 2
    used = np.flatnonzero(detailed[0] | detailed[1])
    shared = _shared_frequencies(powers, noises, used)
    products = np.empty((len(used), both.shape[2]), np.complex64)
    gains = np.empty(both.shape[2], np.float32)
    for row in range(len(used)):
        i, ours, theirs = int(used[row]), np.float32(0), np.float32(0)
        for j in range(len(gains)):
            gains[j] = shared[j] / (
                np.float32(0.5) * (powers[0, i, j] + powers[1, i, j]) + noises[i]
            )
            ours += powers[0, i, j] * gains[j] * weights[1, j]
            theirs += powers[1, i, j] * gains[j] * weights[1, j]
        scale = np.float32(1 / (_UNIT * (np.sqrt(ours * theirs) + 1e-3)))
        for j in range(len(gains)):
            gain = gains[j] * weights[0, j] * scale
            products[row, j] = both[0, i, j].conjugate() * both[1, i, j] * gain
    return detailed, products


@step
def _shared_frequencies(powers: Floats, noises: Floats, used: Longs) -> Floats:
    """A weight for each frequency, low if one picture lacks it through blur or enlargement."""
    carried = np.full((2, powers.shape[2]), 1e-6, np.float32)
    for side in range(2):
        for i in used:
            for j in range(powers.shape[2]):
                carried[side, j] += powers[side, i, j] / (powers[side, i, j] + noises[i])
    for j in range(powers.shape[2]):
        carried[0, j] = min(carried[0, j], carried[1, j]) / max(carried[0, j], carried[1, j])
    return carried[0]


def peaks_of(surfaces: Floats) -> tuple[Floats, Floats]:
    """Each cell's best displacement, between pixels by a parabola, and its correlation."""
    side, cells = 2 * REACH + 1, np.arange(len(surfaces))
    y, x = np.divmod(surfaces[:, 1:-1, 1:-1].reshape(-1, side * side).argmax(axis=1), side)
    peaks = surfaces[cells, y + 1, x + 1]
    before = np.column_stack([surfaces[cells, y + 1, x], surfaces[cells, y, x + 1]])
    after = np.column_stack([surfaces[cells, y + 1, x + 2], surfaces[cells, y + 2, x + 1]])
    between = (after - before) / np.maximum(2 * (2 * peaks[:, None] - before - after), 1e-6)
    return (np.column_stack([x, y]) - REACH + between.clip(-1, 1)).astype(np.float32), peaks
