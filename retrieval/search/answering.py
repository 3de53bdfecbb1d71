"""Answering queries: sharing out the cores, running each search, and making its results."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, Protocol

import numpy as np

from graphs.extract import extract
from index.decoding.reading import Source, label_of, read_named
from index.errors import PictureError
from index.machine import cores
from index.parallel import Inline, threads
from index.store.holdings import Holding
from index.vectors.searcher import Searcher
from index.vectors.single import SinglePicture
from retrieval.frames import frames_of
from retrieval.options import Options
from retrieval.parts import Part, part_of
from retrieval.query import Query, QuerySource, prepare
from retrieval.readings import outward
from retrieval.results import Hit, Results
from retrieval.search.context import DEFAULTS, Context, Settings
from retrieval.search.evidence import NOTHING, Evidence, Ranking
from retrieval.search.hits import best_files, make_hit, rank
from retrieval.search.pipeline import search
from retrieval.search.tiles import detail_notes

QUERIES_A_CORE = 16  # in a batch: more keep the cores busier, and delay its first results
MOST_DAMAGE_NOTES = 3
WIDENING, MOST_FRAMES = 4, 4000  # by which more are ranked where frames crowd the hits, and up to
NOTHING_IN_SCOPE = "No indexed picture passes the filters."
NOTHING_INDEXED = "There are no indexed pictures to search. `--in FOLDER` indexes one first."


class Watcher(Protocol):
    """Whoever waits for a long search."""

    eager: bool  # it wants the hits so far

    def check(self) -> None:
        """Raises once the search is no longer wanted. Any thread may call it."""

    def show(self, results: Results) -> None:
        """Takes the hits so far, none of which is verified."""


def search_all(
    queries: Iterable[QuerySource],
    options: Options,
    searcher: Searcher,
    watcher: Watcher | None = None,
    settings: Settings = DEFAULTS,
) -> Iterator[Results | PictureError]:
    """A few queries each spread over the cores; many take a core each, which wastes less."""

    def attempt(pool: Executor, source: QuerySource) -> Results | PictureError:
        try:
            query = prepare(source, options, searcher.named)
            context = Context(searcher, pool, options, settings, _judged(query, searcher))
            return answer(query, _watched(context, query, watcher) if watcher else context)
        except PictureError as error:
            return error

    rest = iter(queries)
    while batch := list(islice(rest, QUERIES_A_CORE * cores())):
        for some in [batch] if len(batch) >= 2 * cores() else [[source] for source in batch]:
            with threads() as pool:  # left before the caller goes on, since it holds BLAS back
                work = partial(attempt, Inline())
                found = list(pool.map(work, some)) if some[1:] else [attempt(pool, some[0])]
            yield from found


def answer(query: Query, context: Context) -> Results:
    searcher = context.searcher
    if not searcher.count:
        narrowed = searcher.indexed and searcher.is_narrowed
        return rank(query, searcher, {}, [NOTHING_IN_SCOPE if narrowed else NOTHING_INDEXED])
    ranking, notes = _past_frames(query, context)
    if not notes and query.example and query.options.method == "best":
        notes = detail_notes(ranking, searcher)
    sound = {one: entry for one, entry in ranking.items() if one not in searcher.damage}
    notes += list(searcher.damage.values())[:MOST_DAMAGE_NOTES]
    return rank(query, searcher, sound, query.notes() + notes)


def _past_frames(query: Query, context: Context) -> tuple[Ranking, list[str]]:
    """A video's frames make one hit, so where they crowd out others, more pictures are ranked."""
    while True:
        ranking, notes = search(query.readings, context)
        top = context.options.top
        if not context.searcher.has_videos or top >= min(MOST_FRAMES, context.searcher.count):
            return ranking, notes
        files = best_files(query, context.searcher, ranking)
        is_full = sum(entry.verified for entry in ranking.values()) >= top
        is_short = len(files) < query.options.top and not query.options.confident
        if not ((is_full or is_short) and any(stored.held.span for _, stored in files)):
            return ranking, notes
        wider = replace(context.options, top=min(WIDENING * top, MOST_FRAMES))
        context = replace(context, options=wider, show=None)


def _judged(query: Query, searcher: Searcher) -> dict[int, bool]:
    return {
        picture: not example.against
        for example in query.examples
        for picture in searcher.held_at(example.file, example.picture.page)
    }


def _watched(context: Context, query: Query, watcher: Watcher) -> Context:
    context = replace(context, check=watcher.check)
    if not watcher.eager or query.options.confident:
        return context
    return replace(
        context, show=lambda so_far: watcher.show(rank(query, context.searcher, so_far, []))
    )


def match(query: QuerySource, picture: Source | Part, **options: Any) -> Hit:
    """Look for `query` in `picture`, as a search would in a collection of that one picture."""
    part = part_of(picture)
    prepared = prepare(query, Options(**options))
    read, picture = read_named(part.whole, page=part.page, box=part.box), part.whole
    if read.capture.duration and not part.box and isinstance(picture, str | os.PathLike | bytes):
        frames = (Part(picture, page=one.page) for one in frames_of(picture, read.capture.duration))
        hits = (match(query, frame, **options) for frame in frames)
        return max(hits, key=lambda hit: (hit.confident, hit.score))
    single = SinglePicture(extract(read.rgb), read.rgb)
    context = Context(single, Inline(), replace(prepared.options, thorough=True))
    examples = [reading for reading in prepared.readings if not reading.is_condition]
    ranking, _ = search(examples, context)
    entry = ranking.get(0) or Evidence(prepared.readings[0], 0, NOTHING)
    name = os.path.abspath(picture) if isinstance(picture, str | os.PathLike) else label_of(picture)
    held = Holding(0, os.fsencode(name), read.page, *read.size, b"", "added").with_capture(
        read.capture
    )
    if part.box is not None:
        whole = read_named(picture, page=part.page)
        onto_whole = np.linalg.inv(outward(whole)) @ outward(read)
        finds = [find.moved(onto_whole) for find in entry.finds()]
        entry, read = replace(entry, finds=lambda: finds), whole
    return make_hit(prepared, replace(entry, sources={"scan"}), held, read.rgb, 1)
