"""The JSON API's routes for searching, and for the searches that were last run."""

import io
import zipfile
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Depends, Header, HTTPException, Request, Response
from fastapi import Query as Parameter
from fastapi.responses import StreamingResponse
from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, create_model

from index.decoding.reading import read_named
from index.errors import InputError
from retrieval.display.finds import as_coco, crops
from retrieval.display.report import report_html
from retrieval.display.svg import LARGE_ZOOM, pair_svg, pixels_url
from retrieval.display.terminal import HIT_COLUMNS, as_csv, hit_rows, printable
from retrieval.options import MOST_HITS, OPTIONS, Options, Strokes, as_typed, from_typed
from retrieval.parts import Part
from retrieval.query import QuerySource
from retrieval.results import Results
from retrieval.web.guard import UPLOAD_LIMIT
from retrieval.web.running import RequestOrder, Searches, as_now
from retrieval.web.service import (
    AsciiJson,
    RequestedPicture,
    Service,
    ServiceDep,
    ascii_json,
    download,
    mark_of,
)

FILTERS = ("under", "name", "after", "before", "text")
EXAMPLES = ("like", "unlike")
STORED_EXAMPLE = "A stored picture's id, path or key, perhaps with #box=, #page= or #t="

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
    declared["time"] = float | None, None
    declared["extend"] = str, Field("", description="A search whose hits come first, unchanged")
    declared |= {name: (list[str], Field([], description=STORED_EXAMPLE)) for name in EXAMPLES}
    declared["stream"] = bool, Field(False, description="Send hits so far, as lines of JSON")
    return create_model("Settings", __config__=ConfigDict(extra="forbid"), **declared)


class Drawing(BaseModel):
    strokes: list[list[tuple[float, float]]] = Field(description="Lines of x, y points, y down")


class Example(BaseModel):
    """One of `picture`, `file` and `strokes`."""

    model_config = ConfigDict(extra="forbid")

    picture: int | str | None = Field(None, description=STORED_EXAMPLE)
    file: Base64Bytes | None = Field(None, description="A picture file, in base64")
    strokes: list[list[tuple[float, float]]] | None = None
    box: tuple[float, float, float, float] | None = None
    page: int | None = Field(None, ge=1)

    def source(self, service: Service) -> Part:
        if [self.picture, self.file, self.strokes].count(None) != 2:
            raise InputError("An example has one of picture, file and strokes.")
        if self.picture is None:
            return Part(self.file or Strokes(self.strokes or []), self.box, self.page)
        return service.part(f"{self.picture}{Part(None, self.box, self.page).suffix}")


class Examples(BaseModel):
    model_config = ConfigDict(extra="forbid")

    like: list[Example] = []
    unlike: list[Example] = []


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
) -> Callable[..., Response]:
    typed, order = settings.model_dump(exclude={"file", "time"}), RequestOrder(x_page, x_number)
    stream, filters = (
        typed.pop("stream"),
        service.filters(**{one: typed.pop(one) for one in FILTERS}),
    )
    searches: Searches = request.app.state.searches
    earlier = as_now(searches.named(name)) if (name := typed.pop("extend")) else ()
    stored = {name: list(map(service.part, typed.pop(name))) for name in EXAMPLES}
    given = from_typed({option: text for option, text in typed.items() if text != ""})

    def run(query: QuerySource, **sent: list[Part]) -> Response:
        examples: dict[str, Any] = {name: stored[name] + sent.get(name, []) for name in EXAMPLES}
        options = Options(**filters, **given, **examples)
        if stream:
            return StreamingResponse(
                searches.stream(query, options, order, earlier), media_type="application/x-ndjson"
            )
        return AsciiJson(searches.run(query, options, order, None, earlier))

    return run


def _recent_results(request: Request, name: str) -> Results:
    return as_now(request.app.state.searches.named(name))


RunSearch = Annotated[Callable[..., Response], Depends(_search)]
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


@router.post("/search/examples", response_model=Found)
def search_examples(
    search: RunSearch, service: ServiceDep, sent: Examples | None = None
) -> Response:
    """Search with the examples in the body and in `like` and `unlike`, as one ranking."""
    lists = {name: getattr(sent or Examples(), name) for name in EXAMPLES}
    return search(None, **{name: [one.source(service) for one in lists[name]] for name in lists})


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


@router.get("/searches/{name}/statuses")
def statuses(results: RecentResults) -> AsciiJson:
    """Each hit's `status` just now, with its `mark` for display."""
    return AsciiJson([{"status": hit.status, "mark": mark_of(hit.status)} for hit in results])


@router.get("/searches/{name}/hits/{rank}", response_class=Response)
def pair(service: ServiceDep, results: RecentResults, rank: int, stacked: bool = False) -> Response:
    """SVG of the query and one hit side by side, with the hit's segments and regions as layers."""
    if not 1 <= rank <= len(results):
        raise HTTPException(404, f"This search has no hit {rank}.")
    hit = results[rank - 1]
    svg = pair_svg(hit, f"/api/pictures/{hit.id}/image", service.picture(hit.id).graph(), stacked)
    return Response(svg, media_type="image/svg+xml")


@router.get("/searches/{name}/hits.csv", response_class=Response)
def hits_csv(results: RecentResults) -> Response:
    """As `search --csv`."""
    return download(as_csv(hit_rows(results), HIT_COLUMNS), "hits.csv", "text/csv")


@router.get("/searches/{name}/coco.json", response_class=Response)
def coco(results: RecentResults) -> Response:
    """As `search --coco`."""
    return download(ascii_json(as_coco(results)), "coco.json", "application/json")


@router.get("/searches/{name}/crops.zip", response_class=Response)
def crops_zip(results: RecentResults) -> Response:
    """As `search --crops`. notes.txt names any hit whose original could not be read."""
    content, notes = io.BytesIO(), list[str]()
    with zipfile.ZipFile(content, "w") as archive:
        for name, _, png in crops(results, notes):
            archive.writestr(name, png)
        if notes:
            archive.writestr("notes.txt", "\n".join(map(printable, notes)))
    return download(content.getvalue(), "crops.zip", "application/zip")


@router.get("/searches/{name}/report.html", response_class=Response)
def report(results: RecentResults) -> Response:
    """As `search --report`."""
    return download(report_html([results]).encode(), "report.html", "text/html")
