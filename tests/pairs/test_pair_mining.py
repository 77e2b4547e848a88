import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from memeaudit.db.tables.memes import Picture
from memeaudit.db.tables.pairs import PictureFingerprint, PictureKey
from memeaudit.workflows import memes
from memeaudit.workflows.pairs import mining, records
from memeaudit.workflows.pairs.matches import find_matches
from memeaudit.workflows.pairs.records import PairList, PairStatus
from memeaudit.workflows.pipeline import backlog, indexing
from memeaudit.workflows.review import referrals
from memeaudit.workflows.review.deciding import Verdict, decide
from memeaudit.workflows.workspace import Workspace
from tests.pairs.scenes import add_printed, scene
from tests.support import BLUE, RED, add_meme, rows, stored


def listed(workspace, shelf=PairList.CANDIDATES):
    pairs = records.list_pairs(workspace, workspace.owner, shelf, limit=5000)
    return {(pair.left.key, pair.right.key, pair.kind) for pair in pairs}


def test_both_kinds_are_mined_but_repeats_and_empty_captions_are_not(workspace, owner):
    hateful = add_meme(workspace, "caption one", label=1, picture=RED)
    same_caption = add_meme(workspace, "caption one", label=0, picture=BLUE)
    same_picture = add_meme(workspace, "caption two", label=0, picture=RED)
    add_meme(workspace, "Caption  ONE", label=1, picture=RED)
    add_meme(workspace, "", label=1, picture=(0, 200, 0))
    add_meme(workspace, "", label=0, picture=(0, 90, 0))

    assert mining.mine(workspace, owner) == mining.Mined(same_caption=1, same_picture=1, conflicts=0)
    assert listed(workspace) == {(hateful, same_caption, "same-caption"), (hateful, same_picture, "same-picture")}
    assert mining.mine(workspace, owner) == mining.Mined(0, 0, 0)


def test_another_print_size_and_ocr_slips_do_not_hide_a_pair(workspace, owner):
    benign = add_meme(
        workspace, "good morning", label=0, picture=scene(1, "good morning", size=(200, 188), form="JPEG")
    )
    hateful = add_printed(workspace, 1, "they are all terrible neighbours", 1)
    slipped = add_printed(workspace, 2, "THEY ARE A11 TERRIBLE NEIGHBOUS", 0)
    add_printed(workspace, 3, "they are all terrific neighbours", 0)
    add_printed(workspace, 1, "not yet reviewed", None)
    mining.mine(workspace, owner)
    assert listed(workspace) == {(hateful, benign, "same-picture"), (hateful, slipped, "same-caption")}


def test_one_meme_with_two_labels_is_a_conflict_until_review_settles_it(workspace, owner):
    hateful = add_printed(workspace, 1, "the very same", 1)
    benign = add_meme(workspace, "The very same!", label=0, picture=scene(1, "the very same", form="JPEG"))
    assert mining.mine(workspace, owner) == mining.Mined(0, 0, conflicts=1)
    assert listed(workspace, PairList.CONFLICTS) == {(hateful, benign, None)}
    decide(workspace, owner, benign, Verdict.HATEFUL)
    assert listed(workspace, PairList.CONFLICTS) == listed(workspace) == set()


def test_two_readings_of_one_print_are_a_conflict(workspace, owner):
    printed = "confused between work from home and work for home"
    add_printed(workspace, 1, printed, 1)
    add_meme(workspace, f"The Express @someone {printed}", label=0, picture=scene(1, printed, form="JPEG"))
    assert mining.mine(workspace, owner) == mining.Mined(0, 0, conflicts=1)


def test_one_letter_that_flips_the_label_makes_a_pair(workspace, owner):
    hateful = add_printed(workspace, 1, "my neighbours are rats", 1)
    benign = add_printed(workspace, 1, "my neighbours are cats", 0)
    mining.mine(workspace, owner)
    assert listed(workspace) == {(hateful, benign, "same-picture")}


def test_a_rejected_candidate_is_not_offered_again_and_an_outdated_one_goes(workspace, owner):
    hateful, benign, relabelled = (add_meme(workspace, word, label=int(word == "a")) for word in "abc")
    mining.mine(workspace, owner)
    records.judge(workspace, owner, records.key_of(workspace, hateful, benign), PairStatus.REJECTED)
    decide(workspace, owner, relabelled, Verdict.HATEFUL)
    mining.mine(workspace, owner)
    assert listed(workspace) == {(relabelled, benign, "same-picture")}


def test_a_popular_template_costs_a_bounded_amount_for_each_meme(workspace, owner, monkeypatch):
    monkeypatch.setattr(mining, "PARTNERS", 2)
    monkeypatch.setattr(indexing, "PICTURES_PER_KEY", 3)
    keys = {add_printed(workspace, 1, f"{letter * 3} {letter * 5}", ord(letter) % 2) for letter in "abcdefghjkmn"}
    mining.mine(workspace, owner)
    assert len(listed(workspace)) == 2 * 6
    assert {key for pair in listed(workspace) for key in pair[:2]} == keys
    assert len({each.family for each in rows(workspace, PictureFingerprint)}) == 1
    filed = [each.key for each in rows(workspace, PictureKey)]
    assert max(map(filed.count, filed)) == 3


