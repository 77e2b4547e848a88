from dataclasses import replace

import pytest

from db.pairs import UsablePair
from db.tables.pairs import Pair
from tests.pairs.usable import usable
from tests.support import BLUE, RED, add_meme, rows
from workflows import memes
from workflows.errors import Forbidden, Refusal
from workflows.pairs import index, mining, records
from workflows.pairs.records import Shelf
from workflows.review import referrals
from workflows.review.deciding import Verdict, decide


@pytest.fixture
def pair(workspace, owner):
    benign = add_meme(workspace, "one caption", label=0, picture=BLUE)
    hateful = add_meme(workspace, "one caption", label=1, picture=RED)
    records.record_pair(workspace, owner, hateful, benign)
    return hateful, benign


def flags(workspace):
    return [each.flag for each in records.list_pairs(workspace, workspace.owner, Shelf.FLAGGED, limit=10)]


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
        index.index_all(workspace)
        assert (flags(workspace), bool(usable(workspace))) == (expected, not expected)


def test_quarantine_hides_a_pair(workspace, owner, pair):
    referrals.quarantine(workspace, owner, pair[0])
    assert usable(workspace) == []
    assert not any(records.count(workspace, owner, shelf) for shelf in Shelf)


@pytest.mark.parametrize(
    ("caption", "picture", "label", "cause"),
    [("ONE", RED, 0, "a repeat"), ("other", BLUE, 0, "share neither"), ("other", RED, 1, "same label")],
)
def test_what_is_no_pair_is_refused(workspace, owner, caption, picture, label, cause):
    keys = add_meme(workspace, "one", label=1, picture=RED), add_meme(workspace, caption, label=label, picture=picture)
    with pytest.raises(Refusal, match=cause):
        records.record_pair(workspace, owner, *keys)
    assert not rows(workspace, Pair)


def test_a_disabled_person_can_neither_record_nor_mine(workspace, owner, pair):
    disabled = replace(owner, disabled=True)
    with pytest.raises(Forbidden):
        records.record_pair(workspace, disabled, *pair)
    with pytest.raises(Forbidden):
        mining.request(workspace, disabled)
