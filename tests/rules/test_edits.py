"""A verdict is about what was on screen, and passes to nothing that nobody saw."""

import json

import pytest

from memeaudit.db.tables.memes import CaptionOrigin, Meme, Status
from memeaudit.db.tables.platforms import Event
from memeaudit.formats.datasets import MemeRecord
from memeaudit.workflows import memes
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.ingest import batches, import_path, store_meme
from memeaudit.workflows.maintenance import erasure
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.platforms import events
from memeaudit.workflows.review import history, queue, referrals
from memeaudit.workflows.review.deciding import Details, Served, Shown, Verdict, decide, undo
from memeaudit.workflows.rules import content, settings
from memeaudit.workflows.rules.settings import ReviewSettings
from tests.data.files import lines, write
from tests.pairs.scenes import scene
from tests.support import BLUE, RED, add_person, png, rows, stored

H, N = Verdict.HATEFUL, Verdict.NOT_HATEFUL
OPEN, CLEARED = (None, Status.OPEN), (0, Status.SETTLED)
EDITS = [{"caption": "they are vermin"}, {"post": "they are vermin"}, {"picture": png(RED)}]


@pytest.fixture
def send(workspace, owner):
    """Submits or edits a post as a platform does, and returns its key."""
    events.set_undo_seconds(workspace, owner, 0)

    def post(meme_id, **fields):
        record = MemeRecord(meme_id, **{"caption": "good morning", "picture": png(BLUE)} | fields)
        return store_meme(workspace, owner, "forum", record, update=True).key

    return post


def state(workspace, key):
    meme = stored(workspace, key)
    return meme.label, meme.status


def last_event(workspace, key):
    events.announce(workspace)
    return rows(workspace, Event, Event.meme_key == key)[-1]


def exported(run, tmp_path, what):
    run("export", what, "-o", file := tmp_path / f"{what}.jsonl")
    return [json.loads(line) for line in file.read_text().splitlines()]


def read_caption(workspace, key, text):
    with workspace.write() as db:
        content.revise(db, db.get_one(Meme, key), None, caption=text, caption_origin=CaptionOrigin.OCR)


@pytest.mark.parametrize("edit", EDITS, ids=lambda edit: next(iter(edit)))
def test_an_edited_post_neither_keeps_nor_spreads_its_label(workspace, owner, send, run, tmp_path, edit):
    key, repost = send("post"), send("repost")
    decide(workspace, owner, key, N)
    assert last_event(workspace, key).type == "meme.labelled"
    send("post", **edit)
    late, late_of_old = send("late", **edit), send("late of old")
    assert [state(workspace, each) for each in (key, late, repost, late_of_old)] == [OPEN, OPEN, CLEARED, CLEARED]
    assert [last_event(workspace, each).type for each in (key, repost)] == ["meme.unlabelled", "meme.labelled"]
    run("export", "training", "-o", tmp_path / "set")
    trained_on = [json.loads(line) for file in (tmp_path / "set").glob("*.jsonl") for line in file.open()]
    assert [row["id"] for row in trained_on] in (["repost"], ["late of old"])
    [decision] = exported(run, tmp_path, "decisions")
    assert (decision["verdict"], decision["label"], decision["outdated"]) == ("not_hateful", None, True)


def test_another_case_or_spacing_is_no_edit(workspace, owner, send):
    decide(workspace, owner, send("post"), N)
    assert state(workspace, send("post", caption="GOOD  MORNING")) == CLEARED


def test_an_edit_into_decided_content_takes_that_label_and_disturbs_nothing(workspace, owner, send):
    key, hateful = send("post"), send("hateful", caption="they are vermin")
    decide(workspace, owner, hateful, H)
    referrals.appeal(workspace, owner, key, "Look again")
    decide(workspace, owner, key, N, ruling=True)
    send("post", caption="they are vermin")
    assert [state(workspace, each) for each in (key, hateful)] == [(1, Status.SETTLED)] * 2
    assert stored(workspace, key).label_origin == "inherited"


