import csv
import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from memeaudit.workflows.audit import tags, what_if
from memeaudit.workflows.background import jobs
from memeaudit.workflows.pipeline import backlog
from tests.api.receiver import eventually
from tests.audit.scored import add_scored, add_version
from tests.browser.waiting import settled
from tests.support import BLUE, RED, add_accounts, add_meme, png

MARKUP = "![x](/planted.png) <img src=/planted.png> **bold**"


def button(page, name):
    return page.get_by_role("button", name=name)


def downloaded(page, link):
    with page.expect_download() as download:
        link.click()
    return download.value.path().read_text(encoding="utf-8")


def add_tag(page, name):
    page.get_by_role("textbox", name="New tag").fill(name)
    page.keyboard.press("Enter")


def table(text):
    return list(csv.DictReader(text.splitlines()))


@pytest.mark.slow
def test_a_false_negative_leads_to_its_explanation_a_what_if_a_pair_and_the_export(workspace, server, visit):
    add_meme(workspace, "they are vermin", label=1, picture=RED)
    add_meme(workspace, "my coffee", label=0, picture=(40, 120, 200))
    add_meme(workspace, "look my kitten today", label=1, picture=BLUE, id="missed")
    backlog.score_all(workspace)

    page = visit(f"{server.url}/errors")
    button(page, "1 false negatives").click()
    expect(page.get_by_role("heading", name="False negatives (1)")).to_be_visible()
    page.reload()
    expect(page.get_by_role("heading", name="False negatives (1)")).to_be_visible()
    page.get_by_role("link", name="look my kitten today").click()

    expect(page.locator(".ma-word[title]")).to_have_count(4)
    expect(page.get_by_text("Member 3")).to_be_visible()
    page.get_by_text("Integrated Gradients").click()
    expect(page.locator(".ma-word[title]")).to_have_count(8)
    expect(page.locator(".ma-entities")).to_be_visible()
    settled(page)
    add_tag(page, "irony")
    expect(page.get_by_test_id("stButtonGroup").get_by_text("irony")).to_be_visible()
    page.get_by_role("link", name="What if…").click()

    page.get_by_role("textbox", name="Caption").fill("you love sunshine")
    button(page, "Score").click()
    expect(page.get_by_text(re.compile("The prediction (stays|flips)"))).to_be_visible()
    expect(page.locator(".ma-word[title]", has_text="sunshine")).to_be_visible()
    expect(page.locator(".ma-word[title]", has_text="kitten")).to_be_visible()
    page.get_by_role("link", name="Make it a confounder").click()
    button(page, "Save as not hateful, with its pair").click()
    expect(page.get_by_text("Saved the new meme and its pair.")).to_be_visible()

    page.goto(f"{server.url}/export")
    page.get_by_role("radiogroup", name="What").get_by_text("Pairs").click()
    expect(page.get_by_text("Confounder pairs: confirmed")).to_be_visible()
    settled(page)
    button(page, re.compile("^Export$")).click()
    [pair] = table(downloaded(page, page.get_by_role("link", name="Download")))
    assert (pair["hateful_id"], pair["kind"], pair["status"]) == ("missed", "same-picture", "confirmed")

    page.goto(f"{server.url}/errors?tab=Tags")
    expect(page.get_by_role("heading", name="irony (1)")).to_be_visible()
    page.goto(f"{server.url}/errors?tab=Search&way=meaning&find=my+coffee")
    expect(page.locator(".ma-tile a").first).to_have_text("my coffee")


@pytest.mark.slow
def test_the_errors_page_keeps_its_state_in_the_url_and_its_text_as_text(workspace, server, visit):
    weak = [(0, 0.95, {"caption": f"mosque {MARKUP}{n}", "extras": {MARKUP: MARKUP}, "picture": RED}) for n in range(8)]
    keys = add_scored(workspace, [*weak, *[(0, 0.1)] * 20, *[(1, 0.8)] * 10, (1, 0.495)])
    add_version(workspace, dict.fromkeys(keys, 0.2), "other")
    add_accounts(workspace, ria="researcher", mo="moderator")
    page = visit(f"{server.url}/errors?version=given&from=x&threshold=7", name="ria")
    requested = []
    page.on("request", lambda request: requested.append(request.url))

    expect(page.get_by_role("heading", name="Errors (9)")).to_be_visible()
    settled(page)
    page.get_by_role("slider").press("ArrowLeft")
    expect(button(page, "0 false negatives")).to_be_visible()
    expect(page).to_have_url(re.compile("threshold=0.495"))
    settled(page)
    chart = page.locator("[class*=st-key-errors-curve-calibration]")
    # Vega draws a while after the run, and anew for another threshold.
    expect(chart.locator(".mark-rect path, .mark-symbol path").first).to_be_attached()
    chart.click(position={"x": chart.bounding_box()["width"] - 30, "y": 110})
    expect(page.get_by_role("heading", name="scored 0.900 to 1.000 (8)")).to_be_visible()
    settled(page)
    link = page.locator("a[href*='memes.csv']")
    rows = table(downloaded(page, link))
    assert (len(rows), rows[0]["version"], rows[0]["threshold"]) == (8, "given", "0.495")
    moderator = visit(server.url, name="mo")
    assert moderator.request.get(server.url + link.get_attribute("href")).status == 403

    for tab, heading in (
        ("Slices", f"{MARKUP} · {MARKUP} (8)"),
        ("Words", "(8)"),
        ("Two versions", "Only given is right (11)"),
        ("Label errors", "Likely label errors (8)"),
    ):
        page.get_by_role("tab", name=tab).click()
        panel = page.get_by_role("tabpanel", name=tab)
        expect(panel.get_by_role("heading")).to_contain_text(heading)
        settled(page)
        for each in panel.locator("a[href^='/errors-data']").all():
            assert table(page.request.get(server.url + each.get_attribute("href")).text())[0]["version"] == "given"
    button(page, "Send them to review").click()
    expect(page.get_by_text("Sent 8 memes to review.")).to_be_visible()
    settled(page)
    button(page, "Tag or review").click()
    page.get_by_role("textbox", name="Tag").fill(MARKUP)
    button(page, "Tag 8 memes").click()
    expect(page.get_by_text("Tagged 8 memes.")).to_be_visible()
    settled(page)
    page.keyboard.press("Escape")
    page.get_by_role("tab", name="Tags").click()
    expect(page.get_by_role("heading", name=f"Tag · {MARKUP} (8)")).to_be_visible()
    settled(page)
    button(page, "Delete this tag").click()
    button(page, re.compile("^Delete$")).click()
    expect(page.get_by_text("None of these memes has a tag")).to_be_visible()
    settled(page)

    button(page, "Audit report").click()
    button(page, "Write the report").click()
    assert "Audit of given" in downloaded(page, page.get_by_role("link", name="Download the report"))
    assert not [url for url in requested if "planted.png" in url.partition("?")[0]]


