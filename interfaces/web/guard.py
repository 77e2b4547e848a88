"""The one gate in front of every page, route and socket."""

from collections.abc import Callable
from urllib.parse import quote, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from memeaudit.interfaces.web import probes
from memeaudit.workflows.errors import TransientError
from memeaudit.workflows.serving.site import LOGIN_COOKIE, Site, is_loopback

_HEADERS = {
    # With this, no user's text can make a browser fetch a picture from elsewhere.
    "Content-Security-Policy": "frame-ancestors 'none'; img-src 'self' data: blob:; form-action 'self'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Guard:
    """Refuses foreign hosts and origins, and puts `site` and `user` into the request's state."""

    def __init__(self, app: ASGIApp, site: Callable[[], Site]) -> None:
        self._app = app
        self._site = site

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            rejection = await self._rejection(HTTPConnection(scope))
        except TransientError as error:
            rejection = PlainTextResponse(str(error), 503)
        if rejection and scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            await (rejection or self._app)(scope, receive, send_with_headers)

    async def _rejection(self, request: HTTPConnection) -> Response | None:
        site = request.state.site = self._site()
        if not _is_own_host(request, site):
            return PlainTextResponse("Unknown host. If this name is yours, serve with --allow-host NAME.", 400)
        origin = request.headers.get("origin")
        if origin is not None and origin.partition("://")[2] != request.headers["host"]:
            return PlainTextResponse("Requests from other sites are refused.", 403)
        path = request.scope["path"]
        if path == "/login" or path.startswith("/api/") or path in probes.PATHS:  # These check for themselves.
            return None
        request.state.user = await run_in_threadpool(site.identify, request.cookies.get(LOGIN_COOKIE))
        if request.state.user:
            return None
        if "text/html" in request.headers.get("accept", ""):
            wanted = f"{path}?{request.url.query}".rstrip("?")
            return RedirectResponse(f"/login?next={quote(wanted, safe='')}", 303)
        return PlainTextResponse("Log in first.", 401)


def _is_own_host(request: HTTPConnection, site: Site) -> bool:
    reached_address = (request.scope.get("server") or ("",))[0]
    if site.private and not is_loopback(reached_address):
        return False  # Another server has put the app on an address that it was not told of.
    try:
        host = urlsplit("//" + request.headers.get("host", "")).hostname or ""
    except ValueError:
        return False
    return site.answers_to(host) or host == reached_address
