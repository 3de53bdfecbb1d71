"""Queries against a corpus: sharing out the cores, choosing the search, and ranking its results."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future
from functools import partial
from itertools import chain, islice

from graphs.arrays import Floats
from graphs.regions import find_regions
from index.corpus import Corpus
from index.errors import InputError, PictureError
from index.model import load_model
from index.parallel import Inline, cores, in_order, threads
from retrieval.options import Options
from retrieval.query import Query, QuerySource, prepare
from retrieval.ranking import Scored, rank, rescored
from retrieval.results import Results

COPY_CANDIDATES = 8  # pictures that are checked for being a copy of a drawing


def search_all(
    queries: Iterable[QuerySource], options: Options, corpus: Corpus, models: list[str | None]
) -> Iterator[Results | PictureError]:
    """A few queries each spread over the cores; many take a core each, which wastes less."""

    def attempt(pool: Executor, source: QuerySource) -> Results | PictureError:
        try:
            return search(prepare(source, options), corpus, pool, models)
        except PictureError as error:
            return error

    rest = iter(queries)
    first = list(islice(rest, 2 * cores()))
    with threads() as pool:
        if len(first) < 2 * cores():
            yield from (attempt(pool, source) for source in first)
        else:
            yield from in_order(pool, partial(attempt, Inline()), chain(first, rest), 2 * cores())


def search(query: Query, corpus: Corpus, pool: Executor, models: list[str | None]) -> Results:
    """`models` has each collection's. Scores with and without one cannot share a ranking."""
    notes: list[str] = []
    if not corpus.count:
        return Results(
            [], query, ["There are no indexed pictures to search. `--in FOLDER` indexes one first."]
        )
    embedding = None
    if any(models) and query.options.method == "best" and query.stored is None:
        try:
            if not all(models):
                raise InputError("Not every collection has it.")
            embedding = pool.submit(
                load_model(str(models[0]), download=False).embed, query.picture.rgb
            )
        except InputError as error:
            notes.append(f"Searching by contours alone, without the learned model. {error}")
    return Results(rank(query, corpus, _score(query, corpus, pool, embedding)), query, notes)


def _score(
    query: Query, corpus: Corpus, pool: Executor, embedding: Future[Floats] | None
) -> list[Scored]:
    """Each search is imported when it is needed, since most processes run only one."""
    options = query.options
    if options.method == "regions":
        from retrieval.paper_search import search_regions

        regions = query.stored.regions if query.stored else find_regions(query.picture.rgb)
        return search_regions(regions, corpus, pool, options.top, options.thorough)
    if query.outline is None:
        from retrieval.scene_search import SceneSearch

        photo = query.photo(pool)
        return SceneSearch(photo, corpus, pool, embedding.result() if embedding else None).run(
            options.top, options.thorough
        )
    from graphs.shape_match import ShapeQuery
    from retrieval.shape_search import ShapeSearch

    shape = ShapeQuery(query.outline, options.mirror, options.any_rotation)
    shapes = ShapeSearch(shape, corpus, pool, embedding.result() if embedding else None)
    if options.method == "contours":
        from retrieval.paper_search import search_contours

        return search_contours(
            query.outline, options.ks, shapes.vote(), corpus, pool, options.top, options.thorough
        )
    scored = shapes.run(options.top, options.thorough)
    return _copies_first(query, corpus, pool, scored) if query.sheet else scored


def _copies_first(
    query: Query, corpus: Corpus, pool: Executor, scored: list[Scored]
) -> list[Scored]:
    """A drawing's own copies outrank whatever only has its outline, however detailed it is."""
    from retrieval.scene_search import find_copies

    copies = find_copies(query.photo(pool), corpus, pool, COPY_CANDIDATES)
    best, by_picture = (
        max((entry.score for entry in scored), default=0),
        {entry.picture: entry for entry in scored},
    )
    for copy in copies:
        score, outlined = best + (1 - best) * copy.score, by_picture.get(copy.picture)
        by_picture[copy.picture] = rescored(
            outlined if outlined and outlined.verified else copy, score
        )
    return list(by_picture.values())
