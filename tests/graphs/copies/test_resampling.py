import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from graphs.copies.compression import Frame, components, earlier_steps, ycc
from graphs.copies.resampling import FILTERS, resampled
from graphs.copies.tiles import UNIT, likeliest_filter, side_by_side, tiles_of
from tests.tools import clutter, seeds

LOSSLESS = np.zeros((2, 64), np.float32)
sides = st.integers(1, 600)


@pytest.mark.parametrize("method", ["LANCZOS", "BICUBIC", "BILINEAR", "HAMMING"])
@pytest.mark.parametrize("size", [(200, 150), (700, 525)])
def test_the_likeliest_filter_makes_what_pillow_made(method, size):
    source, copy = (
        Frame(np.asarray(image), LOSSLESS)
        for image in (clutter(0), clutter(0).resize(size, Image.Resampling[method]))
    )
    how = likeliest_filter(source, copy)
    for tile in tiles_of(copy):
        assert np.abs(np.subtract(*side_by_side(source, copy, tile, how))).max() < 1.5


@given(st.tuples(sides, sides), st.tuples(sides, sides), st.sampled_from(FILTERS))
def test_a_flat_picture_stays_flat(before, after, how):
    tile = slice(0, min(after[0], 40)), slice(max(after[1] - 40, 0), after[1])
    assert np.allclose(resampled(np.full((*before, 1), 90, np.uint8), after, tile, how), 90)


@given(sides, sides, st.tuples(st.integers(0, UNIT - 1), st.integers(0, UNIT - 1)))
def test_tiles_cover_each_pixel_once_and_start_on_the_grid(height, width, grid):
    covered = np.zeros((height, width, 3), np.uint8)
    for tile in tiles_of(Frame(covered, LOSSLESS, grid=grid)):
        covered[tile] += 1
        assert all(
            not span.start or not (span.start + lacking) % UNIT
            for span, lacking in zip(tile, grid, strict=True)
        )
    assert (covered == 1).all()


@given(seeds, st.integers(4, 40))
def test_the_step_of_an_earlier_rounding_shows(random, step):
    values = components(ycc(random.uniform(0, 255, (128, 128, 3)).astype(np.float32))[0])
    rounded = np.rint(values / step) * step + random.normal(0, 0.3, values.shape)
    assert (earlier_steps(values)[1], earlier_steps(rounded)[1]) == (0, step)
