"""The whole path, as a newcomer takes it, on the starter ensemble and the real encoders."""

import json
import re
import shutil

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from memeaudit.interfaces.cli import cli
from memeaudit.workflows.ingest.demo import DEMO_FOLDER
from memeaudit.workflows.workspace import Workspace
from tests.browser.desk import on_screen, press, saved
from tests.browser.server import Server
from tests.forking import ForkedServer
from tests.support import add_meme

HATEFUL, BENIGN, WITHOUT_CAPTION = "10003", "10002", "10040"
FIRST_DOWNLOAD_MS = 600_000


def test_import_score_explain_decide_pair_restart_and_export(tmp_path, visit):
    root, folder = tmp_path / "workspace", tmp_path / "week"
    folder.mkdir()
    captions = dict.fromkeys([HATEFUL, BENIGN], "get them out of our country") | {WITHOUT_CAPTION: None}
    rows = [{"id": name, "img": f"{name}.jpg"} | ({"text": text} if text else {}) for name, text in captions.items()]
    (folder / "memes.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for row in rows:
        shutil.copy(DEMO_FOLDER / "img" / row["img"], folder)

    with ForkedServer(root) as server:
        page = visit(server.url)
        page.get_by_role("link", name="Go to Import").click()
        page.locator("input[type=file]").first.set_input_files(shutil.make_archive(folder, "zip", folder))
        page.get_by_role("button", name="Import 3 rows").click()
        expect(page.get_by_role("heading", name="Import finished")).to_be_visible(timeout=FIRST_DOWNLOAD_MS)

        page.get_by_role("link", name="Review").first.click()
        keys, scores = {}, {}
        for _ in rows:
            card = page.locator(".ma-current")
            expect(card.locator(".ma-modalities")).to_be_visible(timeout=FIRST_DOWNLOAD_MS)
            assert card.locator(".ma-region").count() and card.locator(".ma-word[title]").count()
            name = on_screen(page)
            keys[name], scores[name] = card.get_attribute("data-meme"), card.locator(".ma-score b").inner_text()
            press(page, "h" if name == HATEFUL else "n")
        saved(page)

        page.goto(f"{server.url}/pairs?meme={keys[HATEFUL]}")
        page.get_by_role("button", name=re.compile("^Record as a pair")).click()
        expect(page.get_by_text("recorded as a pair")).to_be_visible()

        server.restart()
        page.goto(f"{server.url}/export")
        page.get_by_role("button", name="Export", exact=True).click()
        with page.expect_download() as download:
            page.get_by_role("link", name="Download").click()
        assert "working weeks" in download.value.path().read_text().lower()

    def exported(what):
        file = tmp_path / f"{what}.jsonl"
        result = CliRunner().invoke(cli, ["--workspace", str(root), "export", what, "-o", str(file)])
        assert result.exit_code == 0, result.output
        return [json.loads(line) for line in file.read_text().splitlines()]

    assert {row["id"]: row["label"] for row in exported("memes")} == {HATEFUL: 1, BENIGN: 0, WITHOUT_CAPTION: 0}
    predictions = exported("predictions")
    assert {row["id"]: f"{row['proba']:.2f}" for row in predictions} == scores
    assert sorted(row["id"] for row in exported("decisions")) == sorted(captions)
    overruled = {row["id"] for row in predictions if row["label"] != (row["id"] == HATEFUL)}
    assert {row["id"] for row in exported("corrections")} == overruled
    assert [(row["hateful_id"], row["benign_id"], row["kind"], row["status"]) for row in exported("pairs")] == [
        (HATEFUL, BENIGN, "same-caption", "confirmed")
    ]


@pytest.mark.slow
def test_review_works_when_the_encoders_cannot_be_had(tmp_path, visit):
    workspace = Workspace(tmp_path / "workspace")
    add_meme(workspace)
    add_meme(workspace)
    with Server(workspace.root, env={"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}) as server:
        page = visit(server.url)
        expect(page.locator(".ma-status")).to_contain_text(re.compile("Scoring is on hold.*download", re.IGNORECASE))
        press(page, "h")
        saved(page)
        expect(page.locator(".ma-status")).to_contain_text("1 left")
