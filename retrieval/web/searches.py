"""The JSON API's routes for searching, and for the searches that were last run."""

import secrets
import threading
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi import Query as Parameter
from pydantic import BaseModel, ConfigDict, Field, create_model

from index.decoding.reading import read_named
from index.errors import InputError
from retrieval.display.report import report_html
from retrieval.display.svg import LARGE_ZOOM, hit_svg, pair_svg, pixels_url
from retrieval.display.terminal import HIT_COLUMNS, as_csv, hit_rows, printable, remarks
from retrieval.options import MOST_HITS, OPTIONS, Strokes, as_typed, from_typed
from retrieval.query import QuerySource
from retrieval.results import Hit, Results
from retrieval.web.guard import UPLOAD_LIMIT
from retrieval.web.service import AsciiJson, Named, Service, Shared, download, shown

REMEMBERED = 16  # searches whose hits can still be opened
FILTERS = ("under", "name", "after", "before")

router = APIRouter(prefix="/api")


def _settings() -> type[BaseModel]:
    """A search's options in a query string. The page shows fewer hits at first."""
    declared: dict[str, Any] = {
        name: (as_typed(name)[0], Field(as_typed(name)[1], description=option.metadata["help"]))
        for name, option in OPTIONS.items()
        if name != "exclude"
    }
    declared |= {
        name: (str, Field("", description=OPTIONS[name].metadata["help"])) for name in FILTERS
    }
    declared |= {"top": (int, Field(24, ge=1, le=MOST_HITS)), "file": (str, "")}
    return create_model("Settings", __config__=ConfigDict(extra="forbid"), **declared)


class Drawing(BaseModel):
    strokes: list[list[tuple[float, float]]] = Field(description="Lines of x, y points, y down")


class Found(BaseModel):
    search: str = Field(description="Names this search in /api/searches")
    mode: str
    notes: list[str]
    hits: list[dict[str, Any]] = Field(
        description="As `search --json`, with `name`, `file`, `remarks` and `svg` for display"
    )


class Searches:
    def __init__(self, service: Service) -> None:
        self._service, self._recent = service, OrderedDict[str, Results]()
        self._turn = threading.Lock()  # a search uses every core, so more at once only use memory
        self._newest: dict[str, str] = {}  # by page, the search that it waits for

    def run(self, query: QuerySource, settings: BaseModel, page: str | None) -> AsciiJson:
        """A page's new search takes the place of its last."""
        name, typed = secrets.token_hex(8), settings.model_dump(exclude={"file"})
        options = self._service.filters(**{one: typed.pop(one) for one in FILTERS})
        options |= from_typed({option: text for option, text in typed.items() if text != ""})
        self._newest[page := page or name] = name
        try:
            with self._turn:
                if self._newest.get(page) != name:
                    raise HTTPException(409, "A newer search has taken this one's place.")
                self._recent[name] = results = self._service.collection.search(query, **options)
                if len(self._recent) > REMEMBERED:
                    self._recent.popitem(last=False)
        finally:
            if self._newest.get(page) == name:
                del self._newest[page]
        notes, hits = list(map(printable, results.notes)), list(map(_shown, results))
        return AsciiJson({"search": name, "mode": results.mode, "notes": notes, "hits": hits})

    def named(self, name: str) -> Results:
        if (results := self._recent.get(name)) is None:
            raise HTTPException(404, "This search is no longer remembered. Run it again.")
        return results

    def warm_up(self) -> None:
        """Load the indexes and the compiled code, so that the first stroke is answered quickly."""
        self._service.collection.search(Strokes([[(0, 0), (9, 0), (5, 8), (0, 0)]]), 1)


def _shown(hit: Hit) -> dict[str, Any]:
    svg = hit_svg(hit, f"/api/pictures/{hit.id}/thumbnail")
    return shown(hit.as_json()) | {"remarks": remarks(hit), "svg": svg}


async def _upload(request: Request) -> bytes:
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise InputError("Send the picture file itself as the body, not a form.")
    return await request.body()


if TYPE_CHECKING:
    Chosen = BaseModel
else:
    Chosen = Annotated[_settings(), Parameter()]


async def _search(request: Request, settings: Chosen) -> Callable[[QuerySource], AsciiJson]:
    return partial(
        request.app.state.searches.run, settings=settings, page=request.headers.get("x-page")
    )


async def _recalled(request: Request, name: str) -> Results:
    return request.app.state.searches.named(name)


Searching = Annotated[Callable[[QuerySource], AsciiJson], Depends(_search)]
Recalled = Annotated[Results, Depends(_recalled)]
Upload = Annotated[bytes, Depends(_upload)]
_FILE_BODY = {
    "requestBody": {
        "required": True,
        "description": f"A picture file of up to {UPLOAD_LIMIT // 10**6} MB",
        "content": {"application/octet-stream": {}},
    }
}


@router.post("/search/drawing", response_model=Found)
def search_drawing(search: Searching, drawing: Drawing) -> AsciiJson:
    """Search with strokes."""
    return search(Strokes(drawing.strokes))


@router.post("/search/words", response_model=Found)
def search_words(search: Searching) -> AsciiJson:
    """Search with the parameter `words` alone."""
    return search(None)


@router.post("/search/photo", response_model=Found, openapi_extra=_FILE_BODY)
def search_photo(search: Searching, content: Upload) -> AsciiJson:
    """Search with the picture file that is the request's body."""
    return search(content)


@router.post("/search/pictures/{picture}", response_model=Found)
def search_picture(search: Searching, stored: Named) -> AsciiJson:
    """Search with a picture of the collection."""
    return search(stored)


@router.post("/preview", openapi_extra=_FILE_BODY)
def preview(content: Upload) -> AsciiJson:
    """An uploaded picture's upright size, and a copy that any browser can show."""
    picture = read_named(content, LARGE_ZOOM)
    return AsciiJson(
        {"width": picture.size[0], "height": picture.size[1], "url": pixels_url(picture.rgb)}
    )


@router.get("/searches/{name}/hits/{rank}", response_class=Response)
def pair(service: Shared, results: Recalled, rank: int) -> Response:
    """SVG of the query and one hit side by side, with the hit's segments and regions as layers."""
    if not 1 <= rank <= len(results):
        raise HTTPException(404, f"This search has no hit {rank}.")
    hit = results[rank - 1]
    svg = pair_svg(hit, f"/api/pictures/{hit.id}/image", service.picture(hit.id).graph())
    return Response(svg, media_type="image/svg+xml")


@router.get("/searches/{name}/hits.csv", response_class=Response)
def hits_csv(results: Recalled) -> Response:
    """As `search --csv`."""
    return download(as_csv(hit_rows(results), HIT_COLUMNS), "hits.csv", "text/csv")


@router.get("/searches/{name}/report.html", response_class=Response)
def report(results: Recalled) -> Response:
    """As `search --report`."""
    return download(report_html([results]).encode(), "report.html", "text/html")
