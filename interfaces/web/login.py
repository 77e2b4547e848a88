"""The login page. It is plain HTML, so that nothing of the app is served before it."""

import asyncio
import secrets
from datetime import timedelta
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from anyio import CapacityLimiter, to_thread
from jinja2 import Template
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from memeaudit.workflows.errors import UserError
from memeaudit.workflows.serving.site import LOGIN_COOKIE
from memeaudit.workflows.team import accounts, logins

_ASSETS = Path(__file__).parents[2] / "assets"
_PAGE = Template((_ASSETS / "templates/login.html").read_text("utf-8"), autoescape=True)
_PAGE.globals["logo"] = (_ASSETS / "logo.svg").read_text("utf-8")
_BROWSER_COOKIE = "memeaudit_browser"
_BROWSER_KNOWN_FOR = timedelta(days=365)

# Tries wait here, and not in the threads that every other request needs. Each address gets one turn at a time.
_checking = CapacityLimiter(2)
_turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


def show_form(request: Request, *, error: str = "", name: str = "") -> Response:
    site = request.state.site
    if site.identify(None):
        return RedirectResponse("/", 303)
    changed = logins.ended_by_new_password(site.workspace, request.cookies.get(LOGIN_COOKIE))
    page = _PAGE.render(error=error, name=name, password_changed=changed, has_accounts=accounts.exist(site.workspace))
    return HTMLResponse(page, 401 if error else 200, headers={"Cache-Control": "no-store"})


async def log_in(request: Request) -> Response:
    form = await request.form(max_files=0, max_fields=4, max_part_size=16_384)
    name, password = str(form.get("name", "")), str(form.get("password", ""))
    browser = request.cookies.get(_BROWSER_COOKIE) or secrets.token_urlsafe(32)
    client = logins.LoginClient(request.client.host if request.client else "", browser)
    async with _turns.setdefault(client.network, asyncio.Lock()):
        return await to_thread.run_sync(_answer, request, name, password, client, limiter=_checking)


def _answer(request: Request, name: str, password: str, client: logins.LoginClient) -> Response:
    try:
        token = logins.log_in(request.state.site.workspace, name, password, client)
    except UserError as error:
        return show_form(request, error=str(error), name=name)
    # Whatever `next` holds, it can only name a path on this site.
    response = RedirectResponse("/" + request.query_params.get("next", "").lstrip("/\\ \t\r\n"), 303)
    secure = request.headers.get("origin", "").startswith("https:")
    set_cookie = partial(response.set_cookie, httponly=True, samesite="lax", secure=secure)
    set_cookie(LOGIN_COOKIE, token, max_age=int(logins.LOGIN_LASTS.total_seconds()))
    set_cookie(_BROWSER_COOKIE, client.browser, max_age=int(_BROWSER_KNOWN_FOR.total_seconds()), path="/login")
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
