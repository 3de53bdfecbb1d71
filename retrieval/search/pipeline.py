"""Every search: indexes propose candidates, relaxation matches them, and the evidence is ranked."""

from dataclasses import replace
from importlib import import_module
from typing import Any

from index.compiling import compile_for
from retrieval import readings
from retrieval.readings import Reading
from retrieval.search.context import CHOSEN, Context
from retrieval.search.evidence import Gathered, Ranking, best_of, combine
from retrieval.search.footage import gather_frames
from retrieval.search.matcher import Matcher, Method
from retrieval.search.model import model_for
from retrieval.search.tiles import with_tiles

# Each is imported when it is needed, since most processes run only one.
METHODS: dict[type[Reading], str] = {
    readings.Photo: "photo:PHOTO",
    readings.Copy: "photo:COPY",
    readings.Drawing: "drawing:DRAWING",
    readings.Words: "words:WORDS",
    readings.PaperRegions: "published:REGIONS",
    readings.PaperContours: "published:CONTOURS",
}


def search(query: list[Reading], context: Context) -> tuple[Ranking, list[str]]:
    """The evidence about each picture, and what the user should know. Conditions come first."""
    gathered = []
    for reading in query:
        gathered.append(found := gather(reading, context))
        if reading.is_condition and not (reading.against or context.options.thorough):
            chosen = best_of(found.ranking, max(context.wanted, CHOSEN))
            context = replace(context, chosen=[entry.picture for entry in chosen], show=None)
    return combine(gathered), [note for found in gathered for note in found.notes]


def gather(reading: Reading, context: Context) -> Gathered:
    """One reading's evidence: from whole pictures, from their tiles, and from a learned model."""
    if isinstance(reading, readings.Footage):
        return gather_frames(reading, context, gather)
    method, context = method_of(reading), context.for_reading(reading)
    if method.work:
        compile_for(method.work)
    model, notes = model_for(reading, context)
    matcher = method.matcher(reading, replace(context, probe=model.probe if model else None))
    ranking = explore(method, matcher)
    if method.in_tiles and (tiles := context.searcher.tiles()).count:
        close = matcher.in_context(replace(context, searcher=tiles, show=None))
        ranking = with_tiles(ranking, explore(method, close), tiles)
    if model and not matcher.is_bare:
        ranking = model.fused(ranking, matcher.locate, matcher.is_part)
    return Gathered(reading, ranking, matcher.judge, notes + matcher.notes())


def explore(method: Method, matcher: Matcher[Any, Any, Any]) -> Ranking:
    """Each tier proposes candidates for some views of the reading, until the search is settled."""
    tiers = (tier for tier in method.tiers if matcher.context.uses(tier.__name__))
    for batch in (batch for tier in tiers for batch in tier(matcher)):
        matcher.match(batch)
        if not batch.is_trial and matcher.is_settled():
            break
    return matcher.verified()


def method_of(reading: Reading) -> Method:
    module, name = METHODS[type(reading)].split(":")
    return getattr(import_module(f"{__package__}.{module}"), name)
