import cv2
import numpy as np
import pytest
from hypothesis import given

from graphs.geometry import transformed
from graphs.matching.photo.registration import found_share, register
from graphs.matching.photo.relation import MINIATURE_SIDE, frame_map, turned_miniatures
from graphs.plate import Plate
from tests.tools import clutter, seeds

PICTURE = np.asarray(clutter(0))


@given(seeds)
def test_a_rough_transform_is_refined_and_only_the_same_picture_agrees(random):
    true = cv2.getRotationMatrix2D(
        (256, 192), random.uniform(-180, 180), random.uniform(0.7, 1.4)
    ).astype(np.float32)
    moved = Plate.of(cv2.warpAffine(PICTURE, true, (512, 384)))
    rough = true + np.array([[0, 0, 1], [0, 0, 1]], np.float32) * random.uniform(
        -3, 3, (2, 3)
    ).astype(np.float32)
    seen = register(Plate.of(PICTURE), moved, rough)
    assert transformed(seen.places, seen.transform) == pytest.approx(
        transformed(seen.places, true), abs=0.7
    )
    assert found_share(seen.in_place) > 0.9
    assert found_share(register(Plate.of(np.asarray(clutter(1))), moved, rough).nearby) < 0.25


@pytest.mark.parametrize("symmetry", range(8))
def test_each_symmetry_of_a_miniature_has_its_frame_map(symmetry):
    small = np.arange(MINIATURE_SIDE**2, dtype=np.uint8).reshape(MINIATURE_SIDE, -1)
    mapped = cv2.warpAffine(small, frame_map(symmetry, small.shape, small.shape), small.shape)
    assert np.array_equal(mapped, turned_miniatures(small)[symmetry])
