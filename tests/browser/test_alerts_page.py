import json

import pytest
from playwright.sync_api import expect
from sqlalchemy import update

from memeaudit.db.tables.alerts import Alert
from tests.api.receiver import Receiver, eventually, later
from tests.browser.waiting import settled
from tests.support import add_meme, rows


@pytest.mark.slow
def test_an_alert_arrives_in_the_app_and_outside_and_leads_to_its_meme(workspace, server, visit):
    page = visit(f"{server.url}/alerts")
    page.get_by_role("slider").press("Home")
    page.get_by_role("button", name="Subscribe").click()
    expect(page.get_by_text("Nothing has passed your threshold")).to_be_visible()
    settled(page)
    expect(page.get_by_label("Apprise URL")).to_have_count(1)
    with Receiver() as receiver:
        page.get_by_label("Apprise URL").fill(receiver.url.replace("http", "json"))
        page.get_by_role("button", name="Set the destination").click()
        expect(page.get_by_role("button", name="Send a test")).to_be_visible()
        key = add_meme(workspace, "they h4te coffee")
        eventually(lambda: rows(workspace, Alert))
        with workspace.write() as db:
            db.execute(update(Alert).values(created_at=later(-60)))
        [(_, body)] = eventually(lambda: receiver.requests)
    assert json.loads(body)["message"].endswith(f"{server.url}/meme?key={key}")
    # Neither the page nor the menu needs a reload.
    expect(page.get_by_role("heading", name="1 new")).to_be_visible()
    expect(page.get_by_role("link", name="Alerts (1)")).to_be_visible()
    page.get_by_role("button", name="Mark all as read").click()
    expect(page.get_by_role("heading", name="Nothing new")).to_be_visible()
    expect(page.get_by_role("link", name="Alerts (1)")).to_have_count(0)
    page.get_by_role("link", name="A meme scored").click()
    expect(page.locator(".ma-entities")).to_contain_text("they hate coffee")
