"""Health, readiness and metrics. The guard lets them through, as a probe has no login."""

import hmac
import os
from importlib.util import find_spec

from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from memeaudit.workflows.errors import require_extra
from memeaudit.workflows.permissions import Permission
from memeaudit.workflows.serving import health
from memeaudit.workflows.serving.site import LOGIN_COOKIE

TOKEN_VARIABLE = "MEMEAUDIT_METRICS_TOKEN"
MIDDLEWARE = []

if find_spec("prometheus_client"):
    from memeaudit.interfaces.web import metrics

    MIDDLEWARE.append(Middleware(metrics.Timing))


async def alive(_request: Request) -> Response:
    return PlainTextResponse("ok")


def ready(request: Request) -> Response:
    cause = health.why_not_ready(request.state.site.workspace)
    return PlainTextResponse(cause or "ok", 503 if cause else 200)


def _may_see_metrics(request: Request) -> bool:
    token = os.environ.get(TOKEN_VARIABLE)
    if token and hmac.compare_digest(request.headers.get("authorization", "").encode(), f"Bearer {token}".encode()):
        return True
    user = request.state.site.identify(request.cookies.get(LOGIN_COOKIE))
    return bool(user and user.may(Permission.OVERSEE))


def show_metrics(request: Request) -> Response:
    if not _may_see_metrics(request):
        advice = f"Log in as a lead, or send the server's {TOKEN_VARIABLE} as 'Authorization: Bearer TOKEN'."
        return PlainTextResponse(advice, 401, {"WWW-Authenticate": "Bearer"})
    require_extra("prometheus_client", "metrics", "Serving metrics")
    return metrics.response(request.state.site.workspace)


ROUTES = [Route("/healthz", alive), Route("/readyz", ready), Route("/metrics", show_metrics)]
PATHS = {route.path for route in ROUTES}
