import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import update

from memeaudit.db.snapshots import LabelView
from memeaudit.db.tables.memes import Meme, MemeSplit, Removal, Source
from memeaudit.db.tables.pairs import Origin
from memeaudit.workflows.datasets.selection import LeftOut, keep_draws, select_auxiliary, select_for_training
from memeaudit.workflows.datasets.snapshots import create_snapshot, label_view
from memeaudit.workflows.pairs.records import record_pair
from memeaudit.workflows.retrain.auxiliary import read_uploaded
from memeaudit.workflows.review.deciding import Verdict, decide
from memeaudit.workflows.workspace import Workspace
from tests.retrain.labelled import add_labelled, speckled
from tests.support import add_meme


def selected(workspace, **labels):
    with workspace.write() as db:
        selection = select_for_training(db, label_view(db, **labels))
        keep_draws(db, selection)
    return selection


def labels_of(selection):
    return {meme.key: meme.label for meme in selection.memes}


def held_out(selection):
    return {key for key, why in selection.left_out.items() if why == LeftOut.HELD_OUT}


def change(workspace, key, **columns):
    with workspace.write() as db:
        db.execute(update(Meme).where(Meme.key == key).values(**columns))


@pytest.mark.parametrize("splits", [["test"], ["test_unseen"], ["train", "test"], ["held_out"]])
def test_a_test_split_is_never_used_even_once_decided(workspace, owner, splits):
    key = add_meme(workspace, label=0, splits=splits)
    decide(workspace, owner, key, Verdict.HATEFUL)
    assert selected(workspace).left_out == {key: LeftOut.FOR_MEASURING}


def test_measure_only_quarantined_and_withdrawn_memes_are_never_used(workspace):
    add_labelled(workspace, 2, source="benchmark", splits=["train"])
    quarantined, withdrawn, plain = add_labelled(workspace, 3, start=10, splits=["train"])
    with workspace.write() as db:
        db.get_one(Source, "benchmark").measure_only = True
    change(workspace, quarantined, quarantined=True)
    change(workspace, withdrawn, removed=Removal.WITHDRAWN)
    assert list(labels_of(selected(workspace))) == [plain]


@pytest.mark.parametrize("decided", ["the test meme", "its repost"])
def test_a_decision_that_reaches_a_test_meme_is_not_learnt_through_a_repost(workspace, owner, decided):
    test = add_meme(workspace, "same", label=0, splits=["test"])
    in_train = add_meme(workspace, "same", label=0, splits=["train"])
    loose = add_meme(workspace, "same")
    decide(workspace, owner, test if decided == "the test meme" else in_train, Verdict.HATEFUL)
    create_snapshot(workspace, owner, "now")
    for selection in (selected(workspace), selected(workspace, snapshot="now")):
        assert labels_of(selection) == {in_train: 0}
        assert selection.left_out[loose] == LeftOut.TOUCHING


def test_only_pairs_of_two_training_memes_are_used(workspace, owner):
    splits = [(0, "train"), (1, "val"), (1, "test")]
    benign, hateful, test = (
        add_meme(workspace, "shared", label=label, picture=speckled(at), splits=[split])
        for at, (label, split) in enumerate(splits)
    )
    record_pair(workspace, owner, benign, hateful)
    record_pair(workspace, owner, benign, test)
    assert selected(workspace).pairs == [(hateful, benign)]
    decide(workspace, owner, hateful, Verdict.NOT_HATEFUL)
    assert selected(workspace).pairs == []
    assert selected(workspace, labels="imported").pairs == [(hateful, benign)]


@pytest.mark.parametrize("origin", [{"splits": ["test"]}, {"held_out": True}])
def test_memes_authored_from_a_kept_meme_stay_out_through_generations(workspace, origin):
    [first] = add_labelled(workspace, 1, **origin)
    child, grandchild = add_labelled(workspace, 2, start=1, held_out=False)
    with workspace.write() as db:
        db.add_all([Origin(meme_key=child, origin_key=first), Origin(meme_key=grandchild, origin_key=child)])
    selection = selected(workspace)
    assert selection.memes == []
    assert set(selection.left_out) == {first, child, grandchild}


def test_reposts_count_once_and_not_at_all_if_their_labels_disagree(workspace):
    first, second = (add_meme(workspace, "Twice", label=1, id=name, splits=["train"]) for name in "ab")
    torn = [add_meme(workspace, "torn", label=label, splits=["train"]) for label in (0, 1)]
    selection = selected(workspace)
    assert labels_of(selection) == {first: 1}
    assert selection.left_out == {second: LeftOut.REPOST} | dict.fromkeys(torn, LeftOut.CONFLICT)


