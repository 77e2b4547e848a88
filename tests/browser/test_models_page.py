import re

import pytest
from playwright.sync_api import expect

from memeaudit.db.tables.activity import Job
from memeaudit.workflows.background import jobs
from memeaudit.workflows.models import versions
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.retrain import runs
from memeaudit.workflows.review import deciding
from memeaudit.workflows.review.deciding import Verdict
from tests.audit.scored import add_version
from tests.browser.desk import press, saved
from tests.browser.waiting import settled
from tests.retrain.labelled import add_coded, add_labelled, wait_until
from tests.support import rows


def set_number(page, label, value):
    field = page.get_by_role("spinbutton", name=label, exact=True)
    field.fill(str(value))
    field.press("Enter")


def metric(page, label):
    return (
        page.get_by_test_id("stMetric").filter(has=page.get_by_text(label, exact=True)).get_by_test_id("stMetricValue")
    )


@pytest.mark.slow
def test_corrections_lead_to_a_better_version_that_is_activated_and_rolled_back(workspace, owner, server, visit):
    page = visit(f"{server.url}/models")
    expect(page.get_by_text("Nothing to train on yet")).to_be_visible()

    add_labelled(workspace, 30, splits=["train"])
    add_labelled(workspace, 12, start=100, splits=["test"])
    add_coded(workspace, 6, start=200, label=1, splits=["test"])
    for key in add_coded(workspace, 12, start=300, label=0, splits=["train"]):
        deciding.decide(workspace, owner, key, Verdict.HATEFUL)
    add_coded(workspace, 1, start=400)
    page.goto(server.url)
    expect(page.get_by_text("look 400").first).to_be_visible()
    press(page, "h")
    saved(page)

    page.goto(f"{server.url}/models")
    expect(metric(page, "Hateful")).to_have_text("28")
    expect(page.get_by_role("row").filter(has_text="in a test split")).to_contain_text("18 memes")
    settled(page)
    page.get_by_text("All settings").click()
    set_number(page, "Epochs", 8)
    page.get_by_role("button", name="Start training").click()

    expect(page.get_by_text("Measured on 18 memes that neither version was trained on")).to_be_visible()
    expect(page.get_by_text("Paired 95% interval")).to_be_visible()
    expect(page.get_by_role("heading", name="Fixes (6)")).to_be_visible()
    expect(page.locator(".ma-tile").filter(has_text="love kitten look 20")).to_have_count(6)
    assert versions.find(workspace).name == "starter"
    assert rows(workspace, Job, Job.title == "Training")[0].arguments["order"]["settings"] == {"epochs": 8}

    # These are test memes, which no version is chosen by.
    expect(page.get_by_role("button", name="Activate v1")).to_have_count(0)
    page.get_by_role("button", name="Choose under Versions").click()
    page.get_by_role("button", name="Activate v1").click()
    expect(page.get_by_text("Active: ").filter(has_text="v1")).to_be_visible()
    settled(page)
    page.get_by_role("tab", name="Threshold").click()
    expect(page).to_have_url(re.compile("tab=Threshold"))
    page.get_by_text("A wanted recall").click()
    expect(page.get_by_text("Wanted recall", exact=True)).to_be_visible()
    settled(page)
    page.get_by_role("button", name="Use 0.").click()
    expect(page.get_by_text("v1 now flags memes from")).to_be_visible()
    page.get_by_role("button", name="Roll back to starter").click()
    expect(page.get_by_text("starter is active again")).to_be_visible()
    assert versions.find(workspace).name == "starter"


@pytest.mark.no_worker
@pytest.mark.slow
def test_compare_keeps_test_memes_back_and_offers_only_what_can_score(workspace, owner, server, visit):
    keys = add_labelled(workspace, 10, splits=["dev"]) + add_labelled(workspace, 12, start=100, splits=["test"])
    add_version(workspace, dict.fromkeys(keys, 0.4), "theirs")
    backlog.score_all(workspace)
    page = visit(f"{server.url}/models?tab=Compare")
    expect(page.get_by_text("Measured on 10 memes")).to_be_visible()
    expect(page.get_by_text("Test memes left out, to keep them for a final figure: 12.")).to_be_visible()
    expect(page.get_by_text("Cannot score the queue")).to_be_visible()
    expect(page.get_by_role("button", name="Activate")).to_have_count(0)

    page.get_by_role("tab", name="Results").click()
    expect(page.get_by_text("test (test, n = 12): Macro F1")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Table as LaTeX").click()
    assert "theirs & 0.500" in download.value.path().read_text()

    # A double click goes back one version, not two.
    for name in ("theirs", "starter", "theirs"):
        versions.activate(workspace, owner, name)
    page.reload()
    page.get_by_role("button", name="Roll back to starter").dblclick(delay=100)
    expect(page.get_by_role("button", name="Roll back to theirs")).to_be_visible()
    settled(page)
    assert versions.find(workspace).name == "starter"


@pytest.mark.slow
def test_a_run_shows_its_curves_survives_a_restart_and_can_be_cancelled(workspace, owner, server, visit):
    add_labelled(workspace, 40, splits=["train"])
    key = runs.request(workspace, owner, runs.TrainingRequest({"folds": 20, "epochs": 200}))
    page = visit(f"{server.url}/models")
    expect(page.get_by_text("Training loss")).to_be_visible()
    expect(page.get_by_role("button", name="Start training")).to_be_disabled()

    server.restart()
    page.reload()
    wait_until(lambda: jobs.get(workspace, key).attempts == 2)
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("Training was cancelled")).to_be_visible()
    expect(page.get_by_role("button", name="Start training")).to_be_enabled()
    assert [version.name for version in versions.list_versions(workspace)] == ["starter"]
