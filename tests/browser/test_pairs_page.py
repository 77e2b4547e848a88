import re

import pytest
from playwright.sync_api import expect

from memeaudit.db.tables.pairs import Origin, Pair
from memeaudit.pages.pairs.candidates import LEAST_SECONDS_SHOWN
from tests.pairs.scenes import add_printed
from tests.support import rows, stored

MARKUP = "**bold** ![x](/missing.png) <b>tag</b> :smile:"


def button(page, name):
    return page.get_by_role("button", name=re.compile(f"^{re.escape(name)}"))


def press_once_read(page, key, *, showing):
    expect(page.locator(".ma-sides-large")).to_contain_text(showing)
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    page.wait_for_timeout(1000 * LEAST_SECONDS_SHOWN + 200)
    page.keyboard.press(key)


@pytest.mark.slow
def test_candidates_are_mined_and_then_judged_by_keyboard(workspace, server, visit):
    page = visit(f"{server.url}/pairs")
    expect(page.get_by_text("No memes yet")).to_be_visible()
    for number, caption in enumerate([MARKUP, "the second caption"]):
        add_printed(workspace, 2 * number, caption, 1, id=f"hateful{number}")
        add_printed(workspace, 2 * number + 1, caption, 0)
    page.reload()
    expect(page.get_by_text("No pairs yet")).to_be_visible()

    button(page, "Mine candidates").click()
    expect(button(page, "Candidates (2)")).to_be_visible()
    first, second = (stored(workspace, pair.first_key).caption for pair in rows(workspace, Pair))
    press_once_read(page, "s", showing=first)
    press_once_read(page, "n", showing=second)
    press_once_read(page, "u", showing=first)
    press_once_read(page, "y", showing=second)
    press_once_read(page, "n", showing=first)
    expect(page.get_by_text("No candidates are waiting")).to_be_visible()
    assert [pair.status for pair in rows(workspace, Pair)] == ["rejected", "confirmed"]

    button(page, "Confirmed (1)").click()
    expect(page.locator(".ma-sides-small .ma-text")).to_have_text([second, second])


@pytest.mark.slow
def test_a_pair_is_recorded_from_a_meme_and_another_is_authored(workspace, server, visit):
    hateful = add_printed(workspace, 1, "look at them", 1)
    waiting = add_printed(workspace, 2, "look at them", None)
    page = visit(f"{server.url}/pairs?show=find")
    page.locator(f'a[href="/pairs?meme={hateful}"]').click()
    button(page, "Not hateful").click()
    expect(page.get_by_text("Their labels differ.")).to_be_visible()
    button(page, "Record as a pair").click()
    expect(page.get_by_text("recorded as a pair")).to_be_visible()

    button(page, "Author a confounder").click()
    button(page, "Preview").click()
    expect(page.get_by_text("That is the same caption")).to_be_visible()
    page.get_by_label("New caption", exact=True).fill("love my kitten")
    button(page, "Preview").click()
    button(page, "Save as not hateful").click()
    expect(page.locator(".ma-sides-large")).to_contain_text("love my kitten")

    [origin] = rows(workspace, Origin)
    assert [(pair.first_key, pair.second_key, pair.kind, pair.status) for pair in rows(workspace, Pair)] == [
        (hateful, waiting, "same-caption", "confirmed"),
        (hateful, origin.meme_key, "same-picture", "confirmed"),
    ]
