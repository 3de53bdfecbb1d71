import numpy as np
import pytest

from graphs.matching.published.contours import (
    PICTURE_LEVEL,
    build_network,
    drawing_network,
    inter_shape,
    match_contours,
)
from graphs.matching.published.poses import PosedDrawing
from graphs.matching.published.regions import pair_up
from graphs.relaxation import relax
from graphs.scene import SceneGraph
from graphs.sketch.outline import make_outline
from tests.tools import ZIGZAG, polylines


def test_relaxation_is_equation_five_and_stops_when_stable():
    prior, support = np.array([1.0, 1.0]), np.array([3.0, 1.0])
    assert relax(prior, lambda fixed, _: fixed, support, 2) == pytest.approx([0.9, 0.1])
    assert relax(prior, lambda fixed, _: fixed[:0], support, 2) == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("levels", [(2,), (3,), (4,), (2, 3, 4)])
def test_the_published_method_boxes_a_scaled_drawing_among_clutter(levels):
    drawing = build_network(polylines(ZIGZAG), levels)
    clutter = [(10, 10), (90, 12), (92, 40), (30, 45), (28, 90)]
    picture = polylines(clutter, np.array(ZIGZAG) * 1.5 + 200, level=PICTURE_LEVEL)
    find = match_contours(drawing, picture, levels)
    assert find.box.tolist() == [155, 200, 365, 425]
    assert inter_shape(build_network(picture, levels), drawing)[4:].diagonal() == pytest.approx(1)


@pytest.mark.parametrize("levels", [(2,), (3,), (2, 3, 4)])
def test_with_a_pose_each_instance_is_boxed_though_clutter_joins_it(levels):
    outline = make_outline([np.array(ZIGZAG, np.float32)])
    drawing = PosedDrawing.of(outline, drawing_network(outline, levels), levels)
    tail = [(-60, 170), (-20, 200), (60, 190), (90, 215)]
    lines = np.array([*ZIGZAG, *tail]) * 1.5 + (100, 20), np.array(ZIGZAG) * 0.8 + (380, 200)
    finds = drawing.match(SceneGraph.bare((512, 384), polylines(*map(np.rint, lines))))
    boxes = sorted(find.box.tolist() for find in finds[:2])
    assert np.array(boxes) == pytest.approx(
        np.array([[55, 20, 265, 245], [356, 200, 468, 320]]), abs=6
    )


def test_regions_pair_one_to_one_and_the_unpaired_are_charged():
    match = pair_up(np.array([[0.1, 0.9], [0.2, 5.0]], np.float32), 1.0)
    assert match.pairs.tolist() == [[0, 0]]
    assert match.distance == pytest.approx((0.1 + 1.0) / 2)
