import csv
import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load

from memeaudit.db.tables.memes import Batch, Meme, MemeSplit, Picture, Removal, Revision, Source
from memeaudit.db.tables.pairs import Pair
from memeaudit.db.tables.review import Decision, Verdict
from memeaudit.formats.errors import InputError
from memeaudit.workflows import memes
from memeaudit.workflows.errors import Forbidden, UserError
from memeaudit.workflows.ingest import ImportOutcome, MemeRecord, import_path, store_meme
from memeaudit.workflows.ingest.batches import list_batches, withdraw_batch
from memeaudit.workflows.review.deciding import decide
from memeaudit.workflows.serving.status import counts
from tests.data.files import captioned, encoded, lines, noise, write
from tests.support import add_person, rows

ONE = {"id": "1", "img": "img/1.png", "text": "one", "label": 1}
TWO = {"id": "2", "img": "img/2.png", "text": "two"}


@pytest.fixture
def bring(workspace, owner, tmp_path):
    """Imports rows as a manifest of the source `set`, beside three pictures."""

    def bring_rows(*manifest, name="memes.jsonl", **options):
        folder = write(tmp_path / "set", {name: lines(*manifest)} | {f"img/{n}.png": n for n in (1, 2, 3)})
        return import_path(workspace, owner, folder / name, **options)

    return bring_rows


def meme(workspace, id):
    (found,) = rows(workspace, Meme, Meme.id == id)
    return found


def splits(workspace, id):
    return sorted(row.name for row in rows(workspace, MemeSplit, MemeSplit.meme_key == meme(workspace, id).key))


def test_importing_twice_adds_nothing(workspace, bring):
    assert bring(ONE, TWO | {"topic": "cats"}).summary() == "2 new, 0 unchanged, 0 changed, 0 rejected"
    assert bring(ONE, TWO | {"topic": "cats"}).summary() == "0 new, 2 unchanged, 0 changed, 0 rejected"
    assert [(each.source, each.label, each.extras) for each in rows(workspace, Meme)] == [
        ("set", 1, {}),
        ("set", None, {"topic": "cats"}),
    ]
    assert workspace.pictures.get(meme(workspace, "1").picture_sha256) == noise(1)
    assert rows(workspace, Revision) == []


def test_bad_rows_are_reported_by_line_and_the_good_ones_kept(workspace, run, tmp_path):
    manifest = lines(ONE) + '{"id": "x", "text": "an "odd" quote"}\n'
    manifest += lines(
        TWO | {"img": "img/gone.png"},
        TWO | {"label": "=maybe"},
        TWO | {"img": "img/cut.png"},
        ONE | {"text": "another"},
        {"text": "no id"},
        TWO | {"created_at": "yesterday"},
    )
    folder = write(
        tmp_path / "set", {"m.jsonl": manifest, "img/1.png": 1, "img/2.png": 2, "img/cut.png": noise(3)[:500]}
    )
    result = run("import", folder / "m.jsonl", "--rejected", tmp_path / "rejected.csv", exits=1)
    causes = [
        "not valid JSON",
        "gone.png is not in",
        '"=maybe" is unknown',
        "cut short",
        "already used on line 1",
        "no id",
    ]
    with (tmp_path / "rejected.csv").open(newline="") as file:
        rejected = list(csv.DictReader(file))
    for line, cause, said, row in zip(range(2, 8), causes, result.stderr.splitlines()[-6:], rejected, strict=True):
        assert said == f"m.jsonl, line {line}: {row['problem']}"
        assert cause in said
    assert rejected[2]["label"] == "'=maybe"
    assert "2 new, 0 unchanged, 0 changed, 6 rejected" in result.stdout
    assert meme(workspace, "2").extras == {"created_at": "yesterday"}


def test_pictures_alone_have_their_captions_read(workspace, run, tmp_path):
    files = {"a.jpg": encoded(captioned("GOOD MORNING")), "a.png": encoded(captioned("")), "empty.png": b""}
    result = run("import", write(tmp_path / "phone", files), exits=1)
    assert "empty.png: The picture file is empty." in result.stderr
    assert [(each.id, each.caption, each.caption_origin) for each in rows(workspace, Meme)] == [
        ("a.jpg", "GOOD MORNING", "ocr"),
        ("a.png", "", "ocr"),
    ]
    assert sorted(len(each.text_boxes) for each in rows(workspace, Picture)) == [0, 1]


def test_a_known_meme_gains_what_it_lacked(workspace, bring):
    bring({"id": "1", "text": "one"}, {"id": "2", "img": "img/2.png"}, read_captions=False)
    report = bring(ONE | {"reports": 2, "topic": "cats"}, TWO, name="dev.jsonl")
    first = meme(workspace, "1")
    assert (report.changed, meme(workspace, "2").caption, splits(workspace, "1")) == (2, "two", ["dev"])
    assert (first.label, first.flagged, first.extras, first.revision) == (1, True, {"topic": "cats"}, 2)
    assert workspace.pictures.get(first.picture_sha256) == noise(1)


