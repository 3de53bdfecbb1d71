import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from graphs.arrays import LONG_SORT, best_first, rising


@given(st.lists(st.floats(width=32, allow_nan=False), min_size=1))
def test_floats_are_ordered_as_a_stable_sort_orders_them(values):
    values = np.resize(np.float32([*values, 0.0, -0.0]), (2, LONG_SORT + 1))
    assert np.array_equal(rising(values), values.argsort(kind="stable"))
    assert np.array_equal(best_first(values[0], 99), (-values[0]).argsort(kind="stable")[:99])
