"""A new threshold is in effect when the call returns, and leaves what scoring every meme again would."""

import random

import pytest

from memeaudit.db.tables.activity import LogEntry
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.platforms import Event
from memeaudit.model.api.inputs import Score
from memeaudit.workflows.evaluation.thresholds import set_threshold
from memeaudit.workflows.models import versions
from memeaudit.workflows.pipeline import runner
from memeaudit.workflows.platforms import events
from memeaudit.workflows.review import queue
from memeaudit.workflows.rules import flags
from tests.support import add_meme, rows, stored


def place_all(workspace, scores):
    with workspace.write() as db:
        version = versions.active(db)
        for key, score in scores.items():
            flags.place(db, db.get_one(Meme, key), version, score)


def standings(workspace):
    return [(meme.scored, meme.flagged, meme.sampled, meme.sample_probability) for meme in rows(workspace, Meme)]


@pytest.fixture
def scores(workspace, owner, monkeypatch):
    monkeypatch.setattr(flags, "REFLAGGED_AT_ONCE", 3)
    chance, scores = random.Random(0), {}
    for _ in range(40):
        columns = {"label": chance.choice([None, None, 1]), "reports": chance.choice([0, 0, 0, 2])}
        key = add_meme(workspace, picture=None, sample_draw=chance.random() / 5, **columns)
        scores[key] = Score(chance.randint(0, 10) / 10, unread=chance.choice([[], [], [], ["sound"]]))
    place_all(workspace, scores)
    events.set_undo_seconds(workspace, owner, 0)
    return scores


def test_flags_samples_order_and_events_follow_at_once(workspace, owner, scores):
    for threshold in (0.2, 0.9, 0.0, 1.0, 0.62):
        set_threshold(workspace, owner, None, threshold)
        at_once = standings(workspace)
        while events.announce(workspace):
            pass
        place_all(workspace, scores)
        assert at_once == standings(workspace)
        told = {event.meme_key: event.standing["flagged"] for event in rows(workspace, Event)}
        assert all(told.get(meme.key, False) == meme.flagged for meme in rows(workspace, Meme) if not meme.reports)
        with workspace.read() as db:
            nearest = queue.first_keys(db, 9, queue.visible(), queue.QueueOrder.UNCERTAIN)
        margins = {key: abs(score.proba - threshold) for key, score in scores.items()}
        assert [margins[key] for key in nearest] == sorted(margins.values())[:9]


def test_changes_that_a_kill_interrupted_are_finished_later(workspace, scores):
    for threshold in (0.1, 0.3):
        with workspace.write() as db:
            flags.move_threshold(db, versions.active(db), threshold)
    flags.follow_threshold(workspace)
    entries, finished = len(rows(workspace, LogEntry)), standings(workspace)
    place_all(workspace, scores)
    assert (entries, finished) == (len(rows(workspace, LogEntry)), standings(workspace))


def test_a_meme_that_was_being_scored_gets_the_new_threshold(workspace, owner):
    key = add_meme(workspace)
    version = set_threshold(workspace, owner, None, 1)
    set_threshold(workspace, owner, None, 0)
    runner.score_missing(workspace, version, [key])
    assert stored(workspace, key).flagged
