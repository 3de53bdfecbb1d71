"""Matching one picture against another, with no collection."""

import os
from typing import Unpack

from graphs.extract import extract
from graphs.packing import pack, unpack
from graphs.regions import find_regions
from graphs.shape_match import ShapeQuery
from index.parallel import Inline
from index.pixels import Source, label_of, read_named
from index.store import Holding
from retrieval import scene_search, shape_search
from retrieval.options import Options, SearchOptions
from retrieval.paper_search import compare_contours, compare_regions, model_network
from retrieval.query import QuerySource, prepare
from retrieval.ranking import make_hit
from retrieval.results import Hit, Origin


def match(query: QuerySource, picture: Source, **options: Unpack[SearchOptions]) -> Hit:
    """Look for `query` in `picture`. The hit is what a search would verify, before any feedback."""
    prepared = prepare(query, chosen := Options(**options))
    read = read_named(picture)
    graph, sources = unpack(pack(extract(read.rgb))), {"scan"}
    if chosen.method == "regions":
        scored = compare_regions(find_regions(prepared.picture.rgb), graph, 0, sources)
    elif prepared.outline is None:
        scored = scene_search.finished(
            scene_search.compare(prepared.photo(Inline()), graph, True, True, 0, sources)
        )
    elif chosen.method == "contours":
        scored = compare_contours(
            prepared.outline,
            model_network(prepared.outline, chosen.ks),
            chosen.ks,
            graph,
            0,
            sources,
        )
    else:
        shape = ShapeQuery(prepared.outline, chosen.mirror, chosen.any_rotation)
        scored = shape_search.scored(shape, shape_search.search_one(shape, graph, 0, sources))
    name = os.path.abspath(picture) if isinstance(picture, str | os.PathLike) else label_of(picture)
    held = Holding(0, os.fsencode(name), None, *read.size, b"", "added")
    return make_hit(scored, Origin(prepared, held, pixels=read.rgb), 1, False)
