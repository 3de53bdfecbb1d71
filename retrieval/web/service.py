"""What the server keeps between requests, and what all its routes share.

A picture is named by its id and one of its files by a hash, so no request reads a path it names.
"""

import json
import os
import re
import secrets
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Path, Request, Response
from fastapi import Query as Parameter
from fastapi.responses import JSONResponse

from index.errors import InputError
from index.moments import MOST_HOURS, page_at, time_at
from index.paths import digest_of
from index.progress import Progress
from index.store.holdings import Holding
from index.store.store import StoredPicture
from index.surroundings import folded
from retrieval.collection import Collection, store_of
from retrieval.display.hints import with_db
from retrieval.display.terminal import STATUS_WORDS, printable, report_notes, short_time
from retrieval.parts import Part, part_of
from retrieval.scope import holds_any
from retrieval.web.tasks import Tasks

LARGEST_ID = 2**62
LAST_MOMENT = 0.002  # seconds before a video's end, at which its last frame still shows
REMEMBERED = 16  # answers that are cached until the collection changes


def ascii_json(content: Any) -> bytes:
    """JSON in ASCII, like `--json`, so that a path that is not UTF-8 survives."""
    return json.dumps(content, separators=(",", ":")).encode()


class AsciiJson(JSONResponse):
    def render(self, content: Any) -> bytes:
        return ascii_json(content)