def test_another_label_caption_or_picture_is_a_conflict_until_updated(workspace, bring):
    bring(ONE)
    other = {"id": "1", "img": "img/3.png", "text": "uno", "label": 0}
    report = bring(other)
    assert (report.conflicts, report.rejected, meme(workspace, "1").caption) == (1, 0, "one")
    assert "another picture and caption and label" in report.problems[0].cause
    assert len(rows(workspace, Picture)) == 1

    assert bring(other, update=True).changed == 1
    assert (meme(workspace, "1").caption, meme(workspace, "1").label) == ("uno", 0)
    assert [(each.caption, each.imported_label) for each in rows(workspace, Revision)] == [("one", 1)]


def test_a_caption_that_a_person_fixed_survives_the_same_file(workspace, owner, bring):
    bring(ONE)
    memes.fix_caption(workspace, owner, meme(workspace, "1").key, "fixed")
    assert bring(ONE, update=True).unchanged == 1
    assert meme(workspace, "1").caption == "fixed"


def test_a_meme_may_be_in_two_splits_and_woah_adds_its_classes(workspace, owner, tmp_path):
    row = {"id": "01235", "img": "img/01235.png", "text": "a", "label": 1}
    woah = lines(row | {"id": 1235, "set_name": "dev_seen", "gold_hate": ["not_hateful"], "gold_pc": ["race"]}).replace(
        '"label": 1, ', ""
    )
    files = {
        "dev_seen.jsonl": lines(row),
        "dev_unseen.jsonl": lines(row),
        "woah/dev_seen.json": woah,
        "img/01235.png": 1,
    }
    report = import_path(workspace, owner, write(tmp_path / "hm", files))
    assert (report.new, report.repeated, report.splits) == (1, 2, {"dev_seen": 1, "dev_unseen": 1})
    assert (meme(workspace, "01235").label, meme(workspace, "01235").extras["groups"]) == (1, ["race"])

    later = woah.replace("not_hateful", "hateful").replace("gold_pc", "gold_attack")
    report = import_path(workspace, owner, write(tmp_path / "labels", {"dev_seen.json": later}), source="hm")
    assert (report.changed, report.new, meme(workspace, "01235").extras["attacks"]) == (1, 0, ["race"])


def test_a_dry_run_reports_the_same_and_stores_nothing(workspace, bring):
    bring(ONE)
    files = sorted(workspace.root.glob("pictures/*/*"))
    manifest = (ONE | {"label": 0}, TWO, TWO | {"id": "3", "label": "?"})
    dry = bring(*manifest, update=True, measure_only=True, dry_run=True)
    assert ([each.label for each in rows(workspace, Meme)], len(rows(workspace, Batch))) == ([1], 1)
    assert sorted(workspace.root.glob("pictures/*/*")) == files
    assert not rows(workspace, Source)[0].measure_only
    assert dry.summary() == bring(*manifest, update=True).summary() == "1 new, 0 unchanged, 1 changed, 1 rejected"


def test_a_source_for_measuring_stays_so(workspace, bring):
    bring(ONE, measure_only=True)
    bring(TWO, split="Testing")
    assert (rows(workspace, Source)[0].measure_only, splits(workspace, "2")) == (True, ["test"])


def test_a_stopped_import_is_finished_by_running_it_again(workspace, owner, bring, monkeypatch):
    monkeypatch.setattr("memeaudit.workflows.ingest.importing._CHUNK_ROWS", 50)
    manifest = [{"id": str(number), "text": f"text {number}"} for number in range(70)]

    def stop(stage, done, total):
        if done > 50:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        bring(*manifest, on_progress=stop)
    assert bring(*manifest).summary() == "20 new, 50 unchanged, 0 changed, 0 rejected"
    assert [batch.state for batch in list_batches(workspace, owner)] == ["done", "unfinished"]


def test_withdrawing_a_batch_loses_no_decision(workspace, owner, bring, run):
    batch = bring(ONE, TWO).batch
    decide(workspace, owner, meme(workspace, "2").key, Verdict.HATEFUL)
    assert "Withdrew 2 memes" in run("imports", "withdraw", batch).stdout
    assert (counts(workspace)["memes"], len(rows(workspace, Decision))) == (0, 1)
    assert "withdrawn" in run("imports", "list").stdout
    with pytest.raises(UserError, match="already"):
        withdraw_batch(workspace, owner, batch)

    assert bring(ONE | {"label": 0}, TWO).new == 2
    assert [(each.label, each.label_origin) for each in rows(workspace, Meme)] == [(0, "imported"), (1, "decisions")]


