"""Running the page's searches one at a time, and remembering the last few."""

import secrets
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, NamedTuple

from fastapi import HTTPException

from index.errors import PictureError
from index.store.store import StoredPicture
from retrieval.collection import outcomes
from retrieval.display.svg import hit_svg
from retrieval.display.terminal import printable, remarks
from retrieval.options import Options, Strokes
from retrieval.query import QuerySource
from retrieval.results import Hit, Results
from retrieval.web.service import Service, ascii_json, shown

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
    on_partial: Callable[[Results], None]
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
        self.on_partial(results)


class Searches:
    def __init__(self, service: Service) -> None:
        self._service, self._recent = service, OrderedDict[str, Results]()
        self._search_lock = threading.Lock()  # one at a time: each search uses every core
        self._newest: dict[str, _PendingSearch] = {}  # by page, the search that it waits for
        self._newest_lock = threading.Lock()

    def run(
        self,
        query: QuerySource,
        options: Options,
        order: RequestOrder,
        on_partial: Callable[[Answer], None] | None = None,
        earlier: Sequence[Hit] = (),
    ) -> Answer:
        """Run a search and return its answer, which starts with the `earlier` hits as they were.

        `on_partial` gets the hits so far as they change.
        """

        def show(so_far: Results) -> None:
            if on_partial:
                on_partial(self._answer(None, _after(earlier, so_far)))

        name = secrets.token_hex(8)
        pending = _PendingSearch(
            self._newest, order.page or name, order.number, show, bool(on_partial)
        )
        with self._newest_lock:
            pending.register()
        try:
            with self._search_lock:
                pending.check()
                (results,) = outcomes([self._service.collection], [query], options, pending)
                if isinstance(results, PictureError):
                    raise results
                self._recent[name] = results = _after(earlier, results)
                if len(self._recent) > REMEMBERED:
                    self._recent.popitem(last=False)
        finally:
            with self._newest_lock:
                pending.unregister()
        return self._answer(name, results)

    def stream(
        self, query: QuerySource, options: Options, order: RequestOrder, earlier: Sequence[Hit] = ()
    ) -> Iterator[bytes]:
        """Run a search, yielding its partial answers and then the final one as lines of JSON.

        An error before the first line is raised, and a later one becomes the last line.
        """
        lines: SimpleQueue[Answer | Exception] = SimpleQueue()

        def work() -> None:
            try:
                lines.put(self.run(query, options, order, lines.put, earlier))
            except Exception as error:
                lines.put(error)

        def rest(line: Answer | Exception) -> Iterator[bytes]:
            while True:
                answer = (
                    {"detail": self._service.worded(getattr(line, "detail", str(line)))}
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
        with suppress(KeyError):  # a search may just have pushed it out
            self._recent.move_to_end(name)
        return results

    def warm_up(self) -> None:
        """Load the indexes and the compiled code, so that the first stroke is answered quickly."""
        self._service.collection.search(Strokes([[(0, 0), (9, 0), (5, 8), (0, 0)]]), 1)

    def _answer(self, name: str | None, results: Results) -> Answer:
        """A search's results as JSON. `name` is None while the results are partial."""
        notes, hits = list(map(self._service.worded, results.notes)), list(map(_shown, results))
        return {"search": name, "mode": results.mode, "notes": notes, "hits": hits}


def _after(earlier: Sequence[Hit], results: Results) -> Results:
    """A deeper search may order all of its hits anew, so only those that it adds are taken."""
    if not earlier:
        return results
    seen = {(hit.path, hit.page) for hit in earlier}
    hits = [*earlier, *(hit for hit in results if (hit.path, hit.page) not in seen)]
    ranked = enumerate(hits[: results.prepared.options.top], 1)
    return results.with_hits(hit.changed(rank=rank) for rank, hit in ranked)


def as_now(results: Results) -> Results:
    """The hits with the status that their files have just now."""

    def checked(hit: Hit) -> Hit:
        stored = hit.origin.picture
        status = stored.store.status(stored.held) if isinstance(stored, StoredPicture) else "key"
        return (
            hit if status == hit.status else hit.changed(status=status, offline=status == "offline")
        )

    return results.with_hits(map(checked, results))


def _shown(hit: Hit) -> dict[str, Any]:
    svg = hit_svg(hit, f"/api/pictures/{hit.id}/thumbnail")
    said = remarks(hit.changed(status="present", time=None))  # the page shows those two apart
    return shown(hit.as_json()) | {"remarks": printable(said), "svg": svg}
