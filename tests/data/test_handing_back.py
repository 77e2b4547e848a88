"""What memeaudit hands out to be corrected goes back in."""

import csv
import io
import json
import os

import numpy as np
import pytest

from memeaudit.db.tables.memes import Meme, MemeSplit, Source
from memeaudit.workflows.background import jobs
from memeaudit.workflows.export.kinds import export
from memeaudit.workflows.ingest import TableOptions, import_path, uploads
from memeaudit.workflows.review.deciding import Verdict, decide
from memeaudit.workflows.workspace import Workspace
from tests.data.files import lines, noise, write, zipped
from tests.support import add_meme, add_person, rows

SHEET = "Nr;Bild;Spruch;Urteil\n01;a.png;one;böse\n02;b.png;=1+1;unklar\n03;tpyo.png;-three;böse\n"
MAPPING = TableOptions({"id": "Nr", "text": "Spruch", "label": "Urteil"}, {"böse": 1})


def upload_and_import(workspace, user, name, content, table=None, **options):
    """Gives the report and the refused rows."""
    upload = uploads.keep_upload(workspace, user, [(name, io.BytesIO(content))])
    key = uploads.start_import(
        workspace, user, upload, table or TableOptions(), source=None, read_captions=False, **options
    )
    jobs.run(workspace, key)
    return jobs.get(workspace, key).result["report"], jobs.result_file(workspace, user, key).read_bytes()


@pytest.fixture
def refused(workspace, owner, tmp_path):
    folder = write(tmp_path / "march", {"liste.csv": SHEET, "img/a.png": 1, "img/b.png": 2, "img/c.png": 3})
    content = zipped(folder, tmp_path / "march.zip").read_bytes()
    return upload_and_import(workspace, owner, "march.zip", content, MAPPING, split="test")[1]


def edit(path, change):
    with path.open(newline="", encoding="utf-8") as file:
        table = [row | change(row) for row in csv.DictReader(file)]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, table[0])
        writer.writeheader()
        writer.writerows(table)
    return path


def test_refused_rows_go_back_in_on_their_own_over_several_rounds(workspace, refused):
    colleague = add_person(workspace, "Rae", "researcher")
    # A spreadsheet also drops the zeros of an id.
    mended = refused.replace(b",unklar,", b",0,").replace(b",02,", b",2,")
    report, again = upload_and_import(workspace, colleague, "rejected-rows.csv", mended)
    assert (report["new"], report["rejected"], report["source"]) == (1, 1, "march")
    upload_and_import(workspace, colleague, "rejected-rows (1).csv", again.replace(b"tpyo", b"c"))
    stored = [(m.source, m.id, m.caption, m.label, m.extras, m.picture_name) for m in rows(workspace, Meme)]
    assert stored == [
        ("march", "01", "one", 1, {}, "img/a.png"),
        ("march", "02", "=1+1", 0, {}, "img/b.png"),
        ("march", "03", "-three", 1, {}, "img/c.png"),
    ]
    assert [split.name for split in rows(workspace, MemeSplit)] == ["test"] * 3


def test_their_pictures_wait_for_a_week_and_are_then_asked_for(workspace, owner, refused):
    def outcome_after(days):
        for folder in workspace.jobs.glob("upload-*"):
            os.utime(folder, (moment := folder.stat().st_mtime - days * 86_400, moment))
        return upload_and_import(workspace, owner, "r.csv", refused.replace(b",unklar,", b",0,"), dry_run=True)[0]

    assert outcome_after(3)["new"] == 1
    assert "no longer at hand" in outcome_after(5)["problems"][0]["cause"]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl"])
def test_refused_rows_keep_their_layout_split_and_types(workspace, owner, tmp_path, suffix):
    row = {"id": 7, "image": "gone.png", "text": "@you", "labels": ["very harmful", "society"], "problem": "mine"}
    files = {"set/notes/test.jsonl": lines(row), "set/notes/train.csv": "id,img,text\n8,gone.png,b\n", "set/x.png": 1}
    folder, path = write(tmp_path, files) / "set", tmp_path / f"elsewhere/refused{suffix}"
    path.parent.mkdir()
    assert import_path(workspace, owner, folder, measure_only=True, rejected_file=path).rejected == 2
    write(folder, {"img/gone.png": 2})
    stranger = add_person(workspace, "Rae", "researcher")
    assert import_path(workspace, stranger, path, dry_run=True).rejected == 2
    report = import_path(workspace, owner, path)
    assert (report.new, report.splits, report.sources) == (2, {"test": 1, "train": 1}, {"set": 2})
    first = rows(workspace, Meme, Meme.id == "7")[0]
    assert (first.caption, first.label) == ("@you", 1)
    assert first.extras == {"harm": "very harmful", "target": "society", "problem": "mine"}
    assert [(each.measure_only, each.label_meaning) for each in rows(workspace, Source)] == [(True, "harm")]


def test_refused_rows_keep_their_region_features_and_their_leave_to_update(workspace, owner, tmp_path):
    add_meme(workspace, "old words", id="1", source="set", picture=None)
    folder = write(tmp_path / "set", {"m.csv": "id,img,text,label\n1,gone.png,new words,unclear\n"})
    (features := tmp_path / "features").mkdir()
    np.savez(features / "00001.npz", x=np.ones((3, 2048)), bbox=np.ones((3, 4)), image_w=2, image_h=4)
    import_path(workspace, owner, folder, features=features, update=True, rejected_file=(first := tmp_path / "1.csv"))
    assert str(features) not in first.read_text("utf-8")
    import_path(workspace, owner, first, rejected_file=(second := tmp_path / "2.csv"))
    edit(second, lambda row: {"label": "1"})
    [problem] = import_path(workspace, add_person(workspace, "Rae", "researcher"), second).problems
    assert "--features" in problem.cause
    assert import_path(workspace, owner, second).changed == 1
    [meme] = rows(workspace, Meme)
    assert (meme.caption, meme.label, bool(meme.regions_sha256)) == ("new words", 1, True)


