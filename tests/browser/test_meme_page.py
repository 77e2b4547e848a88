import re

import pytest
from playwright.sync_api import expect

from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.review import Decision
from memeaudit.workflows.rules import content
from tests.support import add_accounts, add_meme, rows, stored

pytestmark = pytest.mark.no_worker


def click(page, name):
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    page.get_by_role("button", name=re.compile(rf"\b{name}\b")).click()


@pytest.mark.slow
def test_a_quarantine_is_asked_for_first_and_then_waits_for_a_lead(workspace, server, visit):
    add_accounts(workspace, ana="moderator")
    key, same_file = add_meme(workspace), add_meme(workspace)
    page = visit(f"{server.url}/meme?key={key}", name="ana")
    click(page, "More")
    click(page, "Quarantine")
    expect(page.get_by_role("dialog").filter(has_text="Only a lead")).to_contain_text("1 other meme now")
    assert not stored(workspace, key).quarantined
    click(page, "Put it in quarantine")
    expect(page.get_by_text("No meme chosen")).to_be_visible()

    page = visit(f"{server.url}/memes", name="admin")
    page.get_by_text("New in quarantine: 2 memes").click()
    page.get_by_test_id("stExpander").locator(f'a[href="/meme?key={same_file}"]').click()
    click(page, "Keep it in quarantine")
    expect(page.get_by_text("Kept in quarantine.")).to_be_visible()
    assert [(meme.quarantined, meme.quarantine_kept) for meme in rows(workspace, Meme)] == [(True, True)] * 2


def test_columns_are_readable_and_a_verdict_from_before_an_edit_is_refused(workspace, server, visit):
    key = add_meme(workspace, extras={"votes": {"us": 1, "de": 0}, "topics": ["cats", "work"]})
    page = visit(f"{server.url}/meme?key={key}")
    expect(page.locator(".ma-record dt")).to_contain_text(["votes · us", "votes · de", "topics"])
    expect(page.locator(".ma-record dd")).to_contain_text(["1", "0", "cats, work"])
    click(page, "Decide")
    page.get_by_text("Not hateful", exact=True).click()
    page.get_by_label("Note", exact=True).fill("a harmless joke")
    with workspace.write() as db:
        content.revise(db, db.get_one(Meme, key), None, post="words that nobody has seen")
    click(page, "Save the decision")
    expect(page.get_by_text("needs a new look")).to_be_visible()
    expect(page.get_by_text("words that nobody has seen")).to_be_visible()
    assert rows(workspace, Decision) == []
    click(page, "Save the decision")
    expect(page.locator(".ma-record")).to_contain_text("a harmless joke")
