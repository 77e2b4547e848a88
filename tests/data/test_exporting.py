import csv
import io
import itertools
import json
import zipfile
from datetime import UTC, datetime, timedelta

import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from PIL import Image

from memeaudit.db.tables.memes import Meme, Removal, Source
from memeaudit.db.tables.pairs import Pair
from memeaudit.db.tables.review import Verdict
from memeaudit.db.tables.tags import Tag
from memeaudit.formats.errors import InputError
from memeaudit.formats.tables.rows import as_text
from memeaudit.workflows.audit import tags
from memeaudit.workflows.datasets.snapshots import create_snapshot
from memeaudit.workflows.errors import Forbidden, NotFound, UserError
from memeaudit.workflows.evaluation.thresholds import set_threshold
from memeaudit.workflows.export.kinds import KINDS, export
from memeaudit.workflows.export.scope import ExportOptions
from memeaudit.workflows.ingest import MemeRecord, import_path, store_meme
from memeaudit.workflows.ingest.predictions import import_predictions
from memeaudit.workflows.models.versions import activate
from memeaudit.workflows.pairs.records import PairStatus, judge, record_pair
from memeaudit.workflows.pipeline import backlog, on_demand
from memeaudit.workflows.review.deciding import Details, decide, undo
from memeaudit.workflows.workspace import Workspace
from tests.data.files import captioned, encoded, lines, noise, write
from tests.support import add_meme, add_person, rows

_numbers = itertools.count()


@pytest.fixture
def exported(workspace, owner, tmp_path):
    def read(what, *, of=workspace, by=owner, **selection):
        export(of, by, what, path := tmp_path / f"{what}.jsonl", ExportOptions(**selection))
        return [json.loads(line) for line in path.read_text("utf-8").splitlines()]

    return read


@pytest.fixture
def other(tmp_path, tiny_ensemble):
    return Workspace(tmp_path / "other", starter=tiny_ensemble)


def columns(table, *names):
    return [tuple(row[name] for name in names) for row in table]


TRICKY = [
    "01235",
    "1e5",
    "NA",
    "null",
    "007",
    "=1+1",
    "'=x",
    "-",
    "@a",
    "_x000D_",
    "<r>x</r>",
    "a\rb\r\n",
    " a, ",
    '"',
    "id",
]
texts = st.sampled_from(TRICKY) | st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=12)
names = st.sampled_from(
    [
        "topic",
        "source",
        "text",
        "caption",
        "url",
        "other.x",
        "=cmd",
        "a b",
        "data",
        "person",
        "time",
        "proba",
        "annotations",
    ]
)
values = texts.filter(bool) | st.integers() | st.booleans() | st.lists(texts, min_size=1, max_size=2)
records = st.builds(
    MemeRecord,
    id=texts.map(str.strip).filter(bool),
    caption=texts,
    picture=st.integers(1, 3).map(noise),
    label=st.sampled_from([0, 1, None]),
    splits=st.sampled_from([(), ("train",), ("dev_seen", "dev_unseen")]),
    post=texts,
    reports=st.integers(0, 5000),
    extras=st.dictionaries(names, values, max_size=3),
)


@pytest.mark.parametrize(
    ("what", "suffix"),
    [*(("memes", suffix) for suffix in KINDS["memes"].writers), ("label-studio", ".json")],
)
@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(memes=st.lists(records, min_size=1, max_size=5, unique_by=lambda record: record.id))
@example(memes=[MemeRecord(text.strip(), text, noise(1), post=text, extras={"topic": text}) for text in TRICKY])
def test_an_export_imports_again_to_the_same_data(workspace, owner, exported, tmp_path, what, suffix, memes):
    source = f"source {next(_numbers)}"
    for record in memes:
        store_meme(workspace, owner, source, record)
    export(workspace, owner, what, path := tmp_path / f"export{suffix}", ExportOptions(sources=[source]))

    assert import_path(workspace, owner, path).unchanged == len(memes)
    assert import_path(workspace, owner, path, source=f"copy of {source}").new == len(memes)
    # Only JSON keeps the type of each of the other columns.
    form = (lambda value: value) if suffix in (".json", ".jsonl", ".zip") else as_text
    before, after = (
        [
            {name: form(value) for name, value in row.items() if name not in ("source", "img")}
            for row in exported("memes", sources=[each])
        ]
        for each in (source, f"copy of {source}")
    )
    assert before == after


