import logging

import pytest

from memeaudit.db.tables.claims import Claim, Work
from memeaudit.db.tables.memes import Meme
from memeaudit.workflows.background import logs, processes
from memeaudit.workflows.pipeline import backlog, claims
from memeaudit.workflows.pipeline.backlog import UNINDEXED
from memeaudit.workflows.serving import status
from tests.support import add_meme, rows


def scored(workspace):
    return [meme.key for meme in rows(workspace, Meme, Meme.scored)]


def test_workers_leave_each_others_memes_alone_until_one_dies(workspace):
    first, second, third = (add_meme(workspace) for _ in range(3))
    with claims.enrolled(workspace) as one:
        with claims.enrolled(workspace) as other:
            with workspace.write() as db:
                db.add_all([Claim(work=Work.SCORE, meme_key=first, worker=other)])
                db.add_all([Claim(work=Work.EXPLAIN, meme_key=second, worker=other)])
            claims.free_abandoned(workspace)
            assert claims.living_workers(workspace) == 2
            backlog.score_slice(workspace, worker=one)
            assert scored(workspace) == [second, third]
            assert [backlog.explain_next(workspace, ahead=9, worker=one) for _ in range(2)] == [True, False]
        claims.free_abandoned(workspace)
        assert claims.living_workers(workspace) == 1
        backlog.score_slice(workspace, worker=one)
    assert (scored(workspace), rows(workspace, Claim, Claim.work == Work.SCORE)) == ([first, second, third], [])


def test_a_claim_ends_with_its_work_and_does_not_hold_up_a_command(workspace):
    first, second = add_meme(workspace), add_meme(workspace)

    def take(worker):
        with claims.taken(workspace, worker, Work.INDEX, UNINDEXED.limit(1)) as memes:
            return memes[0].key

    with pytest.raises(ZeroDivisionError), claims.taken(workspace, "one", Work.INDEX, UNINDEXED.limit(1)):
        assert (take("other"), take(None)) == (second, first)
        raise ZeroDivisionError
    assert take("other") == first


def test_a_server_without_a_worker_of_its_own_says_when_there_is_none(workspace, monkeypatch):
    monkeypatch.setenv(processes.NO_WORKER_VARIABLE, "1")
    assert "No worker" in status.scoring_progress(workspace).problem
    with claims.enrolled(workspace):
        assert status.scoring_progress(workspace).problem is None


def test_a_logged_error_says_where_and_what_kind_but_quotes_nothing(workspace, caplog, monkeypatch):
    monkeypatch.setattr(logging, "_logRecordFactory", logs._record)
    private = "zebra"
    add_meme(workspace, id=private)
    try:
        add_meme(workspace, private, id=private)
    except Exception as error:
        logging.getLogger("a library").exception("It failed: %s", error)
    assert "IntegrityError" in caplog.text
    assert "in add_meme" in caplog.text
    assert private not in caplog.text
