"""Each role against each page and route, and the guard in front of them."""

import http.client
import socket

import pytest
from playwright.sync_api import expect

from memeaudit.pages.navigation import PAGES
from memeaudit.workflows.background import jobs
from memeaudit.workflows.export.downloads import start_export
from memeaudit.workflows.export.scope import ExportOptions
from memeaudit.workflows.review import referrals
from tests.forking import ForkedServer
from tests.support import PASSWORD, add_accounts, add_meme

pytestmark = pytest.mark.no_worker

MODERATOR = {"review", "memes", "meme", "pairs", "alerts", "history", "preferences"}
RESEARCHER = MODERATOR | {"errors", "what-if", "models", "import", "export"}
LEAD = RESEARCHER | {"dashboard", "policy", "signals", "known-memes", "statements", "log"}
OPEN_TO = {"moderator": MODERATOR, "researcher": RESEARCHER, "lead": LEAD, "admin": set(PAGES)}
# As the browser's Back button does it. Loading Streamlit anew for each page would take a minute.
GO_TO = "path => { history.pushState(null, '', path); dispatchEvent(new PopStateEvent('popstate')); }"
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "a" * 22 + "==",
}


def status(server, path, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request(method, path, headers=headers)
    return connection.getresponse().status


def refuses_foreigners(server, path):
    foreign = [{"Host": f"other.example:{server.port}"}, {"Origin": "http://other.example"}, {"Origin": "null"}]
    sockets = [status(server, "/_stcore/stream", **UPGRADE, **headers) for headers in foreign]
    return [status(server, path, **headers) for headers in foreign] + sockets == [400, 403, 403, 403, 403, 403]


def test_alone_on_loopback_needs_no_login_but_refuses_other_sites(workspace, server):
    picture = f"/pictures/{add_meme(workspace)}/card"
    assert (status(server, picture), status(server, "/_stcore/stream", **UPGRADE)) == (200, 101)
    assert status(server, picture, Host=f"localhost:{server.port}") == 200
    assert refuses_foreigners(server, picture)


def test_a_shared_server_is_closed_even_before_it_has_accounts(workspace, visit):
    key = add_meme(workspace)
    with ForkedServer(workspace.root, "--allow-host", "memes.example", "--no-worker") as server:
        paths = [
            "/",
            "/memes",
            f"/pictures/{key}/card",
            "/downloads/1",
            "/media/x.png",
            "/favicon.png",
            "/_stcore/health",
        ]
        assert {status(server, path) for path in paths} == {401}
        assert status(server, "/desk/sync", "POST") == status(server, "/api/openapi.json") == 401
        assert status(server, "/_stcore/stream", **UPGRADE) == 403
        assert status(server, "/login", Host="memes.example") == 200
        assert refuses_foreigners(server, "/login")
        expect(visit(server.url).locator("main")).to_contain_text("memeaudit users add")

        add_accounts(workspace)
        with socket.create_connection(("127.0.0.1", server.port)) as aborted:
            form = "Content-Type: application/x-www-form-urlencoded\r\nContent-Length: 99"
            aborted.sendall(f"POST /login HTTP/1.1\r\nHost: 127.0.0.1\r\n{form}\r\n\r\nname=".encode())
        page = visit(f"{server.url}/login?next=//127.0.0.1:9/preferences", name="admin")
        assert page.url.startswith(server.url)
        page = visit(f"{server.url}/preferences", name="admin")
        page.get_by_label("Current password").fill(PASSWORD)
        page.get_by_label("New password").fill("another long password")
        page.get_by_role("button", name="Change the password").click()
        expect(page.get_by_text("Changed your password.")).to_be_visible()
        page.reload()
        page.get_by_role("button", name="Log out").click()
        expect(page.get_by_role("button", name="Log in")).to_be_visible()
        assert page.request.get(f"{server.url}/pictures/{key}/card").status == 401
    assert "Traceback" not in server.log.read_text()


def test_each_role_against_each_page_and_route(workspace, owner, server, visit):
    people = add_accounts(workspace, **{role: role for role in OPEN_TO})
    plain, hidden = add_meme(workspace, label=1), add_meme(workspace, picture=(0, 0, 0))
    referrals.quarantine(workspace, owner, hidden)
    export = start_export(workspace, people["researcher"], "memes", ".csv", ExportOptions())
    jobs.run(workspace, export)
    for role, allowed in OPEN_TO.items():
        page = visit(f"{server.url}/preferences", name=role)
        page.get_by_role("button", name="Log out").wait_for()
        for path, entry in PAGES.items():
            page.evaluate(GO_TO, f"/{path}".removesuffix("review"))
            expect(page).to_have_title(f"{entry.title} · memeaudit")
            expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
            page.locator("h1, h3, .ma-desk, [data-testid=stAlertContentError]").first.wait_for()
            errors = page.get_by_test_id("stAlertContentError").all_inner_texts()
            assert ["Your role may not" in error for error in errors] == ([] if path in allowed else [True]), (
                role,
                path,
            )
        expect(page.get_by_test_id("stHeader").get_by_text("Research", exact=True).first).to_have_count(
            int(role != "moderator")
        )

        paths = [f"pictures/{plain}/card", f"pictures/{hidden}/card", f"downloads/{export}"]
        served = [page.request.get(f"{server.url}/{path}").ok for path in paths]
        assert served == [True, role in ("lead", "admin"), role == "researcher"]

        ruling = {"uuid": role, "kind": "decide", "meme": plain, "verdict": "hateful", "ruling": True}
        message = {
            "desk": f"{workspace.identity}-{people[role].key}",
            "tab": "t",
            "actions": [{"uuid": "bad"}, ruling],
            "choice": None,
        }
        receipts = page.request.post(f"{server.url}/desk/sync", data=message).json()["receipts"]
        assert ["error" in receipt for receipt in receipts] == [True, role not in ("lead", "admin")]
        assert page.request.post(f"{server.url}/desk/sync", data=message | {"desk": "another"}).status == 409
        page.close()