def test_no_cell_is_a_formula(workspace, run, tmp_path):
    add_meme(workspace, '=HYPERLINK("x")', id="-1", extras={"@who": "+1"})
    run("export", "memes", "-o", tmp_path / "m.csv")
    run("export", "memes", "-o", tmp_path / "m.xlsx")
    cells = [cell for row in csv.reader((tmp_path / "m.csv").read_text().splitlines()) for cell in row]
    assert {"'-1", "'@who", "'+1", '\'=HYPERLINK("x")'} < set(cells)
    caption = openpyxl.load_workbook(tmp_path / "m.xlsx").active["D2"]
    assert (caption.data_type, caption.value) == ("s", '=HYPERLINK("x")')


def test_an_export_without_pictures_imports_elsewhere_and_says_so(workspace, owner, other, tmp_path):
    store_meme(workspace, owner, "checks", MemeRecord("1", "", noise(1), measure_only=True))
    export(workspace, owner, "memes", tmp_path / "m.csv")
    report = import_path(other, other.owner, tmp_path / "m.csv")
    assert (report.new, report.source, rows(other, Source)[0].measure_only) == (1, "checks", True)
    assert "no picture" in report.notices[0]


def test_decisions_and_corrections_say_who_overruled_what(workspace, owner, exported, tmp_path):
    keys = [
        add_meme(workspace, id=id, label=label)
        for id, label in (("a", None), ("b", 0), ("c", 0), ("d", None), ("e", None))
    ]
    scores = write(tmp_path, {"p.csv": "id,proba\na,0.1\nb,0.9\nc,0.1\nd,0.9\ne,0.1\n"}) / "p.csv"
    activate(workspace, owner, import_predictions(workspace, owner, scores, name="theirs").version)
    maria = add_person(workspace, "Maria")
    made = [decide(workspace, maria, key, Verdict.HATEFUL, details=Details(note="why")) for key in keys]
    undo(workspace, maria, made[-1].uuid)

    assert columns(exported("corrections"), "id", "old_label", "new_label", "overrules", "version") == [
        ("a", 0, 1, "model", "theirs"),
        ("b", 0, 1, "imported", "theirs"),
        ("c", 0, 1, "both", "theirs"),
    ]
    decisions = exported("decisions")
    assert columns(decisions, "id", "label", "note") == [(id, 1, "why") for id in "abcd"]
    assert columns(exported("decisions", with_undone=True)[-2:], "verdict", "live") == [
        ("hateful", False),
        ("undo", False),
    ]
    assert {row["person"] for row in decisions} == {row["person"] for row in exported("corrections")} != {"Maria"}
    assert exported("decisions", real_names=True)[0]["person"] == "Maria"
    assert columns(exported("memes", labels="imported"), "label") == [(None,), (0,), (0,), (None,), (None,)]
    assert columns(exported("predictions")[:2], "id", "proba", "label") == [("a", 0.1, 0), ("b", 0.9, 1)]

    corrections = exported("corrections")
    set_threshold(workspace, owner, "theirs", 0.05)
    assert exported("corrections") == corrections


def test_filters_and_who_may_use_them(workspace, owner, exported):
    researcher = add_person(workspace, "Rae", "researcher")
    decide(workspace, researcher, add_meme(workspace, id="a", source="one", splits=["test"]), Verdict.HATEFUL)
    decide(workspace, owner, add_meme(workspace, id="b", source="two"), Verdict.HATEFUL)
    today, day = datetime.now(UTC).date(), timedelta(days=1)
    for what in ("memes", "decisions"):
        for selection, ids in (
            ({"sources": ["two"]}, "b"),
            ({"splits": ["test"]}, "a"),
            ({"person": "Rae"}, "a"),
            ({"since": today - day, "until": today + day}, "ab"),
            ({"since": today + 2 * day}, ""),
            ({"until": today - 2 * day}, ""),
        ):
            assert "".join(row["id"] for row in exported(what, **selection)) == ids
    with pytest.raises(NotFound, match="The sources are: one, two"):
        exported("memes", sources=["three"])
    for what, by, selection in (
        ("memes", add_person(workspace, "Mo"), {}),
        ("decisions", researcher, {"real_names": True}),
        ("decisions", researcher, {"person": "owner"}),
        ("log", researcher, {}),
    ):
        with pytest.raises(Forbidden):
            exported(what, by=by, **selection)


