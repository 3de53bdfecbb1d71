"""The JSON API. Pictures are named by their id in the collection, never by path."""

import json
import secrets
import threading
from collections import OrderedDict
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Request, Response
from fastapi import Query as Parameter
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field, create_model

from index.decoding.reading import read_named
from index.errors import InputError
from index.store.store import StoredPicture
from retrieval.collection import Collection, picture_with_id
from retrieval.display.groups import HEADINGS
from retrieval.display.svg import LARGE_ZOOM, hit_svg, large_jpeg, pair_svg, pixels_url
from retrieval.display.terminal import printable, remarks
from retrieval.links.groups import Groups
from retrieval.options import (
    OPTIONS,
    Strokes,
    as_typed,
    from_typed,
)
from retrieval.query import QuerySource
from retrieval.results import Hit, Results
from retrieval.web.guard import UPLOAD_LIMIT

REMEMBERED = 16  # searches whose hits can still be opened
LARGEST_ID = 2**62

router = APIRouter(prefix="/api")


class AsciiJson(JSONResponse):
    """In ASCII, like `--json`, so that a path that is not UTF-8 survives."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, separators=(",", ":")).encode()


def _settings() -> type[BaseModel]:
    """A search's options in a query string. The page names no folders, and shows fewer hits."""
    declared: dict[str, Any] = {
        name: (as_typed(name)[0], Field(as_typed(name)[1], description=option.metadata["help"]))
        for name, option in OPTIONS.items()
        if name != "under"
    }
    declared["top"] = int, Field(24, ge=1, le=300)
    return create_model("Settings", __config__=ConfigDict(extra="forbid"), **declared)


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
        self.collection = collection
        self.recent: OrderedDict[str, Results] = OrderedDict()
        self._groups: Groups | None = None
        self._turn = threading.Lock()  # a search uses every core, so more at once only use memory

    def search(self, query: QuerySource, settings: BaseModel) -> AsciiJson:
        name, typed = secrets.token_hex(8), settings.model_dump()
        options = from_typed({option: text for option, text in typed.items() if text != ""})
        with self._turn:
            self.recent[name] = results = self.collection.search(query, **options)
            if len(self.recent) > REMEMBERED:
                self.recent.popitem(last=False)
        hits = [_shown(hit) for hit in results]
        return AsciiJson(
            {"search": name, "mode": results.mode, "notes": results.notes, "hits": hits}
        )

    def warm_up(self) -> None:
        """Load the indexes and the compiled code, so that the first stroke is answered quickly."""
        self.collection.search(Strokes([[(0, 0), (9, 0), (5, 8), (0, 0)]]), 1)

    def groups(self, start: int) -> Groups:
        """The first page lists them afresh, and later pages go on with that list."""
        if not start or self._groups is None:
            self._groups = self.collection.groups(update=False)
        return self._groups

    def picture(self, picture: int) -> StoredPicture:
        stored = picture_with_id(self.collection, picture)
        if stored is None:
            raise HTTPException(404, f"The collection has no picture {picture}.")
        return stored


async def _service(request: Request) -> Service:
    return request.app.state.service


async def _upload(request: Request) -> bytes:
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise InputError("Send the picture file itself as the body, not a form.")
    return await request.body()


Shared = Annotated[Service, Depends(_service)]
if TYPE_CHECKING:
    Chosen = BaseModel
else:
    Chosen = Annotated[_settings(), Parameter()]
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
def info(service: Shared) -> AsciiJson:
    """As `contourdb info`, with the upload limit in bytes."""
    return AsciiJson(service.collection.info() | {"upload_limit": UPLOAD_LIMIT})


@router.get("/pictures")
def pictures(service: Shared, start: Start = 0, count: Count = 60) -> AsciiJson:
    """The pictures in order of path."""
    rows = service.collection.list(start=start, count=count)
    return AsciiJson({"total": len(service.collection), "pictures": _named(rows)})


@router.get("/pictures/{picture}/thumbnail", response_class=Response)
def thumbnail(service: Shared, picture: Id) -> Response:
    """A small JPEG."""
    stored = service.picture(picture)
    return _jpeg(stored.thumbnail() or large_jpeg(stored))


@router.get("/pictures/{picture}/image", response_class=Response)
def image(service: Shared, picture: Id) -> Response:
    """A JPEG of about 1,000 pixels, or the thumbnail where the original cannot be read."""
    return _jpeg(large_jpeg(service.picture(picture)))


def _jpeg(content: bytes | None) -> Response:
    if content is None:
        raise HTTPException(404, "Neither this picture's file nor its thumbnail can be read.")
    # Another collection may be served at this address later, with the same ids.
    return Response(
        content, media_type="image/jpeg", headers={"cache-control": "private, max-age=5"}
    )


@router.get("/groups")
def groups(service: Shared, start: Start = 0, count: Count = 30) -> AsciiJson:
    """The groups found so far. `waiting` counts the pictures that have not been matched yet."""
    found = service.groups(start)
    shown = [
        {"kind": group.kind, "heading": HEADINGS[group.kind], "pictures": _named(group.pictures)}
        for group in found[start : start + count]
    ]
    return AsciiJson({"total": len(found), "waiting": found.waiting, "groups": shown})


@router.post("/groups")
def update_groups(service: Shared) -> AsciiJson:
    """Match the waiting pictures, as `contourdb groups` does."""
    return AsciiJson({"total": len(service.collection.groups())})


@router.post("/search/drawing", response_model=Found)
def search_drawing(service: Shared, drawing: Drawing, settings: Chosen) -> AsciiJson:
    """Search with strokes."""
    return service.search(Strokes(drawing.strokes), settings)


@router.post("/search/words", response_model=Found)
def search_words(service: Shared, settings: Chosen) -> AsciiJson:
    """Search with the parameter `words` alone."""
    return service.search(None, settings)


@router.post("/search/photo", response_model=Found, openapi_extra=_FILE_BODY)
def search_photo(service: Shared, content: Upload, settings: Chosen) -> AsciiJson:
    """Search with the picture file that is the request's body."""
    return service.search(content, settings)


@router.post("/search/pictures/{picture}", response_model=Found)
def search_picture(service: Shared, picture: Id, settings: Chosen) -> AsciiJson:
    """Search with a picture of the collection."""
    return service.search(service.picture(picture), settings)


@router.post("/preview", openapi_extra=_FILE_BODY)
def preview(content: Upload) -> AsciiJson:
    """An uploaded picture's upright size, and a copy that any browser can show."""
    picture = read_named(content, LARGE_ZOOM)
    return AsciiJson(
        {"width": picture.size[0], "height": picture.size[1], "url": pixels_url(picture.rgb)}
    )


@router.get("/searches/{name}/hits/{rank}", response_class=Response)
def pair(service: Shared, name: str, rank: int) -> Response:
    """SVG of the query and one hit side by side, with the hit's segments and regions as layers."""
    results = service.recent.get(name)
    if results is None or not 1 <= rank <= len(results):
        raise HTTPException(404, "This search is no longer remembered. Run it again.")
    hit = results[rank - 1]
    svg = pair_svg(hit, f"/api/pictures/{hit.id}/image", service.picture(hit.id).graph())
    return Response(svg, media_type="image/svg+xml")
