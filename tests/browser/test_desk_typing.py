"""On the review card, no typed word becomes a verdict, and nothing that was typed or marked gets lost."""

import time

import pytest
from playwright.sync_api import expect

from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.review import Decision
from memeaudit.workflows.review import deciding, referrals
from memeaudit.workflows.review.deciding import Details, Verdict
from memeaudit.workflows.team import accounts
from tests.browser.desk import live, on_screen, press, saved, shows
from tests.support import PASSWORD, add_accounts, add_meme, rows

pytestmark = pytest.mark.no_worker


@pytest.fixture
def keys(workspace):
    return [
        add_meme(workspace, f"some words {number}", id=f"m{number}", picture=(40, 60, number)) for number in range(40)
    ]


def note(page):
    return page.locator("[name=note]")


def type_steadily(page, text):
    """Keys a tenth of a second apart and then a pause, by the page's clock, however slow a busy machine is."""
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 2)
    devtools, start = page.context.new_cdp_session(page), time.time()
    for place, letter in enumerate(text):
        key = {"key": letter, "timestamp": start + place / 10}
        devtools.send("Input.dispatchKeyEvent", {"type": "keyDown", "text": letter, **key})
        devtools.send("Input.dispatchKeyEvent", {"type": "keyUp", **key})
    page.clock.fast_forward(500)
    page.clock.resume()


@pytest.mark.slow
def test_a_word_is_no_verdict_whatever_has_the_focus(workspace, keys, server, visit):
    page = visit("about:blank")
    page.clock.install()
    page.route("**/desk/sync", lambda route: route.abort())
    page.goto(server.url + "/review")
    expect(page.get_by_role("button", name="Hateful", exact=True)).to_be_disabled()
    page.keyboard.press("h")
    page.unroute_all(behavior="wait")

    # The Order box keeps the focus, but not the keys.
    on_screen(page)
    page.get_by_role("combobox", name="Order").click()
    with page.expect_response(lambda response: "Oldest" in (response.request.post_data or "")):
        page.get_by_role("option", name="Oldest").click()
    expect(page.get_by_role("listbox")).to_have_count(0)
    shows(page, "m0")
    page.keyboard.press("n")
    shows(page, "m1")

    # The person forgot to press T.
    saved(page)
    for words in ("huh", "sun", "oh", "she", "but", "stupid", "not hate", "very odd", "unsure", "quite so"):
        page.locator(".ma-outcome").click()
        type_steadily(page, words)
        expect(note(page)).to_have_value(words)
        shows(page, "m1")
        note(page).fill("")
    saved(page)
    assert len(rows(workspace, Decision)) == 1, "Not even for a moment, or a platform would have heard of it."
    assert live(workspace) == [("m0", "not_hateful")]
    assert rows(workspace, Meme, Meme.quarantined) == []

    # As fast, but commands: a correction, and a run that ends in a word.
    for letters, left_on in (("hun", "m2"), ("hnnhate", "m5")):
        page.locator(".ma-outcome").click()
        type_steadily(page, letters)
        shows(page, left_on)
        saved(page)
    expect(note(page)).to_have_value("hate")
    assert [verdict[0] for _, verdict in live(workspace)] == list("nnhnn")
    note(page).fill("")

    # Streamlit's box takes the focus in mid-note.
    stored = len(rows(workspace, Decision))
    page.keyboard.type("it is ")
    cut_off(page, server)
    page.keyboard.type("not hate")
    expect(note(page)).to_have_value("it is not hate")
    server.start()
    saved(page)

    # It closes by itself, so that the keys go on working.
    page.reload()
    shows(page, "m5")
    cut_off(page, server)
    expect(page.get_by_text("Connection error")).to_be_hidden()
    assert len(rows(workspace, Decision)) == stored
    page.keyboard.press("h")
    expect(page.locator(".ma-saved")).to_contain_text("1 not yet saved")


def cut_off(page, server):
    """Stops the server, and waits until Streamlit has opened its box about that."""
    page.evaluate("""() => document.addEventListener("focusin", ({target}) => {
        window.sawBox ||= Boolean(target.closest("[role=dialog]"));
    })""")
    server.stop()
    page.wait_for_function("() => window.sawBox")


