from dataclasses import replace

import pytest

from memeaudit.db.pairs import UsablePair
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.pairs import Pair
from memeaudit.workflows import memes
from memeaudit.workflows.errors import Forbidden, UserError
from memeaudit.workflows.pairs import mining, records
from memeaudit.workflows.pairs.records import PairList, PairStatus
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.review import referrals
from memeaudit.workflows.review.deciding import Verdict, decide
from memeaudit.workflows.rules import content
from tests.pairs.usable import usable
from tests.support import BLUE, RED, add_meme, add_person, rows


@pytest.fixture
def pair(workspace, owner):
    benign = add_meme(workspace, "one caption", label=0, picture=BLUE)
    hateful = add_meme(workspace, "one caption", label=1, picture=RED)
    records.record_pair(workspace, owner, hateful, benign)
    return hateful, benign


def flags(workspace):
    return [each.flag for each in records.list_pairs(workspace, workspace.owner, PairList.FLAGGED, limit=10)]


def test_a_pair_is_stored_once_in_either_order(workspace, owner, pair):
    records.record_pair(workspace, owner, *reversed(pair))
    assert len(rows(workspace, Pair)) == 1
    assert usable(workspace) == [UsablePair(*pair, "same-caption")]


def test_the_direction_follows_the_labels_and_agreement_is_flagged(workspace, owner, pair):
    hateful, benign = pair
    decide(workspace, owner, benign, Verdict.HATEFUL)
    assert (usable(workspace), flags(workspace)) == ([], ["Labels agree"])
    decide(workspace, owner, hateful, Verdict.NOT_HATEFUL)
    assert (usable(workspace), flags(workspace)) == ([UsablePair(benign, hateful, "same-caption")], [])
    assert usable(workspace, "imported") == [UsablePair(hateful, benign, "same-caption")]


def test_a_pair_recorded_before_review_counts_once_it_is_decided(workspace, owner):
    hateful, waiting = add_meme(workspace, "one", label=1), add_meme(workspace, "other")
    records.record_pair(workspace, owner, hateful, waiting)
    assert (usable(workspace), flags(workspace)) == ([], ["A label is missing"])
    decide(workspace, owner, waiting, Verdict.NOT_HATEFUL)
    assert usable(workspace) == [UsablePair(hateful, waiting, "same-picture")]


def test_an_edit_that_ends_the_match_flags_the_pair_until_it_is_taken_back(workspace, owner, pair):
    for caption, expected in (("something else", ["No longer a match"]), ("One caption!", [])):
        memes.fix_caption(workspace, owner, pair[0], caption)
        backlog.index_all(workspace)
        assert (flags(workspace), bool(usable(workspace))) == (expected, not expected)


def test_quarantine_hides_a_pair(workspace, owner, pair):
    referrals.quarantine(workspace, owner, pair[0])
    assert usable(workspace) == []
    assert not any(records.count(workspace, owner, shelf) for shelf in PairList)


@pytest.mark.parametrize(
    ("caption", "picture", "label", "cause"),
    [("ONE", RED, 0, "a repeat"), ("other", BLUE, 0, "share neither"), ("other", RED, 1, "same label")],
)
def test_what_is_no_pair_is_refused(workspace, owner, caption, picture, label, cause):
    keys = add_meme(workspace, "one", label=1, picture=RED), add_meme(workspace, caption, label=label, picture=picture)
    with pytest.raises(UserError, match=cause):
        records.record_pair(workspace, owner, *keys)
    assert not rows(workspace, Pair)


def test_a_disabled_person_can_neither_record_nor_mine(workspace, owner, pair):
    disabled = replace(owner, disabled=True)
    with pytest.raises(Forbidden):
        records.record_pair(workspace, disabled, *pair)
    with pytest.raises(Forbidden):
        mining.request(workspace, disabled)


def edit(workspace, key, **changes):
    with workspace.write() as db:
        content.revise(db, db.get_one(Meme, key), None, imported_label=1, **changes)
    backlog.index_all(workspace)


@pytest.fixture
def candidate(workspace, owner):
    add_meme(workspace, "one caption", label=0, picture=BLUE)
    add_meme(workspace, "one caption", label=1, picture=RED)
    mining.mine(workspace, owner)
    return records.next_candidate(workspace, owner)


@pytest.mark.parametrize("second", [PairStatus.CONFIRMED, PairStatus.REJECTED])
def test_a_second_person_neither_replaces_nor_undoes_the_first_verdict(workspace, owner, candidate, second):
    ben = add_person(workspace, "ben")
    records.judge(workspace, owner, candidate.key, PairStatus.CONFIRMED, shown=candidate)
    with pytest.raises(UserError, match="owner has confirmed this pair"):
        records.judge(workspace, ben, candidate.key, second, shown=candidate)
    with pytest.raises(UserError, match="no verdict of yours"):
        records.undo(workspace, ben, candidate.key)
    assert len(usable(workspace)) == 1
    records.undo(workspace, owner, candidate.key)
    assert records.next_candidate(workspace, ben).key == candidate.key


def test_two_people_get_different_candidates_while_there_are_enough(workspace, owner, candidate):
    ben = add_person(workspace, "ben")
    assert records.next_candidate(workspace, ben).key == candidate.key
    add_meme(workspace, "one caption", label=0, picture=(0, 200, 0))
    mining.mine(workspace, owner)
    assert records.next_candidate(workspace, ben).key != candidate.key
    assert records.next_candidate(workspace, owner).key == candidate.key


def test_a_verdict_on_a_candidate_that_was_edited_on_screen_is_refused(workspace, owner, candidate):
    edit(workspace, candidate.left.key, post="new words")
    with pytest.raises(UserError, match="new look"):
        records.judge(workspace, owner, candidate.key, PairStatus.CONFIRMED, shown=candidate)


def test_a_pair_with_an_edited_meme_counts_again_once_it_is_confirmed_or_the_edit_is_undone(workspace, owner, pair):
    edit(workspace, pair[0], post="new words")
    assert (usable(workspace), flags(workspace)) == ([], ["Edited"])
    edit(workspace, pair[0], post="")
    assert len(usable(workspace)) == 1
    edit(workspace, pair[0], post="new words")
    records.record_pair(workspace, owner, *pair)
    assert (len(usable(workspace)), flags(workspace)) == (1, [])
