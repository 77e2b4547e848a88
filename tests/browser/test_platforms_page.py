import pytest
import requests
from playwright.sync_api import expect

from memeaudit.workflows.connectors import connections
from memeaudit.workflows.export import statement_template
from tests.api.receiver import Receiver
from tests.connectors.tape import Tape, session


@pytest.mark.no_worker
@pytest.mark.slow
def test_an_admin_connects_a_platform_and_ends_it(workspace, server, visit):
    page = visit(f"{server.url}/platforms")
    expect(page.get_by_text("Nothing is connected yet")).to_be_visible()
    with Tape() as bluesky:
        declared = {"value": {"policies": {"labelValues": ["intolerant", "racism"]}}}
        role = {"viewer": {"role": "tools.ozone.team.defs#roleAdmin"}}
        bluesky.faults = [(200, {}, answer) for answer in (session(7200), declared, role)]
        page.get_by_label("Handle", exact=True).fill("**mods**.test")
        page.get_by_label("App password", exact=True).fill("secret")
        page.get_by_text("More settings").click()
        for field in ("Server", "DID directory"):
            page.get_by_role("textbox", name=field).fill(bluesky.url)
            expect(page.get_by_role("textbox", name=field)).to_have_value(bluesky.url)
        page.get_by_role("button", name="Connect", exact=True).click()
        expect(page.get_by_text("**mods**.test", exact=True)).to_be_visible()
        page.get_by_role("combobox", name="Race").click()
        page.get_by_role("option", name="racism").click()
        page.get_by_role("button", name="Save labels").click()
        expect(page.get_by_text("Saved the labels.")).to_be_visible()
        page.get_by_role("button", name="Go live").click()
        page.get_by_role("button", name="Carry out verdicts").click()
        expect(page.get_by_text("Verdicts are carried out from now on.")).to_be_visible()
        connection = connections.find(workspace, workspace.owner, "bluesky")
        assert (connection.trial, connection.group_labels) == (False, {"race": "racism"})
        page.get_by_role("button", name="Change").click()
        page.get_by_role("button", name="Disconnect").click()
        page.get_by_role("button", name="Disconnect this account").click()
        expect(page.get_by_text("Nothing is connected yet")).to_be_visible()

    page.get_by_role("tab", name="Tokens and webhooks").click()
    page.wait_for_url("**tab=Tokens*")
    page.reload()
    expect(page.get_by_text("No tokens yet")).to_be_visible()
    page.get_by_label("Name", exact=True).fill("**forum**")
    page.get_by_role("button", name="Add token").dblclick(delay=50)
    token = page.locator("code", has_text="memeaudit_").first.inner_text()

    def status():
        return requests.get(f"{server.url}/api/v1/decisions", headers={"Authorization": f"Bearer {token}"}).status_code

    assert status() == 200
    page.get_by_role("button", name="I have copied it").click()
    expect(page.get_by_text(token)).to_have_count(0)
    expect(page.get_by_text("**forum**", exact=True)).to_be_visible()

    with Receiver() as receiver:
        page.get_by_label("Address", exact=True).fill(receiver.url)
        page.get_by_role("button", name="Add webhook").click()
        secret = page.locator("code", has_text="whsec_").inner_text()
        receiver.statuses = [500]
        page.get_by_role("button", name="Send a test").click()
        expect(page.get_by_text("The receiver answered 500.")).to_be_visible()
        page.get_by_role("button", name="Send a test").click()
        expect(page.get_by_text("The receiver took the test message.")).to_be_visible()
        assert [each["type"] for each in receiver.verified(secret)] == ["webhook.test"] * 2

    page.get_by_role("button", name="Change").click()
    page.get_by_role("button", name="Remove").click()
    page.get_by_role("button", name="Remove this webhook").click()
    expect(page.get_by_text("No webhooks yet")).to_be_visible()
    page.get_by_role("button", name="Revoke").click()
    page.get_by_role("button", name="Revoke this token").click()
    expect(page.get_by_text("No tokens yet")).to_be_visible()
    assert status() == 401

    page.goto(server.url + "/statements")
    text = page.get_by_label("Text for the poster")
    text.fill("{nothing}")
    text.press("Control+Enter")
    expect(page.get_by_text("There is no placeholder {nothing}")).to_be_visible()
    text.fill(own := "**{id}** {facts} {detection} {decided_by} {policy_version}")
    text.press("Control+Enter")
    expect(page.get_by_text("**post-1** The post attacks people")).to_be_visible()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Statements use it from now on")).to_be_visible()
    assert statement_template.read(workspace).text == own