def test_an_appeal_stays_with_the_content_that_it_was_about(workspace, owner, send):
    key, repost = send("post"), send("repost")
    decide(workspace, owner, key, H)
    referrals.appeal(workspace, owner, key, "It is satire")
    decide(workspace, owner, send("post", caption="other words"), N)
    referrals.send_back(workspace, owner, [key])
    assert [state(workspace, each) for each in (key, repost)] == [(0, Status.OPEN), (1, Status.APPEALED)]


@pytest.mark.parametrize("edit", EDITS, ids=lambda edit: next(iter(edit)))
def test_nothing_is_taken_from_a_screen_that_showed_the_post_before_its_edit(workspace, owner, send, edit):
    key = send("post")
    send("post", **edit)
    for stale in (
        lambda: decide(workspace, owner, key, N, shown=Shown(1, None, 1, blind=False, served=Served.RANKED)),
        lambda: decide(workspace, owner, key, N, revision=1),
        lambda: memes.fix_caption(workspace, owner, key, "good morning!", revision=1),
        lambda: referrals.release(workspace, owner, key, revision=1),
    ):
        with pytest.raises(UserError, match="needs a new look"):
            stale()
    assert (state(workspace, key), stored(workspace, key).revision) == (OPEN, 2)


@pytest.mark.parametrize("verdict", [N, Verdict.CANNOT_JUDGE])
def test_an_undo_after_an_edit_reaches_only_the_old_content(workspace, owner, send, verdict):
    key, repost = send("post"), send("repost")
    first = decide(workspace, owner, key, verdict)
    decide(workspace, owner, send("post", caption="they are vermin"), H)
    said = history.of_meme(workspace, owner, memes.view(workspace, owner, key))
    assert [[each.verdict for each in part] for part in (said.entries, said.before_edits)] == [[H], [verdict]]
    assert last_event(workspace, repost).standing["verdict"] == verdict
    undo(workspace, owner, first.uuid)
    assert [state(workspace, each) for each in (key, repost)] == [(1, Status.SETTLED), OPEN]
    assert last_event(workspace, repost).type == "meme.unlabelled"


def test_whoever_decided_a_post_gets_it_again_after_its_edit(workspace, owner, send):
    settings.save(workspace, owner, ReviewSettings(overlap_share=1))
    decide(workspace, owner, key := send("post"), N)
    decide(workspace, add_person(workspace, "ben"), send("post", caption="other words"), N)
    assert state(workspace, key) == OPEN
    assert [meme.key for meme, _ in queue.lease(workspace, owner, "tab", queue.QueueChoice()).cards] == [key]


def test_withdrawing_the_import_that_edited_brings_the_verdict_back(workspace, owner, send, tmp_path):
    decide(workspace, owner, key := send("post"), N)
    sheet = write(tmp_path / "edits", {"memes.jsonl": lines({"id": "post", "text": "they are vermin"})})
    import_path(workspace, owner, sheet, source="forum", update=True)
    assert state(workspace, key) == OPEN
    decide(workspace, owner, key, H)
    batches.withdraw_batch(workspace, owner, batches.list_batches(workspace, owner)[0].key)
    assert (state(workspace, key), stored(workspace, key).label_origin) == (CLEARED, "decisions")
    assert state(workspace, send("late", caption="they are vermin")) == (1, Status.SETTLED)


def test_reading_and_fixing_a_caption_keep_the_verdict(workspace, owner, send):
    decide(workspace, owner, key := send("post", caption=None), N)
    read_caption(workspace, key, "good rnorning")
    memes.fix_caption(workspace, owner, key, "good morning")
    assert (state(workspace, key), stored(workspace, key).round) == (CLEARED, 0)


def test_a_caption_that_the_platform_adds_to_a_decided_picture_is_an_edit(workspace, owner, send):
    decide(workspace, owner, key := send("post", caption=None), N)
    read_caption(workspace, key, "good morning")
    assert state(workspace, send("post", caption="they are vermin")) == OPEN


