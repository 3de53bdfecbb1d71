"""The JSON API's routes for the collection's pictures."""

import os
from typing import Any

import cv2
from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import FileResponse

from graphs.frame import working_size
from index.decoding.reading import read_named
from index.errors import InputError
from index.store.holdings import Holding
from index.store.selection import LISTED
from index.store.store import StoredPicture
from retrieval.display.svg import large_jpeg, part_jpeg
from retrieval.links import walking
from retrieval.parts import parse_box
from retrieval.scope import Scope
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

MOST_RELATED = 200
LONGEST_SIDE = 8192  # pixels of a picture at full size: browsers draw no more

router = APIRouter(prefix="/api")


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
    rows = [_row(service, held[place], held[place].listed()) for place in page if place in held]
    return AsciiJson({"total": len(order), "notes": notes, "pictures": rows})


def _row(service: Service, held: Holding, row: dict[str, Any]) -> dict[str, Any]:
    return shown(row | {"status": service.store.status(held), "bytes": held.size})


@router.get("/pictures/{picture}")
def picture(service: ServiceDep, stored: RequestedPicture) -> AsciiJson:
    """One picture. Wherever one is named, `file` chooses among its files, and `time` a frame."""
    return AsciiJson(_row(service, stored.held, stored.held.row()))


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


@router.get("/pictures/{picture}/part", response_class=Response)
def part(stored: RequestedPicture, box: str) -> Response:
    """A small JPEG of the part X0,Y0,X1,Y1."""
    x0, y0, x1, y1 = sides = parse_box(box, "box")
    if not (0 <= x0 < x1 <= stored.size[0] and 0 <= y0 < y1 <= stored.size[1]):
        raise InputError(f"The box {box} is not a part of this picture.")
    return _picture_file(part_jpeg(stored, sides))


@router.get("/pictures/{picture}/video", response_class=Response)
def video(stored: RequestedPicture) -> Response:
    """A video's own file, for a browser to play. It may be asked for in ranges."""
    if not stored.held.span:
        raise HTTPException(404, "This picture is no video.")
    # Browsers tell containers apart by their bytes, and never run this type as a page.
    return FileResponse(_unchanged_file(stored), media_type="video/mp4")


def _unchanged_file(stored: StoredPicture) -> str:
    if not stored.held.has_its_content():
        raise HTTPException(404, "This file has changed or gone since it was indexed.")
    return os.fsdecode(stored.held.path)


@router.get("/pictures/{picture}/full", response_class=Response)
def full(stored: RequestedPicture) -> Response:
    """The original's own pixels as a lossless PNG, for comparing two pictures closely."""
    zoom = min(max(stored.size), LONGEST_SIDE) / max(working_size(*stored.size))
    rgb = read_named(_unchanged_file(stored), zoom, stored.held.page).rgb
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
