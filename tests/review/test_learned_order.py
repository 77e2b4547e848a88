from datetime import timedelta

import numpy as np
import pytest
from sqlalchemy import select, update

from memeaudit.db.memes import MemeFilter
from memeaudit.db.snapshots import LabelView
from memeaudit.db.tables.activity import LogEntry
from memeaudit.db.tables.base import now
from memeaudit.db.tables.memes import Meme, Picture, Source
from memeaudit.db.tables.new_vectors import NewVector
from memeaudit.db.tables.pairs import Origin, Pair, PairKind, PairStatus
from memeaudit.db.tables.priorities import Priority
from memeaudit.db.tables.review import Served, Verdict
from memeaudit.model import queue_learner
from memeaudit.pages.parts import html
from memeaudit.workflows.datasets.selection import select_for_training
from memeaudit.workflows.datasets.withholding import withheld
from memeaudit.workflows.errors import Forbidden
from memeaudit.workflows.maintenance import erasure
from memeaudit.workflows.priority import evidence, gains, learning
from memeaudit.workflows.review import cards, queue
from memeaudit.workflows.review.deciding import decide, undo
from memeaudit.workflows.review.queue import QueueChoice, QueueOrder
from memeaudit.workflows.rules import settings
from memeaudit.workflows.similar import vector_store
from tests.review.test_queue import clear, dealt
from tests.standins import SIZE
from tests.support import add_meme, add_person, png, rows, stored

H, N = Verdict.HATEFUL, Verdict.NOT_HATEFUL
LEARNED = QueueChoice()
WIDTH = 2 * SIZE["hidden_size"]


def add(workspace, topic=None, score=0.3, caption=None, **columns):
    """A scored meme whose vector is near those of the same `topic`, a number. Without one it is like no other."""
    key = add_meme(workspace, caption, score=score, scored=True, **columns)
    vector = np.random.default_rng(10_000 + key).normal(size=WIDTH)
    if topic is not None:
        vector += 3 * np.random.default_rng(topic).normal(size=WIDTH)
    with workspace.write() as db:
        meme = db.get_one(Meme, key)
        meme.flagged |= score >= 0.5
        vector_store.save_vector(db, meme, (vector / np.linalg.norm(vector)).astype(np.float16).tobytes())
    return key


@pytest.fixture
def others(workspace):
    return [add(workspace, score=0.3 - number / 1000) for number in range(12)]


def order(workspace):
    learning.catch_up(workspace)
    return [meme.key for meme in queue.peek(workspace, workspace.owner, 999)]


def test_decisions_move_like_memes_up_and_down_and_an_undo_is_forgotten(workspace, owner, others):
    hateful, like_hateful = add(workspace, 1, 0.2), add(workspace, 1, 0.1)
    harmless, like_harmless = add(workspace, 2, 0.4), add(workspace, 2, 0.39)
    before = order(workspace)
    assert before == [harmless, like_harmless, *others, hateful, like_hateful]
    made = [decide(workspace, owner, hateful, H), decide(workspace, owner, harmless, N)]
    after = order(workspace)
    assert (after[0], after[-1]) == (like_hateful, like_harmless)
    assert not learning.step(workspace)
    for decision in made:
        undo(workspace, owner, decision.uuid)
    assert order(workspace) == before


def test_it_changes_nothing_but_the_order(workspace, owner, others):
    hateful, _ = add(workspace, 1), add(workspace, 1, 0.1, sampled=True, sample_probability=0.1)
    decide(workspace, owner, hateful, H)

    def state():
        with workspace.read() as db:
            return [db.execute(select(table.__table__).order_by(table.key)).all() for table in (Meme, LogEntry)]

    before = state()
    assert learning.step(workspace)
    assert state() == before
    assert [why for _, why in clear(workspace, owner, LEARNED)].index(Served.RANDOM) == 4


def test_the_cards_in_reach_stay_and_the_risen_one_says_why(workspace, owner, others):
    hateful, alike = add(workspace, 1, 0.1), add(workspace, 1, 0.1)
    ana = add_person(workspace, "ana")
    held = dealt(workspace, ana, LEARNED)
    decide(workspace, owner, hateful, H)
    learning.catch_up(workspace)
    assert dealt(workspace, ana, LEARNED, held=held) == held
    assert dealt(workspace, ana, LEARNED, held=held[1:]) == [*held[1:], alike]

    def last_card():
        return cards.build_cards(workspace, ana, queue.lease(workspace, ana, "tab", LEARNED), policy_key=1)[-1]

    assert last_card().risen_for == hateful
    assert "Moved up" in html.render("card.html", card=last_card())
    settings.save(workspace, owner, settings.ReviewSettings(blind_moderators=True))
    assert "Moved up" not in html.render("card.html", card=last_card())


def test_flagged_memes_come_before_the_rest_even_before_they_are_placed(workspace, owner, others):
    reported, alike = add(workspace, score=0.01, reports=1), add(workspace, 1)
    decide(workspace, owner, add(workspace, 1), H)
    learning.catch_up(workspace)
    unplaced, unscored = add_meme(workspace, reports=1), add_meme(workspace)
    keys = [meme.key for meme in queue.peek(workspace, owner, 99)]
    assert (keys[:3], set(keys[3:-1]), keys[-1]) == ([alike, reported, unplaced], set(others), unscored)
    with workspace.read() as db:
        by_sorting = select(Meme.key).where(Meme.key.in_(keys)).order_by(*queue.ORDER_BY[QueueOrder.LEARNED])
        assert db.scalars(by_sorting).all() == keys


