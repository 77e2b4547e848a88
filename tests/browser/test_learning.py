import pytest
from playwright.sync_api import expect

from memeaudit.db import settings
from memeaudit.db.tables.priorities import Priority
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.review import queue
from tests.api.receiver import eventually
from tests.browser.desk import on_screen, press, saved
from tests.review.test_learned_order import add
from tests.signals.showing import picture_of
from tests.support import add_meme, rows


@pytest.mark.slow
def test_a_decision_lifts_a_similar_meme_and_a_new_signal_finds_its_picture(workspace, server, visit):
    with workspace.write() as db:
        settings.put(db, "signals", {"filled": True})  # The tiny encoder would see the built-in ones anywhere.
    add(workspace, 1, 0.4, id="first")
    for number in range(12):
        add(workspace, score=0.3 - number / 100, id=f"other-{number}")
    alike = add(workspace, 1, 0.1, id="alike")

    page = visit(server.url)
    assert press(page, "h") == "first"
    saved(page)
    eventually(lambda: rows(workspace, Priority, Priority.meme_key == alike, Priority.like_key.is_not(None)))
    in_reach = []
    while on_screen(page) != "alike":
        in_reach.append(press(page, "s"))
        expect(page.locator(".ma-current")).not_to_have_attribute("data-id", in_reach[-1])
        saved(page)
    assert in_reach == [f"other-{number}" for number in range(len(in_reach))]
    assert len(in_reach) <= queue.KEPT + 1
    expect(page.locator(".ma-current")).to_contain_text("Moved up: it is like a meme marked hateful")

    add_meme(workspace, "five o'clock", picture=picture_of(workspace, "a tea pot"), id="teapot", reports=1)
    backlog.score_all(workspace)
    page.goto(f"{server.url}/signals")
    page.get_by_role("button", name="New signal").click()
    page.get_by_label("Description").fill("a tea pot")
    page.keyboard.press("Enter")
    expect(page.locator(".ma-tile", has_text="five o'clock")).to_contain_text("Matches")
    page.get_by_label("Meaning").fill("A call to raid.")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".ma-tile", has_text="five o'clock")).to_contain_text("Strength")

    page.goto(f"{server.url}/?words=teapot")
    expect(page.locator(".ma-current .ma-signals")).to_contain_text("A call to raid.")
    expect(page.locator(".ma-current .ma-signal-box")).to_be_visible()
