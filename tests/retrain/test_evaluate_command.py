import json

import pytest
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score

from memeaudit.db.tables.versions import Prediction
from memeaudit.workflows import memes
from memeaudit.workflows.errors import Forbidden
from memeaudit.workflows.evaluation import measuring
from memeaudit.workflows.models import versions
from memeaudit.workflows.pairs.records import record_pair
from memeaudit.workflows.review.deciding import Verdict, decide
from tests.retrain.labelled import TINY_OPTIONS, add_coded, add_labelled, speckled
from tests.standins import make_examples
from tests.support import add_meme, add_person, rows, stored


@pytest.fixture
def evaluate(run):
    return lambda *options: json.loads(run("evaluate", "--json", *options).stdout)


@pytest.fixture
def outside_scores(run, tmp_path):
    def add(name, **probas):
        file = tmp_path / f"{name}.csv"
        file.write_text("id,proba\n" + "".join(f"{meme_id},{proba}\n" for meme_id, proba in probas.items()))
        run("import-predictions", file, "--name", name, "--threshold", 0.5)

    return add


def test_the_figures_are_scikit_learns_on_the_chosen_split_only(workspace, evaluate):
    add_labelled(workspace, 4, start=50, splits=["train"])
    keys = add_labelled(workspace, 12, splits=["test"]) + add_coded(workspace, 4, start=20, label=1, splits=["test"])
    report = evaluate("--split", "test")

    proba = {each.meme_key: each.proba for each in rows(workspace, Prediction)}
    assert set(proba) == set(keys)
    labels, scores = [stored(workspace, key).label for key in keys], [proba[key] for key in keys]
    flagged = [score >= report["threshold"] for score in scores]
    assert (report["n"], report["labels"], report["trained_on"]) == (16, "current", 0)
    assert report["auroc"] == pytest.approx(roc_auc_score(labels, scores))
    assert report["accuracy"] == pytest.approx(accuracy_score(labels, flagged))
    assert report["f1"] == pytest.approx(f1_score(labels, flagged))
    assert report["intervals"]["accuracy"][0] < report["accuracy"] <= report["intervals"]["accuracy"][1]


def test_it_says_which_labels_it_used(workspace, owner, run, evaluate):
    first, _, third, _ = add_labelled(workspace, 4)
    decide(workspace, owner, first, Verdict.HATEFUL)
    run("snapshots", "create", "one")
    decide(workspace, owner, third, Verdict.HATEFUL)
    reports = [evaluate(), evaluate("--labels", "imported"), evaluate("--snapshot", "one")]
    assert [(each["labels"], each["hateful"]) for each in reports] == [("current", 4), ("imported", 2), ("snapshot", 3)]
    assert "AUROC needs both" in run("evaluate").stderr


def test_it_counts_training_memes_and_their_repeats_even_after_an_edit(workspace, owner, run, evaluate):
    trained = add_labelled(workspace, 12, splits=["train"])
    add_labelled(workspace, 4, start=20, splits=["test"])
    add_meme(workspace, "other words", label=1, picture=speckled(0), splits=["test"])
    run("train", "--activate", *TINY_OPTIONS)
    memes.fix_caption(workspace, owner, trained[1], "edited")

    report = evaluate()
    assert (report["n"], report["trained_on"], report["repeats"], report["without_repeats"]["n"]) == (17, 12, 1, 4)
    assert "trained on 12 of these 17 memes" in run("evaluate").stderr
    assert evaluate("--version", "starter")["trained_on"] == 0


def test_the_starters_own_training_memes_count_too(workspace, owner):
    known = make_examples()[0].meme
    key = add_meme(workspace, known.caption, label=0, picture=None)
    folder = versions.folder_of(workspace, versions.find(workspace))
    (folder / "trained-on.json").write_text(json.dumps([type(known)(known.caption).fingerprint]))
    add_labelled(workspace, 2)
    assert [row.key for row in measuring.evaluate(workspace, owner).rows if row.trained_on] == [key]


def test_pair_accuracy_by_kind_on_another_models_predictions(workspace, owner, run, evaluate, outside_scores):
    content = {"a": ("one", 1, 1), "b": ("one", 2, 0), "c": ("something else", 1, 0), "d": ("unscored", 3, 0)}
    a, b, c, _ = (
        add_meme(workspace, caption, id=name, picture=speckled(picture), label=label)
        for name, (caption, picture, label) in content.items()
    )
    record_pair(workspace, owner, a, b)
    record_pair(workspace, owner, a, c)
    outside_scores("theirs", a=0.8, b=0.6, c=0.9)
    report = evaluate("--version", "theirs")

    found = {
        kind: (p["n"], p["ranked"]["value"], p["both_right"]["value"]) for kind, p in report["pair_accuracy"].items()
    }
    assert found == {"all": (2, 0.5, 0), "same-caption": (1, 1, 0), "same-picture": (1, 0, 0)}
    assert (report["n"], report["not_scored"], report["training_data_known"]) == (3, 1, False)


def test_a_comparison_lists_fixes_and_breaks_and_claims_no_more_than_it_sees(workspace, run, outside_scores):
    add_labelled(workspace, 40)
    truth = {f"n{number}": number % 2 for number in range(40)}
    outside_scores("good", **truth | {"n0": 1})
    outside_scores("near", **truth | {"n2": 1})
    outside_scores("poor", **truth | {f"n{number}": 0 for number in range(1, 30, 2)})

    report = json.loads(run("models", "compare", "good", "poor", "--json").stdout)
    assert (report["n"], report["fixes"], report["breaks"]) == (40, 15, 1)
    assert report["auroc_difference"]["value"] == pytest.approx(0.975 - 0.625)
    assert "good ranks these memes better" in report["verdict"]
    assert "poor ranks these memes worse" in run("models", "compare", "poor", "good").stdout
    assert "no clear difference" in run("models", "compare", "good", "near").stdout
    outside_scores("same", **truth | {"n0": 1})
    assert "no clear difference" in run("models", "compare", "good", "same").stdout
    assert "with itself" in run("models", "compare", "starter", exits=1).stderr


def test_one_shared_picture_still_gives_an_interval(workspace, evaluate, outside_scores):
    for number in range(20):
        add_meme(workspace, id=f"n{number}", label=number % 2)
    outside_scores("theirs", **{f"n{number}": number / 20 for number in range(20)})
    low, high = evaluate("--version", "theirs")["intervals"]["auroc"]
    assert high - low > 0.2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "None of the chosen memes has a label"),
        (["--split", "tset"], "The splits are: test."),
        (["--source", "x"], "no source 'x'"),
        (["--version", "v9"], "no version 'v9'"),
        (["--snapshot", "x"], "no snapshot 'x'"),
    ],
)
def test_nothing_to_measure_is_a_clear_error(workspace, run, options, message):
    add_meme(workspace, splits=["test"])
    assert message in run("evaluate", *options, exits=1).stderr


def test_a_moderator_may_not_evaluate(workspace):
    with pytest.raises(Forbidden):
        measuring.evaluated(workspace, add_person(workspace, "mo"))
