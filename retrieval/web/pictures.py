"""The JSON API's routes for the collection and its pictures."""

import os
import shlex
from typing import Any

import cv2
from fastapi import APIRouter, HTTPException, Response

from graphs.frame import working_size
from index.decoding.reading import read_named
from index.errors import InputError
from index.store.holdings import Holding
from index.store.selection import LISTED
from retrieval.collection import reads_words
from retrieval.display.svg import large_jpeg
from retrieval.display.terminal import printable
from retrieval.links import walking
from retrieval.scope import Scope
from retrieval.web.guard import UPLOAD_LIMIT
from retrieval.web.service import (
    AsciiJson,
    Count,
    Filters,
    RequestedPicture,
    Service,
    ServiceDep,
    Start,
    shown,
)

MOST_FOLDERS = 200
MOST_RELATED = 200
LONGEST_SIDE = 8192  # pixels of a picture at full size: browsers draw no more

router = APIRouter(prefix="/api")


@router.get("/info")
def info(service: ServiceDep) -> AsciiJson:
    """As `contourdb info`, with the upload limit in bytes."""
    return AsciiJson(service.collection.info() | {"upload_limit": UPLOAD_LIMIT})


@router.get("/status")
def status(service: ServiceDep) -> AsciiJson:
    """What the page polls for: the number of pictures, and the progress of any long work."""
    db, task = printable(shlex.quote(str(service.collection.path))), service.tasks.state()
    return AsciiJson(
        {
            "pictures": service.cached("count", lambda: len(service.collection)),
            "task": task,
            "upload_limit": UPLOAD_LIMIT,
            "to_index": f"contourdb index FOLDER --db {db}",
            "to_add_words": None
            if service.cached("words", lambda: _reads_words(service))
            else f"contourdb index --model siglip2 --db {db}",
        }
    )


def _reads_words(service: Service) -> bool:
    try:
        return reads_words(service.collection)
    except InputError:  # the model's files are missing; the command that adds it fetches them
        return False


@router.get("/folders")
def folders(service: ServiceDep, under: str = "") -> AsciiJson:
    """The indexed folders, and the subfolders that could complete the partial path `under`."""
    inner = (
        service.store.files.folders_in(os.path.dirname(os.fsencode(under)), MOST_FOLDERS)
        if os.sep in under
        else []
    )
    names = map(os.fsdecode, dict.fromkeys([*service.store.roots.all(), *inner]))
    return AsciiJson([os.path.join(name, "") for name in names])


@router.get("/pictures")
def pictures(
    service: ServiceDep, filters: Filters, start: Start = 0, count: Count = 60
) -> AsciiJson:
    """The pictures in order of path."""
    store, scope = service.store, Scope(**filters)
    where = scope.condition(store)
    order, notes = service.cached(
        where, lambda: (store.holdings.order(where & LISTED), scope.notes([store]))
    )
    page = order[start : start + count]
    held = {
        (one.picture, one.path): one for one in store.holdings.of([picture for picture, _ in page])
    }
    rows = [_row(held[place]) for place in page if place in held]
    return AsciiJson({"total": len(order), "notes": notes, "pictures": rows})


def _row(held: Holding) -> dict[str, Any]:
    return shown(held.row() | {"status": held.status(), "bytes": held.size})


@router.get("/pictures/{picture}")
def picture(stored: RequestedPicture) -> AsciiJson:
    """One picture. Wherever a picture is named, the parameter `file` chooses among its files."""
    return AsciiJson(_row(stored.held))


@router.get("/pictures/{picture}/related")
def related(service: ServiceDep, stored: RequestedPicture) -> AsciiJson:
    """As `contourdb related`, from the links so far. `current` says if they are up to date."""
    rows = walking.related(service.store, stored.held, 1)
    current = service.store.links.are_current()
    return AsciiJson(
        {"total": len(rows), "current": current, "pictures": list(map(shown, rows[:MOST_RELATED]))}
    )


@router.get("/pictures/{picture}/thumbnail", response_class=Response)
def thumbnail(stored: RequestedPicture) -> Response:
    """A small JPEG."""
    return _picture_file(stored.thumbnail() or large_jpeg(stored))


@router.get("/pictures/{picture}/image", response_class=Response)
def image(stored: RequestedPicture) -> Response:
    """A JPEG of about 1,000 pixels, or the thumbnail where the original cannot be read."""
    return _picture_file(large_jpeg(stored))


@router.get("/pictures/{picture}/full", response_class=Response)
def full(stored: RequestedPicture) -> Response:
    """The original's own pixels as a lossless PNG, for comparing two pictures closely."""
    if stored.held.status() != "present":
        raise HTTPException(404, "This file has changed or gone since it was indexed.")
    zoom = min(max(stored.size), LONGEST_SIDE) / max(working_size(*stored.size))
    rgb = read_named(os.fsdecode(stored.held.path), zoom, stored.held.page).rgb
    return _picture_file(
        cv2.imencode(".png", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1].tobytes(), "png"
    )


def _picture_file(content: bytes | None, kind: str = "jpeg") -> Response:
    if content is None:
        raise HTTPException(404, "Neither this picture's file nor its thumbnail can be read.")
    # Another collection may be served at this address later, with the same ids.
    return Response(
        content, media_type=f"image/{kind}", headers={"cache-control": "private, max-age=5"}
    )