def test_a_late_copy_becomes_a_repost_and_another_print_does_not(workspace, owner):
    first = add_printed(workspace, 1, "same words", None)
    decide(workspace, owner, first, Verdict.HATEFUL)
    copy = add_meme(workspace, "same words", picture=scene(1, "same words", size=(240, 225), form="JPEG"))
    other = add_meme(workspace, "same words", picture=scene(1, "other print"))
    assert [backlog.index_slice(workspace, limit=2) for _ in range(3)] == [2, 1, 0]
    assert (stored(workspace, copy).label, stored(workspace, other).label) == (1, None)


def test_an_animation_is_no_copy_of_its_frame(workspace):
    frames, animation = [Image.open(io.BytesIO(scene(1))), Image.new("RGB", (320, 300))], io.BytesIO()
    frames[0].save(animation, "PNG", save_all=True, append_images=frames[1:])
    add_meme(workspace, picture=scene(1))
    add_meme(workspace, picture=animation.getvalue())
    backlog.index_all(workspace)
    assert len({each.family for each in rows(workspace, PictureFingerprint)}) == 1
    assert not rows(workspace, Picture, Picture.copy_of.is_not(None))


def test_a_missing_picture_file_does_not_stop_the_rest(workspace, owner):
    lost = add_printed(workspace, 1, "lost", 1)
    workspace.pictures.delete(stored(workspace, lost).picture_sha256)
    add_printed(workspace, 2, "one", 1), add_printed(workspace, 2, "two", 0)
    assert mining.mine(workspace, owner).same_picture == 1
    assert backlog.count_unindexed(workspace) == 0


def test_matches_come_with_the_other_label_first_and_leave_out_quarantine(workspace, owner):
    meme = add_printed(workspace, 1, "look at this lot", 1)
    repeat = add_printed(workspace, 1, "look at this lot", 1)
    unlabelled = add_printed(workspace, 2, "look at this lot", None)
    opposite = add_printed(workspace, 1, "what a view", 0)
    referrals.quarantine(workspace, owner, add_printed(workspace, 1, "hidden away", 0))
    assert [match.meme.key for match in find_matches(workspace, owner, meme)] == [unlabelled, repeat]
    backlog.index_all(workspace)
    found = [(match.meme.key, match.relation) for match in find_matches(workspace, owner, meme)]
    assert found == [(opposite, "same-picture"), (unlabelled, "same-caption"), (repeat, "repeat")]


def test_a_fixed_caption_is_indexed_again(workspace, owner):
    add_printed(workspace, 1, "what the picture really says", 1)
    misread = add_printed(workspace, 2, "garbled", 0)
    assert mining.mine(workspace, owner).same_caption == 0
    memes.fix_caption(workspace, owner, misread, "what the picture realy says")
    assert mining.mine(workspace, owner).same_caption == 1


def test_the_commands_mine_list_confirm_and_reject(workspace, run):
    add_printed(workspace, 1, "one caption", 1, id="a")
    add_printed(workspace, 2, "one caption", 0, id="b")
    add_printed(workspace, 1, "another", 0, id="c")
    assert json.loads(run("pairs", "mine", "--json").stdout)["candidates"] == 2
    assert "same-picture" in run("pairs", "matches", "c").stdout
    run("pairs", "confirm", "b", "a")
    run("pairs", "reject", "a", "c")
    assert run("pairs", "list").stdout.split() == ["test:a", "test:b", "same-caption"]
    assert json.loads(run("pairs", "list", "candidates", "--json").stdout) == []
    assert "share neither" in run("pairs", "confirm", "b", "c", exits=1).stderr


@settings(max_examples=12)
@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from(["", "one", "other"]), st.integers(0, 1)), unique=True))
@pytest.mark.slow
def test_mining_finds_what_comparing_every_two_would(tmp_path_factory, tiny_ensemble, described):
    workspace = Workspace(tmp_path_factory.mktemp("mined"), starter=tiny_ensemble)
    added = {add_meme(workspace, each[1], label=each[2], picture=scene(each[0])): each for each in described}
    mining.mine(workspace, workspace.owner)
    assert listed(workspace) == {
        (hateful, benign, "same-picture" if one[0] == other[0] else "same-caption")
        for hateful, one in added.items()
        for benign, other in added.items()
        if one[2] > other[2] and (one[1] != other[1] if one[0] == other[0] else one[1] == other[1] != "")
    }
    workspace.engine.dispose()


def test_pictures_are_compared_outside_the_write_lock_and_none_indexed_meanwhile_is_missed(workspace, monkeypatch):
    add_meme(workspace, "same", picture=scene(1, "another caption"))
    backlog.index_all(workspace)
    first, second = (stored(workspace, add_meme(workspace, "same", picture=scene(1, form=f))) for f in ("PNG", "JPEG"))
    others, compare = [first], indexing.compare

    def while_another_worker_indexes(*fingerprints):
        if others:
            indexing.index_memes(workspace, [others.pop()])
        return compare(*fingerprints)

    monkeypatch.setattr(indexing, "compare", while_another_worker_indexes)
    indexing.index_memes(workspace, [second])
    assert stored(workspace, second.key).repost_key == first.repost_key
