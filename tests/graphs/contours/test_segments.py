import cv2
import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphs.contours.adjacency import adjacent_pairs
from graphs.contours.curves import Curves, place_of
from graphs.contours.structures import describe_structures, find_structures, squared_distances
from graphs.contours.tracing import split_chains, trace_chains
from graphs.extract import extract
from graphs.frame import LONGEST_SIDE
from tests.tools import ZIGZAG, polylines, sheet


@pytest.mark.parametrize("colour", [(40, 40, 40), (0, 150, 0)], ids=["dark", "equally light"])
def test_a_drawn_square_has_four_segments_in_a_ring(colour):
    segments = extract(
        cv2.rectangle(sheet((200, 90, 90)), (150, 100), (350, 300), colour, -1)
    ).segments
    finest = segments[segments.level == 0]
    assert finest.lengths[finest.lengths > 8] == pytest.approx(
        [200] * 4, abs=5
    )  # not the corners' bevels
    assert nx.is_biconnected(nx.Graph(adjacent_pairs(finest).tolist()))


def test_a_blank_picture_has_an_empty_graph():
    graph = extract(sheet())
    assert (len(graph.segments), len(graph.regions)) == (0, 0)


def test_a_faint_line_is_traced_only_from_a_seed():
    lines, seeds = np.zeros((9, 20), np.uint8), np.zeros((9, 20), bool)
    lines[[2, 6], 2:18], seeds[6, 9] = 1, True
    points, starts = trace_chains(lines, 3, seeds)
    assert starts.tolist() == [0, 16]
    assert sorted(points.tolist()) == [[x, 6] for x in range(2, 18)]


@given(st.lists(st.tuples(st.integers(-2, 2), st.integers(-2, 2)), min_size=2, max_size=80))
def test_pieces_cover_a_chain_and_stay_within_tolerance(steps):
    points = np.cumsum(steps, axis=0).astype(np.int32)
    pieces = split_chains(points, np.array([0, len(points)], np.int32), 1.5)
    assert [0, *pieces[:, 1]] == [*pieces[:, 0], len(points) - 1]
    for first, last, _ in pieces:
        chord = np.linspace(points[first], points[last], 400)
        gaps = np.linalg.norm(points[first : last + 1, None] - chord, axis=2).min(axis=1)
        assert gaps.max() <= 1.6


@pytest.mark.parametrize(
    ("other", "linked"),
    [([(103, 0), (200, 0)], True), ([(50, 3), (50, 80)], True), ([(112, 0), (200, 0)], False)],
    ids=["small gap", "junction", "wide gap"],
)
def test_adjacency_bridges_small_gaps_and_junctions(other, linked):
    assert adjacent_pairs(polylines([(0, 0), (100, 0)], other)).tolist() == [[0, 1]] * linked


def test_a_chain_of_six_has_each_structure_once():
    segments = polylines(ZIGZAG)
    shapes = [
        describe_structures(segments, paths)[1].shape
        for paths in find_structures(segments).values()
    ]
    assert shapes == [(5, 6), (4, 10), (3, 14)]


@given(st.floats(0.5, 4), st.integers(-100, 100), st.sampled_from([2, 3, 4]))
def test_descriptors_ignore_place_size_and_direction_of_travel(zoom, shift, k):
    one, other = polylines(ZIGZAG), polylines(np.array(ZIGZAG[::-1]) * zoom + shift)
    ours, theirs = (describe_structures(side, find_structures(side)[k])[1] for side in (one, other))
    assert squared_distances(ours, theirs).min(axis=1).max() < 1e-6


def test_orientations_wrap_at_pi():
    one, other = np.array([[[1, 0, 0.05, 1, 1, 1]], [[1, 0, np.pi - 0.05, 1, 1, 1]]], np.float32)
    assert squared_distances(one, other)[0, 0] == pytest.approx(0.01, abs=1e-5)


@given(st.integers(0, LONGEST_SIDE - 1), st.integers(0, LONGEST_SIDE - 1), st.integers(1, 1023))
def test_a_structures_place_survives_its_tag(x, y, size):
    tags = Curves(np.zeros((1, 16)), np.array([[x, y, size]], np.float32)).tags
    assert place_of(int(tags[0]) | 12345 << 32) == (x, y, size)
