import json
import shutil

import pytest

from db.tables.versions import Explanation, Prediction, VersionKind
from tests.support import RED, add_meme, rows, stored
from workflows import explaining, memes, scoring, versions
from workflows.errors import Refusal
from workflows.review import cards, queue


def add_version(workspace, name):
    shutil.copytree(workspace.ensembles / "starter", workspace.ensembles / name)
    owner = workspace.owner
    with workspace.write() as db:
        return versions.add(db, owner, VersionKind.TRAINED, folder=name, threshold=0.5, name=name)


def test_score_and_status(workspace, run):
    hateful, benign = add_meme(workspace, "vermin filth", picture=RED), add_meme(workspace, "kitten love")
    add_meme(workspace, "no picture", picture=None)
    add_meme(workspace, "")
    assert (run("score").stdout, run("score").stdout) == ("Scored 4 memes.\n", "Scored 0 memes.\n")
    assert stored(workspace, hateful).score > stored(workspace, benign).score
    counts = json.loads(run("status", "--json").stdout)
    assert [counts[name] for name in ("memes", "scored", "decisions", "pairs")] == [4, 4, 0, 0]


def test_a_missing_picture_stops_only_its_own_meme(workspace, run):
    broken, fine = add_meme(workspace, picture=RED), add_meme(workspace)
    data = workspace.pictures.get(sha256 := stored(workspace, broken).picture_sha256)
    workspace.pictures.delete(sha256)
    assert "1 not scored: This meme's file is missing" in run("score", exits=1).stderr
    assert (stored(workspace, broken).score, stored(workspace, fine).score is None) == (None, False)
    workspace.pictures.put(data)
    assert run("score").stdout == "Scored 1 memes.\n"


def test_explain_gives_the_predictions_own_score(workspace, run):
    key = add_meme(workspace, "they are vermin", id="7", source="a", picture=RED)
    add_meme(workspace, id="7", source="b")
    assert "a:7, b:7" in run("explain", "7", exits=1).stderr
    explanation = json.loads(run("explain", "a:7", "--json").stdout)
    assert explanation["proba"] == pytest.approx(stored(workspace, key).score, abs=1e-3)
    assert set(explanation["modalities"]) == {"text", "image", "interaction"}
    assert [word["word"] for word in explanation["words"]] == ["they", "are", "vermin"]
    assert all(0 <= edge <= 1 for region in explanation["regions"] for edge in region["box"])
    assert "vermin" in run("explain", "a:7").stdout


def test_nothing_stale_is_shown_after_a_caption_is_fixed(workspace, owner):
    key = add_meme(workspace, "kitten")
    explaining.explain(workspace, owner, key)
    before = stored(workspace, key)
    memes.fix_caption(workspace, owner, key, "vermin")
    scoring.score_memes(workspace, versions.find(workspace), [before])  # A worker that read it before the fix.
    view = memes.view(workspace, owner, key)
    assert (view.prediction, view.explanation, stored(workspace, key).scored) == (None, None, False)
    with pytest.raises(Refusal, match="at most"):
        memes.fix_caption(workspace, owner, key, "x" * 100_000)


def test_the_worker_explains_held_cards_before_the_head_of_the_queue(workspace, owner):
    oldest = [add_meme(workspace, f"kitten {word}", sample_draw=1) for word in ("the", "all")]
    head = add_meme(workspace, "vermin", picture=RED)
    add_meme(workspace, label=1)
    scoring.score_all(workspace)
    queue.deal(workspace, owner, "tab", queue.Choice(order=queue.Order.OLDEST))
    for ahead, expected in [(0, oldest), (9, [*oldest, head])]:
        while explaining.explain_next(workspace, ahead=ahead):
            pass
        assert sorted(each.meme_key for each in rows(workspace, Explanation)) == expected


def test_activation_rescores_undecided_memes_first_and_leaves_an_open_card_alone(workspace, owner):
    add_meme(workspace, label=1)
    waiting = add_meme(workspace)
    scoring.score_all(workspace)
    starter, new = versions.find(workspace), add_version(workspace, "new")
    versions.activate(workspace, owner, "new")
    scoring.score_slice(workspace, limit=1)
    assert [each.meme_key for each in rows(workspace, Prediction, Prediction.version_key == new.key)] == [waiting]
    hand = queue.deal(workspace, owner, "tab", queue.Choice())
    for on_screen, version in [({waiting: starter.key}, starter), ({}, new)]:
        assert (
            cards.lay_out(workspace, owner, hand, policy_key=1, on_screen=on_screen)[0].shown.version_key == version.key
        )


def test_the_card_on_screen_is_scored_before_older_memes(workspace, owner):
    *_, second, first = (add_meme(workspace) for _ in range(4))
    queue.deal(workspace, owner, "tab", queue.Choice(), held=[first, second])
    scoring.score_slice(workspace, limit=1)
    assert [each.meme_key for each in rows(workspace, Prediction)] == [first]
