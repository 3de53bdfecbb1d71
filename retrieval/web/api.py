"""The JSON API. Pictures are named by their id in the collection, never by path."""

import json
import os
import secrets
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Request, Response
from fastapi import Query as Parameter
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field

from graphs.pyramid import resized
from index.errors import InputError
from index.parallel import threads
from index.pixels import Picture, read_named, read_picture
from index.store import Holding, Store
from retrieval.collection import Collection, corpus_of
from retrieval.groups import Group
from retrieval.options import Method, Mode, Options, Strokes, parse_numbers
from retrieval.output import printable, remarks
from retrieval.pictures import LARGE_ZOOM, hit_svg, large_jpeg, pair_svg, pixels_url
from retrieval.query import Query, prepare
from retrieval.results import Hit, Results
from retrieval.search import search
from retrieval.web.guard import UPLOAD_LIMIT

REMEMBERED = 16  # searches whose hits can still be opened
GROUPS_SECONDS = 30
LARGEST_ID = 2**62

router = APIRouter(prefix="/api")


class Json(JSONResponse):
    """In ASCII, like `--json`, so that a path that is not UTF-8 survives."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, separators=(",", ":")).encode()


class Settings(BaseModel):
    """As the options of `contourdb search`."""

    model_config = ConfigDict(extra="forbid")

    top: int = Field(24, ge=1, le=300)
    mode: Mode = "auto"
    method: Method = "best"
    box: str | None = Field(None, description="X0,Y0,X1,Y1 in the query's pixels")
    mirror: bool = True
    any_rotation: bool = False
    thorough: bool = False
    confident: bool = False

    def options(self) -> Options:
        box = parse_numbers(self.box, "box", "10,20,300,400") if self.box else None
        return Options(box=box, **self.model_dump(exclude={"box"}))


class Drawing(BaseModel):
    strokes: list[list[tuple[float, float]]] = Field(description="Lines of x, y points, y down")


class Found(BaseModel):
    search: str = Field(description="Names this search in /api/searches")
    mode: str
    notes: list[str]
    hits: list[dict[str, Any]] = Field(
        description="As `search --json`, with `name`, `remarks` and `svg` for display"
    )


class Service:
    """A collection, and the searches that were last run on it."""

    def __init__(self, collection: Collection) -> None:
        self.collection, self.store = collection, collection._store
        self.recent: OrderedDict[str, Results] = OrderedDict()
        self._groups = lru_cache(1)(lambda _: collection.groups(update=False))
        self.turn = threading.Lock()  # a search uses every core, so more at once only use memory

    def search(self, read: Callable[[], Query]) -> Json:
        name = secrets.token_hex(8)
        with self.turn, threads() as pool:
            results = search(
                read(), corpus_of([self.collection]), pool, [self.store.setting("model")]
            )
            self.recent[name] = results
            if len(self.recent) > REMEMBERED:
                self.recent.popitem(last=False)
        hits = [_shown(hit) for hit in results]
        return Json({"search": name, "mode": results.mode, "notes": results.notes, "hits": hits})

    def warm_up(self) -> None:
        """Load the indexes and the compiled code, so that the first stroke is answered quickly."""
        self.search(lambda: prepare(Strokes([[(0, 0), (9, 0), (5, 8), (0, 0)]]), Options(1)))

    def groups(self) -> list[Group]:
        """Listed again only when the collection has changed, or for the sake of moved files."""
        return self._groups((self.store.version(), time.monotonic() // GROUPS_SECONDS))

    def held(self, picture: int) -> Holding:
        """Of the files that hold a picture, one that can still be read if there is any."""
        holdings = self.store.holdings([picture])
        if not holdings:
            raise HTTPException(404, f"The collection has no picture {picture}.")
        return next(filter(self.store.is_unchanged, holdings), holdings[0])


async def _service(request: Request) -> Service:
    return request.app.state.service


async def _upload(request: Request) -> bytes:
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise InputError("Send the picture file itself as the body, not a form.")
    return await request.body()


Shared = Annotated[Service, Depends(_service)]
Chosen = Annotated[Settings, Parameter()]
Upload = Annotated[bytes, Depends(_upload)]
Id = Annotated[int, Path(ge=0, le=LARGEST_ID)]
Start = Annotated[int, Parameter(ge=0, le=LARGEST_ID)]
Count = Annotated[int, Parameter(ge=1, le=1000)]
_FILE_BODY = {
    "requestBody": {
        "required": True,
        "description": f"A picture file of up to {UPLOAD_LIMIT // 10**6} MB",
        "content": {"application/octet-stream": {}},
    }
}


def _shown(hit: Hit) -> dict[str, Any]:
    svg = hit_svg(hit, f"/api/pictures/{hit.id}/thumbnail")
    return hit.as_json() | {"name": printable(hit.path), "remarks": remarks(hit), "svg": svg}


def _named(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [row | {"name": printable(row["path"])} for row in rows]


@router.get("/info")
def info(service: Shared) -> Json:
    """As `contourdb info`, with the upload limit in bytes."""
    return Json(service.collection.info() | {"upload_limit": UPLOAD_LIMIT})


@router.get("/pictures")
def pictures(service: Shared, start: Start = 0, count: Count = 60) -> Json:
    """The pictures in order of path."""
    rows = service.collection.list(start=start, count=count)
    return Json({"total": len(service.collection), "pictures": _named(rows)})


@router.get("/pictures/{picture}/thumbnail", response_class=Response)
def thumbnail(service: Shared, picture: Id) -> Response:
    """A small JPEG."""
    held = service.held(picture)
    return _jpeg(service.store.thumbnail(held.digest, held.page) or large_jpeg(service.store, held))


@router.get("/pictures/{picture}/image", response_class=Response)
def image(service: Shared, picture: Id) -> Response:
    """A JPEG of about 1,000 pixels, or the thumbnail where the original cannot be read."""
    return _jpeg(large_jpeg(service.store, service.held(picture)))


def _jpeg(content: bytes | None) -> Response:
    if content is None:
        raise HTTPException(404, "Neither this picture's file nor its thumbnail can be read.")
    # Another collection may be served at this address later, with the same ids.
    return Response(
        content, media_type="image/jpeg", headers={"cache-control": "private, max-age=5"}
    )


@router.get("/groups")
def groups(service: Shared, start: Start = 0, count: Count = 30) -> Json:
    """The groups found so far. `waiting` counts the pictures that have not been matched yet."""
    found = service.groups()
    waiting = service.store.value("SELECT count(*) FROM contents WHERE live AND NOT linked")
    shown = [
        {"kind": group.kind, "pictures": _named(group.pictures)}
        for group in found[start : start + count]
    ]
    return Json({"total": len(found), "waiting": waiting, "groups": shown})


@router.post("/groups")
def update_groups(service: Shared) -> Json:
    """Match the waiting pictures, as `contourdb groups` does."""
    return Json({"total": len(service.collection.groups())})


@router.post("/search/drawing", response_model=Found)
def search_drawing(service: Shared, drawing: Drawing, settings: Chosen) -> Json:
    """Search with strokes."""
    return service.search(lambda: prepare(Strokes(drawing.strokes), settings.options()))


@router.post("/search/photo", response_model=Found, openapi_extra=_FILE_BODY)
def search_photo(service: Shared, content: Upload, settings: Chosen) -> Json:
    """Search with the picture file that is the request's body."""
    return service.search(lambda: prepare(content, settings.options()))


