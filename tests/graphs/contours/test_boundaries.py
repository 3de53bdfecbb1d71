import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphs.contours.boundaries import boundary_probability
from graphs.contours.layout import PLAIN, SHARP, Lines, mirror_layout
from graphs.extract import extract
from graphs.geometry import chained, inverse, linear_map, onto_unit_square, transformed
from graphs.scene import SceneGraph, Segments


def test_a_things_outline_is_a_likelier_boundary_than_texture_as_strong():
    noise = cv2.resize(np.random.default_rng(0).normal(0, 45, (96, 128)), (512, 384))
    pixels = np.dstack([noise + level for level in (90, 150, 70)]).clip(0, 255).astype(np.uint8)
    graph = extract(cv2.circle(pixels, (256, 192), 90, (150, 120, 110), -1))
    likely = boundary_probability(graph)
    off = np.abs(np.linalg.norm(graph.segments.midpoints - (256, 192), axis=1) - 90)
    assert np.median(likely[off < 3]) > 0.5 > 4 * np.median(likely[off > 20])


def test_a_picture_with_no_contour_has_empty_layouts():
    graph = SceneGraph.bare((512, 1), Segments.none())
    maps, layouts = Lines.of_picture(graph, boundary_probability(graph)).wholes(graph.frame)
    assert (np.isfinite(maps).all(), np.abs(layouts).max()) == (True, 0)


@given(st.integers(0, 999), st.sampled_from([1, -1]), st.floats(0.6, 1.6), st.floats(-3, 3))
def test_a_layout_goes_with_its_window_under_any_affine_map(seed, hand, stretch, turn):
    ends = np.random.default_rng(seed).uniform(0, 100, (12, 2, 2)).astype(np.float32)
    moving = np.column_stack([3 * linear_map(hand, stretch, turn), np.float32([40, -7])])
    weights, window = np.ones(12, np.float32), onto_unit_square(np.float32([10, 0, 90, 100]))
    ours = Lines(ends, weights).layouts(window[None])[0]
    moved = Lines(transformed(ends, moving), weights)
    assert (ours * moved.layouts(chained(inverse(moving), window)[None])[0]).sum(
        1
    ) == pytest.approx(1, abs=0.01)
    assert Lines(ends[:6], weights).layouts(window[None])[0, PLAIN] @ ours[PLAIN] < 0.95


@given(st.integers(0, 999))
def test_a_layout_can_be_mirrored_without_its_lines(seed):
    ends = np.random.default_rng(seed).uniform(0, 100, (12, 2, 2)).astype(np.float32)
    windows = np.array([onto_unit_square(np.float32([x, 0, 100 - x, 100])) for x in (10, 90)])
    straight, mirrored = Lines(ends, np.ones(12, np.float32)).layouts(windows)[:, SHARP]
    assert mirror_layout(straight) @ mirrored == pytest.approx(1, abs=1e-3)
