"""Relaxation labelling: the one loop behind photo, drawing and published contour matching."""

from collections.abc import Callable

from graphs.arrays import Floats
from graphs.compiled import shared


@shared
def relax[Context](
    prior: Floats, support: Callable[[Context, Floats], Floats], context: Context, steps: int
) -> Floats:
    """Equation 5 of the contour paper: weigh each label by its support, and normalise.

    `support` takes `context` and the probabilities, and returns nothing once they are stable.
    """
    probability = prior.copy()
    for turn in range(steps + 1):
        probability /= probability.sum() + 1e-30
        supported = support(context, probability) if turn < steps else probability[:0]
        if not len(supported):
            break
        probability *= supported
    return probability
