"""The candidate sources that a drawing asks."""

import numpy as np

from graphs.matching.shape.match import ShapeQuery
from graphs.matching.voting import outline_probes
from retrieval.search.candidates import Candidates
from retrieval.search.context import Context
from retrieval.search.expansion import RANKED
from retrieval.search.sources import ByLayout, ByStructures

# For 2,000, 10,000 and 100,000 pictures: more neighbours raise recall, and longer lists hold more.
SIZES = (3.3, 4, 5)  # as powers of 10
VOTES_PER_PROBE = (400, 1800, 4000)
LISTS = (4, 3, 2)
SMALLEST_VOTE = 35  # working pixels along the outline's long side


def votes(
    query: ShapeQuery, context: Context, effort: int | None = None, depth: int = 1
) -> Candidates:
    """Pictures in the order of the structure index's votes, each with its pose.

    `effort` is a number of pictures, to vote as among so many. `depth` multiplies what is read.
    """
    outline, count = query.outline, context.searcher.count
    probes = outline_probes(outline, query.mirror, query.any_rotation)
    neighbours = depth * round(np.interp(np.log10(effort or count), SIZES, VOTES_PER_PROBE))
    lists = depth * round(np.interp(np.log10(count), SIZES, LISTS))
    smallest = SMALLEST_VOTE / float(outline.extent.max())
    return context.ask(ByStructures(lambda _: probes, neighbours, lists, smallest))[0]


def layouts(query: ShapeQuery, context: Context) -> list[Candidates]:
    """Pictures by the likeness of their frames to the drawing, and of their subjects."""
    kinds = enumerate(query.wholes.layouts)
    return context.ask(*(ByLayout(kind, probes, RANKED) for kind, probes in kinds))