@pytest.mark.no_worker
@pytest.mark.slow
def test_an_edit_reaches_the_pairs_page_while_it_is_still_explained(workspace, server, visit):
    key = add_meme(workspace, "they are vermin", label=1, picture=RED)
    backlog.score_all(workspace)
    page = visit(f"{server.url}/what-if?meme={key}&version=gone")
    button(page, "Show the active version").click()
    page.get_by_role("textbox", name="Caption").fill("you love sunshine")
    button(page, "Score").click()
    jobs.run(workspace, eventually(lambda: jobs.recent(workspace, what_if.score_job))[0].key)
    expect(page).to_have_url(re.compile("edit="))
    page.get_by_role("link", name="Make it a confounder").click()

    for _ in range(2):
        expect(page.get_by_role("textbox", name="New caption")).to_have_value("you love sunshine")
        expect(page.get_by_text("Drawing and scoring")).to_be_visible()
        expect(page).to_have_url(re.compile("draft="))
        page.reload()
    page.get_by_role("textbox", name="New caption").fill("they are vermin")
    button(page, "Preview").click()
    expect(page.get_by_text("That is the same caption")).to_be_visible()
    settled(page)
    expect(page.get_by_text("Drawing and scoring")).to_be_visible()

    page.goto(page.url.replace("/pairs", "/what-if"))
    expect(page.get_by_role("textbox", name="Caption")).to_have_value("you love sunshine")

    # Every other edit outlasts a reload too, also while it is still being scored.
    lender = add_meme(workspace, picture=BLUE, id="lender")
    for edit in (what_if.Edit(lender_key=lender), what_if.Edit("", None, png(), (0.1, 0.2, 0.57, 0.9), reprint=False)):
        job = what_if.request_score(workspace, workspace.owner, key, edit)
        page.goto(f"{server.url}/what-if?meme={key}&edit={job}")
        other = page.get_by_role("textbox", name="Or the picture of another meme")
        expect(other).to_have_value("test:lender" if edit.lender_key else "")
        expect(page.get_by_text("Scoring…")).to_be_visible()
        again = jobs.recent(workspace, what_if.score_job)[0]
        expect(page).to_have_url(re.compile(f"edit={again.key}$"))
        kept = what_if.edit_in(again.arguments["change"])
        assert again.key != job and bool(kept.upload) == bool(edit.upload)
        assert replace(kept, upload=edit.upload) == edit


@pytest.mark.no_worker
@pytest.mark.slow
def test_tags_are_stored_as_typed_and_deleted_one_at_a_time(workspace, owner, server, visit):
    keys = add_scored(workspace, [(0, 0.9), (0, 0.9), (1, 0.1), (1, 0.9)])
    tags.add(workspace, owner, keys[1:], "sarcasm")
    page = visit(f"{server.url}/meme?key={keys[0]}&version=given")
    add_tag(page, "x" * 61)
    expect(page.get_by_text("A tag needs a name of at most")).to_be_visible()
    add_tag(page, "sarc")
    # The old field and its replacement can both be there for a moment.
    expect(page.get_by_role("textbox", name="New tag").first).to_be_empty()
    expect(page.get_by_role("textbox", name="New tag")).to_have_count(1)
    assert tags.of(workspace, owner, keys[0]) == ["sarc"]

    page.goto(f"{server.url}/errors?version=given&tab=Tags&facet=Tag&slice=sarcasm")
    expect(page.get_by_role("heading", name="sarcasm (3)")).to_be_visible()
    settled(page)
    button(page, "Delete this tag").click()
    delete = button(page, re.compile("^Delete$"))
    delete.hover()
    # The slowest of double clicks, whose second half comes when the next tag is up.
    for _ in range(2):
        page.mouse.down()
        page.mouse.up()
        expect(page.get_by_role("heading", name="sarc (1)")).to_be_visible()
        settled(page)
    expect(delete).to_have_count(0)
    button(page, "Undo").click()
    expect(page.get_by_text("is back.")).to_be_visible()
    assert [tags.of(workspace, owner, key) for key in keys] == [["sarc"], *[["sarcasm"]] * 3]
