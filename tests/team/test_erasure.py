from datetime import timedelta

import numpy as np
import pytest
from safetensors.numpy import load_file
from sqlalchemy import Column, ForeignKey, Integer, MetaData, Table, Text, insert, select

from memeaudit.db import copying, erasing
from memeaudit.db.tables import all_tables
from memeaudit.db.tables.activity import LogEntry
from memeaudit.db.tables.base import now
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.readings import PictureReading
from memeaudit.db.tables.review import Decision
from memeaudit.db.tables.versions import Prediction
from memeaudit.workflows import memes
from memeaudit.workflows.audit import what_if
from memeaudit.workflows.background import jobs
from memeaudit.workflows.errors import Forbidden, NotFound
from memeaudit.workflows.export.downloads import start_export
from memeaudit.workflows.export.scope import ExportOptions
from memeaudit.workflows.maintenance import erasure, purging
from memeaudit.workflows.maintenance.restore import restore
from memeaudit.workflows.models import loading, versions
from memeaudit.workflows.pairs import authoring
from memeaudit.workflows.pipeline import on_demand
from memeaudit.workflows.platforms import calls, tokens
from memeaudit.workflows.review import deciding, referrals
from memeaudit.workflows.rules import content, policy
from memeaudit.workflows.rules.questions import PolicyQuestion, QuestionKind
from memeaudit.workflows.storage.backup import back_up, safety_path
from memeaudit.workflows.workspace import Workspace
from tests.support import BLUE, RED, add_meme, add_person, png, rows, stored


def files_holding(workspace, needle):
    return [file.name for file in workspace.root.rglob("*") if file.is_file() and needle in file.read_bytes()]


def test_nothing_of_an_erased_meme_is_left_in_any_file(workspace, owner, run):
    texts = {"post": "zebra post", "link": "https://example.org/zebra", "extras": {"author": "zebra"}}
    # The first scoring also caches vectors that belong to no meme.
    add_meme(workspace, "something else", picture=BLUE)
    run("score")
    before = set(workspace.features.rglob("*.npy"))
    key = add_meme(workspace, "zebra first", id="gone", picture=RED, picture_name="zebra.png", **texts)
    run("score")
    features = set(workspace.features.rglob("*.npy")) - before
    on_demand.explain(workspace, owner, key)
    memes.fix_caption(workspace, owner, key, "zebra second")
    run("score")
    with workspace.write() as db:
        db.merge(PictureReading(sha256=stored(workspace, key).picture_sha256, content={"text": "zebra print"}))
        for prediction in db.scalars(select(Prediction).where(Prediction.meme_key == key)):
            prediction.printed = "zebra print"
    asked = [PolicyQuestion("Why?", QuestionKind.TEXT), PolicyQuestion("How bad?", QuestionKind.RATING)]
    policy.publish(workspace, owner, "No attacks.", groups=[], attacks=[], questions=asked)
    details = deciding.Details("zebra note", words=["zebra"], answers={"How bad?": 4}, free_texts={"Why?": "zebra"})
    deciding.decide(workspace, owner, key, deciding.Verdict.HATEFUL, details=details)
    referrals.appeal(workspace, owner, key, "zebra appeal")
    jobs.run(workspace, start_export(workspace, owner, "memes", ".jsonl", ExportOptions()))
    assert "memes.jsonl" in files_holding(workspace, b"zebra")

    assert run("erase", "gone", "--yes").stdout == "Erased 1 memes.\n"

    assert files_holding(workspace, b"zebra") == files_holding(workspace, png(RED)) == []
    assert {file.exists() for file in features} == {False}
    assert [(each.verdict, each.answers) for each in rows(workspace, Decision)] == [("hateful", {"How bad?": 4})]
    assert [entry.meme_key for entry in rows(workspace, LogEntry, LogEntry.action == "meme.erased")] == [key]


def test_erasing_by_age_spares_newer_memes_and_the_pictures_that_they_use(workspace, run):
    old = add_meme(workspace, picture=BLUE, created_at=now() - timedelta(days=31))
    new = add_meme(workspace, picture=BLUE, created_at=now() - timedelta(days=29))
    run("erase", "--older-than", 30, stdin="n\n", exits=1)
    assert stored(workspace, old).removed is None
    run("erase", "--older-than", 30, stdin="y\n")
    assert (stored(workspace, old).removed, stored(workspace, new).removed) == ("erased", None)
    assert workspace.pictures.get(stored(workspace, new).picture_sha256) == png(BLUE)