def test_groups_join_a_shared_caption_or_picture_but_not_empty_captions(workspace):
    memes = [("one", 1), ("ONE", 2), ("two", 2), ("", 3), ("", 4)]
    for caption, picture in memes:
        add_meme(workspace, caption, label=0, picture=speckled(picture), splits=["train"])
    assert [meme.group for meme in selected(workspace).memes] == [1, 1, 1, 4, 5]


def test_a_fifth_of_each_class_without_a_split_is_held_out_for_good(workspace):
    in_splits = add_labelled(workspace, 20, start=500, splits=["train"])
    add_labelled(workspace, 40)
    first = selected(workspace)
    assert len(held_out(first)) == 8
    assert first.summary()["hateful"] == 10 + 16
    assert set(in_splits) <= set(labels_of(first))

    add_labelled(workspace, 20, start=40)
    with workspace.write() as db:
        db.add(MemeSplit(meme_key=min(held_out(first)), name="train"))
    second = selected(workspace)
    assert held_out(first) < held_out(second)
    assert set(labels_of(first)) < set(labels_of(second))


def test_a_preview_stores_nothing_and_foretells_the_run(workspace):
    add_labelled(workspace, 30)
    with workspace.read() as db:
        preview = select_for_training(db, LabelView())
    assert selected(workspace) == preview
    assert selected(workspace).draws == {}


def test_holding_out_never_takes_the_last_labels_or_one_huge_group(workspace):
    add_labelled(workspace, 10)
    assert len(selected(workspace).memes) == 10
    for number in range(30):
        add_meme(workspace, label=number % 2)
    assert len(selected(workspace).memes) == 40


def test_a_new_meme_follows_its_group(workspace):
    [held] = add_labelled(workspace, 1, held_out=True)
    [used] = add_labelled(workspace, 1, start=1, held_out=False)
    with_held = add_meme(workspace, "new words", label=1, picture=speckled(0))
    with_used = add_meme(workspace, "vermin 1", label=0, picture=speckled(7))
    selection = selected(workspace)
    assert (held_out(selection), set(labels_of(selection))) == ({held, with_held}, {used, with_used})


MEMES = st.lists(
    st.tuples(st.integers(0, 40), st.integers(0, 40), st.integers(0, 1), st.sampled_from([(), (), (), ("test",)])),
    min_size=15,
    max_size=25,
)


@settings(max_examples=8)
@given(MEMES, MEMES)
def test_no_training_meme_ever_matches_a_test_or_held_out_one(tiny_ensemble, earlier, later):
    with tempfile.TemporaryDirectory() as folder:
        workspace, content = Workspace(Path(folder), starter=tiny_ensemble), {}
        used_before, held_before = set(), set()
        for batch in (earlier, later):
            for caption, picture, label, splits in batch:
                key = add_meme(workspace, f"c{caption}", label=label, picture=speckled(picture), splits=splits)
                content[key] = {("caption", caption), ("picture", picture)}
            selection = selected(workspace)
            used = set(labels_of(selection))
            tests = {key for key, why in selection.left_out.items() if why == LeftOut.FOR_MEASURING}
            assert not any(content[key] & content[other] for key in used for other in tests)
            assert not any(content[key] & content[other] for key in used - used_before for other in held_before)
            assert not used & held_before
            used_before, held_before = {key for key, held in selection.draws.items() if not held}, held_out(selection)
        workspace.engine.dispose()


def test_an_auxiliary_table_brings_no_test_or_held_out_text_into_training(workspace):
    add_meme(workspace, "A test  caption", splits=["test"], post="its post")
    add_meme(workspace, "held out", label=1, held_out=True)
    add_meme(workspace, "a training caption", label=1, splits=["train"])
    table = "text,label,split\n" + "".join(
        f"{text},a,{split}\n"
        for text, split in [
            *((text, "") for text in ("a test caption", "its post", "held out", "a training caption")),
            *((f"its own {split}", split) for split in ("train", "Test", "holdout")),
        ]
    )
    with workspace.read() as db:
        used = select_auxiliary(db, read_uploaded("task.csv", table.encode(), "label"))
    assert [row.text for row in used] == ["a training caption", "its own train"]


def test_a_split_that_is_called_a_holdout_is_never_used(workspace, run, tmp_path):
    (folder := tmp_path / "forum").mkdir()
    (folder / "memes.csv").write_text("id,text,label,split\n1,one,1,Hold-out\n2,two,0,train\n")
    (folder / "memes_held_out.csv").write_text("id,text,label\n3,three,1\n")
    run("import", folder)
    selection = selected(workspace)
    assert (len(selection.memes), list(selection.left_out.values())) == (1, [LeftOut.FOR_MEASURING] * 2)