def test_a_flagged_meme_that_has_waited_gets_a_turn(workspace, owner, others):
    for _ in range(20):
        add(workspace, score=0.9)
    reported = add(workspace, score=0.01, reports=1)
    assert reported not in dealt(workspace, owner, LEARNED, held=[], done=8)
    with workspace.write() as db:
        db.execute(update(Meme).where(Meme.key == reported).values(created_at=now() - timedelta(hours=2)))
    assert dealt(workspace, owner, LEARNED, held=[], done=8)[0] == reported


def test_a_later_meme_is_placed_and_a_filter_keeps_the_order(workspace, owner, others, monkeypatch):
    monkeypatch.setattr(queue, "SHORTLIST", 2)
    decide(workspace, owner, add(workspace, 1), H)
    learning.catch_up(workspace)
    elsewhere, late = add(workspace, 1, 0.2, source="chat"), add(workspace, 1, 0.01)
    assert order(workspace)[:2] == [elsewhere, late]
    assert dealt(workspace, owner, QueueChoice(filter=MemeFilter(sources=("test",))))[0] == late


def test_in_a_long_queue_the_index_finds_the_like_memes(workspace, owner, others, monkeypatch):
    for name in ("HEAD", "SWEPT", "NEIGHBOURS"):
        monkeypatch.setattr(learning, name, 3)
    monkeypatch.setattr(vector_store, "FEWEST_INDEXED", 1)
    hateful, alike = add(workspace, 1), add(workspace, 1, 0.01)
    vector_store.catch_up(workspace)
    learning.catch_up(workspace)
    decide(workspace, owner, hateful, H)
    keys = order(workspace)
    assert (keys[0], len(keys), len(rows(workspace, Priority))) == (alike, 13, 3)


def test_the_score_command_learns_and_erasure_leaves_nothing(workspace, owner, others, run):
    hateful, alike = add(workspace, 1), add(workspace, 1, 0.1)
    decide(workspace, owner, hateful, H)
    run("score")
    assert queue.peek(workspace, owner, 1)[0].key == alike
    erasure.erase(workspace, owner, keys=[hateful, others[0]])
    named = {key for row in rows(workspace, Priority) for key in (row.meme_key, row.like_key)}
    assert not (named | {row.meme_key for row in rows(workspace, NewVector)}) & {hateful, others[0]}
    assert order(workspace) == [*others[1:], alike]


def test_it_learns_only_from_what_training_may_use(workspace, owner):
    def meme(caption=None, shade=None, **columns):
        return add(workspace, 1, caption=caption, picture=shade and png((shade, 0, 0)), **columns)

    test = meme("a test meme", 1, splits=["test"])
    held_out, measured = meme("held out", held_out=True), meme(source="bench")
    copy, authored, authored_again, paired = meme(shade=2), meme(), meme(), meme()
    matching = [meme("A test meme!"), meme(shade=1), copy, paired]
    usable = [meme(), meme("a test meme", 3, splits=["train"])]
    kept_out = [test, held_out, measured, authored, authored_again, *matching]
    with workspace.write() as db:
        db.get_one(Source, "bench").measure_only = True
        db.get_one(Picture, stored(workspace, copy).picture_sha256).near_copy_of = stored(
            workspace, test
        ).picture_sha256
        db.add_all(
            [Origin(meme_key=authored, origin_key=held_out), Origin(meme_key=authored_again, origin_key=authored)]
        )
        db.add(Pair(first_key=test, second_key=paired, kind=PairKind.SAME_CAPTION, status=PairStatus.CONFIRMED))
    kept_out.append(meme("held out"))
    add(workspace)
    for key in kept_out:
        decide(workspace, owner, key, H)
    learning.catch_up(workspace)
    assert not rows(workspace, Priority)
    for key in usable:
        decide(workspace, owner, key, H)
    with workspace.read() as db:
        training = select_for_training(db, LabelView())
        assert withheld(db, kept_out + usable) == {*kept_out, *usable} - training.stand_ins.keys()
        assert sorted(each.key for each in evidence.learn(db, evidence.latest_decisions(db)).decisions) == usable


def test_a_rare_class_is_remembered_longer(monkeypatch):
    monkeypatch.setattr(queue_learner, "MOST_REMEMBERED", 5)
    assert queue_learner.remembered([0, 0, 0, 0, 0, 1, 0, 1]).tolist() == [0, 1, 2, 5, 7]


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize(("hateful_score", "pays"), [(0.1, True), (0.9, False)])
def test_the_dashboard_says_what_was_saved_and_whether_to_retrain(workspace, owner, hateful_score, pays, monkeypatch):
    monkeypatch.setattr(gains, "FEWEST_OF_EACH_LABEL", 5)
    hateful, harmless = [add(workspace, 1, hateful_score) for _ in range(15)], [add(workspace, 2) for _ in range(39)]
    assert gains.of_workspace(workspace, owner) == gains.LearningGains()
    for key in hateful + harmless[:15]:
        decide(workspace, owner, key, H if key in hateful else N)
    found = gains.of_workspace(workspace, owner)
    assert (found.savings.decided, found.savings.found, found.retraining.pays) == (30, 15, pays)
    # By score, the 24 undecided harmless memes would have come first, or not at all. A few might be hateful.
    assert found.savings.saved in (range(12, 25) if pays else [0])
    with pytest.raises(Forbidden):
        gains.of_workspace(workspace, add_person(workspace, "ana"))