@pytest.mark.parametrize("hidden", [{"quarantined": True}, {"removed": Removal.ERASED}, {"removed": Removal.WITHDRAWN}])
def test_hidden_memes_are_in_no_export_but_withdrawal_and_erasure_keep_decisions(workspace, owner, tmp_path, hidden):
    kept = add_meme(workspace, "shared words", id="kept", label=0, picture=noise(1))
    gone = add_meme(workspace, "shared words", id="secret", label=0, picture=noise(2))
    backlog.score_all(workspace)
    on_demand.explain(workspace, owner, gone)
    decide(workspace, add_person(workspace, "Maria"), gone, Verdict.HATEFUL)
    record_pair(workspace, owner, kept, gone)
    with workspace.write() as db:
        db.add(Tag(meme_key=gone, name="irony", user_key=owner.key))

    def kinds_that_name(word):
        for what, kind in KINDS.items():
            export(workspace, owner, what, path := tmp_path / f"{what}{next(iter(kind.writers))}")
            if zipfile.is_zipfile(path):
                with zipfile.ZipFile(path) as archive:
                    content = b"".join(map(archive.read, archive.namelist()))
            else:
                content = path.read_bytes()
            if word in content:
                yield what

    assert set(kinds_that_name(b"secret")) == set(KINDS)
    assert list(kinds_that_name(b"Maria")) == []
    with workspace.write() as db:
        for name, value in hidden.items():
            setattr(db.get_one(Meme, gone), name, value)
    assert list(kinds_that_name(b"secret")) == ["decisions"] * ("removed" in hidden)


def test_pairs_follow_the_labels_and_a_snapshot_freezes_both(workspace, owner, exported, run):
    first = add_meme(workspace, "same words", id="a", label=1, picture=noise(1))
    second = add_meme(workspace, "same words", id="b", label=0, picture=noise(2))
    pair = record_pair(workspace, owner, first, second)
    assert "2 with a label, and 1 pairs" in run("snapshots", "create", "spring").stdout
    add_meme(workspace, id="later", label=1)
    decide(workspace, owner, first, Verdict.NOT_HATEFUL)
    decide(workspace, owner, second, Verdict.HATEFUL)
    judge(workspace, owner, pair.key, PairStatus.REJECTED)

    names = ("hateful_id", "benign_id", "kind", "status")
    assert columns(exported("pairs"), *names) == [("b", "a", "same-caption", "rejected")]
    assert columns(exported("pairs", snapshot="spring"), *names) == [("a", "b", "same-caption", "confirmed")]
    assert columns(exported("memes", snapshot="spring"), "id", "label", "label_origin") == [
        ("a", 1, "imported"),
        ("b", 0, "imported"),
    ]
    assert "spring" in run("snapshots", "list").stdout
    with pytest.raises(UserError, match="never changes"):
        create_snapshot(workspace, owner, "spring")


def test_labels_alone_can_be_applied_to_another_copy(workspace, owner, other, tmp_path):
    manifest = lines(*({"id": f"0{n}", "img": f"{n}.png", "text": "private words", "label": 0} for n in (1, 2)))
    folder = write(tmp_path / "set", {"m.jsonl": manifest, "1.png": 1, "2.png": 2})
    for each in (workspace, other):
        import_path(each, each.owner, folder)
    decide(workspace, owner, rows(workspace, Meme)[0].key, Verdict.HATEFUL)
    add_meme(workspace, label=1, source="set")
    export(workspace, owner, "labels", path := tmp_path / "labels.csv")
    assert "private" not in path.read_text()
    assert import_path(other, other.owner, path, update=True).summary() == "0 new, 1 unchanged, 1 changed, 1 rejected"
    assert [(meme.label, meme.caption) for meme in rows(other, Meme)] == [(1, "private words"), (0, "private words")]


