from dataclasses import replace

import cv2
import numpy as np
import pytest

from graphs.contours.adjacency import bordering_pairs
from graphs.extract import extract
from graphs.matching.published.regions import match_regions
from graphs.regions.detect import find_regions
from graphs.regions.distance import PAIRING_THRESHOLD, distance_terms, index_form
from graphs.regions.segmentation import segment
from graphs.regions.skeleton import d8_distance
from graphs.scene import Regions
from tests.tools import sheet

RED = (200, 30, 30)
ALONG = np.linspace(0, 1, 200)
AXES = {
    "bar": np.column_stack([120 + 260 * ALONG, 190 + 0 * ALONG]),
    "arc": np.column_stack([256 + 120 * np.cos(np.pi * ALONG), 120 + 120 * np.sin(np.pi * ALONG)]),
    "cable": np.column_stack([100 + 300 * ALONG, 190 + 60 * np.sin(2 * np.pi * ALONG)]),
}


def drawn(name, colour=RED):
    return cv2.polylines(sheet(), [np.rint(AXES[name]).astype(np.int32)], False, colour, 13)


def coloured(rgb):
    regions = find_regions(rgb)
    return regions[regions.saturation > 0.7]


@pytest.mark.parametrize("name", AXES)
def test_a_thin_thing_is_one_region_with_its_width_and_length(name):
    regions = coloured(drawn(name))
    length = np.linalg.norm(np.diff(AXES[name], axis=0), axis=1).sum() + 14
    assert len(regions) == 1
    assert regions.width[0] == pytest.approx(14, abs=2.5)
    assert regions.length[0] == pytest.approx(length, rel=0.07)
    assert index_form(regions).shape == (1, 260)


def test_a_disc_and_a_wide_wedge_are_not_regions():
    disc = cv2.circle(sheet(), (256, 190), 60, RED, -1)
    wedge = cv2.fillPoly(sheet(), [np.array([(150, 190), (330, 90), (330, 290)])], RED)
    assert (len(coloured(disc)), len(coloured(wedge))) == (0, 0)


@pytest.mark.parametrize("name", AXES)
def test_a_turned_scaled_and_skewed_copy_is_nearest_to_its_original(name):
    matrix = cv2.getRotationMatrix2D((256, 190), 35, 0.85) + np.array([[0, 0.15, -28], [0, 0, 0]])
    copy = coloured(cv2.warpAffine(drawn(name), matrix, (512, 384), borderValue=(235, 235, 235)))
    shapes = {other: distance_terms(copy, coloured(drawn(other)))[2].min() for other in AXES}
    assert min(shapes, key=shapes.get) == name


def test_hue_wraps():
    below, above, green = (
        coloured(drawn("bar", colour)) for colour in [(200, 30, 40), (200, 40, 30), (30, 200, 30)]
    )
    assert abs(below.hue[0] - above.hue[0]) > 6
    assert distance_terms(below, above)[1, 0, 0] < 0.15 < distance_terms(below, green)[1, 0, 0]


def test_the_curvature_function_may_start_anywhere():
    arc = coloured(drawn("arc"))
    rolled = replace(arc, curvature=np.roll(arc.curvature, 77, axis=1))
    assert distance_terms(arc, rolled).max() < 1e-5
    assert index_form(rolled) == pytest.approx(index_form(arc), abs=1e-5)


def test_no_regions_is_the_worst_score():
    bar = coloured(drawn("bar"))
    assert match_regions(bar, Regions.none()).distance == PAIRING_THRESHOLD
    assert match_regions(Regions.none(), bar).distance == PAIRING_THRESHOLD


def test_the_pyramid_is_regular_on_a_flat_block_and_virtual_on_a_thin_line():
    lab = np.full((16, 16, 3), 128, np.uint8)
    flat = segment(lab)
    assert (flat.regular, sum(flat.virtual)) == ([64, 16, 4, 1], 0)
    lab[5] = 250
    cut = segment(lab)
    assert cut.virtual[0] > 0
    assert sorted(cut.areas) == [16, 80, 160]


def test_distance_is_the_chessboards():
    inks = np.pad(np.ones((5, 7), np.uint8), 1)
    assert d8_distance(inks)[3, 1:-1].tolist() == [1, 2, 3, 3, 3, 2, 1]


def test_a_region_is_joined_to_the_segments_on_both_its_borders():
    graph = extract(drawn("bar"))
    pairs = bordering_pairs(graph.regions[graph.regions.saturation > 0.7], graph.segments)
    assert set(np.sign(graph.segments.midpoints[pairs[:, 1], 1] - 190)) == {-1, 1}
