from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from memeaudit.db.tables.activity import LogEntry
from memeaudit.db.tables.base import now
from memeaudit.db.tables.memes import Meme
from memeaudit.model.api.inputs import Score
from memeaudit.workflows import memes
from memeaudit.workflows.ingest import import_path
from memeaudit.workflows.ingest.batches import withdraw_batch
from memeaudit.workflows.models import versions
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.platforms import events
from memeaudit.workflows.review import referrals
from memeaudit.workflows.review.deciding import Details, Verdict, decide, undo
from memeaudit.workflows.rules import content, flags
from tests.api.receiver import pass_undo_time
from tests.support import BLUE, RED, add_meme, rows, stored

_ids = count()


@pytest.fixture
def key(workspace):
    return add_meme(workspace, source="forum", id="p1")


@pytest.fixture
def told(forum, workspace):
    """Lets the time for undo pass, and returns the events that are new to the platform."""
    cursor = 0

    def read(*fields):
        nonlocal cursor
        pass_undo_time(workspace)
        page = forum.get("decisions", params={"cursor": cursor}).json()
        cursor = page["cursor"]
        return [(event["type"], *(event["data"][field] for field in fields)) for event in page["events"]]

    return read


def test_a_decision_shows_only_after_its_time_for_undo(forum, workspace, owner, key, told):
    decide(workspace, owner, key, Verdict.HATEFUL, details=Details(note="private", groups=["religion"]))
    events.announce(workspace)
    assert forum.get("decisions").json()["events"] == []
    assert forum.get("memes/p1").json()["label"] is None
    assert told("number", "label", "groups") == [("meme.labelled", 1, 1, ["religion"])]
    assert forum.get("memes/p1").json()["label"] == 1
    assert "private" not in forum.get("decisions").text


def test_a_decision_undone_in_time_is_never_announced(workspace, owner, key, told):
    undo(workspace, owner, decide(workspace, owner, key, Verdict.HATEFUL).uuid)
    assert told() == []


def test_an_older_change_does_not_carry_a_fresh_decision_out(forum, workspace, owner, told):
    forum.post("memes", json={"id": "p1", "post": "text", "reports": 1})
    [added] = rows(workspace, LogEntry, LogEntry.action == "meme.added")
    events.set_undo_seconds(workspace, owner, 0)
    before = now()
    decision = decide(workspace, owner, added.meme_key, Verdict.HATEFUL)
    events.announce(workspace, at=before)
    undo(workspace, owner, decision.uuid)
    assert told("label") == [("meme.flagged", None)]


def test_every_later_change_is_the_next_number(forum, workspace, owner, key, told):
    fields = ("number", "verdict", "appealed")
    forum.post("memes", json={"id": "p1", "post": "text", "reports": 3})
    assert told(*fields) == [("meme.flagged", 1, None, False)]
    first = decide(workspace, owner, key, Verdict.HATEFUL)
    assert told(*fields) == [("meme.labelled", 2, "hateful", False)]
    undo(workspace, owner, first.uuid)
    assert told(*fields) == [("meme.unlabelled", 3, None, False)]
    decide(workspace, owner, key, Verdict.OTHER_VIOLATION)
    assert told(*fields) == [("meme.labelled", 4, "other_violation", False)]
    forum.post("appeals", json={"id": "p1", "reason": "why"})
    assert told(*fields) == [("meme.appealed", 5, "other_violation", True)]
    decide(workspace, owner, key, Verdict.OTHER_VIOLATION, ruling=True)
    assert told(*fields, "label_origin") == [("meme.labelled", 6, "other_violation", False, "ruling")]
    referrals.quarantine(workspace, owner, key)
    assert told("number") == [("meme.quarantined", 7)]
    referrals.release(workspace, owner, key)
    assert told("number") == [("meme.released", 8)]
    forum.delete("memes/p1")
    assert told("number", "availability") == [("meme.removed", 9, "withdrawn")]


def test_an_edit_that_ends_an_appeal_is_no_appeal(forum, key, told):
    forum.post("appeals", json={"id": "p1", "reason": "why"})
    assert told("appealed") == [("meme.appealed", True)]
    forum.post("memes", json={"id": "p1", "caption": "other words", "update": True})
    assert told("appealed") == [("meme.unlabelled", False)]


