import pytest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.testclient import TestClient

from memeaudit.interfaces import api
from memeaudit.interfaces.web.guard import Guard
from memeaudit.workflows.platforms import tokens
from memeaudit.workflows.serving.site import Site
from tests.api.receiver import Receiver


@pytest.fixture
def connect(workspace, owner):
    """Makes a token, and returns a client that sends it to the API behind the server's guard."""
    site = Site(workspace, "0.0.0.0")
    app = Starlette(routes=api.ROUTES, middleware=[Middleware(Guard, site=lambda: site)])

    def client(name="forum", **grant):
        headers = {"Authorization": f"Bearer {tokens.add(workspace, owner, name, **grant)}"} if name else {}
        return TestClient(app, base_url="http://127.0.0.1/api/v1/", headers=headers)

    return client


@pytest.fixture
def forum(connect):
    return connect()


@pytest.fixture
def receiver():
    with Receiver() as listening:
        yield listening
