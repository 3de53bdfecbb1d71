import numpy as np
import pytest
from hypothesis import given

from graphs.appearance.descriptors import DIMENSIONS, nearest_centres
from graphs.appearance.signatures import WORDS, asmk
from graphs.arrays import unit_rows
from tests.tools import seeds


@given(seeds)
def test_the_nearest_centre_is_nearest(random):
    vectors, centres = (
        unit_rows(random.normal(size=(count, 16)).astype(np.float32)) for count in (20, 2048)
    )
    distances = np.square(vectors[:, None] - centres).sum(axis=2)
    assert distances[np.arange(20), nearest_centres(vectors, centres)] == pytest.approx(
        distances.min(axis=1), abs=1e-4
    )


@given(seeds)
def test_likeness_is_the_mean_cubed_cosine(random):
    residuals = unit_rows(random.normal(size=(WORDS, DIMENSIONS)).astype(np.float32))
    bits = residuals + random.normal(0, 0.2, residuals.shape) > 0
    (likeness,) = asmk(residuals, np.packbits(bits, axis=1)[None])

    def mean_cube(vectors):
        return (((vectors * np.where(bits, 1, -1)).sum(axis=1) / 8).clip(0) ** 3).mean()

    rounded = (40 * residuals).round().clip(-15, 15) / 40
    assert likeness == pytest.approx(mean_cube(rounded), rel=0.001)
    assert likeness == pytest.approx(mean_cube(residuals), rel=0.02)
