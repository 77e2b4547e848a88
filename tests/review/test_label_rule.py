import pytest
from sqlalchemy import delete, update
from sqlalchemy.exc import IntegrityError

from memeaudit.db.memes import MemeFilter
from memeaudit.db.tables.activity import LogEntry
from memeaudit.db.tables.memes import LabelOrigin, Meme, Revision, Status
from memeaudit.db.tables.review import Decision, Verdict
from memeaudit.workflows import memes
from memeaudit.workflows.errors import Forbidden, NotFound, UserError
from memeaudit.workflows.review import referrals
from memeaudit.workflows.review.deciding import Details, Served, Shown, decide, undo
from memeaudit.workflows.rules import content, settings
from memeaudit.workflows.rules.settings import ReviewSettings
from tests.support import RED, add_meme, add_person, rows, stored

H, N = Verdict.HATEFUL, Verdict.NOT_HATEFUL


@pytest.fixture
def ana(workspace):
    return add_person(workspace, "ana")


@pytest.fixture
def ben(workspace):
    return add_person(workspace, "ben")


def state(workspace, key):
    meme = stored(workspace, key)
    return meme.label, meme.status


def test_a_decision_overrules_the_imported_label_until_it_is_undone(workspace, ana):
    key = add_meme(workspace, label=0)
    decision = decide(workspace, ana, key, H)
    assert state(workspace, key) == (1, Status.SETTLED)
    undo(workspace, ana, decision.uuid)
    undo(workspace, ana, decision.uuid)
    assert (stored(workspace, key).label, stored(workspace, key).label_origin) == (0, LabelOrigin.IMPORTED)
    assert [each.verdict for each in rows(workspace, Decision)] == [H, Verdict.UNDO]


def test_a_resent_decision_is_stored_once_even_after_its_undo(workspace, ana):
    key = add_meme(workspace)
    first = decide(workspace, ana, key, H, uuid="one")
    undo(workspace, ana, "one")
    assert decide(workspace, ana, key, H, uuid="one").key == first.key
    assert state(workspace, key) == (None, Status.OPEN)


def test_a_person_who_decides_again_supersedes_their_own_verdict(workspace, ana):
    key = add_meme(workspace)
    first = decide(workspace, ana, key, H)
    assert decide(workspace, ana, key, H).key == first.key
    assert decide(workspace, ana, key, N).supersedes == first.key
    assert state(workspace, key) == (0, Status.SETTLED)


def test_only_its_maker_can_undo_a_decision(workspace, ana, ben):
    decision = decide(workspace, ana, add_meme(workspace), H)
    with pytest.raises(Forbidden):
        undo(workspace, ben, decision.uuid)


def test_overlap_waits_for_everyone_and_a_lead_settles_a_dispute(workspace, owner, ana, ben):
    settings.save(workspace, owner, ReviewSettings(overlap_share=1))
    key = add_meme(workspace, label=0)
    decide(workspace, ana, key, H)
    assert state(workspace, key) == (0, Status.OPEN)
    decide(workspace, ben, key, N)
    assert state(workspace, key) == (None, Status.DISPUTED)
    with pytest.raises(Forbidden):
        decide(workspace, ana, key, H, ruling=True)
    decide(workspace, owner, key, H, ruling=True)
    assert state(workspace, key) == (1, Status.SETTLED)
    assert stored(workspace, key).label_origin == LabelOrigin.RULING


def test_turning_overlap_on_does_not_reopen_what_is_settled(workspace, owner, ana):
    key = add_meme(workspace, "same")
    decide(workspace, ana, key, H)
    settings.save(workspace, owner, ReviewSettings(overlap_share=1))
    add_meme(workspace, "same")
    assert state(workspace, key) == (1, Status.SETTLED)


@pytest.mark.parametrize("verdict", [Verdict.OTHER_VIOLATION, Verdict.CANNOT_JUDGE])
def test_closing_verdicts_leave_no_label(workspace, ana, verdict):
    key = add_meme(workspace, label=1)
    decide(workspace, ana, key, verdict)
    assert state(workspace, key) == (None, Status.SETTLED)


def test_an_escalation_needs_a_reason(workspace, ana):
    key = add_meme(workspace)
    with pytest.raises(UserError, match="why"):
        decide(workspace, ana, key, Verdict.ESCALATE, details=Details(note=" "))
    decide(workspace, ana, key, Verdict.ESCALATE, details=Details(note="A symbol that I do not know"))
    assert state(workspace, key) == (None, Status.ESCALATED)


def test_an_appealed_meme_keeps_its_label_until_a_lead_rules(workspace, owner, ana, ben):
    key = add_meme(workspace)
    decide(workspace, ana, key, H)
    referrals.appeal(workspace, ben, key, "It is satire")
    decide(workspace, ben, key, N)
    assert state(workspace, key) == (1, Status.APPEALED)
    decide(workspace, owner, key, N, ruling=True)
    assert state(workspace, key) == (0, Status.SETTLED)


