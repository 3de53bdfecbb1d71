"""Running the page's searches one at a time, and remembering the last few."""

import secrets
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, NamedTuple

from fastapi import HTTPException

from index.errors import PictureError
from retrieval.collection import Collection, outcomes
from retrieval.display.svg import hit_svg
from retrieval.display.terminal import printable, remarks
from retrieval.options import Options, Strokes
from retrieval.query import QuerySource
from retrieval.results import Hit, Results
from retrieval.web.service import ascii_json, shown

REMEMBERED = 16  # searches whose hits can still be opened

Answer = dict[str, Any]


class RequestOrder(NamedTuple):
    """Which browser page sent a search, and its number there: searches may arrive out of order."""

    page: str | None = None
    number: int = 0


@dataclass(slots=True)
class _PendingSearch:
    """A search that a browser page is waiting for. That page's next search cancels it."""

    newest: dict[str, _PendingSearch]
    page: str
    number: int
    on_partial: Callable[[Answer], None] | None
    eager: bool

    def register(self) -> None:
        if self.newest.get(self.page, self).number <= self.number:
            self.newest[self.page] = self

    def unregister(self) -> None:
        if self.newest.get(self.page) is self:
            del self.newest[self.page]

    def check(self) -> None:
        if self.newest.get(self.page) is not self:
            raise HTTPException(409, "A newer search has taken this one's place.")

    def show(self, results: Results) -> None:
        if self.on_partial:
            self.on_partial(_answer(None, results))


class Searches:
    def __init__(self, collection: Collection) -> None:
        self._collection, self._recent = collection, OrderedDict[str, Results]()
        self._search_lock = threading.Lock()  # one at a time: each search uses every core
        self._newest: dict[str, _PendingSearch] = {}  # by page, the search that it waits for
        self._newest_lock = threading.Lock()

    def run(
        self,
        query: QuerySource,
        options: Options,
        order: RequestOrder,
        on_partial: Callable[[Answer], None] | None = None,
    ) -> Answer:
        """Run a search and return its answer. `on_partial` gets the hits so far as they change."""
        name = secrets.token_hex(8)
        pending = _PendingSearch(
            self._newest, order.page or name, order.number, on_partial, bool(on_partial)
        )
        with self._newest_lock:
            pending.register()
        try:
            with self._search_lock:
                pending.check()
                (results,) = outcomes([self._collection], [query], options, pending)
                if isinstance(results, PictureError):
                    raise results
                self._recent[name] = results
                if len(self._recent) > REMEMBERED:
                    self._recent.popitem(last=False)
        finally:
            with self._newest_lock:
                pending.unregister()
        return _answer(name, results)

    def stream(self, query: QuerySource, options: Options, order: RequestOrder) -> Iterator[bytes]:
        """Run a search, yielding its partial answers and then the final one as lines of JSON.

        An error before the first line is raised, and a later one becomes the last line.
        """
        lines: SimpleQueue[Answer | Exception] = SimpleQueue()

        def work() -> None:
            try:
                lines.put(self.run(query, options, order, lines.put))
            except Exception as error:
                lines.put(error)

        def rest(line: Answer | Exception) -> Iterator[bytes]:
            while True:
                answer = (
                    {"detail": getattr(line, "detail", str(line))}
                    if isinstance(line, Exception)
                    else line
                )
                yield ascii_json(answer) + b"\n"
                if answer.get("search", True):
                    return
                line = lines.get()

        threading.Thread(target=work, daemon=True).start()
        if isinstance(first := lines.get(), Exception):
            raise first
        return rest(first)

    def named(self, name: str) -> Results:
        if (results := self._recent.get(name)) is None:
            raise HTTPException(404, "This search is no longer remembered. Run it again.")
        return results

    def warm_up(self) -> None:
        """Load the indexes and the compiled code, so that the first stroke is answered quickly."""
        self._collection.search(Strokes([[(0, 0), (9, 0), (5, 8), (0, 0)]]), 1)


def _shown(hit: Hit) -> dict[str, Any]:
    svg = hit_svg(hit, f"/api/pictures/{hit.id}/thumbnail")
    return shown(hit.as_json()) | {"remarks": remarks(hit), "svg": svg}


def _answer(name: str | None, results: Results) -> Answer:
    """A search's results as JSON. `name` is None while the results are partial."""
    notes, hits = list(map(printable, results.notes)), list(map(_shown, results))
    return {"search": name, "mode": results.mode, "notes": notes, "hits": hits}
