import csv
import re

from playwright.sync_api import expect

from tests.audit.scored import add_scored, add_version
from tests.support import BLUE, RED, add_accounts, add_meme
from workflows import scoring

MARKUP = "![x](/planted.png) <img src=/planted.png> **bold**"


def button(page, name):
    return page.get_by_role("button", name=name)


def downloaded(page, link):
    with page.expect_download() as download:
        link.click()
    return download.value.path().read_text(encoding="utf-8")


def table(text):
    return list(csv.DictReader(text.splitlines()))


def test_a_false_negative_leads_to_its_explanation_a_what_if_a_pair_and_the_export(workspace, server, visit):
    add_meme(workspace, "they are vermin", label=1, picture=RED)
    add_meme(workspace, "my coffee", label=0, picture=(40, 120, 200))
    add_meme(workspace, "look my kitten today", label=1, picture=BLUE, id="missed")
    scoring.score_all(workspace)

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
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    page.get_by_role("combobox", name="Tags").click()
    page.keyboard.type("irony")
    page.get_by_role("option", name="irony").click()
    expect(page.get_by_text("Add: irony")).to_be_hidden()
    page.keyboard.press("Escape")
    page.get_by_role("link", name="What if…").click()

    page.get_by_role("textbox", name="Caption").fill("you love sunshine")
    button(page, "Score").click()
    expect(page.get_by_text(re.compile("The prediction (stays|flips)"))).to_be_visible()
    expect(page.locator(".ma-word[title]", has_text="sunshine")).to_be_visible()
    expect(page.locator(".ma-word[title]", has_text="kitten")).to_be_visible()
    button(page, "Make it a confounder").click()
    button(page, "Save as not hateful, with its pair").click()
    expect(page.get_by_text("Saved the new meme and its pair.")).to_be_visible()

    page.goto(f"{server.url}/export")
    page.get_by_role("radiogroup", name="What").get_by_text("Pairs").click()
    expect(page.get_by_text("Confounder pairs: confirmed")).to_be_visible()
    button(page, re.compile("^Export$")).click()
    [pair] = table(downloaded(page, page.get_by_role("link", name="Download")))
    assert (pair["hateful_id"], pair["kind"], pair["status"]) == ("missed", "same-picture", "confirmed")

    page.goto(f"{server.url}/errors?tab=Tags")
    expect(page.get_by_role("heading", name="irony (1)")).to_be_visible()
    page.goto(f"{server.url}/errors?tab=Search&way=meaning&find=my+coffee")
    expect(page.locator(".ma-tile a").first).to_have_text("my coffee")


def test_the_errors_page_keeps_its_state_in_the_url_and_its_text_as_text(workspace, server, visit):
    weak = [(0, 0.95, {"caption": f"mosque {MARKUP}{n}", "extras": {MARKUP: MARKUP}, "picture": RED}) for n in range(8)]
    keys = add_scored(workspace, [*weak, *[(0, 0.1)] * 20, *[(1, 0.8)] * 10, (1, 0.495)])
    add_version(workspace, dict.fromkeys(keys, 0.2), "other")
    add_accounts(workspace, ria="researcher", mo="moderator")
    page = visit(f"{server.url}/errors?version=given&from=x&threshold=7", name="ria")
    requested = []
    page.on("request", lambda request: requested.append(request.url))

    expect(page.get_by_role("heading", name="Errors (9)")).to_be_visible()
    page.get_by_role("slider").press("ArrowLeft")
    expect(button(page, "0 false negatives")).to_be_visible()
    expect(page).to_have_url(re.compile("threshold=0.49"))
    chart = page.locator("[class*=st-key-errors-curve-calibration]")
    chart.click(position={"x": chart.bounding_box()["width"] - 30, "y": 110})
    expect(page.get_by_role("heading", name="scored 0.900 to 1.000 (8)")).to_be_visible()
    link = page.locator("a[href*='memes.csv']")
    rows = table(downloaded(page, link))
    assert (len(rows), rows[0]["version"], rows[0]["threshold"]) == (8, "given", "0.49")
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
        for each in panel.locator("a[href^='/errors-data']").all():
            assert table(page.request.get(server.url + each.get_attribute("href")).text())[0]["version"] == "given"
    button(page, "Send them to review").click()
    expect(page.get_by_text("Sent 8 memes to review.")).to_be_visible()
    button(page, "Tag or review").click()
    page.get_by_role("textbox", name="Tag").fill(MARKUP)
    button(page, "Tag 8 memes").click()
    expect(page.get_by_text("Tagged 8 memes.")).to_be_visible()
    page.keyboard.press("Escape")
    page.get_by_role("tab", name="Tags").click()
    expect(page.get_by_role("heading", name=f"Tag · {MARKUP} (8)")).to_be_visible()
    button(page, "Delete this tag").click()
    button(page, re.compile("^Delete$")).click()
    expect(page.get_by_text("None of these memes has a tag")).to_be_visible()

    button(page, "Audit report").click()
    button(page, "Write the report").click()
    assert "Audit of given" in downloaded(page, page.get_by_role("link", name="Download the report"))
    assert not [url for url in requested if "planted.png" in url.partition("?")[0]]
