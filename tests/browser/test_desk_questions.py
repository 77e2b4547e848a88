"""A team's own questions, from the Policy page to the card, by keyboard and by thumb."""

import pytest
from playwright.sync_api import expect

from memeaudit.db.tables.review import Decision
from memeaudit.workflows.rules import policy, questions
from memeaudit.workflows.rules.questions import PolicyQuestion, QuestionKind, Required
from tests.browser.desk import saved, shows
from tests.browser.waiting import settled
from tests.support import add_meme, rows

WHY = "<b>Why</b>?"
ASKED = [
    PolicyQuestion("How severe?", QuestionKind.RATING, required=Required.IF_HATEFUL),
    PolicyQuestion("Where?", QuestionKind.CHOICES, ["text", "picture", "post"]),
    PolicyQuestion(WHY, QuestionKind.TEXT),
]


@pytest.mark.no_worker
@pytest.mark.slow
def test_questions_are_answered_by_keyboard_and_by_thumb(workspace, owner, server, visit):
    for number in range(12):
        add_meme(workspace, "some words " * 20, id=f"m{number}", picture=(40, 60, number))
    policy.publish(workspace, owner, "No attacks.", groups=["caste"], attacks=[], questions=ASKED)
    page = visit(server.url + "/policy", has_touch=True)
    page.get_by_role("button", name="Add a question").click()
    for label, text in (("Question 4", "Irony?"), ("Options, one a line", "yes\nno")):
        expect(page.get_by_role("textbox", name="Options, one a line")).to_have_count(2)
        settled(page)
        field = page.get_by_role("textbox", name=label).last
        field.fill(text)
        field.blur()
        page.wait_for_timeout(1_000)  # Leaving a field starts a run, which shows nothing new to wait for.
    settled(page)
    page.get_by_role("button", name="Publish a new edition").click()
    expect(page.get_by_text("Published edition 3")).to_be_visible()
    asked = questions.asked_by(policy.read(workspace))
    assert asked == [*ASKED, PolicyQuestion("Irony?", QuestionKind.CHOICE, ["yes", "no"])]

    page.goto(server.url + "?order=Oldest")
    shows(page, "m0")
    why = page.get_by_role("textbox", name=WHY)
    expect(why).to_be_hidden()
    page.keyboard.press("h")
    expect(page.locator(".ma-last")).to_contain_text("needs an answer to “How severe?”")
    page.keyboard.type("413\nnot hate")
    page.keyboard.press("Tab")
    page.keyboard.type("12")
    page.reload()
    shows(page, "m0")
    expect(page.locator(".ma-questions output")).to_have_text("4 of 4")
    page.keyboard.press("s")
    expect(page.locator(".ma-questions output")).to_have_text("0 of 4")
    saved(page)
    page.keyboard.press("u")
    saved(page)
    page.keyboard.press("d")
    expect(why).to_have_value("not hate")
    page.keyboard.press("Escape")
    page.keyboard.press("h")
    shows(page, "m1")

    # A new version waits for whoever is writing, and what it no longer asks moves to the note.
    why.fill("half a")
    policy.publish(workspace, owner, "No attacks.", groups=["caste"], attacks=[], questions=asked[:1])
    with page.expect_response(lambda response: "/desk/sync" in response.url and response.json()["policy_key"] == 4):
        pass
    page.keyboard.type(" hunch")
    page.keyboard.press("Escape")
    expect(page.locator("[name=note]")).to_have_value(f"{WHY} half a hunch")

    page.set_viewport_size({"width": 375, "height": 667})
    assert page.locator(".ma-current > .ma-stage img").bounding_box()["width"] > 340
    page.locator(".ma-chip", has_text="2").tap()
    for name in ("Not hateful", "Skip", "Undo", "More", "Hateful"):
        button = page.get_by_role("button", name=name, exact=True)
        expect(button).to_be_in_viewport(ratio=1)
        assert button.bounding_box()["height"] >= 44
    button.tap()
    shows(page, "m2")
    expect(page.locator(".ma-current > .ma-stage")).to_be_in_viewport(ratio=0.99)
    page.get_by_role("button", name="More").tap()
    page.get_by_role("button", name="Cannot judge").tap()
    shows(page, "m3")
    saved(page)
    assert [(each.policy_key, each.answers, each.free_texts) for each in rows(workspace, Decision)] == [
        (3, {"How severe?": 4, "Where?": ["text", "post"], "Irony?": "no"}, {WHY: "not hate"}),
        (4, {"How severe?": 2}, {}),
        (4, {}, {}),
    ]
