"""The chamfer scan and the alignment, on segments whose place is known exactly."""

import numpy as np
import pytest

from graphs.geometry import transformed
from graphs.matching.shape.alignment import align, warp_kernel
from graphs.matching.shape.chamfer import find_poses, make_templates
from graphs.matching.shape.edge_table import Contours
from graphs.scene import SceneGraph
from graphs.sketch.outline import make_outline
from tests.tools import ZIGZAG, polylines

OUTLINE = make_outline([np.array(ZIGZAG, np.float32)])
CORNERS = (np.array(ZIGZAG, np.float32) - OUTLINE.centre) / OUTLINE.size
SIZE = (512, 384)
CLUTTER = [(20, 20), (120, 24), (124, 70), (40, 80)], [(400, 300), (480, 290), (470, 360)]


def pose(x, y, wide, high):
    return np.array([[wide, 0, x], [0, high, y]], np.float32)


def edges_of(*lines):
    return Contours.of(SceneGraph.bare(SIZE, polylines(*CLUTTER, *map(np.rint, lines)))).edges


def miss(one, other):
    """The mean distance between the outline's points under two poses."""
    gaps = transformed(OUTLINE.points, one) - transformed(OUTLINE.points, other)
    return np.linalg.norm(gaps, axis=1).mean()


@pytest.mark.parametrize("true", [(300, 150, 90, 90), (220, 200, 230, 230), (250, 170, -150, 150)])
def test_the_scans_best_pose_is_near_the_true_one(true):
    true, templates = pose(*true), make_templates(OUTLINE, True, False)
    found = find_poses(templates, edges_of(transformed(CORNERS, true)), SIZE, 10)
    assert miss(found[0], true) < 0.1 * true[1, 1]


def test_the_scan_gives_no_mirror_image_unless_asked():
    edges = edges_of(transformed(CORNERS, pose(250, 170, -150, 150)))
    found = find_poses(make_templates(OUTLINE, False, False), edges, SIZE, 10)
    assert len(found) > 0
    assert (np.linalg.det(found[:, :, :2]) > 0).all()


def aligned(edges, rough):
    return align(OUTLINE, warp_kernel(OUTLINE), edges, rough[None], 0, 0.0, 1)


def test_alignment_brings_a_rough_pose_onto_a_stretched_instance():
    true, rough = pose(280, 190, 190, 165), pose(288, 184, 170, 170)
    found = aligned(edges_of(transformed(CORNERS, true)), rough)
    assert miss(found.transforms[0], true) < miss(rough, true) / 2
    assert set(found.segment[0]) - {-1} == set(range(5, 11))  # all of its segments, and no clutter


def test_points_over_a_gap_choose_nothing_and_the_fit_is_worse():
    corners = transformed(CORNERS, true := pose(280, 190, 180, 180))
    whole, broken = (aligned(edges_of(*lines), true) for lines in ([corners], [corners[:4]]))
    assert (broken.segment[0, :30] >= 0).all()
    assert (broken.segment[0, -30:] == -1).all()
    assert broken.scores[0] < 0.7 * whole.scores[0]
