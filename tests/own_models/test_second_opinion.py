"""A slow model behind the fast one reads only what is in doubt, and only advises."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from memeaudit.db.tables.review import Decision
from memeaudit.db.tables.second_opinions import SecondOpinion
from memeaudit.pages.parts import html
from memeaudit.workflows import memes
from memeaudit.workflows.background import jobs
from memeaudit.workflows.maintenance import erasure
from memeaudit.workflows.pipeline import backlog, on_demand
from memeaudit.workflows.review import queue
from memeaudit.workflows.review.deciding import Verdict, decide
from memeaudit.workflows.rules import policy
from memeaudit.workflows.second_opinion import asking, choice, viewing
from memeaudit.workflows.worker import external_models
from tests.retrain.labelled import TINY_OPTIONS, add_labelled
from tests.support import add_meme, rows, stored

FAST = """
SCORES = {"high": 0.95, "raised": 0.7, "unsure": 0.45}
predict = lambda memes: [SCORES.get(meme.caption.partition(" ")[0], 0.05) for meme in memes]
"""
CAPTIONS = ("low vermin", "raised kitten", "high vermin", "unsure vermin", "high kitten", "high refuse", "high garbled")


@pytest.fixture
def keys(workspace, run, add_server, tmp_path):
    """The fast model goes by a caption's first word, and the slow one by its second."""
    (tmp_path / "fast.py").write_text(FAST)
    run("models", "add", "fast", "--python", f"{tmp_path / 'fast.py'}:predict", "--activate")
    add_server()
    run("models", "second-opinion", "vlm")
    added = {caption: add_meme(workspace, caption) for caption in CAPTIONS}
    add_meme(workspace, "high labelled", label=1)
    backlog.score_all(workspace)
    return added


def shown(workspace, user, key):
    with workspace.read() as db:
        return viewing.beside(db, [memes.view(workspace, user, key)]).get(key)


def test_it_reads_only_memes_in_doubt_and_labels_none(workspace, run, server, keys):
    state = json.loads(run("models", "second-opinion", "--now", "--json").stdout)
    assert state == {"version": "vlm", "answered": 4, "disagreeing": 3, "unanswered": 2}
    assert not server.about("low") and not server.about("labelled")
    assert not rows(workspace, Decision) and {stored(workspace, key).label for key in keys.values()} == {None}
    assert json.loads(run("evaluate", "--json").stdout)["n"] == 1
    with workspace.read() as db:
        ordered = queue.first_keys(db, 7, queue.visible(), queue.QueueOrder.MODELS_DISAGREE)
    assert ordered[:3] == [keys["high kitten"], keys["raised kitten"], keys["unsure vermin"]] and len(ordered) == 7


def test_the_card_shows_it_as_text_and_not_in_blind_mode(workspace, owner, keys):
    asking.ask_all(workspace, owner)
    macro = html._templates.get_template("second_opinion.html").module.second_opinion
    markup = macro(shown(workspace, owner, keys["unsure vermin"]))
    assert all(part in markup for part in ("Likely hateful", "the models disagree", "&lt;b&gt;vermin"))
    markup = macro(shown(workspace, owner, keys["high refuse"]))
    assert "refused to judge" in markup and "Likely" not in markup
    assert shown(workspace, replace(owner, blind=True), keys["unsure vermin"]) is None


def test_no_opinion_outlives_its_caption_its_policy_or_its_meme(workspace, owner, keys):
    asking.ask_all(workspace, owner)
    memes.fix_caption(workspace, owner, key := keys["high kitten"], "high vermin too")
    assert shown(workspace, owner, key) is None
    backlog.score_all(workspace)
    assert asking.ask_slice(workspace) == 1 and shown(workspace, owner, key).hateful
    erasure.erase(workspace, owner, keys=[key])
    assert not rows(workspace, SecondOpinion, SecondOpinion.meme_key == key)
    policy.publish(workspace, owner, "Be kind to robots.", groups=[], attacks=[])
    choice.follow_policy(workspace)
    assert choice.find(workspace).name == "vlm-policy2" and not rows(workspace, SecondOpinion)


def test_a_lost_picture_holds_up_no_other_meme(workspace, owner, keys):
    lost = add_meme(workspace, "high lost", picture=(1, 2, 3))
    backlog.score_all(workspace)
    workspace.pictures.delete(stored(workspace, lost).picture_sha256)
    asking.ask_all(workspace, owner)
    assert "missing from the workspace" in shown(workspace, owner, lost).caveat
    assert shown(workspace, owner, keys["high vermin"]).hateful


@pytest.mark.databases("sqlite")
def test_the_worker_says_why_it_gets_none_and_goes_on_later(workspace, owner, run, server, keys, monkeypatch):
    monkeypatch.setattr(external_models, "RETRY_SECONDS", 0)
    lanes, server.statuses = external_models.ExternalModels(workspace), [401] * 9
    assert not lanes.ask_for_second_opinions()
    assert "status 401" in run("models", "second-opinion").stderr
    server.statuses = []
    assert lanes.ask_for_second_opinions() and choice.problem(workspace) is None
    requests = [
        on_demand.request(workspace, owner, keys["high vermin"], version_name=name) for name in ("vlm", "starter")
    ]
    assert [lanes.takes(jobs.get(workspace, key)) for key in requests] == [True, False]
    assert "is neither" in run("models", "second-opinion", "starter", exits=1).stderr


def test_its_answers_teach_a_version_and_count_in_no_figure(workspace, owner, run, keys):
    add_labelled(workspace, 12, splits=["train"])
    apart = {"source": "other", "picture": None}
    add_meme(workspace, "high vermin in a test", splits=["test"], **apart)
    add_meme(workspace, "High vermin in a test", post="again", **apart)
    taught = [add_meme(workspace, f"high {word} {n}", **apart) for n in range(2) for word in ("vermin", "kitten")]
    add_meme(workspace, "the picture of the other answered memes", label=0, splits=["test"], source="other")
    decide(workspace, owner, judged := add_meme(workspace, "high vermin judged", **apart), Verdict.CANNOT_JUDGE)
    backlog.score_all(workspace)
    asking.ask_all(workspace, owner)
    version = json.loads(run("train", "--second-opinions", "--json", *TINY_OPTIONS).stdout)
    assert version["data"]["model_labelled"] == {"by": "vlm", "memes": 4, "hateful": 2}
    assert version["metrics"]["n"] == version["data"]["memes"] == version["trained_on"] - 4
    listed = json.loads(Path(version["folder"], "data.json").read_text())["memes"]
    assert [meme["key"] for meme in listed if meme["model_labelled"]] == taught
    assert {stored(workspace, key).label for key in (*taught, judged)} == {None}
    assert "model_labelled" not in json.loads(run("train", "--dry-run", "--json").stdout)
