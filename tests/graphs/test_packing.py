from dataclasses import fields, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphs.contours.boundaries import boundary_probability
from graphs.contours.segments import BOUNDARY_STEPS, from_steps
from graphs.extract import extract
from graphs.packing import DamagedGraphError, pack, unpack
from graphs.scene import Segments
from index.decoding.reading import read_picture
from retrieval.demo import render, scene

GRAPH = extract(read_picture(render(scene(0)[0])).rgb)


@given(st.integers(0, 2**16), st.integers(0, 300))
def test_any_segments_come_back_exactly(seed, count):
    random = np.random.default_rng(seed)
    segments = Segments(
        random.integers(0, 2048, (count, 2, 2)).astype(np.float32),
        *from_steps(random.integers(0, 64, (2, count), np.uint8)),
        np.unique(np.sort(random.integers(0, 40, count)), return_inverse=True)[1].astype(np.int32),
        np.sort(random.integers(0, 6, count, np.uint8)),
        *random.random((2, count)) > 0.5,
    )
    boundary = from_steps(random.integers(0, 256, count, np.uint8), BOUNDARY_STEPS)
    back = unpack(pack(replace(GRAPH, segments=segments, boundary=boundary)))
    assert np.array_equal(boundary_probability(back), boundary)
    for field in fields(Segments):
        assert np.array_equal(getattr(back.segments, field.name), getattr(segments, field.name))


def test_a_real_graph_packs_to_the_same_bytes_again():
    back = unpack(data := pack(GRAPH))
    assert pack(back) == data
    assert np.array_equal(back.regions.curvature, GRAPH.regions.curvature)
    assert np.array_equal(back.appearance.codes, GRAPH.appearance.codes)
    assert back.regions.length == pytest.approx(GRAPH.regions.length, rel=1e-3)


def test_a_graph_that_was_packed_without_boundaries_gives_the_same_ones():
    back = unpack(pack(replace(GRAPH, boundary=None)))
    assert back.boundary is None
    assert np.array_equal(back.appearance.palette, GRAPH.appearance.palette)
    assert np.array_equal(boundary_probability(back), GRAPH.boundary)


@given(st.data())
def test_a_changed_or_cut_graph_is_noticed(data):
    packed = bytearray(pack(GRAPH))
    place = data.draw(st.integers(0, len(packed) - 1))
    with pytest.raises(DamagedGraphError):
        unpack(bytes(packed[:place]))
    packed[place] ^= data.draw(st.integers(1, 255))
    with pytest.raises(DamagedGraphError):
        unpack(bytes(packed))