def test_a_set_that_is_sent_back_keeps_its_labels_until_decided_anew(workspace, owner, ana):
    cat, dog, imported = add_meme(workspace, "a cat"), add_meme(workspace, "a dog"), add_meme(workspace, "cat", label=0)
    decide(workspace, owner, cat, H, ruling=True)
    decide(workspace, ana, dog, H)
    with pytest.raises(Forbidden):
        referrals.send_back(workspace, ana, [cat])
    assert referrals.send_back(workspace, owner, MemeFilter(text="CAT")) == 2
    assert [state(workspace, key) for key in (cat, dog, imported)] == [(1, "open"), (1, "settled"), (0, "open")]
    decide(workspace, ana, cat, N)
    assert state(workspace, cat) == (0, Status.SETTLED)


def test_reposts_are_decided_together_and_a_late_one_inherits(workspace, ana):
    first, repost = add_meme(workspace, "Same  words"), add_meme(workspace, "same words")
    others = [
        add_meme(workspace, "other words"),
        add_meme(workspace, "same words", post="Look at this racist rubbish"),
        add_meme(workspace, "same words", picture=RED),
    ]
    decision = decide(workspace, ana, first, H)
    late = add_meme(workspace, "SAME WORDS")
    assert [stored(workspace, key).label_origin for key in (first, repost, late)] == ["decisions", *2 * ["inherited"]]
    assert [stored(workspace, key).label for key in (repost, late, *others)] == [1, 1, None, None, None]
    undo(workspace, ana, decision.uuid)
    assert state(workspace, late) == (None, Status.OPEN)


def test_a_fixed_caption_is_a_revision_and_leaves_its_reposts(workspace, ana):
    first, repost = add_meme(workspace, "same"), add_meme(workspace, "same")
    decide(workspace, ana, first, H)
    memes.fix_caption(workspace, ana, repost, "not the same after all")
    assert state(workspace, repost) == (None, Status.OPEN)
    assert stored(workspace, repost).revision == 2
    assert [revision.caption for revision in rows(workspace, Revision)] == ["same"]


def test_a_decided_meme_with_another_picture_is_reviewed_again(workspace, ana):
    key, other = add_meme(workspace), add_meme(workspace, picture=RED)
    decide(workspace, ana, key, N)
    with workspace.write() as db:
        content.revise(db, memes.get(db, ana, key), ana.key, picture_sha256=memes.get(db, ana, other).picture_sha256)
    assert stored(workspace, key).status == Status.OPEN


def test_quarantine_covers_reposts_and_only_leads_see_through_it(workspace, owner, ana):
    first = add_meme(workspace, "same")
    referrals.quarantine(workspace, ana, first)
    late = add_meme(workspace, "same")
    for key in (first, late):
        with pytest.raises(NotFound):
            memes.view(workspace, ana, key)
        assert memes.view(workspace, owner, key).quarantined
    with pytest.raises(Forbidden):
        referrals.release(workspace, ana, first)
    referrals.release(workspace, owner, first)
    assert memes.count(workspace, ana, MemeFilter()) == 2


@pytest.mark.parametrize(
    "change",
    [delete(LogEntry), update(LogEntry).values(action="x"), delete(Decision), update(Decision).values(verdict=N)],
)
def test_the_database_keeps_the_log_and_the_decisions_append_only(workspace, ana, change):
    decide(workspace, ana, add_meme(workspace), H)
    with pytest.raises(IntegrityError, match="append-only"), workspace.write() as db:
        db.execute(change)


def test_a_verdict_on_a_picture_that_has_since_been_replaced_does_not_count(workspace, ana):
    edited, replaced, other = add_meme(workspace), add_meme(workspace), add_meme(workspace, picture=RED)
    shown = Shown(revision=1, version_key=None, policy_key=1, blind=False, served=Served.RANKED)
    memes.fix_caption(workspace, ana, edited, "a slip put right")
    with workspace.write() as db:
        content.revise(db, db.get_one(Meme, replaced), None, picture_sha256=db.get_one(Meme, other).picture_sha256)
    decide(workspace, ana, edited, N, shown=shown)
    with pytest.raises(UserError, match="another picture"):
        decide(workspace, ana, replaced, N, shown=shown)
    assert [state(workspace, key) for key in (edited, replaced)] == [(0, Status.SETTLED), (None, Status.OPEN)]


def test_a_verdict_after_the_score_was_revealed_is_not_recorded_as_blind(workspace, ana, ben):
    key, shown = add_meme(workspace), Shown(1, None, 1, blind=True, served=Served.RANKED)
    first = decide(workspace, ana, key, H, shown=shown)
    undo(workspace, ana, first.uuid)
    later = [decide(workspace, person, key, N, shown=shown) for person in (ana, ben)]
    assert [decision.blind for decision in (first, *later)] == [True, False, True]


def test_the_last_of_two_leads_rulings_stands(workspace, owner):
    key = add_meme(workspace)
    decide(workspace, owner, key, H, ruling=True)
    decide(workspace, add_person(workspace, "lea", "lead"), key, N, ruling=True)
    assert state(workspace, key) == (0, Status.SETTLED)
