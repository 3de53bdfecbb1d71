"""A photo's evidence spreads over the collection's graph, which verifies nothing."""

import numpy as np
from hypothesis import given
from PIL import Image

from graphs.appearance.signatures import WORDS, asmk, mutual_asmk, signature_residuals
from graphs.diffusion import reached_from
from tests.tools import clutter, seeds


@given(seeds)
def test_the_likeness_of_two_signatures_is_asmk(seed):
    dice = np.random.default_rng(seed)
    signatures = dice.integers(0, 256, (3, 2, WORDS, 8), np.uint8)
    signatures[dice.random((3, 2, WORDS)) < 0.3] = 0
    weights, residuals = np.array([0.3, 1], np.float32), signature_residuals(signatures)
    wanted = [
        weights @ [asmk(one[view], signatures[:, view].copy()) for view in (0, 1)]
        for one in residuals
    ]
    assert np.allclose(mutual_asmk(signatures, signatures, weights), wanted, atol=1e-5)


def test_less_reaches_each_further_step_and_nothing_crosses_a_gap():
    links = np.diag(np.array([1, 1, 1, 0, 1], np.float32), 1)
    reached = reached_from(np.eye(6, dtype=np.float32)[0], links + links.T)
    assert reached[1] > reached[2] > reached[3] > 0
    assert not reached[4:].any()


def test_a_view_that_shares_nothing_with_the_query_ranks_by_one_that_does(empty, demo):
    empty.merge(demo.db)
    middle, right = clutter(1), clutter(2)
    wall = np.hstack([Image.open(demo.scene(3)).resize(middle.size), middle, right])
    empty.add(wall[:, : 2 * middle.width], "near")
    empty.add(wall[:, middle.width :], "far")
    hits = empty.search(demo.scene(3), 4)
    assert {("near", True), ("far", False)} <= {(hit.path, hit.confident) for hit in hits}


def test_asking_for_verified_hits_alone_loses_none(scenes, demo):
    for query in (demo.folder / "snapshot.jpg", *(demo.scene(n).read_bytes() for n in (0, 5))):
        verified = [hit.path for hit in scenes.search(query, 60) if hit.confident]
        assert [hit.path for hit in scenes.search(query, 60, confident=True)] == verified != []