def test_only_an_admin_erases(workspace):
    with pytest.raises(Forbidden):
        erasure.erase(workspace, add_person(workspace, "lea", "lead"), keys=[add_meme(workspace)])


def test_an_erasure_that_is_cancelled_leaves_no_copy_of_what_it_erased(workspace, owner):
    key = add_meme(workspace, "zebra")
    jobs.run(workspace, start_export(workspace, owner, "memes", ".jsonl", ExportOptions()))
    back_up(workspace, safety_path(workspace.root, "upgrade.tar"))

    def cancel(*_):
        raise jobs.Cancelled

    with pytest.raises(jobs.Cancelled):
        erasure.erase(workspace, owner, keys=[key], on_progress=cancel)
    assert files_holding(workspace, b"zebra") == []


def test_an_edit_that_was_only_tried_leaves_no_features(workspace, owner):
    key = add_meme(workspace, "zebra stripes", label=1)
    edit = what_if.request_score(workspace, owner, key, what_if.Edit(caption="zebra spots"))
    draft = authoring.request_draft(workspace, owner, key, caption="zebra crossing")
    for job in (edit, draft):
        jobs.run(workspace, job)
        assert jobs.get(workspace, job).state == "done"
    erasure.erase(workspace, owner, keys=[key])
    assert list(workspace.features.rglob("*.npy")) == []


def test_region_features_go_with_the_last_meme_that_has_them(workspace, owner):
    regions = workspace.regions.put(b"zebra")
    for left, key in zip((1, 0), [add_meme(workspace, regions_sha256=regions) for _ in range(2)], strict=True):
        erasure.erase(workspace, owner, keys=[key])
        assert len(files_holding(workspace, b"zebra")) == left


def test_a_picture_stays_while_another_memes_earlier_revision_has_it(workspace, owner):
    gone, revised = add_meme(workspace, picture=RED), add_meme(workspace, picture=RED)
    with workspace.write() as db:
        content.revise(db, db.get_one(Meme, revised), None, picture_sha256=None)
    erasure.erase(workspace, owner, keys=[gone])
    assert files_holding(workspace, png(RED))


def test_a_table_that_erasure_was_never_told_of_is_covered(workspace):
    gone, kept = add_meme(workspace), add_meme(workspace)
    with workspace.write() as db:
        known = MetaData()
        Table("memes", known, autoload_with=db.connection())
        number = {"type_": Integer, "primary_key": True}
        jottings = Table("jottings", known, Column("key", **number), Column("about", ForeignKey("memes.key")))
        replies = Table("replies", known, Column("to", ForeignKey("jottings.key")), Column("text", Text))
        known.create_all(db.connection(), [jottings, replies])
        for key in (gone, kept):
            db.execute(insert(jottings).values(key=key, about=key))
            db.execute(insert(replies).values(to=key, text="zebra"))
        tables = {table.name: table for table in copying.data_tables(db.connection())}
        erasing.erase_rows(db.connection(), tables, [gone], purging.emptied_columns())
        assert db.scalars(select(replies.c.to)).all() == [kept]
    assert set(erasing.KEPT) <= set(all_tables().tables)


def test_a_long_reader_keeps_an_erasure_from_counting_as_done(workspace, run):
    add_meme(workspace, "zebra", id="gone")
    with workspace.read() as reader:
        reader.scalars(select(Meme)).all()
        assert "not complete" in run("erase", "gone", "--yes", exits=1).output
    assert "still reading" in run("check", exits=1).output
    run("erase", "--finish")
    assert files_holding(workspace, b"zebra") == purging.leftovers(workspace) == []


def test_erasure_names_the_memes_that_still_show_the_same(workspace, run):
    keys = [add_meme(workspace, "zebra", id=id, picture=RED) for id in "abc"] + [add_meme(workspace, "other")]
    assert "2 (test:b, test:c)" in run("erase", "a", "--yes").stderr
    run("erase", "b", "--with-reposts", "--yes")
    assert [stored(workspace, key).removed for key in keys] == ["erased"] * 3 + [None]


