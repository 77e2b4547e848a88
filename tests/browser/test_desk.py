"""The review card in a real browser, and each way of losing or doubling a decision."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect
from sqlalchemy import delete

from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.review import Decision, Lease
from memeaudit.workflows.review import referrals
from memeaudit.workflows.rules import settings
from memeaudit.workflows.team import accounts
from tests.browser.desk import live, on_screen, press, saved
from tests.support import RED, add_accounts, add_meme, png, rows

VERDICTS = {"h": "hateful", "n": "not_hateful"}


@pytest.fixture
def queued(workspace):
    return [add_meme(workspace) for _ in range(80)]


@pytest.mark.no_worker
def test_each_decision_is_stored_once_for_the_meme_on_screen(workspace, queued, server, visit):
    page = visit(server.url + "?order=Oldest")
    expected = []

    def decide(keys, tab=page):
        expected.extend((press(tab, key), VERDICTS[key]) for key in keys)

    # Fast typing.
    decide("hnnh" * 5)
    saved(page)
    assert live(workspace) == expected

    # A held key, and Enter held on a button.
    for key in ("h", "Enter"):
        expected.append((on_screen(page), "hateful"))
        page.get_by_role("button", name="Hateful", exact=True).focus()
        for _ in range(6):
            page.keyboard.down(key)
        page.keyboard.up(key)

    # A double click.
    expected.append((on_screen(page), "not_hateful"))
    page.get_by_role("button", name="Not hateful").dblclick()
    saved(page)
    assert live(workspace) == expected

    # Answers that never arrive, although the server has stored the decision.
    page.route("**/desk/sync", lambda route: (route.fetch(), route.abort()))
    decide("hn")
    expect(page.locator(".ma-saved")).to_contain_text("2 not yet saved. No connection")

    # A reload with decisions that never left the browser.
    # Blocked before the other route goes, or a retry could slip through in between.
    page.context.route("**/desk/sync", lambda route: route.abort())
    page.unroute_all(behavior="wait")
    decide("n")
    waiting = on_screen(page)
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    expect(page.locator(".ma-saved")).to_contain_text("3 not yet saved")
    page.context.unroute("**/desk/sync")
    saved(page)
    assert (live(workspace), on_screen(page)) == (expected, waiting)

    # A server that is killed.
    server.stop()
    decide("hh")
    server.start()
    saved(page)
    assert live(workspace) == expected

    # Two tabs.
    second = page.context.new_page()
    second.goto(server.url + "?order=Oldest")
    for tab in (page, second) * 4:
        decide("h", tab)
    saved(page)
    saved(second)
    assert sorted(live(workspace)) == sorted(expected)
    assert len(rows(workspace, Decision)) == len(dict(expected)) == len(expected)


@pytest.mark.no_worker
@pytest.mark.slow
def test_undo_goes_back_through_skips_and_a_reload(workspace, queued, server, visit):
    page = visit(server.url + "?order=Oldest")
    seen = [press(page, key) for key in "hnshnhnhnhnh"]
    for step, expected in enumerate(reversed(seen)):
        if step == 6:
            saved(page)
            page.reload()
            on_screen(page)
        page.keyboard.press("u")
        expect(page.locator(".ma-current")).to_have_attribute("data-id", expected)
    saved(page)
    assert live(workspace) == []
    page.keyboard.press("n")
    saved(page)
    assert live(workspace) == [(seen[0], "not_hateful")]


def test_the_keyboard_alone_adds_details_escalates_and_rules(workspace, server, visit):
    for number in range(4):
        add_meme(
            workspace,
            f"they are vermin {number}",
            id=f"k{number}",
            picture=png(RED, (96 + number, 72)),
            post="A post",
            reports=2,
        )
    page = visit(server.url + "?order=Oldest")
    expect(page.locator(".ma-current .ma-modalities")).to_be_visible()

    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keys")).to_contain_text("Not hateful")
    page.keyboard.type("h")
    page.keyboard.press("Escape")
    page.keyboard.type("tan unusual note: h n s u")
    page.keyboard.press("Escape")
    page.keyboard.type("w15")
    for name in ("vermin", "religion", "dehumanizing"):
        for _ in range(60):
            if page.get_by_role("checkbox", name=name, exact=True).and_(page.locator(":focus")).count():
                break
            page.keyboard.press("Shift+Tab" if name == "vermin" else "Tab")
        page.keyboard.press("Space")
    press(page, "h")
    saved(page)  # Or it would be the word "he".
    press(page, "e")
    page.keyboard.type("Never seen this symbol\n")
    expect(page.locator(".ma-current")).to_have_attribute("data-id", "k2")
    press(page, "x")
    press(page, "q")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="All clear")).to_be_visible()

    detailed, escalated, closed = rows(workspace, Decision)
    assert (detailed.verdict, detailed.note, detailed.words) == ("hateful", "an unusual note: h n s u", ["vermin"])
    assert (detailed.groups, detailed.attacks, detailed.explanation_wrong) == (["religion"], ["dehumanizing"], True)
    assert detailed.region == pytest.approx([0, 0, 2 / 3, 2 / 3])
    assert (detailed.policy_key, detailed.version_key, detailed.revision) == (1, 1, 1)
    assert detailed.proba > 0 and detailed.seconds > 0
    assert (escalated.verdict, escalated.note, escalated.groups) == ("escalate", "Never seen this symbol", [])
    assert closed.verdict == "cannot_judge"
    assert [meme.id for meme in rows(workspace, Meme, Meme.quarantined)] == ["k3"]

    page.get_by_role("radio", name="For a lead").press("Space")
    expect(page.locator(".ma-current")).to_contain_text("Never seen this symbol")
    page.keyboard.press("n")
    saved(page)
    assert [(each.verdict, each.served) for each in rows(workspace, Decision, Decision.ruling)] == [
        ("not_hateful", "referred")
    ]


@pytest.mark.slow
def test_two_people_at_once(workspace, owner, server, visit):
    people = add_accounts(workspace, ana="moderator", ben="moderator")
    keys = {f"t{number}": add_meme(workspace, id=f"t{number}", picture=(40, 60, number)) for number in range(24)}
    accounts.set_preferences(workspace, people["ben"], blur=True, greyscale=True, blind=True)
    ana, ben = (visit(server.url + "?order=Oldest", name=name) for name in ("ana", "ben"))

    expect(ana.locator(".ma-current .ma-modalities")).to_be_visible()
    expect(ben.locator(".ma-current")).to_contain_text("Blind mode")
    assert "ma-score" not in ben.locator(".ma-desk").inner_html()
    picture = ben.locator(".ma-current > .ma-stage img")
    expect(picture).to_have_css("filter", "blur(28px) grayscale(1)")
    ben.keyboard.press("b")
    expect(picture).to_have_css("filter", "grayscale(1)")

    expect(ana.locator(".ma-status")).not_to_contain_text("Scoring")
    seen = [press(page, "n") for page in (ana, ben) * 5]
    expect(ben.locator(".ma-last")).to_contain_text("The model scored it")
    expect(picture).to_have_css("filter", "blur(28px) grayscale(1)")
    saved(ana)
    assert sorted(name for name, _ in live(workspace)) == sorted(set(seen)) == sorted(seen)

    hidden = on_screen(ana)
    referrals.quarantine(workspace, owner, keys[hidden])
    expect(ana.locator(f"[data-id={hidden}]")).to_have_count(0)
    assert ana.request.get(f"{server.url}/pictures/{keys[hidden]}/card").status == 404

    for path in ("memes", f"meme?key={keys[seen[1]]}", "history"):
        ben.goto(f"{server.url}/{path}")
        expect(ben.locator(".ma-stage img").first).to_have_css("filter", "blur(28px) grayscale(1)")

    accounts.change(workspace, owner, "ana", disabled=True)
    expect(ana.locator(".ma-saved")).to_contain_text("Your login has ended")


@pytest.mark.no_worker
def test_an_idle_person_gives_their_memes_back(workspace, owner, queued, server, visit):
    settings.save(workspace, owner, settings.ReviewSettings(lease_minutes=1))
    page = visit("about:blank")
    page.clock.install()
    page.goto(server.url)
    on_screen(page)
    page.clock.fast_forward(61_000)
    expect(page.get_by_role("heading", name="Paused")).to_be_visible()
    assert rows(workspace, Lease) == []
    page.keyboard.press("h")
    on_screen(page)
    assert live(workspace) == []


def test_the_card_fits_shows_text_as_text_and_passes_axe(workspace, owner, server, visit):
    caption = "![x](http://127.0.0.1:9/p.png) **bold** :red[x] $1 <img src=x onerror=\"document.title='ran'\"> " * 6
    name = "**a** :smile: www.example.org a@example.org <b>"
    key = add_meme(workspace, caption, id=name, picture=png(size=(300, 2400)), post=caption, link="javascript:alert(1)")
    requested = []
    for scheme, width, height in [("light", 1366, 768), ("dark", 1366, 768), ("light", 768, 1024)]:
        page = visit(server.url, color_scheme=scheme, viewport={"width": width, "height": height})
        page.on("request", lambda request: requested.append(request.url))
        expect(page.locator(".ma-current .ma-modalities")).to_be_visible()
        assert page.locator(".ma-current .ma-caption").text_content() == caption
        for part in (".ma-current .ma-score", ".ma-current .ma-caption", ".ma-actions"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
        overflow = page.get_by_test_id("stMain").evaluate(
            "e => [e.scrollWidth - e.clientWidth, e.scrollHeight - e.clientHeight]"
        )
        assert overflow[0] == 0 and (overflow[1] == 0 or width < 1000)
        found = Axe().run(page, context=".ma-desk").response["violations"]
        assert [
            (each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] in ("serious", "critical")
        ] == []
        page.locator(".ma-current").get_by_role("link", name="Open or fix the caption").click()
        expect(page.get_by_role("heading", level=1)).to_contain_text("test:")
        assert page.get_by_role("heading", level=1).inner_text().replace("\u2060", "") == f"test:{name}"
        assert page.locator("h1 a, a[href^=javascript]").count() == 0
        assert (page.locator(".ma-caption").first.text_content(), "ran" in page.title()) == (caption, False)
        assert f"key={key}" in page.url
        page.close()
        # A closed tab's card would come back only after some seconds.
        with workspace.write() as db:
            db.execute(delete(Lease))
    assert [url for url in requested if not url.startswith((server.url, "data:", "blob:"))] == []
