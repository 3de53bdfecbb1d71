import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphs.arrays import unit_rows
from graphs.tokens import Tokens, pack_tokens
from tests.tools import seeds


@given(seeds, st.integers(2, 12))
def test_packed_patches_keep_their_fit_in_under_8_kb(random, kinds):
    looks = unit_rows(random.normal(size=(kinds, 768)).astype(np.float32))
    patches = looks[np.arange(196) % kinds]
    packed = pack_tokens(patches)
    tokens = Tokens.unpack([pack_tokens(-patches), packed])
    fits, spread = tokens.fits(looks[0]), patches - patches.mean(axis=0)
    assert (len(packed) < 8000, fits.shape) == (True, (2, 196))
    assert np.corrcoef(fits, patches @ looks[0])[2, :2] == pytest.approx([-1, 1], abs=0.05)
    kept = tokens.looks()[1]
    assert np.corrcoef((kept @ kept.T).ravel(), (spread @ spread.T).ravel())[0, 1] > 0.95


def test_a_blank_pictures_patches_all_fit_alike():
    patches = np.tile(unit_rows(np.arange(128, dtype=np.float32)), (16, 1))
    assert Tokens.unpack([pack_tokens(patches)]).fits(patches[0]) == pytest.approx(1, abs=0.01)
