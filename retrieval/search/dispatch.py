"""Answering queries: sharing out the cores, choosing the search, and ranking its results."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from functools import partial
from itertools import chain, islice
from typing import Any

from graphs.extract import extract
from graphs.packing import pack, unpack
from graphs.regions.detect import find_regions
from index.decoding.pixels import Source, label_of, read_named
from index.errors import InputError, PictureError
from index.learned.encoder import Encoder
from index.learned.models import load_encoder, same_model
from index.parallel import Inline, cores, in_order, threads
from index.store.embeddings import Model
from index.store.holdings import Holding
from index.vectors.searcher import Searcher
from retrieval.options import Options
from retrieval.query import Query, QuerySource, prepare
from retrieval.results import Hit, Results
from retrieval.search.hits import make_hit, rank
from retrieval.search.scene import SceneSearch
from retrieval.search.scored import Scored, Search, rescored

COPY_CANDIDATES = 8  # pictures that are checked for being a copy of a drawing
NOTHING_INDEXED = "There are no indexed pictures to search. `--in FOLDER` indexes one first."


def search_all(
    queries: Iterable[QuerySource], options: Options, searcher: Searcher
) -> Iterator[Results | PictureError]:
    """A few queries each spread over the cores; many take a core each, which wastes less."""

    def attempt(pool: Executor, source: QuerySource) -> Results | PictureError:
        try:
            return _search(prepare(source, options), searcher, pool)
        except PictureError as error:
            return error

    rest = iter(queries)
    first = list(islice(rest, 2 * cores()))
    with threads() as pool:
        if len(first) < 2 * cores():
            yield from (attempt(pool, source) for source in first)
        else:
            yield from in_order(pool, partial(attempt, Inline()), chain(first, rest), 2 * cores())


def match(query: QuerySource, picture: Source, **options: Any) -> Hit:
    """Look for `query` in `picture`. The hit is what a search would verify, before any feedback."""
    prepared, read = prepare(query, Options(**options)), read_named(picture)
    scored = search_for(prepared, Inline()).compare(0, unpack(pack(extract(read.rgb))))
    name = os.path.abspath(picture) if isinstance(picture, str | os.PathLike) else label_of(picture)
    held = Holding(0, os.fsencode(name), None, *read.size, b"", "added")
    return make_hit(prepared, scored, held, read.rgb, 1)


def search_for(query: Query, pool: Executor) -> Search:
    """Each is imported when it is needed, since most processes run only one."""
    options = query.options
    if options.method == "regions":
        from retrieval.search.published import RegionSearch

        return RegionSearch(
            query.stored.regions if query.stored else find_regions(query.picture.rgb), options
        )
    if query.outline is None:
        return SceneSearch(query.photo(pool), options)
    from graphs.matching.shape.match import ShapeQuery
    from retrieval.search.shape import ShapeSearch

    shape = ShapeQuery(query.outline, options.mirror, options.any_rotation)
    if options.method == "contours":
        from retrieval.search.published import ContourSearch

        return ContourSearch(shape, options)
    return ShapeSearch(shape, options)


def _search(query: Query, searcher: Searcher, pool: Executor) -> Results:
    if not searcher.count:
        return rank(query, searcher, [], [NOTHING_INDEXED])
    embedding, notes, best = None, [], query.options.method == "best"
    try:
        if best and query.stored is None and (encoder := _encoder(searcher.models)):
            embedding = pool.submit(encoder.embed, query.picture.rgb)
    except InputError as error:
        notes.append(f"Searching by contours alone, without the learned model. {error}")
    scored = search_for(query, pool).run(searcher, pool, embedding.result() if embedding else None)
    if best and query.drawn and query.outline:
        scored = _copies_first(query, searcher, pool, scored)
    return rank(query, searcher, scored, notes)


def _encoder(models: list[Model | None]) -> Encoder | None:
    """Scores from different models, or with and without one, cannot share a ranking."""
    known = [model for model in models if model]
    if not known:
        return None
    if len(known) < len(models):
        raise InputError("Not every collection has it.")
    for model in known[1:]:
        if not same_model(known[0], model):
            raise InputError(
                f"The collections have different ones: {known[0].source} and {model.source}."
            )
    return load_encoder(known[0], download=False)


def _copies_first(
    query: Query, searcher: Searcher, pool: Executor, scored: list[Scored]
) -> list[Scored]:
    """A drawing's own copies outrank whatever only has its outline, however detailed it is."""
    best = max((entry.score for entry in scored), default=0)
    by_picture = {entry.picture: entry for entry in scored}
    for copy in SceneSearch(query.photo(pool), query.options).copies(
        searcher, pool, COPY_CANDIDATES
    ):
        score, outlined = best + (1 - best) * copy.score, by_picture.get(copy.picture)
        by_picture[copy.picture] = rescored(
            outlined if outlined and outlined.verified else copy, score
        )
    return list(by_picture.values())