def test_a_picture_that_returns_is_read_again_and_gets_its_verdict_back(workspace, owner, send):
    read_caption(workspace, key := send("post", caption=None), "good morning")
    decide(workspace, owner, key, N)
    first = stored(workspace, key).picture_sha256
    read_caption(workspace, send("post", caption=None, picture=png(RED)), "they are vermin")
    with workspace.write() as db:
        content.revise(db, db.get_one(Meme, key), owner.key, picture_sha256=first)
    assert stored(workspace, key).caption_origin == CaptionOrigin.PENDING
    read_caption(workspace, key, "good morning")
    assert state(workspace, key) == CLEARED


@pytest.mark.parametrize("fixed", [False, True])
def test_a_caption_goes_with_its_picture(workspace, owner, send, fixed):
    key = send("post")
    if fixed:
        memes.fix_caption(workspace, owner, key, "good morning!")
    meme = stored(workspace, send("post", caption=None, picture=png(RED)))
    assert (meme.caption, meme.caption_origin) == ("", CaptionOrigin.PENDING)
    memes.fix_caption(workspace, owner, key, "what the red one says")
    meme = stored(workspace, send("post"))
    assert (meme.caption, meme.caption_origin) == ("good morning", CaptionOrigin.GIVEN)


def test_withdrawing_a_new_picture_brings_the_old_ones_caption_back(workspace, owner, send, tmp_path):
    decide(workspace, owner, key := send("post"), N)
    files = {"memes.jsonl": lines({"id": "post", "img": "new.png"}), "new.png": 1}
    report = import_path(workspace, owner, write(tmp_path / "new", files), source="forum", update=True)
    assert (report.captions_read, stored(workspace, key).caption_origin) == (1, CaptionOrigin.OCR)
    read_caption(workspace, key, "they are vermin")
    batches.withdraw_batch(workspace, owner, report.batch)
    assert (state(workspace, key), stored(workspace, key).caption) == (CLEARED, "good morning")


def test_an_imported_label_stays_with_the_content_that_it_came_with(workspace, send):
    key = send("post", label=0)
    assert state(workspace, send("post", caption="they are vermin")) == OPEN
    assert stored(workspace, key).imported_label is None
    assert state(workspace, send("post")) == CLEARED


def test_only_a_copy_that_adds_nothing_inherits_a_label(workspace, owner, send):
    decide(workspace, owner, send("post", picture=scene(1, size=(1000, 940))), N)
    added = send("added", picture=scene(1, size=(1000, 940), small_print="they are all vermin"), reports=5)
    copy = send("copy", picture=scene(1, size=(600, 564), form="JPEG"))
    backlog.index_all(workspace)
    assert [state(workspace, each) for each in (added, copy)] == [OPEN, CLEARED]


def test_the_verdicts_of_an_erased_meme_are_exported_without_its_words(workspace, owner, send, run, tmp_path):
    decide(workspace, owner, key := send("post"), H, details=Details(note="It says good morning", words=["good"]))
    referrals.quarantine(workspace, owner, key)
    assert exported(run, tmp_path, "decisions") == []
    erasure.erase(workspace, owner, keys=[key])
    [row] = exported(run, tmp_path, "decisions")
    assert (row["id"], row["verdict"], row["erased"], row["withdrawn"]) == ("post", "hateful", True, False)
    assert "good" not in json.dumps(row)


def test_an_empty_appeal_is_asked_for_its_reason(workspace, owner, send):
    with pytest.raises(UserError, match=r"needs a reason\. Say"):
        referrals.appeal(workspace, owner, send("post"), "  ")


def test_a_snapshots_label_does_not_pass_to_an_edit(workspace, owner, send, run, tmp_path):
    edited, fixed = send("edited"), send("fixed", caption="good evning")
    for key in (edited, fixed):
        decide(workspace, owner, key, N)
    run("snapshots", "create", "then")
    send("edited", caption="they are vermin")
    memes.fix_caption(workspace, owner, fixed, "good evening")
    run("export", "labels", "--snapshot", "then", "-o", tmp_path / "labels.jsonl")
    assert [json.loads(line)["id"] for line in (tmp_path / "labels.jsonl").read_text().splitlines()] == ["fixed"]
