import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphs.appearance import DIMENSIONS, WORDS, nearest_centres, signature_likeness
from graphs.arrays import unit_rows
from graphs.matches import fit_affine
from graphs.polylines import box_overlap, linear_map, resample, transformed
from graphs.pyramid import LONGEST_SIDE, working_size
from graphs.salient import Curves, place_of

seeds = st.integers(0, 2**16).map(np.random.default_rng)
boxes = st.tuples(*[st.integers(0, 50)] * 2, *[st.integers(1, 50)] * 2).map(
    lambda box: np.array([*box[:2], box[0] + box[2], box[1] + box[3]], np.float32)
)


@given(boxes, boxes)
def test_overlap_is_the_count_of_shared_pixels_over_all_pixels(one, other):
    masks = np.zeros((2, 100, 100), bool)
    for mask, (x0, y0, x1, y1) in zip(masks, np.array([one, other], int), strict=True):
        mask[y0:y1, x0:x1] = True
    assert box_overlap(one, other) == pytest.approx(
        masks.all(axis=0).sum() / masks.any(axis=0).sum()
    )


@given(seeds, st.sampled_from([1, -1]), st.floats(-3, 3), st.floats(0.2, 5))
def test_a_similarity_is_recovered_from_its_points(random, hand, turn, zoom):
    matrix = np.column_stack([zoom * linear_map(hand, 1, turn), random.normal(0, 50, 2)])
    source = random.normal(0, 100, (12, 2)).astype(np.float32)
    assert fit_affine(source, transformed(source, matrix), np.ones(12)) == pytest.approx(
        matrix, abs=1e-2
    )


@given(st.lists(st.integers(1, 30), min_size=1, max_size=9), st.integers(2, 40))
def test_resampling_spreads_points_evenly(legs, count):
    xs = np.cumsum([0, *legs])
    spread, length = resample(np.column_stack([xs, 0 * xs]), count)
    assert length == sum(legs)
    assert spread[:, 0] == pytest.approx(np.linspace(0, length, count), abs=1e-3)


@given(st.integers(1, 60_000), st.integers(1, 60_000))
def test_the_working_size_is_bounded_and_keeps_the_proportions(width, height):
    size = working_size(width, height)
    assert 1 <= min(size) <= max(size) <= LONGEST_SIDE
    assert min(size) == pytest.approx(max(size) * min(width, height) / max(width, height), abs=1.5)


@given(st.integers(0, LONGEST_SIDE - 1), st.integers(0, LONGEST_SIDE - 1), st.integers(1, 1023))
def test_a_structures_place_survives_its_tag(x, y, size):
    tags = Curves(np.zeros((1, 16)), np.array([[x, y, size]], np.float32)).tags
    assert place_of(int(tags[0]) | 12345 << 32) == (x, y, size)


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
    cosines = (residuals * np.where(bits, 1, -1)).sum(axis=1) / 8
    likeness = signature_likeness(residuals, np.packbits(bits, axis=1)[None])
    assert likeness[0] == pytest.approx((cosines.clip(0) ** 3).mean(), rel=1e-3)
