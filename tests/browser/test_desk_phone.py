"""Review on a phone, whose menus cover most of the card."""

from playwright.sync_api import expect

from memeaudit.db.tables.review import Decision
from tests.browser.desk import saved, shows
from tests.support import add_meme, rows

# Streamlit tells a phone by its user agent.
PHONE = {
    "viewport": {"width": 390, "height": 844},
    "has_touch": True,
    "user_agent": "Mozilla/5.0 (Linux; Android 16) AppleWebKit/537.36 Chrome/140.0 Mobile Safari/537.36",
}


def test_a_tap_beside_a_menu_closes_it_and_decides_nothing(workspace, server, visit):
    first = add_meme(workspace, id="m0")
    add_meme(workspace, id="m1")
    page = visit(server.url + "?order=Oldest", **PHONE)
    shows(page, "m0")
    verdict, preferences = page.get_by_role("button", name="Not hateful"), page.get_by_role("link", name="Preferences")
    box = verdict.bounding_box()
    page.get_by_test_id("stExpandSidebarButton").tap()
    expect(preferences).to_be_in_viewport()
    on_verdict = box["x"] + box["width"] - 10, box["y"] + box["height"] - 10
    page.touchscreen.tap(*on_verdict)
    expect(preferences).not_to_be_in_viewport()
    for opener, role in [
        (page.get_by_role("combobox").first, "listbox"),
        (page.get_by_role("button", name="Filter"), "dialog"),
        (page.get_by_test_id("stMainMenuButton"), "menu"),
    ]:
        opener.tap()
        expect(page.get_by_role(role)).to_be_visible()
        page.touchscreen.tap(*on_verdict)
        expect(page.get_by_role(role)).to_be_hidden()
        shows(page, "m0")
    verdict.tap()
    shows(page, "m1")
    saved(page)
    assert [decision.meme_key for decision in rows(workspace, Decision)] == [first]

    page.set_viewport_size({"width": 780, "height": 390})
    picture, buttons = (page.locator(name).bounding_box() for name in (".ma-current > .ma-stage", ".ma-dock"))
    assert picture["y"] + picture["height"] <= buttons["y"] + 1
    page.set_viewport_size(PHONE["viewport"])

    page.get_by_test_id("stExpandSidebarButton").tap()
    preferences.tap()
    expect(page.get_by_role("heading", name="Preferences")).to_be_visible()
    expect(preferences).not_to_be_in_viewport()
