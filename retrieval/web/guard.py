"""What every request must pass: the right Host, no foreign Origin, the token, and a size limit."""

import ipaddress
import secrets
from dataclasses import dataclass
from pathlib import Path

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

UPLOAD_LIMIT = 256_000_000  # bytes of a picture
JSON_LIMIT = 10_000_000
UPLOAD_PATHS = ("/api/search/photo", "/api/preview")
OPEN_PATHS = ("/style.css", "/icon.svg")  # of the page that asks for the token
STATIC = Path(__file__).with_name("static")

_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass(frozen=True, slots=True)
class Guard:
    """ASGI middleware. With a token any Host is allowed, since DNS rebinding gets no cookie."""

    app: ASGIApp
    token: str | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        limit, received = UPLOAD_LIMIT if scope["path"] in UPLOAD_PATHS else JSON_LIMIT, 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise HTTPException(413, _too_large(limit))
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("cache-control", "no-cache")  # an upgrade changes the scripts
            await send(message)

        await (self._answer(Request(scope), limit) or self.app)(
            scope, receive_within_limit, send_with_headers
        )

    def _answer(self, request: Request, limit: int) -> Response | None:
        """The refusal or sign-in response for a request, or None to let it through."""
        host = request.headers.get("host", "")
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if not self.token and not is_loopback(name):
            return _refusal(
                403,
                "This server answers only to localhost. "
                "Start it with --host to reach it by another name.",
            )
        if not _is_same_origin(request.headers):
            return _refusal(403, "Pages from other sites may not use this server.")
        if int(request.headers.get("content-length", 0)) > limit:
            return _refusal(413, _too_large(limit))
        return self._sign_in(request, self.token) if self.token else None

    def _sign_in(self, request: Request, token: str) -> Response | None:
        def right(given: str) -> bool:
            return secrets.compare_digest(given.encode(), token.encode())

        cookie = f"contourdb-{request.scope['server'][1]}"  # cookies ignore ports
        if request.scope["path"] == "/" and right(request.query_params.get("token", "")):
            # Takes the token out of the address bar. Relative, to keep any proxy's prefix.
            response = RedirectResponse("./", 303)
            response.set_cookie(cookie, token, httponly=True, samesite="lax")
            return response
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if right(bearer) or right(request.cookies.get(cookie, "")):
            return None
        if request.scope["path"] in OPEN_PATHS:
            return None
        if request.scope["path"] == "/" and "text/html" in request.headers.get("accept", ""):
            page = (STATIC / "sign-in.html").read_text("utf-8")
            was_tried = "token" in request.query_params
            return HTMLResponse(page.replace(" hidden>", ">") if was_tried else page, 401)
        return _refusal(
            401,
            "This server needs its token. Open the address that `contourdb serve` printed, "
            "or send `Authorization: Bearer TOKEN`.",
        )


def _is_same_origin(headers: Headers) -> bool:
    """Whether a request comes from no page or from our own.

    A proxy may change the Host, so X-Forwarded-Host and Sec-Fetch-Site count too. Another site's
    page can set neither.
    """
    hosts = headers.get("host", ""), headers.get("x-forwarded-host")
    origin = headers.get("origin", f"//{hosts[0]}").partition("//")[2]
    return origin in hosts or headers.get("sec-fetch-site") == "same-origin"


def _too_large(limit: int) -> str:
    return f"This upload is past the limit of {limit // 10**6} MB."


def _refusal(status: int, reason: str) -> Response:
    return JSONResponse({"detail": reason}, status)
