import csv

import pytest
from playwright.sync_api import expect

from memeaudit.db.tables.memes import Meme, Source
from tests.data.files import write, zipped
from tests.retrain.labelled import add_labelled
from tests.support import add_meme, rows

MARKUP = "![x](/planted.png) <img src=/planted.png> **bold** :red[x]"
TABLE = f"Nr;Bild;Spruch;Urteil\n01;img\\1.png;{MARKUP};böse\n02;img\\2.png;=1+1;0\n03;img\\gone.png;three;0\n"


def settle(page):
    """A run that is still drawing may replace the control that is used next."""
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")


def choose(page, box, option):
    settle(page)
    control = page.get_by_role("combobox", name=box).first
    # A scroll closes an open list, and its event comes a frame late.
    control.evaluate("""async control => {
        control.scrollIntoView({block: "center"});
        for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
    }""")
    control.click()
    page.get_by_role("option", name=option, exact=True).click()


def upload(page, path):
    settle(page)
    page.locator("input[type=file]").first.set_input_files(path)


def downloaded(page, label):
    with page.expect_download() as download:
        page.get_by_role("link", name=label).click()
    with download.value.path().open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
def test_a_table_is_mapped_imported_exported_and_withdrawn(workspace, server, visit, tmp_path):
    folder = write(tmp_path / "week 12", {"liste.csv": TABLE, "img/1.png": 1, "img/2.png": 2})
    page = visit(f"{server.url}/export")
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.get_by_role("link", name="Go to Import").click()

    expect(page.get_by_text("A data set as downloaded")).to_be_visible()
    upload(page, zipped(folder, tmp_path / "week 12.zip"))
    expect(page.get_by_text("Will be read from the picture")).to_have_count(2)
    choose(page, "Caption", "Spruch")
    expect(page.get_by_role("cell", name=MARKUP, exact=True)).to_be_visible()
    choose(page, "Id", "Nr")
    expect(page.get_by_role("cell", name="02", exact=True)).to_be_visible()
    choose(page, "Label", "Urteil")
    expect(page.get_by_text('The label "böse" is unknown')).to_be_visible()
    choose(page, "böse", "Hateful")
    expect(page.get_by_role("cell", name="Hateful", exact=True)).to_be_visible()
    settle(page)
    page.get_by_text("More columns, and the encoding").click()
    choose(page, "Encoding", "Windows, Western")
    expect(page.get_by_text('The label "bÃ¶se" is unknown')).to_be_visible()
    choose(page, "Encoding", "UTF-8")
    expect(page.get_by_role("cell", name="Hateful", exact=True)).to_be_visible()
    choose(page, "The labels are about", "offence")
    assert rows(workspace, Meme) == []

    settle(page)
    page.get_by_role("button", name="Import 3 rows").click()
    expect(page.get_by_role("heading", name="Import finished")).to_be_visible()
    page.reload()
    (rejected,) = downloaded(page, "Download these rows")
    assert (rejected["Nr"], rejected["problem_at"], "gone.png" in rejected["problem"]) == ("03", "line 4", True)
    assert rows(workspace, Source)[0].label_meaning == "offence"

    upload(page, zipped(write(folder, {"img/gone.png": 3}), tmp_path / "week 12 fixed.zip"))
    expect(page.get_by_role("textbox", name="Source")).to_have_value("week 12")
    expect(page.get_by_role("cell", name="three", exact=True)).to_be_visible()

    page.goto(f"{server.url}/export")
    page.get_by_role("button", name="Export", exact=True).click()
    exported = [(row["source"], row["id"], row["text"], row["label"]) for row in downloaded(page, "Download")]
    assert exported == [("week 12", "01", MARKUP, "1"), ("week 12", "02", "'=1+1", "0")]
    settle(page)
    page.get_by_label("Name of the snapshot").fill(MARKUP)
    page.get_by_role("button", name="Take a snapshot").click()
    expect(page.get_by_text("2 labels, 0 pairs")).to_be_visible()

    page.goto(f"{server.url}/import")
    page.get_by_role("tab", name="Another model's scores").click()
    settle(page)
    page.locator("input[type=file]").last.set_input_files(
        write(tmp_path, {"p.csv": "id,proba\n1,0.9\n7,0.2\n"}) / "p.csv"
    )
    expect(page.get_by_role("button", name="Remove p.csv")).to_be_visible()
    page.get_by_role("button", name="Import scores").click()
    expect(page.get_by_text("Ids that match no meme (1)")).to_be_visible()

    page.get_by_role("tab", name="Earlier imports").click()
    settle(page)
    page.get_by_role("button", name="Report").click()
    expect(page.get_by_role("dialog").get_by_role("link", name="Download these rows")).to_be_visible()
    page.get_by_role("dialog").get_by_role("button", name="Close").click()
    page.get_by_role("button", name="Withdraw").click()
    page.get_by_role("button", name="Withdraw the import").click()
    expect(page.get_by_text("Withdrew 2 memes")).to_be_visible()
    assert not [url for url in requested if "planted" in url]

    add_meme(workspace, source="not imported")
    page.goto(f"{server.url}/import")
    of_two_sources = "source,id,text,label,picture_sha256\nforum,1,one,0,\nchat,1,two,0,\nchat,2,three,1,\n"
    upload(page, write(tmp_path, {"export.csv": of_two_sources}) / "export.csv")
    page.get_by_role("button", name="Import 3 rows").click()
    expect(page.get_by_text("Sources: forum (1), chat (2)")).to_be_visible()
    page.get_by_role("link", name="See the memes").click()
    expect(page.get_by_text("3 memes", exact=True)).to_be_visible()


@pytest.mark.no_worker
@pytest.mark.slow
def test_the_train_form_asks_for_a_meaning_and_keeps_its_settings(workspace, server, visit, tmp_path):
    add_labelled(workspace, 12, source="ours", splits=["train"])
    add_labelled(workspace, 14, start=20, source="theirs", splits=["train"])
    with workspace.write() as db:
        db.get_one(Source, "theirs").label_meaning = "harm"
    page = visit(f"{server.url}/models")
    start = page.get_by_role("button", name="Start training")
    expect(start).to_be_disabled()
    settle(page)
    page.get_by_text("Harm", exact=True).click()
    expect(start).to_be_enabled()
    choose(page, "Family", "concat")
    expect(page.get_by_text("A BiLSTM's text vector beside")).to_be_visible()
    choose(page, "Labels", "As imported")
    page.get_by_role("textbox", name="Name").fill("spring")
    page.get_by_text("Auxiliary text task").click()
    upload(page, write(tmp_path, {"texts.csv": "text,label\na,x\nb,y\n"}) / "texts.csv")
    expect(page.get_by_text("2 texts will be used")).to_be_visible()
    page.get_by_role("button", name="Remove texts.csv").wait_for()

    page.get_by_role("tab", name="Versions").click()
    expect(page.get_by_role("textbox", name="Name", exact=True)).to_have_count(0)
    settle(page)
    page.get_by_role("tab", name="Train").click()
    expect(page.get_by_role("textbox", name="Name")).to_have_value("spring")
    expect(page.get_by_role("combobox", name="Family")).to_have_value("concat")
    expect(page.get_by_role("combobox", name="Labels")).to_have_value("As imported")
    page.get_by_text("Auxiliary text task").click()
    page.get_by_role("button", name="Remove texts.csv").click()
    expect(page.get_by_text("stands for harm")).to_be_visible()
