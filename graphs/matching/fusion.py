"""One ranking from what the graph and a learned model say, each as far as it is decisive.

The model is next to useless on an outline of a whole scene and at night, and the graph on a rough
doodle. In each case that side has no picture that stands out, and so it counts for little.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphs.arrays import Floats, Mask, best_first
from graphs.diffusion import diffuse

DIFFUSED = 200  # best pictures, which support each other
SURE_EVIDENCE = 8.0  # a verified picture with this much counts as one witness of the model's worth
AGREEING = 1.5  # deviations from which the model agrees about such a picture
USUAL_PEAK = 4.0  # deviations by which the model's best picture stands out


class Weights(NamedTuple):
    """The unit is one deviation of the model's cosine. `fitting/fusion.py` fits them."""

    graph: float = 0.3  # for a unit of its evidence,
    floor: float = -3.0  # ... of which less than this counts as this, as does none
    knee: float = 3.0  # ... and past this it is decisive,
    decisive: float = 0.3  # ... and counts this much more
    verified: float = 0.3
    peak: float = 0.0  # the model's deviations are scaled by this power of the largest
    trust: float = 1.0  # ... and by this power of how far it agrees with what the graph verified
    spread: float = 1.0  # below the third best, at which an example counts a third as much
    expansion: float = 1.0  # for one deviation of likeness to the examples
    lead: float = 0.5  # a lead over the picture at LEAD_RANK counts this much again


@dataclass(frozen=True, slots=True)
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


def fuse(standings: Standings, weights: Weights, diffused: bool = True) -> dict[str, Floats]:
    """Each picture's evidence, by name."""
    model, evidence = standings.deviations(standings.cosines), standings.evidence
    sure = np.maximum(evidence[standings.verified], 0) / SURE_EVIDENCE
    agreeing = (model[standings.verified] / AGREEING).clip(0, 1)
    trust = float((sure**2 @ agreeing + 1) / (sure @ sure + 1)) ** weights.trust
    graph = (
        weights.graph * np.maximum(evidence - weights.floor, 0)
        + weights.decisive * np.maximum(evidence - weights.knee, 0)
        + weights.verified * standings.verified
    )
    terms = {
        "model": trust * model * (max(float(model.max()), 1) / USUAL_PEAK) ** weights.peak,
        "graph": graph.astype(np.float32),
    }
    if diffused and weights.expansion:
        totals = terms["model"] + terms["graph"]
        best = best_first(totals, DIFFUSED)
        alike = standings.embeddings[best] @ standings.embeddings[best].T
        gains = diffuse(totals[best], alike, trust * weights.expansion, sure=[0])
        terms["neighbours"] = np.full_like(totals, min(gains.min(), 0))
        terms["neighbours"][best] = gains
    return terms
