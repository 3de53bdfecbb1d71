"""Search by words: the cosine of their embedding with each picture's."""

import math
from collections.abc import Iterator, Set
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from graphs.arrays import Floats
from index.errors import InputError
from index.learned.encoder import Reader
from index.store.pictures import BATCH
from retrieval.options import NO_READER
from retrieval.readings import Words
from retrieval.search.candidates import everything, shortlist
from retrieval.search.context import CHOSEN
from retrieval.search.evidence import SURE, Evidence, Ranking
from retrieval.search.matcher import Batch, Matcher, Method
from retrieval.search.model import shared_encoder
from retrieval.search.sources import ByEmbedding

BY_WORDS = frozenset({"words"})
SPARE = 30  # more are read than are wanted, since the index holds each value in one byte
EVEN_COSINE = 0.095  # at which the words are as likely right as wrong
STEEPNESS = 400  # evidence for a unit of cosine: words must outweigh how well an outline fits
MOST_EVIDENCE = SURE / 2  # either way, so that words order verified matches and never bury one
UNEMBEDDED = "Words cannot find the pictures that have no embedding yet: `index` makes them."


@dataclass(frozen=True, eq=False)
class Text:
    embedding: Floats


class TextMatch(NamedTuple):
    total: float


class WordsMatcher(Matcher[Words, Text, TextMatch]):
    def prepared(self) -> Text:
        models = self.context.searcher.models
        encoder = shared_encoder(models) if all(models) else None
        if not isinstance(encoder, Reader):
            raise InputError(NO_READER)
        return Text(encoder.embed_words(self.reading.text.strip()))

    def compare_all(
        self, views: dict[int, list[Text]]
    ) -> Iterator[tuple[int, dict[Text, TextMatch]]]:
        pictures = iter(views)
        while some := list(islice(pictures, BATCH)):
            for picture, vector in self.context.searcher.embeddings(some).items():
                yield picture, {text: _matched(text, vector) for text in views[picture]}

    def weigh(self) -> Ranking:
        return {one: self._evidence(one, matches) for one, matches in self.matches.items()}

    def judge(self, pictures: Set[int]) -> Ranking:
        """A picture that has no embedding yet is taken to have nothing in common with the words."""
        matches = dict(self.compare_all({picture: [self.view] for picture in pictures}))
        unrelated = {self.view: TextMatch(-MOST_EVIDENCE)}
        return {one: self._evidence(one, matches.get(one, unrelated)) for one in pictures}

    def notes(self) -> list[str]:
        searcher = self.context.searcher
        return [UNEMBEDDED] if searcher.embedded < searcher.indexed else []

    def _evidence(self, picture: int, matches: dict[Text, TextMatch]) -> Evidence:
        terms = {"words": max(matches.values()).total}
        return Evidence(self.reading, picture, terms, sources=BY_WORDS)


def _matched(text: Text, vector: Floats) -> TextMatch:
    evidence = STEEPNESS * (float(vector @ text.embedding) - EVEN_COSINE)
    return TextMatch(MOST_EVIDENCE * math.tanh(evidence / MOST_EVIDENCE))


def nearest(matcher: WordsMatcher) -> Iterator[Batch[Text]]:
    context, text = matcher.context, matcher.view
    if context.options.thorough:
        yield Batch({text: everything(context.searcher, {})})
        return
    count = max(context.wanted + SPARE, CHOSEN)
    (ranking,) = context.ask(ByEmbedding(text.embedding, count))
    yield Batch({text: shortlist((ranking, count))})


WORDS = Method(WordsMatcher, [nearest])
