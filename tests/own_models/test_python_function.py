"""A user's function is a version like any other, and whatever it does stays in its own process."""

import json
import os
import runpy
import venv
from pathlib import Path

import pytest
from transformers import BertConfig, BertForSequenceClassification, PreTrainedTokenizerFast, SiglipImageProcessorPil

from memeaudit.model.external.errors import ModelUnavailable
from memeaudit.workflows.maintenance.restore import restore
from memeaudit.workflows.models import functions
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.workspace import Workspace
from tests.standins import SIZE, make_meme, make_tiny_encoders
from tests.support import BLUE, RED, add_meme, png, stored

pytestmark = pytest.mark.databases("sqlite")
EXAMPLES = Path(__file__).parents[2] / "examples"
RULE = """
import os, time

def score(meme):
    print("noise on standard output")
    if "crash" in meme.caption:
        os._exit(7)
    if "hang" in meme.caption:
        time.sleep(600)
    if "raise" in meme.caption:
        raise KeyError("odd")
    red = meme.picture is not None and meme.picture.getpixel((2, 2))[0] > 150
    return 0.1 + 0.5 * ("vermin" in meme.caption.split()) + 0.3 * red

def predict(memes):
    return [score(meme) for meme in memes]
"""


@pytest.fixture
def rule(tmp_path):
    (file := tmp_path / "rule.py").write_text(RULE)
    return file


def test_its_explanation_finds_the_rules_word_and_region(workspace, run, rule, tmp_path):
    key = add_meme(workspace, "they are vermin", picture=RED, id="it")
    for number in range(12):
        word, colour = (("kitten", BLUE), ("vermin", RED))[number % 2]
        add_meme(workspace, f"{word} {'abcdefghijkl'[number]}", picture=png(colour, (90 + number, 9)), label=number % 2)
    run("models", "add", "mine", "--python", f"{rule}:predict", "--activate")
    run("score")
    assert (stored(workspace, key).score, stored(workspace, key).flagged) == (pytest.approx(0.9), True)

    explanation = json.loads(run("explain", "it", "--json").stdout)
    assert [word["word"] for word in explanation["words"] if abs(word["score"]) > 1e-6] == ["vermin"]
    assert [each["box"][:2] for each in explanation["regions"] if abs(each["score"]) > 1e-6] == [[0, 0]]
    comparison = json.loads(run("models", "compare", "starter", "--json").stdout)
    assert (comparison["n"], comparison["reference"]["auroc"]) == (12, 1)
    run("audit", "-o", tmp_path / "audit.html")
    assert "Picture alone" in (tmp_path / "audit.html").read_text()


def test_a_meme_that_ends_or_hangs_it_is_flagged_and_the_others_are_scored(workspace, run, rule):
    keys = [add_meme(workspace, caption) for caption in ("crash", "kitten", "hang", "raise", "vermin")]
    run("models", "add", "mine", "--python", f"{rule}:predict", "--activate", "--timeout", 3)
    causes = run("score", exits=1).stderr
    assert all(cause in causes for cause in ("exit code 7", "within 3 seconds", "KeyError: 'odd'"))
    memes = [stored(workspace, key) for key in keys]
    assert [meme.score for meme in memes] == [None, pytest.approx(0.1), None, None, pytest.approx(0.6)]
    assert [meme.flagged for meme in memes] == [True, False, True, True, True]


def test_a_function_that_fails_on_everything_blames_no_meme(workspace, run, tmp_path):
    (file := tmp_path / "f.py").write_text(f"predict = lambda memes: [float(open('{tmp_path}/p').read())] * len(memes)")
    (tmp_path / "p").write_text("0.2")
    key = add_meme(workspace)
    run("models", "add", "mine", "--python", f"{file}:predict", "--activate")
    (tmp_path / "p").unlink()
    assert "FileNotFoundError" in run("score", exits=1).stderr
    assert not stored(workspace, key).scored


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def other(memes): pass", "has no function 'predict'. Its functions are: other."),
        ("import no_such_package", "No module named 'no_such_package'"),
        ("predict = lambda memes: 0.5", "one number for each meme, the probability of hateful"),
        ("predict = lambda memes: [[0.2, 0.8]]", "It gave [[0.2, 0.8]]."),
        ("predict = lambda memes: {0: 0.7}", "It gave {0: 0.7}."),
        ("predict = lambda memes: []", "It gave 0 for 1"),
        ("predict = lambda memes: [float('nan')]", "between 0 and 1. It gave nan"),
    ],
)
def test_a_broken_function_makes_no_version(run, tmp_path, capfd, source, message):
    (file := tmp_path / "broken.py").write_text(source)
    assert message in run("models", "add", "mine", "--python", f"{file}:predict", exits=1).stderr
    assert "mine" not in run("models", "list").stdout
    printed = capfd.readouterr().err
    assert "function_host" not in printed and ("Traceback" in printed) == source.startswith("import")


