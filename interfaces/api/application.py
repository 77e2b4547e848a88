"""The FastAPI application, its errors and its OpenAPI document."""

from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from memeaudit.interfaces.api.gate import REQUEST_BYTES, TokenGate, problem
from memeaudit.interfaces.api.routes import CallerDep, router
from memeaudit.interfaces.web.files import STATUSES
from memeaudit.workflows.errors import USER_ERRORS, message_for
from memeaudit.workflows.platforms.calls import ConflictError
from memeaudit.workflows.platforms.state import EventMessage
from memeaudit.workflows.platforms.tokens import TokenScope

_STATUSES = STATUSES | {ConflictError: 409}
_ERRORS_NAMED = 5


async def _on_user_error(_request: Request, error: Exception) -> Response:
    return problem(_STATUSES.get(type(error), 400), str(error))


def _describe_error(error: dict[str, Any]) -> str:
    if error["type"] in ("json_invalid", "model_attributes_type") or error["loc"] == ("body",):
        return "The body must be a JSON object, sent as application/json."
    field = ascii(error["loc"][-1])[:80]
    if error["type"] != "string_pattern_mismatch":
        return f"{field}: {error['msg']}."
    if error["loc"][-1] == "id":
        return f"{field} must not be empty, start with a slash, or hold a control character, a backslash or '/../'."
    return f"{field} holds a NUL character."


async def _on_validation_error(_request: Request, error: RequestValidationError) -> Response:
    """FastAPI's own answer would send the whole input back."""
    return problem(422, " ".join(map(_describe_error, error.errors()[:_ERRORS_NAMED])))


async def _on_wrong_method(request: Request, _error: Exception) -> Response:
    """FastAPI's own answer names the methods of only the first route at a path."""
    matched = request.scope["route"]
    same_path = [route for route in router.routes if isinstance(route, APIRoute) and route.path == matched.path]
    allowed = ", ".join(sorted({method for route in [matched, *same_path] for method in route.methods or ()}))
    return problem(405, f"This address takes {allowed}.", {"Allow": allowed})


async def _on_server_error(_request: Request, error: Exception) -> Response:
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
    middleware=[Middleware(TokenGate), Middleware(RequestBodyLimitMiddleware, max_body_size=REQUEST_BYTES)],
    exception_handlers={
        **dict.fromkeys(USER_ERRORS, _on_user_error),
        RequestValidationError: _on_validation_error,
        405: _on_wrong_method,
        Exception: _on_server_error,
    },
)
app.include_router(router)


@app.get("/openapi.json", include_in_schema=False)
def openapi_document(caller: CallerDep) -> dict[str, Any]:
    caller.require(TokenScope.READ)
    return app.openapi()


@app.webhooks.post("event", operation_id="event", response_description="The event was taken.")
def event(body: EventMessage) -> None:
    """Sent to each webhook, with the headers and the signature of the Standard Webhooks specification."""
