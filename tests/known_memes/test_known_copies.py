"""A copy of a hateful meme is flagged, comes first and shows the earlier verdict, which it never inherits."""

from dataclasses import replace
from random import Random

import pytest
from PIL import ImageOps

from benchmarks import disguises
from memeaudit.db.tables.activity import LogEntry
from memeaudit.db.tables.known_memes import CopyKey, PictureHashes
from memeaudit.db.tables.memes import Meme
from memeaudit.formats.pictures import albums
from memeaudit.pages.parts import html
from memeaudit.workflows import memes
from memeaudit.workflows.known_memes import comparing, lookup
from memeaudit.workflows.maintenance import erasure
from memeaudit.workflows.review import cards, queue, referrals
from memeaudit.workflows.review.deciding import Details, Verdict, decide, undo
from memeaudit.workflows.rules import content, policy
from tests.known_memes.printed import JOKE, add_printed, catch_up, file_of, picture
from tests.support import add_meme, rows, stored

on_sqlite = pytest.mark.databases("sqlite")


def card_of(workspace, user, key):
    hand = queue.lease(workspace, user, "tab", queue.QueueChoice(), held=[key])
    card = cards.build_cards(workspace, user, hand, policy_key=policy.read(workspace).key)[0]
    return html.render("card.html", card=card)


def matches(workspace, key):
    meme = stored(workspace, key)
    return meme.known_meme_key, meme.flagged


@pytest.fixture
def judged(workspace, owner):
    """A hateful meme, the verdict on it, and the same file with another post."""
    original, copy = add_printed(workspace, post="<i>first</i>"), add_printed(workspace, post="lol")
    verdict = decide(workspace, owner, original, Verdict.HATEFUL, details=Details(groups=["religion"]))
    catch_up(workspace)
    assert matches(workspace, copy) == (original, True)
    return original, verdict, copy


@on_sqlite
def test_each_disguise_is_seen_through_and_other_jokes_are_left_alone(workspace, owner):
    decide(workspace, owner, original := add_printed(workspace), Verdict.HATEFUL)
    copies = {
        kind: add_printed(workspace, file_of(disguise(picture(), Random(1))), post=kind)
        for kind, disguise in disguises.TUNING.items()
    }
    jokes = ["what a lovely day\nfor a walk in the park", "when the meeting ends\nand lunch is free"]
    jokes += [JOKE.replace("coffee", "kittens"), ""]
    others = [add_printed(workspace, file_of(picture(joke)), joke) for joke in jokes]
    others.append(add_printed(workspace, file_of(picture(ground=2))))
    catch_up(workspace)
    assert {kind: matches(workspace, key) for kind, key in copies.items()} == dict.fromkeys(copies, (original, True))
    assert [matches(workspace, key) for key in others] == [(None, False)] * len(others)


@pytest.mark.parametrize("verdict_first", [True, False])
def test_a_copy_comes_first_whichever_came_first_and_inherits_nothing(workspace, owner, verdict_first):
    reported, original = add_meme(workspace, reports=9), add_printed(workspace)
    steps = [
        lambda: add_printed(workspace, file_of(ImageOps.mirror(picture())), "", id="copy"),
        lambda: decide(workspace, owner, original, Verdict.HATEFUL),
    ]
    for step in reversed(steps) if verdict_first else steps:
        step()
        catch_up(workspace)
    copy, behind = queue.peek(workspace, owner, 5)
    assert (copy.id, copy.flagged, copy.label, copy.status, behind.key) == ("copy", True, None, "open", reported)
    for choice in (queue.QueueChoice(), queue.QueueChoice(filter=memes.MemeFilter(sources=("test",)))):
        assert queue.lease(workspace, owner, "tab", choice, held=[]).cards[0][0].key == copy.key


@on_sqlite
def test_the_card_shows_the_verdict_but_no_hidden_meme_and_nothing_in_blind_mode(workspace, owner):
    original, copy = (
        add_printed(workspace, post="<i>first</i>"),
        add_printed(workspace, file_of(picture().convert("L"))),
    )
    decision = decide(workspace, owner, original, Verdict.HATEFUL, details=Details(groups=["religion"]))
    catch_up(workspace)
    markup = card_of(workspace, owner, copy)
    assert all(part in markup for part in ("A copy of", "religion", f"/pictures/{original}/", "&lt;i&gt;first"))
    assert "A copy of" not in card_of(workspace, replace(owner, blind=True), copy)
    referrals.quarantine(workspace, owner, original)
    markup = card_of(workspace, owner, copy)
    assert "A copy of" in markup
    assert f"/pictures/{original}/" not in markup
    undo(workspace, owner, decision.uuid)
    assert "A copy of" not in card_of(workspace, owner, copy)  # Before the worker has seen the undo.