def test_withdrawing_undoes_a_batchs_changes_and_spares_what_came_later(workspace, owner, bring):
    first = bring(ONE, TWO).batch
    second = bring(ONE | {"label": 0, "text": "uno", "topic": "x", "reports": 3}, update=True, split="test").batch
    memes.fix_caption(workspace, owner, meme(workspace, "1").key, "fixed")
    assert withdraw_batch(workspace, owner, second).restored == 1
    restored = meme(workspace, "1")
    assert (restored.label, restored.caption, restored.extras, restored.flagged) == (1, "fixed", {}, False)
    assert splits(workspace, "1") == []

    bring(TWO)
    withdrawal = withdraw_batch(workspace, owner, first)
    assert (withdrawal.removed, withdrawal.kept, meme(workspace, "2").removed) == (1, 1, None)


def test_an_erased_meme_is_not_stored_again(workspace, bring):
    bring(ONE)
    with workspace.write() as db:
        db.get_one(Meme, meme(workspace, "1").key).removed = Removal.ERASED
    assert "was erased" in bring(ONE, update=True).problems[0].cause


def test_a_table_of_pairs_comes_with_its_memes(workspace, owner, tmp_path):
    manifest = lines(
        ONE, TWO | {"text": "one", "label": 0}, {"id": "3", "img": "img/3.png", "text": "other", "label": 0}
    )
    pairs = lines(*({"hateful_id": "1", "benign_id": other} for other in "239"))
    folder = write(
        tmp_path / "set", {"memes.jsonl": manifest, "pairs.jsonl": pairs} | {f"img/{n}.png": n for n in (1, 2, 3)}
    )
    report = import_path(workspace, owner, folder)
    assert (report.pairs, [problem.place for problem in report.problems]) == (1, ["line 2", "line 3"])
    assert [(pair.kind, pair.status) for pair in rows(workspace, Pair)] == [("same-caption", "confirmed")]


def test_region_features_may_stand_in_for_the_picture(workspace, run, tmp_path):
    folder = write(tmp_path / "set", {"m.jsonl": lines(ONE, TWO), "img/2.png": 2, "features/notes": ""})
    np.savez(folder / "features/00001.npz", x=np.ones((3, 2048)), bbox=np.ones((3, 4)), image_w=2, image_h=4)
    result = run("import", folder / "m.jsonl", "--features", folder / "features")
    assert load(workspace.regions.get(meme(workspace, "1").regions_sha256))["boxes"][0].tolist() == [
        0.5,
        0.25,
        0.5,
        0.25,
    ]
    assert meme(workspace, "2").regions_sha256 is None
    assert "region features: 1" in result.stderr


def test_the_command_maps_columns_and_labels(workspace, run, tmp_path):
    path = write(tmp_path / "set", {"m.csv": "Nr;Spruch;Urteil\n1;größer;böse\n".encode("cp1252")}) / "m.csv"
    mapping = ["--column", "id=Nr", "--column", "text=Spruch", "--column", "label=Urteil", "--label", "böse=1"]
    report = json.loads(run("import", path, *mapping, "--encoding", "cp1252", "--source", "de", "--json").stdout)
    assert (report["new"], report["source"], meme(workspace, "1").caption, meme(workspace, "1").label) == (
        1,
        "de",
        "größer",
        1,
    )
    assert "no file or folder" in run("import", tmp_path / "absent", exits=1).stderr


def test_one_meme_can_be_stored_on_its_own(workspace, owner):
    record = MemeRecord("a", picture=noise(1))
    first, again = (store_meme(workspace, owner, "platform", record) for _ in range(2))
    assert (first.outcome, again.outcome, again.key) == (ImportOutcome.NEW, ImportOutcome.UNCHANGED, first.key)
    assert meme(workspace, "a").caption_origin == "pending"
    for bad in (
        MemeRecord("b"),
        MemeRecord("b", picture=b"text"),
        MemeRecord("b", "a\0b"),
        MemeRecord("b", "x", link="javascript:x"),
    ):
        with pytest.raises(InputError):
            store_meme(workspace, owner, "platform", bad)


def test_a_moderator_may_not_import(workspace, tmp_path):
    with pytest.raises(Forbidden):
        import_path(workspace, add_person(workspace, "mo"), tmp_path)


@pytest.mark.parametrize(
    ("name", "new", "hateful", "rejected"),
    [("multioff", 742, 302, 1), ("multi3hate", 109, 59, 0), ("religious", 1212, 599, 0), ("harm-c", 3544, 1249, 0)],
)
@pytest.mark.databases("sqlite")
def test_the_published_data_sets_import_as_they_are(workspace, owner, name, new, hateful, rejected):
    folder = Path(__file__).parents[3] / "shared" / "data" / name
    if not folder.is_dir():
        pytest.skip("The data set is not here.")
    report = import_path(workspace, owner, folder, read_captions=False)
    assert (report.new, report.hateful, report.rejected) == (new, hateful, rejected)
