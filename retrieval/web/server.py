"""Putting the API, the page and the guard together, and listening."""

import mimetypes
import re
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles

from index.errors import CollectionError, ContourdbError, InputError
from retrieval.collection import Collection, store_of
from retrieval.display.terminal import say
from retrieval.values import counted
from retrieval.web import groups, motifs, pictures, searches, status
from retrieval.web.guard import STATIC, Guard, is_loopback
from retrieval.web.running import Searches
from retrieval.web.service import AsciiJson, Service

_MEDIA_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}


def make_app(collection: Collection, token: str | None = None) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        store_of(collection).finish_erasing()  # a SIGTERM ends the process before it closes

    # FastAPI's own documentation pages load scripts from the network.
    app = FastAPI(
        title="contourdb",
        version="1",
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        default_response_class=AsciiJson,
    )
    for suffix, kind in _MEDIA_TYPES.items():  # Windows would take them from its registry
        mimetypes.add_type(kind, suffix)
    service = app.state.service = Service(collection)
    app.state.searches = Searches(service)
    for routes in (status, searches, pictures, groups, motifs):
        app.include_router(routes.router)
    app.mount("/", StaticFiles(directory=STATIC, html=True))
    app.add_middleware(Guard, token=token)

    @app.exception_handler(ContourdbError)
    def refuse(_: Request, error: ContourdbError) -> AsciiJson:
        return AsciiJson(
            {"detail": service.worded(str(error))},
            409 if isinstance(error, CollectionError) else 400,
        )

    @app.exception_handler(RequestValidationError)
    def explain(_: Request, error: RequestValidationError) -> AsciiJson:
        first = error.errors()[0]
        return AsciiJson({"detail": f"{'.'.join(map(str, first['loc']))}: {first['msg']}."}, 422)

    return app


def checked_token(host: str, token: str | None) -> str | None:
    if token == "":
        raise InputError("The token is empty: is it from a variable that is not set?")
    if token and not re.fullmatch(r"[\w.~-]+", token, re.ASCII):
        raise InputError("A token may hold only letters, digits and . _ ~ -")
    return token or (None if is_loopback(host) else secrets.token_urlsafe(24))


def run(
    collection: Collection,
    host: str,
    port: int,
    token: str | None,
    folders: list[str],
    model: str | None,
) -> None:
    """Serve until interrupted, and meanwhile index these folders."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"Cannot listen on {host}, port {port}: {cause}. Try another --port or --host."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    app = make_app(collection, token)
    app.state.searches.warm_up()
    if folders:
        app.state.service.start_indexing(*folders, model=model)
    shown = (
        socket.gethostname()
        if host in ("", "0.0.0.0", "::")
        else f"[{host}]"
        if ":" in host
        else host
    )
    address = f"http://{shown}:{listener.getsockname()[1]}/" + (f"?token={token}" if token else "")
    served = "the pictures as they are indexed" if folders else counted(len(collection), "picture")
    say(f"Serving {served} at {address}  Ctrl-C stops it.")
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2, ws="none")
    try:
        uvicorn.Server(config).run([listener])
    finally:
        app.state.service.tasks.end()