def test_safety_copies_lose_the_erased_meme_and_nothing_else(workspace, owner, run, tmp_path):
    key = add_meme(workspace, "zebra", id="gone", picture=RED)
    back_up(workspace, tmp_path / "old.tar")
    add_meme(workspace, "only in the replaced database")
    back_up(workspace, upgrade := safety_path(workspace.root, "upgrade.tar"))
    workspace.engine.dispose()
    replaced = restore(workspace.root, tmp_path / "old.tar", replace=True).replaced
    (ruined := safety_path(workspace.root, "restore")).mkdir()
    (ruined / "memeaudit.db").write_bytes(b"ruined" * 1000)

    assert f"{ruined} could not be read" in run("erase", "gone", "--yes", exits=1).output
    assert files_holding(workspace, b"zebra") == files_holding(workspace, png(RED)) == []
    assert b"only in the replaced" in (replaced / "memeaudit.db").read_bytes()
    restore(tmp_path / "new", upgrade)
    assert [meme.caption for meme in rows(Workspace(tmp_path / "new"), Meme)] == ["", "only in the replaced database"]
    assert stored(workspace, key).removed == "erased"


@pytest.mark.databases("sqlite")
def test_a_trained_version_loses_the_memes_vector(workspace, owner, run, tmp_path):
    import torch

    from memeaudit.model.encoders.base import encode_cached

    words = [f"{word} {number}" for number in range(12) for word in ("kitten", "vermin")]
    keys = [
        add_meme(workspace, text, label=n % 2, picture=(9 * n, 9, 9), splits=["train"]) for n, text in enumerate(words)
    ]
    run("train", "--folds", 2, "--epochs", 1, "--activate")
    version = versions.find(workspace)
    file = versions.folder_of(workspace, version) / "neighbours.safetensors"
    gone, *others = (loading.model_input(workspace, stored(workspace, key)) for key in keys)
    loaded = loading.model_of(workspace, version)
    runtime, before = loaded.model.runtime, [score.proba for score in loaded.predict(others)]
    pooled = {each.spec.kind: encode_cached(each, [gone], runtime.cache)[0][:1] for each in runtime.encoders}
    neighbours = runtime.ensemble.neighbours
    direction = neighbours.directions(torch.cat([pooled[kind] for kind in neighbours.kinds], dim=1).float())[0]
    landmarks = load_file(file)["landmarks"]
    own = (landmarks @ direction.numpy()).argmax()
    assert landmarks[own] @ direction.numpy() > 0.99
    back_up(workspace, tmp_path / "old.tar")
    back_up(workspace, safety_path(workspace.root, "upgrade.tar"))
    assert len(files_holding(workspace, landmarks[own].tobytes())) == 2

    erasure.erase(workspace, owner, keys=keys[:1])

    assert files_holding(workspace, landmarks[own].tobytes()) == []
    assert np.flatnonzero((load_file(file)["landmarks"] != landmarks).any(axis=1)).tolist() == [own]
    run("check")
    assert loading.model_of(workspace, version) is not loaded
    assert [score.proba for score in loading.model_of(workspace, version).predict(others)] == pytest.approx(
        before, abs=0.01
    )
    restore(tmp_path / "new", tmp_path / "old.tar")
    assert files_holding(Workspace(tmp_path / "new"), landmarks[own].tobytes()) == []


@pytest.mark.parametrize("hide", ["quarantine", "withdraw"])
def test_an_export_cannot_be_downloaded_once_one_of_its_memes_is_hidden(workspace, owner, hide):
    key, caller = add_meme(workspace, id="m"), tokens.identify(workspace, tokens.add(workspace, owner, "test"))
    jobs.run(workspace, job := start_export(workspace, owner, "memes", ".jsonl", ExportOptions()))
    assert jobs.result_file(workspace, owner, job).exists()
    referrals.quarantine(workspace, owner, key) if hide == "quarantine" else calls.withdraw(workspace, caller, "m")
    with pytest.raises(NotFound, match="Make it again"):
        jobs.result_file(workspace, owner, job)
