"""The JSON API's routes for searching, and for the searches that were last run."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Depends, Header, HTTPException, Request, Response
from fastapi import Query as Parameter
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field, create_model

from index.decoding.reading import read_named
from index.errors import InputError
from retrieval.display.report import report_html
from retrieval.display.svg import LARGE_ZOOM, pair_svg, pixels_url
from retrieval.display.terminal import HIT_COLUMNS, as_csv, hit_rows
from retrieval.options import MOST_HITS, OPTIONS, Options, Strokes, as_typed, from_typed
from retrieval.query import QuerySource
from retrieval.results import Results
from retrieval.web.guard import UPLOAD_LIMIT
from retrieval.web.running import RequestOrder, Searches
from retrieval.web.service import AsciiJson, RequestedPicture, ServiceDep, download

FILTERS = ("under", "name", "after", "before")

router = APIRouter(prefix="/api")


def _settings() -> type[BaseModel]:
    """The pydantic model of a search's options in a query string, with the page's own `top`."""
    declared: dict[str, Any] = {
        name: (as_typed(name)[0], Field(as_typed(name)[1], description=option.metadata["help"]))
        for name, option in OPTIONS.items()
        if name != "exclude"
    }
    declared |= {
        name: (str, Field("", description=OPTIONS[name].metadata["help"])) for name in FILTERS
    }
    declared |= {"top": (int, Field(24, ge=1, le=MOST_HITS)), "file": (str, "")}
    declared["stream"] = bool, Field(False, description="Send hits so far, as lines of JSON")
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


async def _upload(request: Request) -> bytes:
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise InputError("Send the picture file itself as the body, not a form.")
    return await request.body()


if TYPE_CHECKING:
    SearchSettings = BaseModel
else:
    SearchSettings = Annotated[_settings(), Parameter()]


def _search(
    request: Request,
    service: ServiceDep,
    settings: SearchSettings,
    x_page: Annotated[str | None, Header()] = None,
    x_number: Annotated[int, Header()] = 0,
) -> Callable[[QuerySource], Response]:
    typed, order = settings.model_dump(exclude={"file"}), RequestOrder(x_page, x_number)
    stream, filters = (
        typed.pop("stream"),
        service.filters(**{one: typed.pop(one) for one in FILTERS}),
    )
    options = Options(
        **filters, **from_typed({option: text for option, text in typed.items() if text != ""})
    )

    def run(query: QuerySource) -> Response:
        searches: Searches = request.app.state.searches
        if stream:
            return StreamingResponse(
                searches.stream(query, options, order), media_type="application/x-ndjson"
            )
        return AsciiJson(searches.run(query, options, order))

    return run


async def _recent_results(request: Request, name: str) -> Results:
    return request.app.state.searches.named(name)


RunSearch = Annotated[Callable[[QuerySource], Response], Depends(_search)]
RecentResults = Annotated[Results, Depends(_recent_results)]
Upload = Annotated[bytes, Depends(_upload)]
_FILE_BODY = {
    "requestBody": {
        "required": True,
        "description": f"A picture file of up to {UPLOAD_LIMIT // 10**6} MB",
        "content": {"application/octet-stream": {}},
    }
}


@router.post("/search/drawing", response_model=Found)
def search_drawing(search: RunSearch, drawing: Drawing) -> Response:
    """Search with strokes."""
    return search(Strokes(drawing.strokes))


@router.post("/search/words", response_model=Found)
def search_words(search: RunSearch) -> Response:
    """Search with the parameter `words` alone."""
    return search(None)


@router.post("/search/photo", response_model=Found, openapi_extra=_FILE_BODY)
def search_photo(search: RunSearch, content: Upload) -> Response:
    """Search with the picture file that is the request's body."""
    return search(content)


@router.post("/search/pictures/{picture}", response_model=Found)
def search_picture(search: RunSearch, stored: RequestedPicture) -> Response:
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
def pair(service: ServiceDep, results: RecentResults, rank: int) -> Response:
    """SVG of the query and one hit side by side, with the hit's segments and regions as layers."""
    if not 1 <= rank <= len(results):
        raise HTTPException(404, f"This search has no hit {rank}.")
    hit = results[rank - 1]
    svg = pair_svg(hit, f"/api/pictures/{hit.id}/image", service.picture(hit.id).graph())
    return Response(svg, media_type="image/svg+xml")


@router.get("/searches/{name}/hits.csv", response_class=Response)
def hits_csv(results: RecentResults) -> Response:
    """As `search --csv`."""
    return download(as_csv(hit_rows(results), HIT_COLUMNS), "hits.csv", "text/csv")


@router.get("/searches/{name}/report.html", response_class=Response)
def report(results: RecentResults) -> Response:
    """As `search --report`."""
    return download(report_html([results]).encode(), "report.html", "text/html")
