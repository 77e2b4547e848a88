import json
import sys

import pytest

from memeaudit.db.tables.review import Verdict
from memeaudit.db.tables.versions import Prediction
from memeaudit.pages.parts import html
from memeaudit.workflows.datasets.categories import categories_by_meme, category_columns
from memeaudit.workflows.datasets.selection import select_unlabelled
from memeaudit.workflows.datasets.snapshots import label_view
from memeaudit.workflows.retrain.auxiliary import read_auxiliary, read_uploaded
from memeaudit.workflows.review import cards, queue
from memeaudit.workflows.review.deciding import Details, decide
from tests.retrain.labelled import TINY_OPTIONS, add_coded, add_labelled, speckled
from tests.support import RED, add_meme, add_person, rows

pytestmark = pytest.mark.databases("sqlite")


def add_graded(workspace, count, *, start, split):
    """Hateful memes whose column `harm` follows their word."""
    for number in range(start, start + count):
        word, harm = (("vermin", "very"), ("deport", "somewhat"))[number % 2]
        picture, extras = speckled(number, RED), {"harm": harm, "row": number}
        add_meme(workspace, f"{word} {word} {number}", label=1, picture=picture, splits=[split], extras=extras)


@pytest.mark.slow
def test_a_family_learns_an_imported_column_and_is_measured_on_it(workspace, owner, run, tmp_path):
    add_labelled(workspace, 16, splits=["train"])
    add_graded(workspace, 16, start=100, split="train")
    add_labelled(workspace, 4, start=200, splits=["test"])
    add_graded(workspace, 4, start=300, split="test")
    assert category_columns(workspace, owner) == ["groups", "attacks", "harm"]
    assert "needs two categories" in run("train", "--categories=groups", exits=1).output

    table = tmp_path / "feelings.csv"
    table.write_text("post,Emotion\n" + "love you,joy\nhate you,anger\n" * 3)
    options = ["--family=gan-fusion", "--latent-width=8", "--categories=harm", "--activate", "--json"]
    auxiliary = ["--auxiliary-table", table, "--auxiliary-label=emotion"]
    made = json.loads(run("train", *TINY_OPTIONS, *options, *auxiliary).stdout)
    assert (made["family"], made["data"]["categories"]) == ("gan-fusion", {"very": 8, "somewhat": 8})
    classes = json.loads(run("evaluate", "--split=test", "--json").stdout)["categories"]
    assert classes["classes"] == {"not hateful": 2, "very": 2, "somewhat": 2}
    assert classes["f1"] > 0.6
    assert "macro F1" in run("evaluate", "--split=test").stdout
    assert {each.category for each in rows(workspace, Prediction)} == {"very", "somewhat"}

    flagged = add_meme(workspace, "vermin vermin", picture=speckled(400, RED))
    add_meme(workspace, "love kitten", picture=speckled(401))
    run("score")
    dealt = cards.build_cards(workspace, owner, queue.lease(workspace, owner, "tab", queue.QueueChoice()), policy_key=1)
    suggesting = [card.meme.key for card in dealt if "Suggested category" in html.render("card.html", card=card)]
    assert (len(dealt), suggesting) == (2, [flagged])


def test_families_are_ranked_on_memes_that_none_was_trained_on(workspace, run):
    add_labelled(workspace, 12, splits=["train"])
    run("train", *TINY_OPTIONS, "--family=concat", "--latent-width=8", "--object-tags=on")
    assert "No labelled meme is new to all" in run("models", "rank", exits=1).output
    add_labelled(workspace, 4, start=50, splits=["train"])
    run("train", *TINY_OPTIONS, "--family=picture-only", "--latent-width=8")
    add_labelled(workspace, 10, start=100, splits=["test"])
    add_coded(workspace, 2, start=200, label=1, splits=["test"])

    report = json.loads(run("models", "rank", "--json").stdout)
    lines = {each["version"]: each for each in report["versions"]}
    assert (report["n"], report["left_out_as_trained_on"], set(lines)) == (12, 16, {"starter", "v1", "v2"})
    assert list(lines) == sorted(lines, key=lambda name: -lines[name]["auroc"])
    assert lines["v2"]["auroc_difference"]["value"] == pytest.approx(lines["v2"]["auroc"] - lines["starter"]["auroc"])
    alone = run("models", "rank", "v1")
    assert "concat, object tags" in alone.stdout
    assert "Measured on 16 memes" in alone.stderr


def test_a_missing_extra_is_named_before_a_run_starts(workspace, run, monkeypatch):
    monkeypatch.setitem(sys.modules, "symspellpy", None)
    assert "pip install '.[language]'" in run("train", "--dry-run", "--entities=on", exits=1).output


def test_ticked_categories_overrule_imported_ones_but_never_reach_training_from_a_test_meme(workspace, owner):
    imported = {"label": 1, "extras": {"groups": ["race"]}}
    ticked, ruled, untouched = (add_meme(workspace, **imported) for _ in range(3))
    tested, repost = (add_meme(workspace, "twice", splits=[split], **imported) for split in ("test", "train"))
    moderator = add_person(workspace, "ana")
    for key in (ticked, ruled, tested):
        decide(workspace, moderator, key, Verdict.HATEFUL, details=Details(groups=["sex", "religion"]))
    decide(workspace, owner, ruled, Verdict.HATEFUL, ruling=True, details=Details(groups=["disability"]))
    with workspace.read() as db:
        found = categories_by_meme(db, label_view(db), "groups", for_training=True)
        as_imported = categories_by_meme(db, label_view(db, "imported"), "groups")
        measured = categories_by_meme(db, label_view(db), "groups")
    expected = [("sex", "religion"), ("disability",), ("race",), ("race",)]
    assert [found[key] for key in (ticked, ruled, untouched, repost)] == expected
    assert (set(as_imported.values()), measured[tested]) == ({("race",)}, ("sex", "religion"))


def test_the_warm_up_sees_no_meme_that_touches_a_test_meme(workspace):
    add_meme(workspace, "kept for the test", picture=speckled(1), splits=["test"])
    add_meme(workspace, "Kept for the test", picture=speckled(2))
    add_meme(workspace, "its picture", picture=speckled(1))
    add_meme(workspace, "labelled", picture=speckled(3), label=0)
    add_meme(workspace, "held out", picture=speckled(5), label=1, held_out=True)
    add_meme(workspace, "on a held-out picture", picture=speckled(5))
    free = add_meme(workspace, "free", picture=speckled(4))
    with workspace.read() as db:
        assert [meme.key for meme in select_unlabelled(db, label_view(db))] == [free]


@pytest.mark.parametrize("cell", ["a,b", "['a', 'b']", ["a", "b"]])
def test_an_auxiliary_row_may_have_several_classes(cell):
    content = "\n".join(json.dumps(row) for row in ({"text": "one", "target": cell}, {"text": "", "target": "a"}))
    assert read_uploaded("task.jsonl", content.encode(), "target") == [("one", ("a", "b"))]


def test_a_long_auxiliary_table_is_sampled_and_a_wrong_column_is_named(run, tmp_path):
    (table := tmp_path / "task.csv").write_text("text,kind\n" + "".join(f"row {n},{n % 2}\n" for n in range(30)))
    assert len(set(read_auxiliary(table, "kind", most=5) + read_auxiliary(table, "kind", most=5))) == 5
    assert "Its columns are: text, kind." in run("train", "--auxiliary-table", table, exits=1).output