def test_an_event_says_what_went_unread_and_has_no_score_of_other_content(forum, workspace, owner, key, told):
    with workspace.write() as db:
        flags.place(db, db.get_one(Meme, key), versions.active(db), Score(0.01, unread=["sound"]))
    decide(workspace, owner, key, Verdict.NOT_HATEFUL)
    assert told("score", "unread") == [("meme.labelled", 0.01, "the video's sound")]
    forum.post("memes", json={"id": "p1", "caption": "other words", "update": True})
    assert told("score", "unread") == [("meme.unlabelled", None, None)]


def test_only_a_score_past_the_threshold_is_announced(workspace, told):
    from tests.standins import BENIGN_WORDS, HATEFUL_WORDS

    high = add_meme(workspace, " ".join(HATEFUL_WORDS[:3]), picture=RED, source="forum", id="high")
    add_meme(workspace, " ".join(BENIGN_WORDS[:3]), source="forum", id="low")
    backlog.score_slice(workspace)
    assert told("id", "score") == [("meme.flagged", "high", stored(workspace, high).score)]


@pytest.mark.parametrize("verdict", [Verdict.HATEFUL, Verdict.OTHER_VIOLATION])
def test_reposts_are_announced_too_even_late_ones(forum, workspace, owner, told, verdict):
    first, _ = (add_meme(workspace, "same", picture=None, source="forum", id=name) for name in "ab")
    decide(workspace, owner, first, verdict)
    assert told("id", "label_origin") == [("meme.labelled", "a", "decisions"), ("meme.labelled", "b", "inherited")]
    forum.post("memes", json={"id": "c", "caption": "same"})
    assert told("id", "verdict") == [("meme.labelled", "c", verdict)]


@pytest.mark.parametrize("decided", ["first", "copy"])
def test_a_copy_that_is_recognised_later_shares_a_verdict_that_gives_no_label(workspace, owner, told, decided):
    pictures = {"first": RED, "copy": BLUE}
    keys = {name: add_meme(workspace, "same", picture=pictures[name], source="forum", id=name) for name in pictures}
    [other] = keys.keys() - {decided}
    decide(workspace, owner, keys[decided], Verdict.OTHER_VIOLATION)
    assert told("id") == [("meme.labelled", decided)]
    first, copy = (stored(workspace, key).picture_sha256 for key in keys.values())
    with workspace.write() as db:
        content.mark_copy(db, copy, of=first)
    assert told("id", "verdict") == [("meme.labelled", other, "other_violation")]
    memes.fix_caption(workspace, owner, keys[decided], "another caption")
    assert told("id", "verdict") == [("meme.unlabelled", other, None)]


def test_withdrawing_an_import_and_running_it_again_are_announced(workspace, owner, told, tmp_path):
    (table := tmp_path / "posts.csv").write_text("id,text\nheard,one\nunheard,two\n")
    batch = import_path(workspace, owner, table, source="forum").batch
    decide(workspace, owner, memes.resolve(workspace, "heard"), Verdict.HATEFUL)
    assert told("id") == [("meme.labelled", "heard")]
    withdraw_batch(workspace, owner, batch)
    assert told("id", "availability") == [("meme.removed", "heard", "withdrawn")]
    import_path(workspace, owner, table, source="forum")
    assert told("id", "label") == [("meme.released", "heard", 1)]


def test_the_cursor_gives_each_event_once(forum, workspace):
    for number in range(7):
        forum.post("memes", json={"id": f"p{number}", "post": f"text {number}", "reports": 1})
    pass_undo_time(workspace)
    page, ids = {"cursor": 0, "more": True}, []
    while page["more"]:
        page = forum.get("decisions", params={"cursor": page["cursor"], "limit": 3}).json()
        ids += [event["data"]["id"] for event in page["events"]]
    assert ids == [f"p{number}" for number in range(7)]
    assert forum.get("decisions", params={"cursor": page["cursor"]}).json() == page | {"events": []}


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from([Verdict.HATEFUL, Verdict.NOT_HATEFUL, Verdict.UNDO, "appeal", "wait"]), max_size=8))
def test_the_last_event_always_holds_the_current_label(workspace, owner, told, steps):
    key = add_meme(workspace, source="forum", id=f"p{next(_ids)}", picture=None)
    made, heard = [], []
    for step in [*steps, "wait"]:
        if step == "wait":
            heard += told("number", "label")
            assert (heard[-1][2] if heard else None) == stored(workspace, key).label
        elif step == "appeal":
            referrals.appeal(workspace, owner, key, "why")
        elif step != Verdict.UNDO:
            made.append(decide(workspace, owner, key, step))
        elif made:
            undo(workspace, owner, made.pop().uuid)
    assert [number for _, number, _ in heard] == list(range(1, len(heard) + 1))
