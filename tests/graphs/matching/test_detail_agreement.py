from itertools import pairwise

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphs.find import Find, joined_finds
from graphs.geometry import bounds, corners, transformed
from graphs.matching.photo.detail import CLEAR_LEAD, compare_detail
from graphs.matching.photo.extent import shared_extent
from graphs.plate import Plate
from retrieval.links.judging import LEAST_STEADY
from tests.tools import clutter, overlap, seeds

PICTURE, OTHER = (np.asarray(clutter(seed)) for seed in (0, 1))
SAME = np.eye(2, 3, dtype=np.float32)


def leading(one, other, transform=SAME):
    detail = compare_detail(Plate.of(one), Plate.of(other), transform)
    return (detail.lead > CLEAR_LEAD)[detail.detailed.all(axis=0)].mean()


@given(seeds)
def test_only_the_same_detail_leads_chance_at_any_pose(random):
    turn, zoom = random.uniform(-180, 180), random.uniform(0.5, 1.5)
    true = cv2.getRotationMatrix2D((256, 192), turn, zoom).astype(np.float32)
    moved, rough = cv2.warpAffine(PICTURE, true, (512, 384)), true.copy()
    rough[:, 2] += random.uniform(-3, 3, 2)
    assert leading(PICTURE, moved, rough) > 0.8
    assert leading(OTHER, moved, rough) < 0.3


def test_detail_is_steady_in_a_copy_and_not_with_parallax():
    rows, columns = np.indices(PICTURE.shape[:2], np.float32)
    swayed = cv2.remap(
        PICTURE,
        columns + 14 * np.sin(rows / 25),
        rows + 14 * np.sin(columns / 25),
        cv2.INTER_LINEAR,
    )
    copy, view = (
        compare_detail(Plate.of(PICTURE), Plate.of(other), SAME).steadiness
        for other in (PICTURE // 2, swayed)
    )
    assert view < LEAST_STEADY < 0.9 < copy


def test_lines_do_not_lead_chance_even_where_they_are_the_same():
    ruled = np.full_like(PICTURE, 255)
    for top in (20, 55, 120, 150, 230, 300, 340):
        ruled[top : top + 9] = 0
    assert leading(ruled, ruled) == 0


def test_a_shared_thing_is_boxed_from_a_piece_of_it():
    other = OTHER.copy()
    other[100:260, 120:400] = PICTURE[100:260, 120:400]
    piece = np.array([150, 120, 250, 220], np.float32)
    box = shared_extent(Plate.of(PICTURE), Plate.of(other), SAME, piece)
    assert overlap(box, (120, 100, 400, 260)) > 0.7
    assert shared_extent(Plate.of(PICTURE), Plate.of(OTHER), SAME, piece) is None


@given(st.integers(20, 490), st.integers(20, 360))
def test_a_plates_parts_join_into_the_plate(x, y):
    whole = Plate.of(PICTURE)
    parts = [
        whole.within(np.array([x0, y0, x1, y1], np.float32) - 0.5)
        for x0, x1 in pairwise((0, x, 512))
        for y0, y1 in pairwise((0, y, 384))
    ]
    joined = Plate.joined(parts)
    assert np.array_equal(joined.grey, whole.grey)
    assert joined.frame == pytest.approx(whole.frame, abs=1e-3)


def test_the_pieces_of_one_find_are_joined_and_another_find_is_not():
    def find(piece, shift):
        transform = np.array([[1, 0, shift], [0, 1, 0]], np.float32)
        points = corners(np.array(piece, np.float32))
        pairs = np.stack([points, transformed(points, transform)], axis=1)
        return Find(1, True, bounds(pairs[:, 1]), transform, pairs, pairs, 0.5)

    finds = [find((0, 0, 50, 80), 10), find((0, 0, 90, 80), 300), find((52, 0, 90, 80), 11)]
    boxes = [one.box.tolist() for one in joined_finds(finds)]
    assert boxes == [[10, 0, 101, 80], [300, 0, 390, 80]]
