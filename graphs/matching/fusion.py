"""One ranking from what the graph and a learned model say, each as far as it is decisive.

The model is next to useless on an outline of a whole scene and at night, and the graph on a rough
doodle. In each case that side has no picture that stands out, and so it counts for little.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphs.arrays import Floats, Longs, Mask, best_first
from graphs.diffusion import diffuse, example_weights, spread_of

DIFFUSED_BY_MODEL, DIFFUSED_BY_GRAPH = 120, 80  # each side's best pictures support each other
EXAMPLES = 24  # best pictures, to which the rest are compared
LEAD_RANK = 3
SURE_EVIDENCE = 8.0  # a verified picture with this much counts as one witness of the model's worth
AGREEING = 1.5  # deviations from which the model agrees about such a picture
USUAL_PEAK = 4.0  # deviations by which the model's best picture stands out


class Weights(NamedTuple):
    """The unit is one deviation of the model's cosine. `fitting/fusion.py` fits them."""

    graph: float = 0.3  # for a unit of its evidence,
    floor: float = -3.0  # ... of which less than this counts as this, as does none
    lead: float = 0.5  # ... and for a unit of its lead over the picture at LEAD_RANK
    verified: float = 0.3
    peak: float = 0.0  # the model's deviations are scaled by this power of the largest
    trust: float = 1.0  # ... and by this power of how far it agrees with what the graph verified
    expansion: float = 0.5  # for one deviation of likeness to the examples,
    spread: float = 4.0  # ... as `example_weights` takes it
    diffusion: float = 1.0  # for one deviation of the neighbours' support


@dataclass(frozen=True)
class Standings:
    """Of one query's candidates, each (n,)."""

    evidence: Floats  # the graph's, against its runners-up; minus infinity if it has not looked
    verified: Mask
    cosines: Floats  # with the query's embedding
    embeddings: Floats  # (n, dimensions): unit vectors about the collection's mean
    typical: Mask  # those that were drawn evenly from the collection

    def deviations(self, values: Floats) -> Floats:
        usual = values[self.typical]
        return (values - usual.mean()) / max(float(usual.std()), 0.02)

    @cached_property
    def graph(self) -> tuple[Longs, Floats]:
        """The pictures that support each other, and their spread. No weight changes them."""
        best = np.union1d(
            best_first(self.cosines, DIFFUSED_BY_MODEL),
            best_first(self.evidence, DIFFUSED_BY_GRAPH),
        )
        return best, spread_of(self.embeddings[best] @ self.embeddings[best].T)


def fuse(standings: Standings, weights: Weights, alone: bool = False) -> dict[str, Floats]:
    """Each picture's evidence, by name. With `alone`, the other pictures have no say in it."""
    model, evidence = standings.deviations(standings.cosines), standings.evidence
    sure = np.maximum(evidence[standings.verified], 0) / SURE_EVIDENCE
    agreeing = (model[standings.verified] / AGREEING).clip(0, 1)
    trust = float((sure**2 @ agreeing + 1) / (sure @ sure + 1)) ** weights.trust
    runner_up = max(evidence[best_first(evidence, LEAD_RANK)[-1]], weights.floor)
    graph = (
        weights.graph * np.maximum(evidence - weights.floor, 0)
        + weights.lead * np.maximum(evidence - runner_up, 0)
        + weights.verified * standings.verified
    )
    terms = {
        "model": trust * model * (max(float(model.max()), 1) / USUAL_PEAK) ** weights.peak,
        "graph": graph.astype(np.float32),
    }
    if not alone:
        totals = terms["model"] + terms["graph"]
        terms["examples"] = trust * weights.expansion * _like_the_best(standings, totals, weights)
        terms["neighbours"] = _support(
            standings, totals + terms["examples"], trust * weights.diffusion
        )
    return terms


def _like_the_best(standings: Standings, totals: Floats, weights: Weights) -> Floats:
    """In deviations. No example vouches for itself, and the best keeps its place."""
    best, vectors = best_first(totals, EXAMPLES), standings.embeddings
    shares = example_weights(totals[best], weights.spread)
    alike = vectors @ (shares @ vectors[best])
    alike[best] -= shares
    alike[best[0]] = alike.max()
    return standings.deviations(alike)


def _support(standings: Standings, totals: Floats, strength: float) -> Floats:
    near, spread = standings.graph
    gains = diffuse(totals[near], spread, strength, sure=[int(totals[near].argmax())])
    support = np.full_like(totals, min(gains.min(), 0))
    support[near] = gains
    return support
