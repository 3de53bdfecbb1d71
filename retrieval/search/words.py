"""Search by words. Whole pictures' embeddings propose, their patches rank, and the graph boxes."""

import math
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from graphs.arrays import Floats
from graphs.find import Find
from graphs.tokens import PATCH_WEIGHT, Tokens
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
NAMING = (0.65, 0.78)  # cosines with `Reader.anything`: a scene's words have less, a thing's more
# Of a fit, for the words of a scene and of a thing:
EVEN = (0.095, 0.044)  # as likely right as wrong
VERIFIED = (0.165, 0.0605)  # right nine times in ten
STEEPNESS = 400  # evidence for a unit of fit: words must outweigh how well an outline fits
MOST_EVIDENCE = SURE / 2  # either way, so that words order verified matches and never bury one
UNEMBEDDED = "Words have seen {:,} of the {:,} pictures. `index` makes the other embeddings."


@dataclass(frozen=True, eq=False)
class Text:
    embedding: Floats
    contrast: Floats  # ... less that of anything at all, with which patches are compared
    naming: float  # how far the words name a thing and do not describe a scene, 0 to 1


class TextMatch(NamedTuple):
    total: float
    verified: bool = False
    points: bool = False  # the patches may say where


def text_of(words: str, searcher: Searcher) -> Text:
    encoder = shared_encoder(searcher.models) if all(searcher.models) else None
    if not isinstance(encoder, Reader):
        raise InputError(NO_READER)
    embedding, anything = encoder.embed_words(words), encoder.anything()
    naming = float(np.interp(embedding @ anything, NAMING, (0, 1)))
    return Text(embedding, embedding - anything, naming)


class WordsMatcher(Matcher[Words, Text, TextMatch]):
    def prepared(self) -> Text:
        return text_of(self.reading.text, self.context.searcher)

    def compare_all(
        self, views: dict[int, list[Text]]
    ) -> Iterator[tuple[int, dict[Text, TextMatch]]]:
        pictures, searcher, text = iter(views), self.context.searcher, self.view
        while some := list(islice(pictures, BATCH)):
            self.context.check()
            tokens = searcher.tokens(some) if text.naming else {}
            for picture, vector in searcher.embeddings(some).items():
                yield picture, {text: _matched(text, vector, tokens.get(picture))}

    def weigh(self) -> Ranking:
        return {one: self._evidence(one, found[self.view]) for one, found in self.matches.items()}

    def judge(self, pictures: Set[int]) -> Ranking:
        """A picture that has no embedding yet is taken to have nothing in common with the words."""
        matches = dict(self.compare_all({picture: [self.view] for picture in pictures}))
        unrelated = {self.view: TextMatch(-MOST_EVIDENCE)}
        return {
            one: self._evidence(one, matches.get(one, unrelated)[self.view]) for one in pictures
        }

    def notes(self) -> list[str]:
        seen, every = self.context.searcher.embedded, self.context.searcher.indexed
        return [UNEMBEDDED.format(seen, every)] if seen < every and not self.reading.against else []

    def _evidence(self, picture: int, match: TextMatch) -> Evidence:
        finds = partial(self._finds, picture) if match.points else list
        terms = {"words": match.total}
        return Evidence(self.reading, picture, terms, match.verified, finds, BY_WORDS)

    def _finds(self, picture: int) -> list[Find]:
        finds = pointed_at(self.view.contrast, picture, self.context.searcher)
        return [replace(find, score=STEEPNESS * find.score) for find in finds]


def _matched(text: Text, vector: Floats, tokens: Tokens | None) -> TextMatch:
    fit, even, least = float(vector @ text.embedding), EVEN[0], VERIFIED[0]
    if tokens:
        weight = PATCH_WEIGHT * text.naming
        fit = (fit + weight * tokens.best_fit(text.contrast)) / (1 + weight)
        even += (EVEN[1] - even) * text.naming * (1 + PATCH_WEIGHT) / (1 + weight)
        least += (VERIFIED[1] - least) * text.naming  # one of a sentence's things is not enough
    evidence = MOST_EVIDENCE * math.tanh(STEEPNESS * (fit - even) / MOST_EVIDENCE)
    return TextMatch(evidence, fit > least, tokens is not None)


def nearest(matcher: WordsMatcher) -> Iterator[Batch[Text]]:
    """Words that are not wanted propose nothing: they judge what the rest of the query finds."""
    context, text = matcher.context, matcher.view
    if matcher.reading.against:
        return
    if context.options.thorough:
        yield Batch({text: everything(context.searcher, {})})
        return
    count = context.wanted + PROPOSED
    (ranking,) = context.ask(ByEmbedding(text.embedding, count))
    yield Batch({text: shortlist((ranking, count))})


WORDS = Method(WordsMatcher, [nearest])
