"""Search by words. Whole pictures' embeddings propose, their patches rank, and the graph boxes."""

import math
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched
from typing import NamedTuple

import numpy as np

from graphs.arrays import Floats, unit_rows
from graphs.find import Find
from index.errors import InputError
from index.learned.encoder import Reader
from index.store.pictures import BATCH
from index.vectors.searcher import Searcher
from retrieval.options import NO_READER
from retrieval.readings import Words
from retrieval.search.candidates import everything, shortlist
from retrieval.search.evidence import SURE, Evidence, Ranking
from retrieval.search.matcher import Batch, Matcher, Method
from retrieval.search.model import pointed_at, shared_encoder
from retrieval.search.sources import ByEmbedding

BY_WORDS = frozenset({"words"})
PROPOSED = 400  # pictures whose patches are read: more finds smaller things in a large collection
PATCH_WEIGHT = 1.5  # of their fit to a name, against that of the whole picture
NAMING = (0.72, 0.85)  # cosines with the common thing: a sentence has less, and a name more
LEAST_THING = 0.45  # of the way from the common scene to the common thing, for words to be boxed
# Of a fit, for a sentence and for a name:
EVEN = (0.11, 0.06)  # as likely right as wrong
VERIFIED = (0.14, 0.0755)  # right nine times in ten
STEEPNESS = 400  # evidence for a unit of fit: words must outweigh how well an outline fits
MOST_EVIDENCE = SURE / 2  # either way, so that words order verified matches and never bury one
UNEMBEDDED = "Words have seen {:,} of the {:,} pictures. `contourdb index` does the rest."


@dataclass(frozen=True, eq=False)
class Text:
    contrast: Floats  # its embedding less a common thing's, which some patches fit as well as any
    naming: float  # how far the words are a name and not a sentence, 0 to 1
    is_thing: bool  # they name something in a picture, and not the whole scene


class TextMatch(NamedTuple):
    total: float
    verified: bool = False


def text_of(words: str, searcher: Searcher) -> Text:
    encoder = shared_encoder(searcher.models) if all(searcher.models) else None
    if not isinstance(encoder, Reader):
        raise InputError(NO_READER)
    embedding, (thing, scene) = encoder.embed_words(words), encoder.common()
    naming = float(np.interp(embedding @ unit_rows(thing), NAMING, (0, 1)))
    way = thing - scene
    is_thing = naming > 0 and (embedding - scene) @ way >= LEAST_THING * (way @ way)
    return Text(embedding - thing, naming, bool(is_thing))


class WordsMatcher(Matcher[Words, Text, TextMatch]):
    def prepared(self) -> Text:
        return text_of(self.reading.text, self.context.searcher)

    def compare_all(
        self, views: dict[int, list[Text]]
    ) -> Iterator[tuple[int, dict[Text, TextMatch]]]:
        return ((picture, {self.view: match}) for picture, match in self._matches(views))

    def weigh(self) -> Ranking:
        return {one: self._evidence(one, found[self.view]) for one, found in self.matches.items()}

    def judge(self, pictures: Set[int]) -> Ranking:
        """A picture that has no embedding yet is taken to have nothing in common with the words."""
        matches = dict.fromkeys(pictures, TextMatch(-MOST_EVIDENCE)) | dict(self._matches(pictures))
        return {picture: self._evidence(picture, match) for picture, match in matches.items()}

    def notes(self) -> list[str]:
        seen, every = self.context.searcher.embedded, self.context.searcher.indexed
        return [UNEMBEDDED.format(seen, every)] if seen < every and not self.reading.against else []

    def _matches(self, pictures: Iterable[int]) -> Iterator[tuple[int, TextMatch]]:
        searcher, text = self.context.searcher, self.view
        for some in batched(pictures, BATCH, strict=False):
            self.context.check()
            patches = searcher.patch_fits(some, text.contrast) if text.naming else {}
            for picture, vector in searcher.embeddings(some).items():
                yield picture, _matched(text, vector, patches.get(picture))

    def _evidence(self, picture: int, match: TextMatch) -> Evidence:
        finds = partial(self._finds, picture) if self.view.is_thing else list
        terms = {"words": match.total}
        return Evidence(self.reading, picture, terms, match.verified, finds, BY_WORDS)

    def _finds(self, picture: int) -> list[Find]:
        finds = pointed_at(self.view.contrast, picture, self.context.searcher)
        return [replace(find, score=STEEPNESS * find.score) for find in finds]


def _matched(text: Text, vector: Floats, patches: float | None) -> TextMatch:
    fit, even, least = float(vector @ text.contrast), EVEN[0], VERIFIED[0]
    if patches is not None:
        weight = PATCH_WEIGHT * text.naming
        fit = (fit + weight * patches) / (1 + weight)
        even += (EVEN[1] - even) * text.naming * (1 + PATCH_WEIGHT) / (1 + weight)
        least += (VERIFIED[1] - least) * text.naming  # one of a sentence's things is not enough
    evidence = MOST_EVIDENCE * math.tanh(STEEPNESS * (fit - even) / MOST_EVIDENCE)
    return TextMatch(evidence, fit > least)


def nearest(matcher: WordsMatcher) -> Iterator[Batch[Text]]:
    """Words that are not wanted propose nothing: they judge what the rest of the query finds."""
    context, text = matcher.context, matcher.view
    if matcher.reading.against:
        return
    if context.options.thorough:
        yield Batch({text: everything(context.searcher, {})})
        return
    count = context.wanted + PROPOSED
    (ranking,) = context.ask(ByEmbedding(text.contrast, count))
    yield Batch({text: shortlist((ranking, count))})


WORDS = Method(WordsMatcher, [nearest])
