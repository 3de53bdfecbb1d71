import numpy as np
import pytest
from hypothesis import given

from graphs.arrays import unit_rows
from graphs.diffusion import CEILING, centred, diffuse, spread_of
from tests.tools import seeds


def clusters(*sizes):
    kinds = np.repeat(np.arange(len(sizes)), sizes)
    return (kinds[:, None] == kinds).astype(np.float32)


def test_a_weak_result_that_is_like_the_best_passes_a_stronger_one_that_is_not():
    evidence = np.array([5, 5, 5, -1, 0, -3, -3, -3], np.float32)
    revised = evidence + diffuse(evidence, spread_of(clusters(4, 4)), 1, [], exemplars=3)
    assert revised[3] > revised[4]


def test_support_travels_along_a_chain_and_fades():
    chain = np.eye(12, k=1, dtype=np.float32) + np.eye(12, k=-1, dtype=np.float32)
    gains = diffuse(np.array([20, 10] + [0] * 10, np.float32), spread_of(chain), 1, [], exemplars=2)
    assert (np.diff(gains[1:8]) < 0).all()
    assert gains[2] > 0


def test_none_supports_itself_but_one_that_is_sure_gains_in_full():
    evidence, alike = np.array([9, 1, 1, 0, 0], np.float32), clusters(1, 2, 2)
    assert diffuse(evidence, spread_of(alike), 3, [], exemplars=2)[0] == pytest.approx(0)
    assert diffuse(evidence, spread_of(alike), 3, [0], exemplars=2)[0] == 3 * CEILING


@given(seeds)
def test_gains_are_bounded_and_do_not_depend_on_the_order(random):
    looks = unit_rows(random.normal(size=(30, 8)).astype(np.float32))
    evidence, order = random.normal(0, 3, 30).astype(np.float32), random.permutation(30)
    gains = diffuse(evidence, spread_of(looks @ looks.T), 2, [])
    assert gains.max() <= 2 * CEILING
    shuffled = diffuse(evidence[order], spread_of(looks[order] @ looks[order].T), 2, [])
    assert shuffled == pytest.approx(gains[order], abs=0.02)


@given(seeds)
def test_products_are_centred_as_their_vectors_would_be(random):
    vectors = random.normal(1, 1, (9, 5)).astype(np.float32)
    about = unit_rows(vectors - vectors.mean(axis=0))
    assert centred(vectors @ vectors.T) == pytest.approx(about @ about.T, abs=1e-3)
