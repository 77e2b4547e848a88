import re

import pytest
from playwright.sync_api import expect

from memeaudit.workflows.background import jobs
from memeaudit.workflows.export import downloads
from memeaudit.workflows.export.scope import ExportOptions
from memeaudit.workflows.review.deciding import Verdict, decide
from tests.browser.waiting import settled
from tests.support import add_meme


@pytest.mark.no_worker
@pytest.mark.slow
def test_a_list_stays_on_its_page_after_an_action_and_a_reload(workspace, owner, server, visit):
    for _ in range(22):
        decide(workspace, owner, add_meme(workspace), Verdict.HATEFUL)
    page = visit(f"{server.url}/history")
    take_back = page.get_by_role("button", name="Take back")
    expect(take_back).to_have_count(20)
    page.get_by_role("button", name="Page 2").click()
    expect(take_back).to_have_count(2)
    settled(page)

    take_back.first.click()
    expect(take_back.first).to_be_disabled()
    settled(page)
    expect(take_back).to_have_count(2)
    expect(page).to_have_url(re.compile("page=2"))
    page.reload()
    expect(take_back).to_have_count(2)

    # Another list starts at its first page, and a page past the end shows the last.
    settled(page)
    page.get_by_text("Hateful", exact=True).first.click()
    expect(take_back).to_have_count(20)
    page.goto(f"{server.url}/history?page=99")
    expect(take_back).to_have_count(2)

    for _ in range(6):
        jobs.run(workspace, downloads.start_export(workspace, owner, "memes", ".csv", ExportOptions()))
    page.goto(f"{server.url}/export")
    expect(page.get_by_role("link", name="Download")).to_have_count(6)
