from datetime import timedelta

import pytest

from db.tables.activity import LogEntry
from db.tables.base import now
from db.tables.memes import Meme
from db.tables.review import Decision
from tests.support import BLUE, RED, add_meme, add_person, png, rows, stored
from workflows import content, explaining, memes
from workflows.audit import what_if
from workflows.background import jobs
from workflows.errors import Forbidden
from workflows.export.downloads import start_export
from workflows.export.scope import Selection
from workflows.keeping.backup import back_up, safety_path
from workflows.pairs import authoring
from workflows.review import deciding, referrals
from workflows.team import erasure


def files_holding(workspace, needle):
    return [file.name for file in workspace.root.rglob("*") if file.is_file() and needle in file.read_bytes()]


def test_nothing_of_an_erased_meme_is_left_in_any_file(workspace, owner, run):
    texts = {"post": "zebra post", "link": "https://example.org/zebra", "extras": {"author": "zebra"}}
    key = add_meme(workspace, "zebra first", id="gone", picture=RED, picture_name="zebra.png", **texts)
    run("score")
    features = list(workspace.features.rglob("*.npy"))
    explaining.explain(workspace, owner, key)
    memes.fix_caption(workspace, owner, key, "zebra second")
    run("score")
    details = deciding.Details(note="zebra note", words=["zebra"])
    deciding.decide(workspace, owner, key, deciding.Verdict.HATEFUL, details=details)
    referrals.appeal(workspace, owner, key, "zebra appeal")
    jobs.run(workspace, start_export(workspace, owner, "memes", ".jsonl", Selection()))
    assert "memes.jsonl" in files_holding(workspace, b"zebra")

    assert run("erase", "gone", "--yes").stdout == "Erased 1 memes.\n"

    assert files_holding(workspace, b"zebra") == files_holding(workspace, png(RED)) == []
    assert {file.exists() for file in features} == {False}
    assert [decision.verdict for decision in rows(workspace, Decision)] == ["hateful"]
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
    jobs.run(workspace, start_export(workspace, owner, "memes", ".jsonl", Selection()))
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
