"""No stranger holds up the team's work, or locks anyone out."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from starlette.testclient import TestClient

from memeaudit.interfaces.web import login
from memeaudit.interfaces.web.guard import Guard
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.serving.site import LOGIN_COOKIE, Site
from memeaudit.workflows.team import logins
from tests.support import PASSWORD, add_accounts

pytestmark = pytest.mark.databases("sqlite")


@pytest.fixture
def app(workspace):
    add_accounts(workspace)
    site, work = Site(workspace, "0.0.0.0"), Route("/work", lambda request: PlainTextResponse("done"))
    return Starlette(routes=[*login.ROUTES, work], middleware=[Middleware(Guard, site=lambda: site)])


def browser(app, address="127.0.0.1"):
    """The address is only what the app is told. Nothing goes over a network."""
    return TestClient(app, base_url="http://127.0.0.1", client=(address, 1), follow_redirects=False)


def logs_in(client, password=PASSWORD):
    return client.post("/login", data={"name": "admin", "password": password}).status_code == 303


def guess(client):
    for _ in range(logins.MOST_TRIES):
        assert not logs_in(client, "a guess")
    assert "Too many tries" in client.post("/login", data={"name": "admin", "password": PASSWORD}).text


def test_wrong_tries_lock_out_only_where_they_came_from(app, run):
    usual = browser(app)
    assert logs_in(usual)
    guess(browser(app))
    assert logs_in(usual)
    assert logs_in(browser(app, "127.0.0.2"))
    assert not logs_in(browser(app))
    run("users", "password", "admin", stdin="another long password")
    assert logs_in(browser(app), "another long password")


def test_guesses_from_many_addresses_are_limited_and_spare_a_known_browser(app, monkeypatch):
    monkeypatch.setattr(logins, "MOST_STRANGERS_TRIES", 2 * logins.MOST_TRIES)
    usual = browser(app)
    assert logs_in(usual)
    for address in ("127.0.0.2", "127.0.0.3"):
        guess(browser(app, address))
    assert not logs_in(browser(app, "127.0.0.4"))
    assert logs_in(usual)
    guess(usual)
    assert logins.LoginClient("fd00::1").network == logins.LoginClient("fd00::2").network


def test_waiting_logins_hold_up_neither_work_nor_another_persons_login(app, workspace, monkeypatch):
    token, release, real = logins.log_in(workspace, "admin", PASSWORD), threading.Event(), logins.log_in

    def log_in(workspace, name, *rest):
        if name == "admin":
            return real(workspace, name, *rest)
        release.wait()
        raise UserError("The name or the password is wrong.")

    async def status(path, address, body=None):
        headers = {
            "host": "127.0.0.1",
            "cookie": f"{LOGIN_COOKIE}={token}",
            "content-type": "application/x-www-form-urlencoded",
        }
        scope = {
            "type": "http",
            "method": "POST" if body else "GET",
            "path": path,
            "query_string": b"",
            "client": (address, 1),
        }
        scope["headers"] = [(name.encode(), value.encode()) for name, value in headers.items()]
        received, sent = asyncio.Queue(), asyncio.Queue()
        received.put_nowait({"type": "http.request", "body": (body or "").encode()})
        await app(scope, received.get, sent.put)
        return sent.get_nowait()["status"]

    async def crowd():
        waiting = [asyncio.create_task(status("/login", "127.0.0.2", f"name=n{n}&password=x")) for n in range(100)]
        await asyncio.sleep(0.3)
        try:
            others = [status("/work", "127.0.0.1"), status("/login", "127.0.0.1", f"name=admin&password={PASSWORD}")]
            assert await asyncio.wait_for(asyncio.gather(*others), 60) == [200, 303]
        finally:
            release.set()
        assert set(await asyncio.gather(*waiting)) == {401}

    monkeypatch.setattr(logins, "log_in", log_in)
    with ThreadPoolExecutor(1) as thread:  # After a browser test, Playwright's loop runs in this one.
        thread.submit(asyncio.run, crowd()).result()


def test_a_new_password_keeps_the_login_that_set_it_and_tells_the_others(app, workspace):
    here = browser(app)
    assert logs_in(here)
    elsewhere = browser(app)
    assert logs_in(elsewhere)
    token = here.cookies[LOGIN_COOKIE]
    admin = logins.identify(workspace, token, private=False)
    logins.change_own_password(workspace, admin, PASSWORD, "another long password", login=token)
    assert [each.get("/work").status_code for each in (here, elsewhere)] == [200, 401]
    assert "Your password was changed" in elsewhere.get("/login").text