class Service:
    def __init__(self, collection: Collection) -> None:
        self.collection, self.store = collection, store_of(collection)
        self.tasks, self._run = Tasks(self.worded), secrets.token_hex(4)
        self._cache: dict[object, tuple[str, Any]] = {}
        self._lock = threading.Lock()

    def generation(self) -> str:
        """Any write to the collection changes it, by whichever process, and so does a restart."""
        return ".".join(map(str, (self._run, *self.store.version())))

    def worded(self, message: str) -> str:
        return printable(with_db(message, self.collection.path))

    def cached[Value](
        self,
        key: object,
        make: Callable[[], Value],
        is_valid: Callable[[Value], bool] | None = None,
    ) -> Value:
        """The cached result of `make`, remade if the collection has changed or `is_valid` fails."""
        generation, known = self.generation(), self._cache.get(key)
        if known and known[0] == generation and (not is_valid or is_valid(known[1])):
            value: Value = known[1]
        else:
            value = make()
        with self._lock:
            self._cache.pop(key, None)
            self._cache = dict([*self._cache.items(), (key, (generation, value))][-REMEMBERED:])
        return value

    def start_indexing(self, *folders: str, model: str | None = None) -> Future[list[str]]:
        def index(progress: Progress) -> list[str]:
            return report_notes(self.collection.index(*folders, model=model, progress=progress))

        return self.tasks.start("indexing", index)

    def picture(self, picture: int, file: str = "", time: float | None = None) -> StoredPicture:
        """A stored picture, as the given `file` or, if that has moved, as one that is on disk.

        With `time` it is the frame of its video that shows then, or the stored one that stands in.
        """
        if not (holdings := self.store.holdings.of([picture])):
            raise HTTPException(404, "This picture is not in the collection any more.")
        holdings = [held for held in holdings if file == file_name(held.path)] or holdings
        held = next(filter(Holding.has_its_content, holdings), holdings[0])
        if time is not None and held.span:
            page = page_at(max(min(time, (held.duration or 0) - LAST_MOMENT), 0))
            held = next((one for one in self.store.holdings.at(held.path) if one.is_at(page)), held)
            held = held._replace(page=page) if held.has_its_content() else held
        return StoredPicture(self.store, held)

    def part(self, name: str) -> Part:
        """A stored picture, or a part of one, by its id, path or key."""
        part = part_of(name, lambda whole: self.store.named(whole, None))
        by_id = re.fullmatch(r"([0-9]{1,18})(?:\.([0-9a-f]{12}))?", part.whole)
        stored = self.picture(int(by_id[1]), by_id[2] or "") if by_id else None
        if part.page or not stored:
            path = os.fsdecode(stored.held.path) if stored else part.whole
            stored = self.store.named(path, part.page)
        if not stored:
            raise HTTPException(404, f"{printable(name)} is not in the collection.")
        held = stored.held
        return Part(self.picture(held.picture, file_name(held.path), time_at(part.page)), part.box)

    def as_now(self, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Rows of pictures for the page, each with the status that its file has just now."""
        holdings = self.store.holdings.of(list({row["id"] for row in rows}))
        held = {(one.picture, os.fsdecode(one.path)): one for one in holdings}
        return [
            shown(row | {"status": self.store.status(one)})
            for row in rows
            if (one := held.get((row["id"], row["path"])))
        ]

    def folders(self) -> list[tuple[bytes, str]]:
        """Each folder that holds pictures, with its path as a filter is compared with it."""
        return self.cached(
            "folders",
            lambda: [(one, folded(os.path.join(one, b""))) for one in self.store.files.folders()],
        )

    def filters(self, under: str = "", **others: Any) -> dict[str, Any]:
        """The filters as keywords of a `Scope`. `under` may be just the end of a folder's path."""
        given = {name: one.strip() if isinstance(one, str) else one for name, one in others.items()}
        if under.strip():
            given["under"] = self._folders_named(under)
        return {name: value for name, value in given.items() if value not in ("", None)}

    def _folders_named(self, text: str) -> list[str]:
        if "\0" in text:
            raise InputError("No folder's name has a NUL in it.")
        if os.path.isabs(text) and holds_any(self.store, text):
            return [text]
        end = folded(os.fsencode(os.path.join(os.sep, os.path.expanduser(text.strip()), "")))
        named = sorted(os.fsdecode(one) for one, name in self.folders() if name.endswith(end))
        if not named and not holds_any(self.store, text):
            raise InputError(f"No indexed picture is in the folder {text}.")
        return named or [text]


def file_name(path: str | bytes) -> str:
    return digest_of(os.fsencode(path)).hex()[:12]


def mark_of(status: str) -> str:
    return STATUS_WORDS.get(status, "")


def shown(row: dict[str, Any]) -> dict[str, Any]:
    """A row that has a path and a status, with what the page needs to show and to name it."""
    return row | {
        "name": printable(row["path"]),
        "label": printable(os.path.basename(row["path"])),
        "file": file_name(row["path"]),
        "mark": mark_of(row["status"]),
        "when": short_time(row["taken"]),
    }


def outcome(
    task: Future[list[str]], wait: bool, answer: Callable[[list[str]], dict[str, Any]]
) -> AsciiJson:
    """The `answer` from a task's notes when it ends, or else at once that it has begun."""
    return AsciiJson(answer(task.result())) if wait else AsciiJson({}, 202)


def download(content: bytes, name: str, kind: str) -> Response:
    headers = {"content-disposition": f'attachment; filename="{name}"'}
    return Response(content, media_type=kind, headers=headers)


async def _service(request: Request) -> Service:
    return request.app.state.service


ServiceDep = Annotated[Service, Depends(_service)]
Start = Annotated[int, Parameter(ge=0, le=LARGEST_ID)]
Count = Annotated[int, Parameter(ge=1, le=1000)]


def _picture(
    service: ServiceDep,
    picture: Annotated[int, Path(ge=0, le=LARGEST_ID)],
    request: Request,
    time: Annotated[float | None, Parameter(ge=0, le=3600 * MOST_HOURS)] = None,
) -> StoredPicture:
    return service.picture(picture, request.query_params.get("file", ""), time)


def _filters(
    service: ServiceDep,
    under: str = "",
    name: str = "",
    after: str = "",
    before: str = "",
    text: str = "",
    rating: int | None = None,
) -> dict[str, Any]:
    return service.filters(under, name=name, after=after, before=before, text=text, rating=rating)


RequestedPicture = Annotated[StoredPicture, Depends(_picture)]
Filters = Annotated[dict[str, Any], Depends(_filters)]
