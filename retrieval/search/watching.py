"""Showing a search's hits to someone who is waiting, before they are settled."""

from typing import Protocol

from index.vectors.searcher import Searcher
from retrieval.query import Query
from retrieval.results import Results
from retrieval.search.hits import rank
from retrieval.search.scored import Scored, Watcher


class Onlooker(Protocol):
    eager: bool  # it wants hits so far

    def check(self) -> None:
        """Raises once the search is no longer wanted. Any thread may call it."""

    def show(self, results: Results) -> None: ...


class Relay(Watcher):
    """Turns standings into hits."""

    def __init__(self, onlooker: Onlooker, query: Query, searcher: Searcher) -> None:
        self._onlooker, self._query, self._searcher = onlooker, query, searcher
        self.eager = onlooker.eager and not query.options.confident

    def check(self) -> None:
        self._onlooker.check()

    def show(self, scored: list[Scored]) -> None:
        self._onlooker.show(rank(self._query, self._searcher, scored, []))
