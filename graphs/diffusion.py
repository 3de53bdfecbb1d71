"""Re-ranking by diffusion: among a search's results, those that are like the best ones move up.

Labels spread over a symmetrically normalised graph (Zhou et al. 2004, "Ranking on data manifolds").
"""

import numpy as np

from graphs.arrays import Floats

EXEMPLARS = 10  # results with evidence like the one at this rank, or more, are taken to be right
ROUNDS = 3
NEIGHBOURS = 12  # as `mutual_links` takes it
REACH = 0.9  # of its support that a result hands on to its own neighbours
FAR_REACH = 0.97  # ... where the seeds are verified
LONELY = 0.1  # of the usual strength of a result's links: one with less is hardly supported
CEILING = 2.0  # deviations: a rare thing must not be buried by false finds that look alike


def example_weights(evidence: Floats, spread: float) -> Floats:
    """For the best results, in falling order: 1 down to the third, and less by `spread` past it."""
    return np.exp(np.minimum(evidence - evidence[:3][-1], 0) / spread)


def spread_of(alike: Floats) -> Floats:
    """(n, n): how much of each result's label reaches each other one.

    `alike` is any symmetric (n, n) likeness, in which 0 is unrelated and 1 is the same.
    """
    spread = np.linalg.inv(_laplacian(mutual_links(alike, alike.clip(0), NEIGHBOURS), REACH))
    np.fill_diagonal(spread, 0)
    return spread


def diffuse(
    evidence: Floats, spread: Floats, strength: float, sure: list[int], exemplars: int = EXEMPLARS
) -> Floats:
    """(n,): what the *other* results add to each one's evidence: `strength` for one deviation.

    The query itself bears out those that are `sure`. They gain in full, since one may be alone of
    its kind.
    """
    gains = np.zeros_like(evidence)
    for _ in range(ROUNDS):
        revised = evidence + gains
        labels = np.tanh(revised - np.sort(revised)[-exemplars:][0])
        support = spread @ (labels - labels.mean())
        gains = strength * np.minimum(support / (support.std() + 1e-9), CEILING)
    gains[sure] = strength * CEILING
    return gains


def reached_from(seeds: Floats, links: Floats) -> Floats:
    """(n,): how much of the seeds' weights reaches each result over these links, from 0 to 1."""
    reached = np.linalg.solve(_laplacian(links, FAR_REACH), seeds)
    reached = reached * _scales(links)  # or else a crowd of copies would draw in the most
    return (reached / (reached.max() + 1e-9)).clip(0, 1)


def mutual_links(alike: Floats, strengths: Floats, neighbours: int) -> Floats:
    """(n, n): the strengths, kept as far as two results are among each other's likest.

    `neighbours` is the rank at which a link is a third as strong.
    """
    order = alike.copy()
    np.fill_diagonal(order, -np.inf)
    ranks = np.empty_like(alike)
    np.put_along_axis(ranks, np.argsort(-order), np.arange(len(alike), dtype=np.float32), axis=1)
    links = strengths * np.exp((ranks + ranks.T) / (-2 * neighbours), dtype=np.float32)
    np.fill_diagonal(links, 0)
    return links


def _laplacian(links: Floats, reach: float) -> Floats:
    """(n, n): its inverse says how much of each result's label reaches each other one."""
    scales = _scales(links)
    return np.asarray(np.eye(len(links)) - reach * links * scales * scales[:, None], np.float32)


def _scales(links: Floats) -> Floats:
    """(n,): one over the root of each result's degree."""
    degrees = links.sum(axis=1)
    return np.asarray((degrees + LONELY * degrees.mean() + 1e-6) ** -0.5, np.float32)


def centred(products: Floats) -> Floats:
    """From the products of some vectors to their cosines about their mean."""
    products = products - products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    powers = products.diagonal()
    scale = (powers > 1e-5) / np.sqrt(np.maximum(powers, 1e-5))  # all may be one picture
    return np.asarray(products * scale * scale[:, None], np.float32)
