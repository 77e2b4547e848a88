"""A model from outside the product is scored, explained and compared, with no code written for it."""

import json

import pytest

from memeaudit.workflows.pipeline import backlog
from tests.support import BLUE, RED, add_meme, png, stored

KEYWORD_MODEL = '''
from memeaudit.model.api.contract import Ability, Model
from memeaudit.model.api.inputs import Score


class RedVermin(Model):
    """Hateful if the text says "vermin", and more so if the top left corner is red."""

    abilities = Model.abilities | {Ability.REASON}

    def predict(self, memes):
        return [self.score(meme) for meme in memes]

    def score(self, meme):
        word = "vermin" in meme.words
        red = meme.picture is not None and meme.picture.getpixel((2, 2))[0] > 150
        return Score(0.1 + 0.5 * word + 0.3 * red, reason="It says vermin." if word else None)
'''


@pytest.fixture
def installed(tmp_path, monkeypatch):
    (package := tmp_path / "site" / "keyword_model-1.0.dist-info").mkdir(parents=True)
    (package / "METADATA").write_text("Name: keyword-model\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text("[memeaudit.models]\nred-vermin = keyword_model:RedVermin\n")
    (package.parent / "keyword_model.py").write_text(KEYWORD_MODEL)
    monkeypatch.syspath_prepend(package.parent)


def test_it_is_scored_explained_and_compared(installed, workspace, run):
    key = add_meme(workspace, "they are vermin", picture=RED, id="it")
    for number in range(12):
        word, colour = (("kitten", BLUE), ("vermin", RED))[number % 2]
        add_meme(workspace, f"{word} {'abcdefghijkl'[number]}", picture=png(colour, (90 + number, 9)), label=number % 2)
    run("models", "add", "mine", "--plugin", "red-vermin", "--activate")
    backlog.score_all(workspace)
    assert (stored(workspace, key).score, stored(workspace, key).flagged) == (pytest.approx(0.9), True)

    for method in ("occlusion", "shapley"):
        explanation = json.loads(run("explain", "it", "--json", "--method", method).stdout)
        assert [word["word"] for word in explanation["words"] if abs(word["score"]) > 1e-6] == ["vermin"]
        assert [each["box"][:2] for each in explanation["regions"] if abs(each["score"]) > 1e-6] == [[0, 0]]
    assert (
        "Choose from quick-occlusion, occlusion, shapley"
        in run("explain", "it", "--method", "integrated-gradients", exits=1).stderr
    )

    comparison = json.loads(run("models", "compare", "starter", "--json").stdout)
    assert (comparison["n"], comparison["reference"]["version"], comparison["reference"]["auroc"]) == (12, "mine", 1)
    assert "nothing can be built on it" in run("train", "--base", "mine", exits=1).stderr


def test_a_plugin_that_is_not_installed_is_named(run):
    assert "No installed package has a model 'other'" in run("models", "add", "x", "--plugin", "other", exits=1).stderr
