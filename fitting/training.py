"""Fitting a `Perceptron` by Adam."""

from collections.abc import Callable, Iterable

import numpy as np

from graphs.arrays import Floats
from graphs.fitted import FOLDER
from graphs.perceptron import Perceptron

Batch = tuple[Floats, Callable[[Floats], Floats]]  # measures, and the loss's gradient in their odds


def train(
    sample: Floats, batches: Iterable[Batch], steps: int, units: int, decay: float, rate: float
) -> Perceptron:
    """`sample` gives the measures' means and spreads, which are folded into the result."""
    mean, spread, random = sample.mean(axis=0), sample.std(axis=0) + 1e-3, np.random.default_rng(0)
    count = len(mean)
    start = [
        random.normal(0, count**-0.5, (count, units)),
        np.zeros(units),
        random.normal(0, 0.05, units),
        np.zeros(count),
        np.zeros(1),
    ]
    net = Perceptron(*(part.astype(np.float32) for part in start))
    moments = [np.zeros((2, *part.shape), np.float32) for part in net]
    for turn, (measures, slope_of) in zip(range(1, steps + 1), batches, strict=False):
        measures = (measures - mean) / spread
        slope, sums = slope_of(net(measures)).astype(np.float32), measures @ net.inner
        live = sums > net.thresholds
        back = slope[:, None] * net.outer
        gradients = (
            measures.T @ (back * live) + decay * net.inner,
            (back * ~live).sum(axis=0),
            slope @ np.maximum(sums, net.thresholds) + decay * net.outer,
            slope @ measures + decay * net.direct,
            slope.sum(keepdims=True),
        )
        pace = rate * min(turn / 20, 1) * (1 - turn / (steps + 1)) * (1 - 0.99**turn) ** 0.5
        for part, (first, second), gradient in zip(net, moments, gradients, strict=True):
            first += 0.1 * (gradient - first)
            second += 0.01 * (gradient**2 - second)
            part -= pace * first / (np.sqrt(second) + 1e-8)
    inner, direct = net.inner / spread[:, None], net.direct / spread
    shift = mean @ inner
    bias = net.bias - mean @ direct - shift @ net.outer
    return Perceptron(inner, net.thresholds + shift, net.outer, direct, bias)


def save(name: str, net: Perceptron) -> None:
    np.savez(FOLDER / f"{name}.npz", **net._asdict())
