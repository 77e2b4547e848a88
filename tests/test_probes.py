import pytest
from prometheus_client.parser import text_string_to_metric_families
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.testclient import TestClient

from memeaudit.interfaces.web import login, probes
from memeaudit.interfaces.web.guard import Guard
from memeaudit.workflows.pipeline import claims
from memeaudit.workflows.serving.site import Site
from tests.support import PASSWORD, add_accounts, add_meme

TOKEN = {"Authorization": "Bearer for-prometheus"}


@pytest.fixture
def client(workspace, monkeypatch):
    monkeypatch.setenv(probes.TOKEN_VARIABLE, "for-prometheus")
    middleware = [*probes.MIDDLEWARE, Middleware(Guard, site=lambda: Site(workspace, "0.0.0.0"))]
    app = Starlette(routes=[*probes.ROUTES, *login.ROUTES], middleware=middleware)
    return TestClient(app, base_url="http://127.0.0.1", follow_redirects=False)


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics", headers=TOKEN).text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_metrics_count_without_naming_anything(workspace, client):
    add_meme(workspace, "zebra", source="zebra", id="zebra")
    client.get("/zebra")
    with claims.enrolled(workspace):
        found = samples(client)
    assert found["memeaudit_items", "memes"] == found["memeaudit_workers",] == found["memeaudit_database_up",] == 1
    assert found["memeaudit_request_seconds_count", "other", "401"] >= 1
    assert "zebra" not in str(found)


@pytest.mark.databases("sqlite")
def test_metrics_need_the_token_or_a_lead(workspace, client, monkeypatch):
    add_accounts(workspace, ana="moderator")
    assert client.get("/metrics", headers={"Authorization": "Bearer wrong"}).status_code == 401
    monkeypatch.setenv(probes.TOKEN_VARIABLE, "")
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 401
    for name, status in [("ana", 401), ("admin", 200)]:
        client.post("/login", data={"name": name, "password": PASSWORD})
        assert client.get("/metrics").status_code == status


@pytest.mark.databases("postgresql")
def test_without_its_database_a_server_is_alive_but_not_ready(client, postgres):
    postgres.stop()
    try:
        assert [client.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
        assert samples(client)["memeaudit_database_up",] == 0
    finally:
        postgres.start()
    assert client.get("/readyz").text == "ok"
