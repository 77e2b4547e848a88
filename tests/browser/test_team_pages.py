"""What leads, admins and moderators do outside the review card."""

import pytest
from playwright.sync_api import expect

from memeaudit.db.tables.memes import Meme
from memeaudit.workflows.rules import policy, settings
from tests.audit.scored import add_version
from tests.browser.desk import on_screen, press, saved
from tests.browser.waiting import settled
from tests.support import PASSWORD, add_accounts, add_meme, rows, stored


def confirmed(page, text):
    expect(page.get_by_test_id("stToast").filter(has_text=text).first).to_be_visible()
    settled(page)


def explained(page):
    """Each of the page's jobs draws it anew when it ends."""
    expect(page.locator(".ma-figures")).to_be_visible()
    expect(page.locator(".ma-entities")).to_be_visible()
    settled(page)


@pytest.mark.slow
def test_a_memes_own_page(workspace, server, visit):
    key = add_meme(workspace, "kiten", label=0)
    page = visit(server.url + "/memes")
    page.get_by_role("link", name="kiten").click()
    explained(page)

    page.get_by_role("button", name="Fix the caption").click()
    page.get_by_role("textbox", name="Caption").fill("they are vermin")
    page.get_by_role("button", name="Save the caption").click()
    expect(page.locator(".ma-word[title]").last).to_have_text("vermin")
    explained(page)
    page.keyboard.press("Escape")

    page.get_by_role("button", name="Decide").click()
    page.get_by_test_id("stRadio").get_by_text("Hateful", exact=True).click()
    page.get_by_role("button", name="Save the decision").click()
    confirmed(page, "Decision saved")
    assert (stored(workspace, key).caption, stored(workspace, key).label) == ("they are vermin", 1)

    page.goto(server.url + "/history")
    page.get_by_role("button", name="Take back").click()
    confirmed(page, "Taken back")
    assert stored(workspace, key).label == 0

    page.goto(server.url + "/memes?label=Not+hateful")
    page.get_by_role("button", name="Send back to review").click()
    page.get_by_role("button", name="Send them back").click()
    confirmed(page, "Sent 1 meme back")
    page.get_by_role("link", name="Review").click()
    assert on_screen(page) == stored(workspace, key).id

    add_version(workspace, {}, name="without-it")
    page.goto(f"{server.url}/meme?key={key}&version=without-it")
    expect(page.locator(".ma-record")).to_contain_text("without-it")

    page.goto(server.url + "/export?what=log")
    expect(page.get_by_role("heading", name="Log", exact=True)).to_be_visible()


@pytest.mark.slow
def test_a_policy_draft_lasts_until_it_is_published_or_dropped(workspace, server, visit):
    page = visit(server.url + "/policy")
    definition, drop = page.get_by_label("Definition"), page.get_by_role("button", name="Drop my draft")
    definition.fill("A first try.")
    definition.blur()
    expect(drop).to_be_visible()
    page.reload()
    expect(definition).to_have_value("A first try.")
    expect(page.get_by_role("heading", name="Edition 1, with unpublished changes")).to_be_visible()
    drop.click()
    expect(drop).to_be_hidden()
    settled(page)
    expect(definition).to_have_value(policy.read(workspace).definition)

    definition.fill("A second try.")
    page.get_by_role("link", name="Memes", exact=True).click(delay=200)
    expect(page.get_by_text("No memes yet")).to_be_visible()
    page.go_back()
    expect(definition).to_have_value("A second try.")
    page.get_by_role("button", name="Publish a new edition").click()
    confirmed(page, "Published edition 2")
    expect(drop).to_be_hidden()
    assert policy.read(workspace).definition == "A second try."


@pytest.mark.slow
def test_an_admin_sets_up_a_team_and_follows_its_work(workspace, server, visit):
    add_accounts(workspace)
    add_meme(workspace, id="only")
    admin = visit(server.url + "/accounts", name="admin")
    form = admin.get_by_test_id("stForm").filter(has_text="Add a person")
    form.get_by_label("Name").fill("ana")
    form.get_by_role("textbox", name="Password").fill(PASSWORD)
    form.get_by_role("button", name="Add").click()
    confirmed(admin, "Added ana")
    expect(form.get_by_role("textbox", name="Password")).to_be_empty()

    admin.goto(server.url + "/policy")
    admin.get_by_label("Groups, one a line").click()
    policy.publish(workspace, workspace.owner, "A colleague's edition.", groups=[], attacks=[])
    admin.get_by_label("Groups, one a line").fill("caste\n<b>age</b>")
    admin.get_by_role("button", name="Publish a new edition").click()
    expect(admin.get_by_text("owner published edition 2")).to_be_visible()
    assert policy.read(workspace).key == 2
    admin.get_by_role("button", name="Publish my draft anyway").click()
    confirmed(admin, "Published edition 3")
    admin.get_by_role("slider", name="Memes that several people decide").press("End")
    admin.get_by_role("button", name="Save these rules").click()
    confirmed(admin, "Saved")
    assert settings.read(workspace).overlap_share == 1

    ana = visit(server.url, name="ana")
    admin.get_by_role("link", name="Review").click()
    expect(ana.get_by_role("group", name="Group attacked")).to_contain_text("<b>age</b>")
    for page, key in ((ana, "h"), (admin, "n")):
        press(page, key)
        saved(page)
    assert stored(workspace, 1).status == "disputed"

    admin.goto(server.url + "/dashboard")
    expect(admin.get_by_text("For a lead: 1.")).to_be_visible()
    expect(admin.get_by_text("Krippendorff's alpha on 1 meme.")).to_be_visible()

    admin.goto(server.url + "/erase")
    admin.get_by_label("Ids, one a line").fill("only")
    admin.keyboard.press("Control+Enter")
    expect(admin.get_by_role("button", name="Erase 1 meme")).to_be_disabled()
    warning = admin.get_by_text("I know that this cannot be undone")
    expect(warning).to_have_count(1)  # The old checkbox stays until the rerun has ended.
    warning.click()
    admin.get_by_role("button", name="Erase 1 meme").click()
    expect(admin.get_by_text("Erased 1 meme.")).to_be_visible()
    assert [meme.removed for meme in rows(workspace, Meme)] == ["erased"]

    admin.goto(server.url + "/log")
    expect(admin.locator("td", has_text="Meme erased")).to_be_attached()
    admin.get_by_test_id("stDataFrame").hover()
    expect(admin.get_by_label("Fullscreen")).to_be_visible()
    expect(admin.get_by_label("Download as CSV")).to_be_attached()
    expect(admin.get_by_label("Download as CSV")).to_be_hidden()
