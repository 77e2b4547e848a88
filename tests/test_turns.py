"""What the worker does next, when people hold cards and there is a backlog."""

import pytest

from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.versions import Explanation, Prediction
from memeaudit.model.coverage.whole_meme import WholeMeme
from memeaudit.workflows.pipeline import backlog, explaining
from memeaudit.workflows.review import queue
from memeaudit.workflows.review.deciding import Verdict, decide
from memeaudit.workflows.worker import turns
from tests.support import RED, add_meme, rows

pytestmark = pytest.mark.databases("sqlite")


def explained(workspace):
    return {each.meme_key for each in rows(workspace, Explanation)}


def hand_of(workspace, owner, waiting):
    for _ in range(waiting):
        add_meme(workspace, picture=None)
    backlog.score_all(workspace)
    return [meme.key for meme, _ in queue.lease(workspace, owner, "tab", queue.QueueChoice()).cards]


def test_held_cards_come_before_a_backlog_but_do_not_starve_a_reported_meme(workspace, owner):
    hand = hand_of(workspace, owner, 28)
    new = [add_meme(workspace, picture=None) for _ in range(3)]
    reported, worker = add_meme(workspace, picture=None, reports=1), turns.Turns(workspace, None)
    for _ in range(turns.REPORTED_EVERY):
        assert worker.take()
    assert explained(workspace) == set(hand[: turns.REPORTED_EVERY - 1])
    assert [meme.key for meme in rows(workspace, Meme, Meme.scored, Meme.key >= new[0])] == [reported]
    while worker.take():
        pass
    assert explained(workspace) >= {*hand, *new, reported}


def test_the_next_cards_are_explained_before_the_back_of_the_hand_is_scored(workspace, owner):
    for _ in range(40):
        add_meme(workspace, picture=None)
    hand = [meme.key for meme, _ in queue.lease(workspace, owner, "tab", queue.QueueChoice()).cards]
    worker = turns.Turns(workspace, None)
    for _ in range(2 * queue.KEPT):
        assert worker.take() and worker.cards_wait
    assert {meme.key for meme in rows(workspace, Meme, Meme.scored)} == explained(workspace) == set(hand[: queue.KEPT])


def test_an_explanation_does_not_score_every_passage_again(workspace, monkeypatch):
    key = add_meme(workspace, "Such a nice day it is today. " * 5 + "They are vermin.", picture=RED)
    backlog.score_all(workspace)
    monkeypatch.delattr(WholeMeme, "decisive_parts")
    backlog.explain_next(workspace, ahead=9)
    [prediction], [explanation] = (rows(workspace, table, table.meme_key == key) for table in (Prediction, Explanation))
    assert explanation.content["proba"] == pytest.approx(prediction.proba, abs=1e-4)


def test_a_quick_person_has_cards_further_down_the_hand_explained(workspace, owner):
    for key in hand_of(workspace, owner, 28)[:2]:
        decide(workspace, owner, key, Verdict.NOT_HATEFUL)
    hand = hand_of(workspace, owner, 0)
    backlog.explain_card(workspace, depth=1, worker=None, takes_seconds=600)
    assert explained(workspace) == {hand[2]}


def test_identical_memes_are_explained_once(workspace, monkeypatch):
    keys = [add_meme(workspace, "vermin", picture=RED, post=post) for post in ("", "", "look")]
    backlog.score_all(workspace)
    calls, attribute = [], explaining.attribute
    monkeypatch.setattr(explaining, "attribute", lambda *arguments: calls.append(1) or attribute(*arguments))
    while backlog.explain_next(workspace, ahead=9):
        pass
    assert (explained(workspace), len(calls)) == (set(keys), 2)
