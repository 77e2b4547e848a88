"""A file is missing or damaged, or one meme breaks the model. The cause is named, and the rest goes on."""

import os
import signal
import subprocess

import pytest
import requests

from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.versions import Explanation
from memeaudit.model.encoders.text import WordEncoder
from memeaudit.workflows.pipeline import backlog, claims
from memeaudit.workflows.serving import status
from memeaudit.workflows.worker import resident
from memeaudit.workflows.workspace import Workspace
from tests.browser.server import Server
from tests.faults.processes import clear_a_hand
from tests.forking import forks
from tests.retrain.labelled import wait_until
from tests.support import RED, add_meme, rows, stored


def test_a_missing_picture_file(workspace, run):
    lost, whole = add_meme(workspace, picture=RED), add_meme(workspace)
    workspace.pictures.delete(stored(workspace, lost).picture_sha256)
    assert "file is missing" in run("score", exits=1).output
    assert (stored(workspace, lost).score, stored(workspace, whole).score is None) == (None, False)


def test_a_damaged_ensemble_file(workspace, owner, run):
    add_meme(workspace, id="1")
    member = workspace.ensembles / "starter" / "member-1.safetensors"
    whole = member.read_bytes()
    member.write_bytes(whole[:-100])
    assert "is damaged" in run("score", exits=1).output
    resident.Worker(workspace).catch_up()
    assert "is damaged" in status.scoring_progress(workspace).problem
    assert len(clear_a_hand(workspace, owner, lambda key: None).cards) == 1

    member.write_bytes(whole)
    run("score")
    assert [(meme.label, meme.score is None) for meme in rows(workspace, Meme)] == [(1, False)]


def poisoned(failure, word):
    """The word encoder's `encode`, failing on captions with this word."""
    healthy = WordEncoder.encode

    def encode(self, memes):
        if any(word in meme.caption for meme in memes):
            failure()
        return healthy(self, memes)

    return encode


def test_a_meme_that_raises_in_the_encoder(workspace, run, monkeypatch):
    keys = [add_meme(workspace, caption) for caption in ("kitten", "poison", "coffee")]
    monkeypatch.setattr(WordEncoder, "encode", poisoned(lambda: 1 / 0, "poison"))
    assert "1 not scored: The model failed on this meme" in run("score", exits=1).output
    assert [stored(workspace, key).score is None for key in keys] == [False, True, False]


def test_an_encoder_that_always_raises_counts_against_no_meme(workspace, monkeypatch):
    key = add_meme(workspace)
    monkeypatch.setattr(WordEncoder, "encode", poisoned(lambda: 1 / 0, ""))
    with pytest.raises(ZeroDivisionError):
        backlog.score_all(workspace)
    assert not stored(workspace, key).scored


def work_until_done(root, deadly_word):
    WordEncoder.encode = poisoned(lambda: os.kill(os.getpid(), signal.SIGKILL), deadly_word)
    workspace = Workspace(root)
    one = resident.Worker(workspace)
    with claims.enrolled(workspace) as one._name:
        while one.catch_up():
            pass


def exit_codes(workspace, deadly_word):
    for _ in range(claims.MOST_CRASHES + 1):
        process = forks.Process(target=work_until_done, args=(workspace.root, deadly_word))
        process.start()
        process.join()
        yield process.exitcode


def test_a_meme_that_kills_the_worker(workspace):
    keys = [add_meme(workspace, caption) for caption in ("kitten", "poison", "coffee")]
    assert list(exit_codes(workspace, "poison")) == [-signal.SIGKILL] * claims.MOST_CRASHES + [0]
    assert [stored(workspace, key).score_error for key in keys] == [None, backlog.CRASH_CAUSE, None]
    assert len(rows(workspace, Explanation, Explanation.error.is_(None))) == 2


@pytest.mark.databases("sqlite")
def test_a_model_that_always_kills_the_worker_counts_against_no_meme(workspace):
    key = add_meme(workspace)
    assert set(exit_codes(workspace, "")) == {-signal.SIGKILL}
    assert not stored(workspace, key).scored


@pytest.mark.databases("sqlite")
@pytest.mark.slow
def test_review_goes_on_while_a_dead_worker_comes_back(workspace, owner):
    lost = add_meme(workspace, picture=RED, id="1")
    workspace.pictures.delete(stored(workspace, lost).picture_sha256)
    with Server(workspace.root) as server:
        wait_until(lambda: claims.living_workers(workspace))
        subprocess.run(["pkill", "-KILL", "-P", str(server.process.pid)], check=True)
        assert len(clear_a_hand(workspace, owner, lambda key: None).cards) == 1
        assert "file is missing" in requests.get(f"{server.url}/pictures/{lost}/card").text
        late = add_meme(workspace)
        wait_until(lambda: stored(workspace, late).score is not None)
    assert stored(workspace, lost).label == 1
