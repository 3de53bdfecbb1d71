"""What each measure of the drawing score is worth, with the score fitted again without it.

The figure is the held-out average precision among the poses that `fitting.evidence` samples.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from benchmarks.common import arguments, table
from fitting.evidence import FITTED_ON, Examples, all_examples, held_out_fits
from graphs.arrays import Floats, best_first
from graphs.matching.shape.evidence import Measure
from graphs.perceptron import Perceptron
from retrieval.evaluation import average_precision


def _precision(query: Examples, score: Perceptron) -> float:
    true = np.full(query.owner.max() + 1, -np.inf)
    np.maximum.at(true, query.owner, score(query.true))
    odds = np.concatenate([true, [score(poses).max() for poses in query.absent]])
    ranks = np.flatnonzero(best_first(odds, len(odds)) < len(true))
    return average_precision(ranks.tolist(), len(true))


def without(queries: list[Examples], measures: Sequence[Measure]) -> list[float]:
    """By manifest, and then their mean."""
    kept = np.ones(len(Measure), np.float32)
    kept[list(measures)] = 0

    def blind(poses: Floats) -> Floats:
        return poses * kept

    queries = [
        replace(
            one, true=blind(one.true), false=blind(one.false), absent=list(map(blind, one.absent))
        )
        for one in queries
    ]
    fits = held_out_fits(queries)
    means = [
        np.mean([_precision(one, fits[one.label]) for one in queries if one.manifest == name])
        for name in FITTED_ON
    ]
    return [*means, float(np.mean(means))]


if __name__ == "__main__":
    examples = all_examples(arguments(__doc__))
    variants = {"Nothing": []} | {measure.name.lower(): [measure] for measure in Measure}
    table(
        ["Without", *FITTED_ON, "Mean"],
        ([name, *without(examples, measures)] for name, measures in variants.items()),
    )
