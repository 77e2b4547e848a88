"""Each rule of the data is written once, so its users cannot disagree."""

import ast
import json
from pathlib import Path

import pytest

from memeaudit.db.snapshots import LabelView
from memeaudit.db.tables.claims import Claim, Work
from memeaudit.db.tables.versions import Embedding
from memeaudit.formats.captions import CaptionMatch, compare_captions
from memeaudit.formats.datasets.columns import split_in_path
from memeaudit.workflows import memes
from memeaudit.workflows.datasets.selection import select_for_training
from memeaudit.workflows.models import versions
from memeaudit.workflows.pipeline import backlog, claims, indexing, runner
from tests.support import RED, add_meme, png, rows, stored
from tests.test_scoring import add_version

CHECKOUT = Path(__file__).parents[2]
DERIVED = {"caption_key", "repost_key", "label", "label_origin", "label_decision_key", "status", "round", "verdicts"}
DERIVED |= {"wanted", "scored", "score", "score_error", "spread", "flagged", "sampled", "sample_probability"}
DERIVED |= {"quarantined", "removed"}


def columns_written(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "meme":
            yield node.attr
        if isinstance(node, ast.Call) and ast.unparse(node.func).startswith("update(Meme)"):
            yield from (keyword.arg for keyword in node.keywords)


def test_only_the_rules_write_derived_columns():
    writers = {file for file in (CHECKOUT / "workflows").rglob("*.py") if DERIVED.intersection(columns_written(file))}
    assert {file.parent.name for file in writers} == {"rules"}


def test_no_fragment_or_dialog_keeps_a_person_whose_role_may_have_changed():
    lasting = [
        node
        for file in (CHECKOUT / "pages").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(node, ast.FunctionDef)
        and any(ast.unparse(each).startswith(("st.fragment", "st.dialog")) for each in node.decorator_list)
    ]
    assert lasting and [node.name for node in lasting if "Person" in ast.unparse(node.args)] == []


def training_set(workspace):
    with workspace.read() as db:
        return select_for_training(db, LabelView())


def test_a_training_export_holds_the_memes_that_training_uses(workspace, run, tmp_path):
    for caption, labels in {"disputed": (0, 1), "agreed": (1, 1)}.items():
        for label in labels:
            add_meme(workspace, caption, label=label, splits=["train"])
    [used] = training_set(workspace).memes
    assert "reposts whose labels disagree: 2" in run("export", "training", "-o", tmp_path / "set").stderr
    written = [json.loads(line) for line in (tmp_path / "set" / "train.jsonl").read_text().splitlines()]
    assert [row["id"] for row in written] == [stored(workspace, used.key).id]


def test_only_a_split_that_is_named_test_is_kept_from_training(workspace):
    names = ["latest", "contest", "test_seen", "testa", "devtest", "public-test"]
    keys = {add_meme(workspace, name, label=1, splits=[name], picture=None): name for name in names}
    assert [keys[meme.key] for meme in training_set(workspace).memes] == ["latest", "contest"]


@pytest.mark.parametrize(
    ("path", "split"),
    [
        ("Moderation trial March.xlsx", None),
        ("driving test memes/1.png", None),
        ("driving_test_memes/1.png", None),
        ("Test set.csv", "test"),
        ("test memes/1.png", "test"),
        ("harmeme_test_v1.jsonl", "test"),
        ("Training_meme_dataset.csv", "train"),
        ("data/dev_seen.jsonl", "dev_seen"),
    ],
)
def test_a_word_inside_a_longer_name_makes_no_split(path, split):
    assert split_in_path(path) == split


def test_captions_that_are_the_same_for_pairs_stay_in_one_group(workspace):
    captions = ("Hello, world!", "HELLO WORLD imgflip.com")
    assert compare_captions(*captions) is CaptionMatch.SAME
    for number, caption in enumerate(captions):
        add_meme(workspace, caption, label=number, splits=["train"], picture=png(RED, (9 + number, 9)))
    assert len({meme.group for meme in training_set(workspace).memes}) == 1


def test_a_meme_that_is_set_aside_loses_its_flag_with_its_score(workspace):
    key = add_meme(workspace, "vermin filth", picture=RED)
    backlog.score_all(workspace)
    assert stored(workspace, key).flagged
    with workspace.write() as db:
        db.add(Claim(work=Work.SCORE, meme_key=key, crashes=claims.MOST_CRASHES))
    backlog.recover_from_crashes(workspace)
    assert (stored(workspace, key).score, stored(workspace, key).flagged) == (None, False)


def test_a_memes_vector_follows_its_content_and_not_the_version(workspace, owner):
    key = add_meme(workspace, "kitten")
    backlog.score_all(workspace)
    with workspace.write() as db:
        db.get_one(Embedding, key).vector = b"kept"
    runner.score_missing(workspace, add_version(workspace, "other"), [key])
    versions.activate(workspace, owner, "other")
    backlog.score_all(workspace)
    assert rows(workspace, Embedding)[0].vector == b"kept"
    memes.fix_caption(workspace, owner, key, "coffee")
    backlog.score_all(workspace)
    assert rows(workspace, Embedding)[0].vector != b"kept"


def test_a_meme_that_fails_in_indexing_holds_up_no_other(workspace, run, monkeypatch):
    keys = [add_meme(workspace, picture=RED), add_meme(workspace)]
    odd, healthy = stored(workspace, keys[0]).picture_sha256, indexing.take_fingerprint
    monkeypatch.setattr(
        indexing, "take_fingerprint", lambda on, sha256: 1 / 0 if sha256 == odd else healthy(on, sha256)
    )
    run("score")
    assert [(stored(workspace, key).indexed, stored(workspace, key).scored) for key in keys] == [(True, True)] * 2