def test_a_row_that_could_not_be_parsed_comes_back_whole_or_not_at_all(workspace, owner, tmp_path):
    files = {
        "a.csv": "id,text\n1,fine\n2,cut, in two\n",
        "b.jsonl": lines({"id": 3, "text": "c"}) + '{"id": 4, "text": "d"\n',
    }
    import_path(workspace, owner, write(tmp_path / "set", files), rejected_file=(path := tmp_path / "r.csv"))
    assert (
        import_path(workspace, owner, path, rejected_file=(again := tmp_path / "again.csv")).summary()
        == "0 new, 0 unchanged, 0 changed, 2 rejected"
    )
    assert "Mend the cell problem_text" in again.read_text("utf-8")
    edit(
        path,
        lambda row: (
            {"text": f"{row['text']},{row['problem_text']}", "problem_text": ""}
            if row["id"]
            else {"problem_text": row["problem_text"] + "}"}
        ),
    )
    assert import_path(workspace, owner, path).new == 2
    assert {meme.id: meme.caption for meme in rows(workspace, Meme)} == {
        "1": "fine",
        "2": "cut, in two",
        "3": "c",
        "4": "d",
    }


def test_a_mended_sheet_is_offered_its_source_with_the_mapping(workspace, owner, refused, tmp_path):
    def offered(name, content):
        upload = uploads.keep_upload(workspace, owner, [(name, io.BytesIO(content))])
        return uploads.known_source(workspace, owner, upload, None)

    folder = write(tmp_path / "march", {"liste.csv": SHEET.replace("tpyo", "c")})
    fixed = zipped(folder, tmp_path / "march-fixed.zip")
    known = offered(fixed.name, fixed.read_bytes())
    assert (known.name, known.is_sure, known.table, known.split) == ("march", True, MAPPING, "test")
    assert "march already holds" in import_path(workspace, owner, fixed, table=MAPPING, dry_run=True).notices[0]
    assert not offered("again.png", noise(1)).is_sure
    assert offered("april.csv", b"id,text\n01,other words\n") is None


def test_corrections_of_several_sources_apply_to_another_copy(workspace, owner, tiny_ensemble, tmp_path):
    other = Workspace(tmp_path / "other", starter=tiny_ensemble)
    for number, source in enumerate(("one", "two")):
        add_meme(other, id="-1", label=0, source=source)
        decide(
            workspace,
            owner,
            add_meme(workspace, id="-1", label=0, source=source, picture=noise(number)),
            Verdict.HATEFUL,
        )
    export(workspace, owner, "corrections", path := tmp_path / "corrections.csv")
    report = import_path(other, other.owner, path, update=True)
    assert (report.changed, report.sources_summary()) == (2, "one (1), two (1)")
    assert [(meme.label, meme.extras) for meme in rows(other, Meme)] == [(1, {})] * 2

    overruled = import_path(workspace, owner, edit(path, lambda row: {"new_label": "0"}), update=True)
    assert "decided otherwise: 2" in overruled.notices[0]


def test_a_table_with_no_known_text_column_says_what_to_do(workspace, owner, tmp_path):
    report = import_path(workspace, owner, write(tmp_path, {"m.csv": "id,Spruch,label\nm1,hallo,0\n"}) / "m.csv")
    assert "which column is the picture or the text" in report.problems[0].cause
    assert "If it is among Spruch" in report.notices[0]


def test_loose_pictures_of_one_name_are_each_stored_once(workspace, owner):
    def outcome(*seeds):
        upload = uploads.keep_upload(workspace, owner, [("image.png", io.BytesIO(noise(seed))) for seed in seeds])
        jobs.run(
            workspace,
            key := uploads.start_import(workspace, owner, upload, TableOptions(), source=None, read_captions=False),
        )
        return tuple(jobs.get(workspace, key).result["report"][name] for name in ("new", "unchanged", "conflicts"))

    assert [outcome(1), outcome(2), outcome(2), outcome(3, 4), outcome(4, 1)] == [
        (1, 0, 0),
        (1, 0, 0),
        (0, 1, 0),
        (2, 0, 0),
        (0, 2, 0),
    ]


@pytest.mark.parametrize("order", [("pictures", "export.json"), ("export.json", "pictures")])
def test_label_studio_answers_and_their_pictures_make_one_meme(workspace, owner, tmp_path, order):
    def tasks(name):
        answer = {"result": [{"from_name": "choice", "value": {"choices": ["Not hateful"]}}]}
        return json.dumps([{"id": 41, "data": {"image": f"/data/upload/2/0a1b2c3d-{name}"}, "annotations": [answer]}])

    folder = write(tmp_path / "set", {"export.json": tasks("gate.png"), "pictures/gate.png": 1})
    for name in order * 2:
        import_path(workspace, owner, folder / name, source="team", read_captions=False)
    assert [meme.label for meme in rows(workspace, Meme)] == [0]
    # Another project numbers its tasks alike.
    second = write(tmp_path / "second", {"export.json": tasks("door.png"), "door.png": 2})
    assert import_path(workspace, owner, second, source="team", read_captions=False).new == 1
