"""What the server keeps between requests, and what all its routes share.

A picture is named by its id and one of its files by a hash, so no request reads a path it names.
"""

import json
import os
import re
import threading
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Path, Request, Response
from fastapi import Query as Parameter
from fastapi.responses import JSONResponse

from index.errors import InputError
from index.paths import digest_of
from index.store.store import StoredPicture
from retrieval.collection import Collection, store_of
from retrieval.display.terminal import STATUS_WORDS, printable, short_time
from retrieval.parts import Part, part_of
from retrieval.scope import holds_any
from retrieval.web.tasks import Tasks

LARGEST_ID = 2**62
REMEMBERED = 8  # answers that are cached until the collection changes


def ascii_json(content: Any) -> bytes:
    """JSON in ASCII, like `--json`, so that a path that is not UTF-8 survives."""
    return json.dumps(content, separators=(",", ":")).encode()


class AsciiJson(JSONResponse):
    def render(self, content: Any) -> bytes:
        return ascii_json(content)


class Service:
    def __init__(self, collection: Collection) -> None:
        self.collection, self.store, self.tasks = collection, store_of(collection), Tasks()
        self._cache: dict[object, tuple[object, Any]] = {}
        self._lock = threading.Lock()

    def cached[Value](
        self,
        key: object,
        make: Callable[[], Value],
        is_valid: Callable[[Value], bool] | None = None,
    ) -> Value:
        """The cached result of `make`, remade if the collection has changed or `is_valid` fails."""
        version, (made_at, value) = self.store.version(), self._cache.get(key, (None, None))
        if made_at != version or (is_valid and not is_valid(value)):
            value = make()
        with self._lock:
            self._cache.pop(key, None)
            self._cache = dict([*self._cache.items(), (key, (version, value))][-REMEMBERED:])
        return value

    def picture(self, picture: int, file: str = "") -> StoredPicture:
        """A stored picture, as the given `file` or else preferably as one that is still on disk."""
        holdings = [
            held for held in self.store.holdings.of([picture]) if file in ("", file_name(held.path))
        ]
        if not holdings:
            raise HTTPException(404, "This picture is not in the collection any more.")
        there = (held for held in holdings if held.status() == "present")
        return StoredPicture(self.store, next(there, holdings[0]))

    def part(self, name: str) -> Part:
        """A stored picture, or a part of one, by its id, path or key."""
        part = part_of(name, lambda whole: self.store.named(whole, None))
        if re.fullmatch("[0-9]{1,18}", part.whole):
            return Part(self.picture(int(part.whole)), part.box)
        if stored := self.store.named(part.whole, part.page):
            return Part(stored, part.box)
        raise HTTPException(404, f"{printable(name)} is not in the collection.")

    def filters(
        self, under: str = "", name: str = "", after: str = "", before: str = ""
    ) -> dict[str, Any]:
        """The filters as keywords of a `Scope`. `under` may be relative to any indexed folder."""
        given: dict[str, Any] = {"name": name.strip(), "after": after, "before": before}
        if under:
            roots = map(os.fsdecode, self.store.roots.all())
            tried = dict.fromkeys([under, *(os.path.join(root, under) for root in roots)])
            given["under"] = [path for path in tried if holds_any(self.store, path)]
            if not given["under"]:
                raise InputError(f"No indexed picture is in the folder {under}.")
        return {key: value for key, value in given.items() if value}


def file_name(path: str | bytes) -> str:
    return digest_of(os.fsencode(path)).hex()[:12]


def shown(row: dict[str, Any]) -> dict[str, Any]:
    """A row that has a path and a status, with what the page needs to show and to name it."""
    return row | {
        "name": printable(row["path"]),
        "label": printable(os.path.basename(row["path"])),
        "file": file_name(row["path"]),
        "mark": STATUS_WORDS.get(row["status"], ""),
        "when": short_time(row["taken"]),
    }


def download(content: bytes, name: str, kind: str) -> Response:
    headers = {"content-disposition": f'attachment; filename="{name}"'}
    return Response(content, media_type=kind, headers=headers)


async def _service(request: Request) -> Service:
    return request.app.state.service


ServiceDep = Annotated[Service, Depends(_service)]
Start = Annotated[int, Parameter(ge=0, le=LARGEST_ID)]
Count = Annotated[int, Parameter(ge=1, le=1000)]


def _picture(
    service: ServiceDep, picture: Annotated[int, Path(ge=0, le=LARGEST_ID)], request: Request
) -> StoredPicture:
    return service.picture(picture, request.query_params.get("file", ""))


def _filters(
    service: ServiceDep, under: str = "", name: str = "", after: str = "", before: str = ""
) -> dict[str, Any]:
    return service.filters(under, name, after, before)


RequestedPicture = Annotated[StoredPicture, Depends(_picture)]
Filters = Annotated[dict[str, Any], Depends(_filters)]
