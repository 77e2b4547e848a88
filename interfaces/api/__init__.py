"""The HTTP API for platforms. FastAPI is imported with the first request, which keeps the server's start quick."""

import pkgutil

from starlette.concurrency import run_in_threadpool
from starlette.routing import Mount
from starlette.types import ASGIApp, Receive, Scope, Send


class _OnFirstUse:
    _app: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app = self._app or await run_in_threadpool(pkgutil.resolve_name, f"{__name__}.application:app")
        await app(scope, receive, send)


ROUTES = [Mount("/api", _OnFirstUse())]