@pytest.mark.slow
def test_notes_and_marks_stay_with_their_meme(workspace, owner, keys, server, visit):
    page = visit(server.url + "?order=Oldest")
    shows(page, "m0")
    page.keyboard.type("ta note")
    page.keyboard.press("Escape")
    page.keyboard.press("1")
    page.locator(".ma-current .ma-word", has_text="words").click()
    page.locator(".ma-chip", has_text="religion").click()

    for steps in (["reload"], ["s", "u"], ["h", "reload", "u"], ["leave"]):
        for step in steps:
            on_screen(page)
            saved(page)
            if step == "reload":
                page.reload()
            elif step == "leave":
                page.get_by_role("link", name="Memes").click()
                expect(page.locator(".ma-gallery")).to_be_visible()
                page.go_back()
                expect(page.get_by_role("combobox", name="Order")).to_have_value("Oldest")
                expect(page).to_have_url(server.url + "/?order=Oldest")
            else:
                page.keyboard.press(step)
        shows(page, "m0")
        expect(note(page)).to_have_value("a note")
    page.keyboard.press("n")
    expect(note(page)).to_have_value("")
    saved(page)
    last = rows(workspace, Decision)[-1]
    assert (last.verdict, last.note, last.words, last.groups) == ("not_hateful", "a note", ["words"], ["religion"])
    assert last.region == pytest.approx([0, 0, 1 / 3, 1 / 3])

    # Taken back under History.
    deciding.undo(workspace, owner, last.uuid)
    page.goto(server.url + "?order=Oldest")
    expect(page.locator("[data-id=m0]")).to_be_attached()
    while on_screen(page) != "m0":
        page.keyboard.press("s")
    saved(page)
    expect(note(page)).to_have_value("a note")

    # A colleague quarantines the card in mid-note.
    page.keyboard.type("t, and")
    referrals.quarantine(workspace, owner, keys[0])
    dialog = page.get_by_role("dialog", name="This meme has left your screen")
    expect(dialog).to_be_visible()
    page.keyboard.type(" not hate")
    expect(dialog.get_by_role("textbox")).to_have_value("a note, and not hate")
    page.keyboard.press("Escape")
    expect(note(page)).to_have_value("")
    referrals.release(workspace, owner, keys[0])
    page.reload()
    shows(page, "m0")
    expect(note(page)).to_have_value("a note, and not hate")
    assert live(workspace) == []


@pytest.mark.slow
def test_the_desk_follows_changes_from_elsewhere(workspace, owner, keys, server, visit):
    lee = add_accounts(workspace, lee="lead")["lee"]
    deciding.decide(workspace, owner, keys[0], Verdict.ESCALATE, details=Details(note="Unclear"))
    page = visit(server.url + "?order=Oldest&pile=For+a+lead", name="lee")
    assert press(page, "h") == "m0"
    page.get_by_role("radio", name="Queue").click()
    shows(page, "m1")
    page.keyboard.press("u")
    expect(page.locator(".ma-last")).to_contain_text("Your last step was under “For a lead”")
    saved(page)
    ruled = [("m0", "escalate"), ("m0", "hateful")]
    assert live(workspace) == ruled

    gallery = page.context.new_page()
    gallery.goto(server.url + "/memes?words=m7")
    pictures = (page.locator(".ma-current > .ma-stage img"), gallery.locator(".ma-stage img").first)
    expect(pictures[1]).to_have_css("filter", "none")
    accounts.set_preferences(workspace, lee, blur=True, greyscale=True, blind=False)
    for picture in pictures:
        expect(picture).to_have_css("filter", "blur(28px) grayscale(1)")
    gallery.close()

    # The account is disabled while the tab cannot hear of it.
    page.route("**/desk/sync", lambda route: route.abort())
    expect(page.locator(".ma-saved")).to_contain_text("No connection")
    accounts.change(workspace, owner, "lee", disabled=True)
    press(page, "n")
    page.unroute_all(behavior="wait")
    expect(page.locator(".ma-saved")).to_contain_text("Your login has ended")
    expect(page.locator(".ma-card")).to_have_count(0)
    accounts.change(workspace, owner, "lee", disabled=False)
    page.request.post(server.url + "/login", form={"name": "lee", "password": PASSWORD})
    expect(page.locator(".ma-last")).to_contain_text("Not saved. Your account was disabled")
    assert live(workspace) == ruled
    decided = press(page, "h")
    saved(page)
    assert live(workspace) == [*ruled, (decided, "hateful")]
