"""Fit the boundary probability to where people drew outlines in some of the distractors.

The table has the average precision on a quarter of those, under weights fitted on the rest.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from scipy.special import expit

from benchmarks.common import Bench, arguments, stored_graphs, table
from fitting.training import Batch, save, train
from graphs.arrays import Floats, best_first, square
from graphs.contours.boundaries import guess_measures, own_measures, relaxed_measures
from graphs.perceptron import Perceptron
from graphs.scene import SceneGraph

TOLERANCE = 3  # working pixels by which a segment may miss an outline
AGREED = 0.4  # share of the people, from which an outline is taken to be sure
UNITS, STEPS, BATCH = 32, 3000, 1024

Drawn = tuple[SceneGraph, Floats]  # and the share of each segment that lies on an outline


def drawn_pictures(bench: Bench) -> list[Drawn]:
    with bench.collection("scenery") as collection:
        graphs = stored_graphs(collection, [str(bench.data / "distractors")])
    drawn = []
    for path in sorted((bench.data / "boundaries").glob("*.png")):
        graph, _ = graphs[str(bench.data / "distractors" / f"{path.stem}.jpg")]
        lines = cv2.resize(cv2.imread(str(path), 0), graph.size, interpolation=cv2.INTER_NEAREST)
        lines = cv2.dilate(lines, square(2 * TOLERANCE + 1)) / np.float32(255 * AGREED)
        segments, along = graph.segments, np.linspace(0.1, 0.9, 5)[:, None, None]
        x, y = (segments.ends[:, 0] + along * segments.vectors + 0.5).astype(int).T
        drawn.append((graph, lines[y, x].clip(0, 1).mean(axis=1)))
    return drawn


def _fit_step(measures: list[Floats], drawn: list[Drawn]) -> Perceptron:
    """Segments are drawn in proportion to their lengths."""
    rows, truth = np.concatenate(measures), np.concatenate([truth for _, truth in drawn])
    reach = np.cumsum(np.concatenate([graph.segments.lengths for graph, _ in drawn]), dtype=float)

    def batches() -> Iterator[Batch]:
        random = np.random.default_rng(0)
        while True:
            chosen = np.searchsorted(reach, random.uniform(0, reach[-1], BATCH))
            yield rows[chosen], lambda odds, at=chosen: (expit(odds) - truth[at]) / BATCH

    return train(rows, batches(), STEPS, UNITS, decay=2e-3, rate=0.01)


def fit(drawn: list[Drawn]) -> tuple[Perceptron, Perceptron]:
    guesses = [guess_measures(graph, own_measures(graph)) for graph, _ in drawn]
    guess = _fit_step(guesses, drawn)
    again = [
        relaxed_measures(graph, own_measures(graph), guess(measures))
        for (graph, _), measures in zip(drawn, guesses, strict=True)
    ]
    return guess, _fit_step(again, drawn)


def precision(scores: list[Floats], drawn: list[Drawn]) -> float:
    """Average precision, by length."""
    order = best_first(np.concatenate(scores), -1)
    lengths = np.concatenate([graph.segments.lengths for graph, _ in drawn])[order]
    right = lengths * (np.concatenate([truth for _, truth in drawn])[order] > 0.5)
    return float(right @ (np.cumsum(right) / (np.cumsum(lengths) + 1e-6)) / right.sum())


def held_out(drawn: list[Drawn]) -> list[float]:
    tried, (guess, relaxed) = drawn[::4], fit([one for i, one in enumerate(drawn) if i % 4])
    scores = []
    for graph, _ in tried:
        first = guess(guess_measures(graph, own := own_measures(graph)))
        last = relaxed(relaxed_measures(graph, own, first))
        scores.append([graph.segments.strength * graph.segments.contrast**2, first, last])
    return [precision(list(column), tried) for column in zip(*scores, strict=True)]


if __name__ == "__main__":
    drawn = drawn_pictures(arguments(__doc__))
    table(["Strength and contrast", "First guess", "Relaxed"], [held_out(drawn)])
    for name, net in zip(("boundary-guess", "boundary-relaxed"), fit(drawn), strict=True):
        save(name, net)
