import pytest
from playwright.sync_api import expect

from memeaudit.workflows.models import versions
from memeaudit.workflows.second_opinion import choice
from tests.api.receiver import eventually
from tests.own_models.stand_in import StandIn
from tests.support import RED, add_meme, stored


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")


@pytest.mark.slow
def test_an_admin_adds_a_server_whose_hang_holds_up_nothing(workspace, owner, server, visit):
    add_meme(workspace, "those vermin", label=1, picture=RED)
    key = add_meme(workspace, "they are vermin", picture=RED, reports=1)
    with StandIn() as model:
        page = visit(f"{server.url}/models")
        page.get_by_role("tab", name="Servers").click()
        enter(page, "Address", model.url)
        enter(page, "Model", "tiny")
        expect(page.get_by_text("Memes will be sent to the model tiny")).to_be_visible()
        assert not model.requests
        page.get_by_role("button", name="Agree and connect").click()
        page.get_by_role("button", name="Try it on decided memes").click()
        expect(page.get_by_text("It agrees with the label on 1 of 1.")).to_be_visible()
        enter(page, "The version's name", "vlm")
        page.get_by_role("button", name="Save", exact=True).click()
        expect(page.get_by_text("Approved", exact=True)).to_be_visible()

        choice.choose(workspace, owner, "vlm")
        eventually(lambda: len(model.about("they are vermin")) == 2)
        page.goto(server.url)
        expect(page.locator(".ma-second-opinion").first).to_contain_text("It calls people <b>vermin</b>")

        versions.activate(workspace, owner, "vlm")
        eventually(lambda: stored(workspace, key).scored)
        add_meme(workspace, "hang")
        eventually(lambda: model.about("hang"))
        later = add_meme(workspace, "later")
        eventually(lambda: stored(workspace, later).indexed)
        assert len(model.about("hang")) == 1
        model.woken.set()
        eventually(lambda: stored(workspace, later).scored)
