"""Checks the token, the rate and the size before any of a request's body is read."""

from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from memeaudit.formats import limits
from memeaudit.workflows.platforms import tokens

REQUEST_BYTES = 32 * limits.MEGABYTE


def problem(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": detail}, status, headers)


class TokenGate:
    """Puts `caller` into the request's state."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._rate = tokens.RateLimit()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        rejection = await run_in_threadpool(self._rejection, HTTPConnection(scope))
        await (rejection or self._app)(scope, receive, send)

    def _rejection(self, request: HTTPConnection) -> Response | None:
        workspace = request.state.site.workspace
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        caller = tokens.identify(workspace, secret.strip()) if scheme.lower() == "bearer" else None
        if caller is None:
            advice = "Send a valid token in the header 'Authorization: Bearer TOKEN'."
            return problem(401, advice, {"WWW-Authenticate": "Bearer"})
        if seconds := self._rate.wait_for(workspace, caller.token):
            limit = f"This token may send {caller.token.per_minute:,} requests a minute."
            return problem(429, limit, {"Retry-After": str(seconds)})
        if int(request.headers.get("content-length", 0)) > REQUEST_BYTES:
            return problem(413, f"A request can have at most {limits.size_in_words(REQUEST_BYTES)}.")
        request.state.caller = caller
        return None
