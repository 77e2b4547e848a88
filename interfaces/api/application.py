"""The FastAPI application, its errors and its OpenAPI document."""

from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from interfaces.api.gate import REQUEST_BYTES, Gate, problem
from interfaces.api.routes import Calling, router
from interfaces.web.files import STATUSES
from workflows.errors import USER_ERRORS, message_for
from workflows.platforms.calls import Conflict
from workflows.platforms.standing import Announcement
from workflows.platforms.tokens import Scope

_STATUSES = STATUSES | {Conflict: 409}
_FAULTS_NAMED = 5


async def _refuse(_request: Request, error: Exception) -> Response:
    return problem(_STATUSES.get(type(error), 400), str(error))


def _fault(fault: dict[str, Any]) -> str:
    if fault["type"] in ("json_invalid", "model_attributes_type") or fault["loc"] == ("body",):
        return "The body must be a JSON object, sent as application/json."
    field = ascii(fault["loc"][-1])[:80]
    if fault["type"] != "string_pattern_mismatch":
        return f"{field}: {fault['msg']}."
    if fault["loc"][-1] == "id":
        return f"{field} must not be empty, start with a slash, or hold a control character, a backslash or '/../'."
    return f"{field} holds a NUL character."


async def _refuse_form(_request: Request, error: RequestValidationError) -> Response:
    """FastAPI's own answer would send the whole input back."""
    return problem(422, " ".join(map(_fault, error.errors()[:_FAULTS_NAMED])))


async def _refuse_method(request: Request, _error: Exception) -> Response:
    """FastAPI's own answer names the methods of only the first route at a path."""
    matched = request.scope["route"]
    same_path = [route for route in router.routes if isinstance(route, APIRoute) and route.path == matched.path]
    allowed = ", ".join(sorted({method for route in [matched, *same_path] for method in route.methods or ()}))
    return problem(405, f"This address takes {allowed}.", {"Allow": allowed})


async def _fail(_request: Request, error: Exception) -> Response:
    if message := message_for(error):
        return problem(503, message)
    return problem(500, "Something unexpected went wrong. The server's log has the details.")


app = FastAPI(
    title="memeaudit",
    summary="Submit memes, read their scores and the team's decisions, and file appeals.",
    version="1",
    servers=[{"url": "/api"}],
    root_path_in_servers=False,
    openapi_url=None,  # With it go the documentation pages, which load scripts from elsewhere.
    redirect_slashes=False,
    middleware=[Middleware(Gate), Middleware(RequestBodyLimitMiddleware, max_body_size=REQUEST_BYTES)],
    exception_handlers={
        **dict.fromkeys(USER_ERRORS, _refuse),
        RequestValidationError: _refuse_form,
        405: _refuse_method,
        Exception: _fail,
    },
)
app.include_router(router)


@app.get("/openapi.json", include_in_schema=False)
def openapi_document(caller: Calling) -> dict[str, Any]:
    caller.require(Scope.READ)
    return app.openapi()


@app.webhooks.post("event", operation_id="event", response_description="The event was taken.")
def event(body: Announcement) -> None:
    """Sent to each webhook, with the headers and the signature of the Standard Webhooks specification."""