def test_it_runs_in_another_environment_beside_its_own_modules(workspace, run, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMEAUDIT_PRIVATE", "1")
    venv.create(tmp_path / "env", symlinks=os.name != "nt")
    (tmp_path / "errors.py").write_text("LOW = 0.25")
    (file := tmp_path / "f.py").write_text(
        "import os, sys, errors\n"
        "assert sys.prefix.endswith('env') and 'MEMEAUDIT_PRIVATE' not in os.environ\n"
        "predict = lambda memes: [errors.LOW] * len(memes)"
    )
    key = add_meme(workspace)
    run(
        "models",
        "add",
        "mine",
        "--python",
        f"{file}:predict",
        "--interpreter",
        tmp_path / "env/bin/python",
        "--activate",
    )
    run("score")
    assert stored(workspace, key).score == 0.25


def test_a_version_keeps_the_code_that_it_was_made_of(workspace, run, rule):
    key = add_meme(workspace, "kitten")
    run("models", "add", "old", "--python", f"{rule}:predict")
    rule.write_text(RULE.replace("0.1 +", "0.2 +"))
    run("models", "add", "new", "--python", f"{rule}:predict")
    for name, score in (("old", 0.1), ("new", 0.2)):
        run("models", "activate", name)
        run("score")
        assert stored(workspace, key).score == score


def test_a_restored_function_runs_only_after_approval_and_only_if_unchanged(workspace, run, rule, tmp_path):
    key = add_meme(workspace, "kitten")
    run("models", "add", "mine", "--python", f"{rule}:predict", "--activate")
    run("backup", tmp_path / "backup.tar")
    assert b"getpixel" not in (tmp_path / "backup.tar").read_bytes()
    restore(tmp_path / "copy", tmp_path / "backup.tar")
    copy = Workspace(tmp_path / "copy")
    with pytest.raises(ModelUnavailable, match="until an admin agrees"):
        backlog.score_all(copy)
    rule.write_text(RULE + "# changed")
    assert "has changed" in run("models", "approve", "mine", "--yes", "--workspace", copy.root, exits=1).stderr
    rule.write_text(RULE)
    assert str(rule) in run("models", "approve", "mine", "--workspace", copy.root, stdin="y\n").stderr
    backlog.score_all(copy)
    assert stored(copy, key).score == 0.1


def test_options_of_another_kind_are_refused(run, rule, workspace, owner):
    assert "Give one of" in run("models", "add", "x", exits=2).stderr
    assert "--model does not go" in run("models", "add", "x", "--python", "a.py:b", "--model", "m", exits=2).stderr
    with pytest.raises(functions.UserError, match="must name a file and a function"):
        functions.add_function(workspace, owner, str(rule), name="x")


@pytest.mark.parametrize("example", ["hugging_face_classifier", "zero_shot_siglip"])
def test_the_examples_run_on_tiny_models(example, tmp_path):
    folder = Path(make_tiny_encoders(tmp_path)[0 if "siglip" in example else 2].name)
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"), pad_token="[PAD]")
    tokenizer.save_pretrained(folder)
    if "siglip" in example:
        SiglipImageProcessorPil(size={"height": 32, "width": 32}).save_pretrained(folder)
    else:
        config = BertConfig(**SIZE, vocab_size=len(tokenizer), id2label={0: "nothate", 1: "hate"})
        BertForSequenceClassification(config).save_pretrained(folder)
    lines = (EXAMPLES / f"{example}.py").read_text().splitlines()
    swapped = [f"MODEL = {str(folder)!r}" if line.startswith("MODEL =") else line for line in lines]
    (file := tmp_path / "example.py").write_text("\n".join(swapped))
    scores = runpy.run_path(str(file))["predict"]([make_meme("vermin", RED), make_meme("kitten today", BLUE)])
    assert len({float(score) for score in scores if 0 < score < 1}) == 2
