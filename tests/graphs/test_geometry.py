import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphs.affine import fit_affine
from graphs.frame import LONGEST_SIDE, working_size
from graphs.geometry import box_overlap, linear_map, transformed
from graphs.polylines import resample
from tests.tools import seeds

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
