"""The login page. It is plain HTML, so that nothing of the app is served before it."""

from pathlib import Path

from jinja2 import Template
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from workflows.errors import Refusal
from workflows.serving.site import LOGIN_COOKIE
from workflows.team import accounts, logins

_ASSETS = Path(__file__).parents[2] / "assets"
_PAGE = Template((_ASSETS / "templates/login.html").read_text("utf-8"), autoescape=True)
_PAGE.globals["logo"] = (_ASSETS / "logo.svg").read_text("utf-8")


def show_form(request: Request, *, error: str = "", name: str = "") -> Response:
    site = request.state.site
    if site.identify(None):
        return RedirectResponse("/", 303)
    page = _PAGE.render(error=error, name=name, has_accounts=accounts.exist(site.workspace))
    return HTMLResponse(page, 401 if error else 200, headers={"Cache-Control": "no-store"})


async def log_in(request: Request) -> Response:
    form = await request.form(max_files=0, max_fields=4, max_part_size=16_384)
    name, password = str(form.get("name", "")), str(form.get("password", ""))
    try:
        token = await run_in_threadpool(logins.log_in, request.state.site.workspace, name, password)
    except Refusal as error:
        return await run_in_threadpool(show_form, request, error=str(error), name=name)
    # Whatever `next` holds, it can only name a path on this site.
    response = RedirectResponse("/" + request.query_params.get("next", "").lstrip("/\\ \t\r\n"), 303)
    response.set_cookie(
        LOGIN_COOKIE,
        token,
        max_age=int(logins.LOGIN_LASTS.total_seconds()),
        httponly=True,
        samesite="lax",
        secure=request.headers.get("origin", "").startswith("https:"),
    )
    return response


def log_out(request: Request) -> Response:
    logins.log_out(request.state.site.workspace, request.cookies.get(LOGIN_COOKIE, ""))
    response = RedirectResponse("/login", 303)
    response.delete_cookie(LOGIN_COOKIE)
    return response


ROUTES = [
    Route("/login", show_form),
    Route("/login", log_in, methods=["POST"]),
    Route("/logout", log_out, methods=["POST"]),
]
