"""Answering queries: sharing out the cores, choosing the search, and ranking its results."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from typing import Any

from graphs.extract import extract
from graphs.packing import pack, unpack
from graphs.regions.detect import find_regions
from index.decoding.jpeg import thumbnail_of
from index.decoding.reading import Source, label_of, read_named
from index.errors import InputError, PictureError
from index.learned.encoder import Encoder, Reader
from index.learned.models import load_encoder, same_model
from index.machine import cores
from index.parallel import Inline, threads
from index.store.embeddings import Model
from index.store.holdings import Holding
from index.vectors.searcher import Searcher
from retrieval.options import NO_READER, Options
from retrieval.query import Query, QuerySource, prepare
from retrieval.results import Hit, Results
from retrieval.search import words
from retrieval.search.both import as_photo, reframed, with_photo_hits, without_artwork
from retrieval.search.detail import detail_notes, with_tiles
from retrieval.search.hits import make_hit, rank
from retrieval.search.meaning import Meaning
from retrieval.search.scene import SceneSearch
from retrieval.search.scored import PATIENT, Scored, Search, Watcher
from retrieval.search.watching import Onlooker, Relay

QUERIES_A_CORE = 16  # in a batch: more keep the cores busier, and delay its first results
MOST_DAMAGE_NOTES = 3
UNEMBEDDED = "Words cannot find the pictures that have no embedding yet: `index` makes them."
NOTHING_IN_SCOPE = "No indexed picture passes the filters."
NOTHING_INDEXED = "There are no indexed pictures to search. `--in FOLDER` indexes one first."


def search_all(
    queries: Iterable[QuerySource],
    options: Options,
    searcher: Searcher,
    notes: list[str],
    onlooker: Onlooker | None = None,
) -> Iterator[Results | PictureError]:
    """A few queries each spread over the cores; many take a core each, which wastes less."""

    def attempt(pool: Executor, source: QuerySource) -> Results | PictureError:
        try:
            results = _search(
                prepare(searcher.keyed(source) or source, options), searcher, pool, onlooker
            )
            results.notes += notes
            return results
        except PictureError as error:
            return error

    rest = iter(queries)
    while batch := list(islice(rest, QUERIES_A_CORE * cores())):
        for some in [batch] if len(batch) >= 2 * cores() else [[source] for source in batch]:
            with threads() as pool:  # left before the caller goes on, since it holds BLAS back
                work = partial(attempt, Inline())
                found = list(pool.map(work, some)) if some[1:] else [attempt(pool, some[0])]
            yield from found


def match(query: QuerySource, picture: Source, **options: Any) -> Hit:
    """Look for `query` in `picture`. The hit is what a search would verify, before any feedback."""
    prepared, read = prepare(query, Options(**options)), read_named(picture)
    graph, small = unpack(pack(extract(read.rgb))), cache(lambda _: thumbnail_of(read.rgb))
    scored = search_for(prepared, Inline(), small).compare(0, graph)
    if prepared.as_photo and prepared.unclear and not scored.verified:
        other = search_for(prepared.as_photo, Inline(), small).compare(0, graph)
        scored = reframed(other, prepared.as_photo, prepared) if other.verified else scored
    name = os.path.abspath(picture) if isinstance(picture, str | os.PathLike) else label_of(picture)
    held = Holding(0, os.fsencode(name), None, *read.size, b"", "added").with_capture(read.capture)
    return make_hit(prepared, scored, held, read.rgb, 1)


def search_for(
    query: Query,
    pool: Executor,
    thumbnail: Callable[[int], bytes | None],
    watcher: Watcher = PATIENT,
) -> Search:
    """Each is imported when it is needed, since most processes run only one."""
    options = query.options
    if options.method == "regions":
        from retrieval.search.published import RegionSearch

        return RegionSearch(
            query.stored.regions if query.stored else find_regions(query.picture.rgb), options
        )
    if query.outline is None:
        rgb = None if query.stored else query.picture.rgb
        return SceneSearch(query.photo(pool), options, thumbnail, rgb, query.file)
    from retrieval.search.shape import ShapeSearch

    shape = query.shape()
    if options.method == "contours":
        from retrieval.search.published import ContourSearch

        return ContourSearch(shape, options)
    return ShapeSearch(shape, options, watcher)


def _search(query: Query, searcher: Searcher, pool: Executor, onlooker: Onlooker | None) -> Results:
    if not searcher.count:
        narrowed = searcher.indexed and searcher.is_narrowed
        return rank(query, searcher, [], [NOTHING_IN_SCOPE if narrowed else NOTHING_INDEXED])
    if query.options.words is None:
        watcher = Relay(onlooker, query, searcher) if onlooker else PATIENT
        scored, notes = _by_picture(query, searcher, pool, watcher)
    else:
        scored, notes = _with_words(query, query.options.words, searcher, pool)
    scored = [one for one in scored if one.picture not in searcher.damage]
    notes += list(searcher.damage.values())[:MOST_DAMAGE_NOTES]
    return rank(query, searcher, scored, query.notes() + notes)


def _by_picture(
    query: Query, searcher: Searcher, pool: Executor, watcher: Watcher = PATIENT
) -> tuple[list[Scored], list[str]]:
    meaning, notes, best = None, [], query.options.method == "best"
    try:
        if best and query.stored is None and (encoder := _encoder(searcher.models)):
            meaning = Meaning.of(encoder, query, searcher, pool)
    except InputError as error:
        notes.append(f"Searching by contours alone, without the learned model. {error}")
    search, probe = (
        search_for(query, pool, searcher.thumbnail, watcher),
        meaning.probe if meaning else None,
    )
    scored, tiles = search.run(searcher, pool, probe), searcher.tiles()
    if best and tiles.count:
        close = search.for_tiles(tiles).run(tiles, pool, None)
        scored = with_tiles(scored, close, tiles)
    # A photo that is too bare to match is too bare to mean anything.
    if meaning and (query.outline or not search.notes()):
        scored = meaning.rerank(search, scored, pool)
    if best and query.as_photo:
        found = as_photo(query, query.as_photo, searcher, pool, probe)
        if tiles.count:
            found = with_tiles(found, as_photo(query, query.as_photo, tiles, pool, None), tiles)
        scored = without_artwork(scored, searcher) if query.unclear else scored
        scored = with_photo_hits(query, query.as_photo, scored, found, probe is not None)
    return scored, notes + (search.notes() or best * detail_notes(scored, searcher, tiles))


def _with_words(
    query: Query, text: str, searcher: Searcher, pool: Executor
) -> tuple[list[Scored], list[str]]:
    encoder = _encoder(searcher.models) if all(searcher.models) else None
    if not isinstance(encoder, Reader):
        raise InputError(NO_READER)
    embedding, count = encoder.embed_words(text.strip()), query.options.top + 1
    notes = [UNEMBEDDED] * (searcher.embedded < searcher.indexed)
    if query.mode == "words":
        return words.by_words(searcher, pool, embedding, count), notes
    if query.mode == "shape":
        search = search_for(query, pool, searcher.thumbnail)
        return words.with_drawing(searcher, pool, embedding, count, search), notes + search.notes()
    wider = replace(query.options, top=max(query.options.top, words.PLACED))
    scored, others = _by_picture(replace(query, options=wider), searcher, pool)
    return words.with_photo(searcher, embedding, scored), notes + others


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
