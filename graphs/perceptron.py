"""A fitted score: one hidden layer over a few dozen measures. `fitting/training.py` fits it."""

from functools import cache
from typing import NamedTuple

import numpy as np

from graphs.arrays import Floats
from graphs.fitted import FOLDER


class Perceptron(NamedTuple):
    inner: Floats  # (measures, units)
    thresholds: Floats  # (units,)
    outer: Floats  # (units,)
    direct: Floats  # (measures,): past the hidden layer
    bias: Floats  # (1,)

    def __call__(self, measures: Floats) -> Floats:
        """(n,) log-odds, from (n, measures)."""
        hidden = measures @ self.inner
        np.maximum(hidden, self.thresholds, out=hidden)
        return hidden @ self.outer + measures @ self.direct + self.bias


@cache
def fitted(name: str) -> Perceptron:
    with np.load(FOLDER / f"{name}.npz") as arrays:
        return Perceptron(*(arrays[part] for part in Perceptron._fields))
