"""Relaxation labelling: the one loop behind photo, drawing and published contour matching."""

from collections.abc import Callable

import numpy as np

from graphs.arrays import Floats

Support = Callable[[Floats], Floats | None]


def relax(prior: Floats, support: Support, steps: int) -> Floats:
    """Equation 5 of the contour paper: weigh each label by its support, and normalise.

    The last axis of `prior` holds the labels of one problem; any others are separate problems.
    `support` takes the current probabilities, and returns None once it finds them stable.
    """
    probability = _normalised(prior)
    for _ in range(steps):
        supported = support(probability)
        if supported is None:
            break
        probability = _normalised(probability * supported)
    return probability


def _normalised(weights: Floats) -> Floats:
    total: Floats = weights.sum(axis=-1, keepdims=True) + np.finfo(weights.dtype).tiny
    return weights / total