@pytest.mark.parametrize("how", ["undo", "ruling", "erasure", "edit"])
def test_the_flag_goes_with_the_verdict(workspace, owner, judged, how):
    original, verdict, copy = judged
    if how == "undo":
        undo(workspace, owner, verdict.uuid)
    elif how == "erasure":
        erasure.erase(workspace, owner, keys=[original])
        assert not rows(workspace, CopyKey, CopyKey.meme_key == original)
    elif how == "edit":
        with workspace.write() as db:
            content.revise(db, db.get_one(Meme, original), owner.key, post="another post")
    else:
        referrals.appeal(workspace, owner, original, "It is satire.")
        catch_up(workspace)
        assert matches(workspace, copy) == (original, True)
        decide(workspace, owner, original, Verdict.NOT_HATEFUL, ruling=True)
    catch_up(workspace)
    assert matches(workspace, copy) == (None, False)
    assert [each.action for each in rows(workspace, LogEntry, LogEntry.meme_key == copy)] == [
        "meme.flagged",
        "meme.unflagged",
    ]


@on_sqlite
def test_another_verdict_keeps_the_flag_and_erasing_all_leaves_no_hash(workspace, owner, judged):
    original, verdict, copy = judged
    third = add_printed(workspace, post="haha")
    decide(workspace, owner, copy, Verdict.HATEFUL)
    catch_up(workspace)
    undo(workspace, owner, verdict.uuid)
    catch_up(workspace)
    assert [matches(workspace, key) for key in (original, third)] == [(copy, True)] * 2
    erasure.erase(workspace, owner, keys=[original, copy, third])
    assert rows(workspace, PictureHashes) == rows(workspace, CopyKey) == []


@on_sqlite
def test_an_undo_during_the_comparison_leaves_no_flag(workspace, owner, monkeypatch):
    original, copy = add_printed(workspace), add_printed(workspace, post="lol")
    catch_up(workspace)
    verdict = decide(workspace, owner, original, Verdict.HATEFUL)
    # It could not write if the comparison held the lock.
    monkeypatch.setattr(comparing.CopyDetector, "is_copy", lambda *_, of: not undo(workspace, owner, verdict.uuid))
    catch_up(workspace)
    assert stored(workspace, original).label is None
    assert not rows(workspace, LogEntry, LogEntry.meme_key == copy)


@on_sqlite
def test_a_typed_caption_is_part_of_the_meme(workspace, owner):
    bare = file_of(picture(""))
    for file in (bare, None):
        original = add_meme(workspace, "they are vermin", picture=file)
        copy, other = (add_meme(workspace, text, picture=file, post="lol") for text in ("They are VERMIN", "hello"))
        decide(workspace, owner, original, Verdict.HATEFUL)
        catch_up(workspace)
        assert [matches(workspace, key) for key in (copy, other)] == [(original, True), (None, False)]


@on_sqlite
def test_a_copy_is_found_among_a_posts_pictures(workspace, owner, judged):
    album = add_printed(workspace, albums.pack([file_of(picture("good morning", 2)), file_of(picture())]), "")
    catch_up(workspace)
    assert matches(workspace, album) == (judged[0], True)


def test_a_raid_is_found_whole_though_each_lookup_is_bounded(workspace, owner, monkeypatch):
    monkeypatch.setattr(lookup, "ROWS_FOR_A_KEY", 4)
    original, *raid = (add_meme(workspace, "they are vermin", post=f"post {number}") for number in range(12))
    catch_up(workspace)
    with workspace.read() as db:
        assert (
            len(lookup.candidates(db, stored(workspace, original), rows(workspace, PictureHashes)[0], known=False)) == 3
        )
    decide(workspace, owner, original, Verdict.HATEFUL)
    catch_up(workspace)
    assert {matches(workspace, key) for key in raid} == {(original, True)}
