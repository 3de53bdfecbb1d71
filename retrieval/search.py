"""One query against a corpus: choosing the search, and ranking what it returns."""

from concurrent.futures import Executor

from graphs.arrays import Floats
from graphs.regions import find_regions
from graphs.shape_match import ShapeQuery
from index.corpus import Corpus
from index.errors import InputError
from index.model import load_model
from retrieval.paper_search import search_contours, search_regions
from retrieval.query import Query
from retrieval.ranking import Scored, rank
from retrieval.results import Results
from retrieval.scene_search import SceneSearch
from retrieval.shape_search import ShapeSearch


def search(query: Query, corpus: Corpus, pool: Executor, model: str | None) -> Results:
    notes: list[str] = []
    if not corpus.count:
        return Results([], query, notes)
    embedding = None
    if model and query.options.method == "best":
        try:
            embedding = pool.submit(load_model(model, download=False).embed, query.picture.rgb)
        except InputError as error:
            notes.append(f"Searching by contours alone, without this collection's model. {error}")
    if query.outline is None and query.options.method == "best":
        query.photo  # noqa: B018 - prepared while the model runs
    scored = _score(query, corpus, pool, embedding.result() if embedding else None)
    return Results(rank(query, corpus, scored), query, notes)


def _score(query: Query, corpus: Corpus, pool: Executor, embedding: Floats | None) -> list[Scored]:
    options = query.options
    if options.method == "regions":
        return search_regions(
            find_regions(query.picture.rgb), corpus, pool, options.top, options.thorough
        )
    if query.outline is None:
        return SceneSearch(query.photo, corpus, pool, embedding).run(options.top, options.thorough)
    shapes = ShapeSearch(
        ShapeQuery(query.outline, options.mirror, options.any_rotation), corpus, pool, embedding
    )
    if options.method == "contours":
        return search_contours(
            query.outline, options.ks, shapes.vote(), corpus, pool, options.top, options.thorough
        )
    return shapes.run(options.top, options.thorough)