@pytest.mark.parametrize("name", ["set", "set.zip"])
def test_a_training_set_has_corrected_labels_and_imports_with_its_pairs(
    workspace, owner, other, exported, tmp_path, name
):
    first = add_meme(workspace, "same words", id="a", label=0, picture=noise(1))
    second = add_meme(workspace, "same words", id="b", label=0, picture=noise(2), splits=["dev_seen", "dev_unseen"])
    add_meme(workspace, id="c", label=1, splits=["train", "test"], picture=encoded(captioned("PHONE"), "HEIF"))
    add_meme(workspace, id="d", label=1, held_out=True, picture=None)
    add_meme(workspace, id="unlabelled")
    decide(workspace, owner, first, Verdict.HATEFUL)
    record_pair(workspace, owner, first, second)
    path = tmp_path / name
    assert export(workspace, owner, "training", path).rows == 4

    root = zipfile.Path(path) if path.suffix else path
    listed = {
        file.name: [json.loads(line) for line in file.read_text().splitlines()]
        for file in root.iterdir()
        if file.suffix == ".jsonl"
    }
    assert listed.pop("pairs.jsonl")[0]["hateful_id"] == "a"
    assert {file: columns(table, "id", "label") for file, table in listed.items()} == {
        "train.jsonl": [("a", 1)],
        "dev_seen.jsonl": [("b", 0)],
        "dev_unseen.jsonl": [("b", 0)],
        "test.jsonl": [("c", 1)],
        "held_out.jsonl": [("d", 1)],
    }
    phone = json.loads((root / "img/test/metadata.jsonl").read_text())
    assert Image.open(io.BytesIO((root / "img/test" / phone["file_name"]).read_bytes())).format == "PNG"
    assert "1 overrule an imported one" in (root / "README.md").read_text()

    assert import_path(other, other.owner, path).summary() == "4 new, 0 unchanged, 0 changed, 0 rejected"
    assert [row["split"] for row in exported("memes", of=other) if row["id"] == "d"] == ["held_out"]
    same = ("id", "source", "text", "label")
    assert sorted(columns(exported("memes", of=other), *same)) == columns(exported("memes")[:4], *same)
    assert len(rows(other, Pair)) == 1
    (conflict,) = import_path(workspace, owner, path, dry_run=True).problems
    assert conflict.cause == "The stored meme a has another label."


def test_nothing_that_touches_a_test_meme_is_exported_for_training(workspace, owner, tmp_path):
    tested = add_meme(workspace, "same", id="tested", label=0, splits=["test"])
    add_meme(workspace, "same", id="published", label=0, splits=["train"])
    add_meme(workspace, "same", id="repost")
    decide(workspace, owner, tested, Verdict.HATEFUL)
    export(workspace, owner, "training", tmp_path / "set")
    train, held_out = (json.loads((tmp_path / f"set/{name}.jsonl").read_text()) for name in ("train", "held_out"))
    assert (train["id"], train["label"], held_out["id"]) == ("published", 0, "repost")


def test_a_failed_training_set_leaves_nothing_and_a_full_folder_is_not_replaced(workspace, owner, tmp_path):
    add_meme(workspace, label=1)
    with pytest.raises(InputError, match="already exists"):
        export(workspace, owner, "training", write(tmp_path / "mine", {"notes": "keep"}))
    workspace.pictures.delete(rows(workspace, Meme)[0].picture_sha256)
    with pytest.raises(NotFound, match="missing"):
        export(workspace, owner, "training", tmp_path / "out" / "set")
    assert list((tmp_path / "out").iterdir()) == []


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_tags_and_explanations_are_written_in_every_format(workspace, owner, run, tmp_path, suffix):
    key, _ = add_meme(workspace, "they hate", id="007"), add_meme(workspace)
    tags.add(workspace, owner, [key], "sarcasm")
    on_demand.explain(workspace, owner, key)
    run("export", "tags", "-o", tmp_path / f"tags{suffix}")
    assert "not been explained: 1" in run("export", "explanations", "-o", tmp_path / f"why{suffix}").stderr
    read = {".csv": pd.read_csv, ".xlsx": pd.read_excel}.get(suffix)
    tagged, why = (
        read(path, dtype=str) if read else pd.read_parquet(path) for path in sorted(tmp_path.glob(f"*{suffix}"))
    )
    assert (list(tagged["id"]), list(tagged["tag"]), list(why["id"])) == (["007"], ["sarcasm"], ["007"])
    assert [each["word"] for each in json.loads(why["words"][0])] == ["they", "hate"]


def test_pairs_find_their_memes_after_a_data_frame_made_the_ids_numbers(workspace, owner, tmp_path):
    add_meme(workspace, "same", id="1", label=1), add_meme(workspace, "same", id="2", label=0, picture=noise(1))
    path = write(tmp_path, {"pairs.csv": "hateful_id,benign_id\n1.0,2.0\n"}) / "pairs.csv"
    assert import_path(workspace, owner, path, source="test").pairs == 1


def test_a_submission_is_complete_or_refused(workspace, run, tmp_path):
    add_meme(workspace, id="01235")
    path = tmp_path / "submission.csv"
    assert "not yet scored" in run("export", "submission", "-o", path, exits=1).stderr
    backlog.score_all(workspace)
    assert "version starter" in run("export", "submission", "-o", path).stdout
    header, (id, proba, label) = csv.reader(path.read_text().splitlines())
    assert (header, id, len(proba), label in "01") == (["id", "proba", "label"], "01235", 8, True)
    assert "must end in .csv" in run("export", "submission", "-o", tmp_path / "s.xlsx", exits=1).stderr