@router.post("/search/pictures/{picture}", response_model=Found)
def search_picture(service: Shared, picture: Id, settings: Chosen) -> Json:
    """Search with a picture of the collection."""
    held, options = service.held(picture), settings.options()
    if service.store.is_unchanged(held):
        return service.search(lambda: prepare(os.fsdecode(held.path), options, held.page))
    return service.search(lambda: _stored_query(service.store, held, options))


def _stored_query(store: Store, held: Holding, options: Options) -> Query:
    """The stored graph stands in for a file that is offline, changed, or never existed."""
    small = store.thumbnail(held.digest, held.page)
    if options.box or options.mode == "shape" or options.method == "contours" or not small:
        raise InputError(
            "This picture's file cannot be read, so only the whole of it can be searched for."
        )
    graph, size = store.graph(held.picture), (held.width, held.height)
    shown = Picture(resized(read_picture(small).rgb, graph.size), size, (0, 0, *size))
    return Query(os.fsdecode(held.path), "scene", shown, options, held.path, stored=graph)


@router.post("/preview", openapi_extra=_FILE_BODY)
def preview(content: Upload) -> Json:
    """An uploaded picture's upright size, and a copy that any browser can show."""
    picture = read_named(content, LARGE_ZOOM)
    return Json(
        {"width": picture.size[0], "height": picture.size[1], "url": pixels_url(picture.rgb)}
    )


@router.get("/searches/{name}/hits/{rank}", response_class=Response)
def pair(service: Shared, name: str, rank: int) -> Response:
    """SVG of the query and one hit side by side, with the hit's segments and regions as layers."""
    results = service.recent.get(name)
    if results is None or not 1 <= rank <= len(results):
        raise HTTPException(404, "This search is no longer remembered. Run it again.")
    hit = results[rank - 1]
    svg = pair_svg(hit, f"/api/pictures/{hit.id}/image", service.store.graph(hit.id))
    return Response(svg, media_type="image/svg+xml")
