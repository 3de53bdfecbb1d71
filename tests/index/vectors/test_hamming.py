import faiss
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from graphs.appearance.signatures import WORDS
from index.vectors.codecs import Entries
from index.vectors.hamming import READ_A_NEIGHBOUR, nearest
from tests.tools import seeds


def _signatures(random, count):
    return random.integers(0, 256, (count, 8 * WORDS), np.uint8)


def _shards(ids, codes, cut):
    return [Entries(ids[:cut], codes[:cut]), Entries(ids[cut:], codes[cut:])]


@given(seeds, st.integers(1, 70))
def test_among_few_signatures_the_nearest_are_those_of_faiss(random, count):
    codes, probes = _signatures(random, READ_A_NEIGHBOUR), _signatures(random, 3)
    ids = np.where(random.random(len(codes)) < 0.8, np.arange(len(codes)), -1)
    found = nearest(_shards(ids, codes, random.integers(len(codes))), probes, count)
    allowed = ids[ids >= 0]
    distances, _ = faiss.knn_hamming(probes, codes[allowed], min(count, len(allowed)))
    for probe, row, expected in zip(probes, found, distances, strict=True):
        assert set(row[: len(expected)]) <= set(allowed)
        assert (row[len(expected) :] == -1).all()
        apart = np.bitwise_count(codes[row[: len(expected)]] ^ probe).sum(axis=1)
        assert apart.tolist() == expected.tolist()


def test_among_many_a_faint_likeness_is_found_past_copies_that_are_out_of_scope():
    random = np.random.default_rng(0)
    codes, probes = _signatures(random, 8000), _signatures(random, 20)
    flipped = np.packbits(random.random((len(probes), 64 * WORDS)) < 0.42, axis=1)
    codes[-len(probes) :] = probes ^ flipped
    codes[:2000] = probes[0]
    ids = np.where(np.arange(len(codes)) < 2000, -1, np.arange(len(codes)))
    found = nearest(_shards(ids, codes, 3000), probes, 4)
    assert found[:, 0].tolist() == ids[-len(probes) :].tolist()


def test_signatures_that_are_all_the_same_are_not_given_up():
    codes = np.zeros((1000, 8 * WORDS), np.uint8)
    assert nearest([Entries(np.arange(1000), codes)], codes[:1], 3).tolist() == [[0, 1, 2]]
