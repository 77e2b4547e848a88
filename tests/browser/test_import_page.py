import csv

from playwright.sync_api import expect

from db.tables.memes import Meme
from tests.data.files import write, zipped
from tests.support import rows

MARKUP = "![x](/planted.png) <img src=/planted.png> **bold** :red[x]"
TABLE = f"Nr;Bild;Spruch;Urteil\n01;img\\1.png;{MARKUP};böse\n02;img\\2.png;=1+1;0\n03;img\\gone.png;three;0\n"


def choose(page, box, option):
    page.get_by_role("combobox", name=box).click()
    page.get_by_role("option", name=option, exact=True).click()


def downloaded(page, label):
    with page.expect_download() as download:
        page.get_by_role("link", name=label).click()
    with download.value.path().open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_table_is_mapped_imported_exported_and_withdrawn(workspace, server, visit, tmp_path):
    folder = write(tmp_path / "week 12", {"liste.csv": TABLE, "img/1.png": 1, "img/2.png": 2})
    page = visit(f"{server.url}/export")
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.get_by_role("link", name="Go to Import").click()

    page.locator("input[type=file]").first.set_input_files(zipped(folder, tmp_path / "week 12.zip"))
    expect(page.get_by_text("Will be read from the picture")).to_have_count(2)
    choose(page, "Caption", "Spruch")
    expect(page.get_by_role("cell", name=MARKUP, exact=True)).to_be_visible()
    choose(page, "Id", "Nr")
    expect(page.get_by_role("cell", name="02", exact=True)).to_be_visible()
    choose(page, "Label", "Urteil")
    expect(page.get_by_text('The label "böse" is unknown')).to_be_visible()
    choose(page, "böse", "Hateful")
    expect(page.get_by_role("cell", name="Hateful", exact=True)).to_be_visible()
    assert rows(workspace, Meme) == []

    page.get_by_role("button", name="Import 3 rows").click()
    expect(page.get_by_role("heading", name="Import finished")).to_be_visible()
    (rejected,) = downloaded(page, "Download these rows")
    assert (rejected["Nr"], rejected["problem_at"], "gone.png" in rejected["problem"]) == ("03", "line 4", True)

    page.goto(f"{server.url}/export")
    page.get_by_role("button", name="Export", exact=True).click()
    exported = [(row["source"], row["id"], row["text"], row["label"]) for row in downloaded(page, "Download")]
    assert exported == [("week 12", "01", MARKUP, "1"), ("week 12", "02", "'=1+1", "0")]
    page.get_by_label("Name of the snapshot").fill(MARKUP)
    page.get_by_role("button", name="Take a snapshot").click()
    expect(page.get_by_text("2 labels, 0 pairs")).to_be_visible()

    page.goto(f"{server.url}/import")
    page.get_by_role("tab", name="Another model's scores").click()
    page.locator("input[type=file]").last.set_input_files(
        write(tmp_path, {"p.csv": "id,proba\n1,0.9\n7,0.2\n"}) / "p.csv"
    )
    page.get_by_role("button", name="Import scores").click()
    expect(page.get_by_text("Ids that match no meme (1)")).to_be_visible()

    page.get_by_role("tab", name="Earlier imports").click()
    page.get_by_role("button", name="Withdraw").click()
    page.get_by_role("button", name="Withdraw the import").click()
    expect(page.get_by_text("Withdrew 2 memes")).to_be_visible()
    assert not [url for url in requested if "planted" in url]
