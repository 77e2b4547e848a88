import csv
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import parse_qs

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import precision_score, recall_score

from memeaudit.model.storage.manifest import read_out_of_fold
from memeaudit.pages.research.errors.url_state import UrlState, download_url
from memeaudit.workflows import memes
from memeaudit.workflows.audit import curves, downloads, facets, focus, repeats, side_by_side, slices, tags
from memeaudit.workflows.audit.focus import ERRORS, Focus
from memeaudit.workflows.audit.rates import rate
from memeaudit.workflows.audit.study import Question, Study, Training, open_study
from memeaudit.workflows.errors import Forbidden, NotFound, UserError
from memeaudit.workflows.evaluation import thresholds
from memeaudit.workflows.models import versions
from memeaudit.workflows.pairs.records import record_pair
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.review import deciding, referrals
from tests.audit.scored import add_scored, add_version, study_of
from tests.standins import make_examples
from tests.support import BLUE, RED, add_meme, add_person

SCORES = st.one_of(st.sampled_from([0.0, 0.1, 0.5, 1.0]), st.floats(0, 1))


def test_cells_follow_the_threshold_and_list_the_worst_first(workspace):
    missed, barely, on_the_line, alarm, fine = add_scored(workspace, [(1, 0.1), (1, 0.4), (1, 0.5), (0, 0.8), (0, 0.2)])
    study = study_of(workspace)
    assert curves.confusion(study).Memes.to_dict() == {"tp": 1, "fn": 2, "fp": 1, "tn": 1}
    assert focus.keys_in(study, Focus("fn")) == [missed, barely]
    assert focus.keys_in(study, Focus(ERRORS)) == [missed, alarm, barely]
    assert focus.keys_in(study, Focus(band=(0.2, 0.5))) == [barely, fine]
    assert focus.keys_in(study_of(workspace, threshold=0.3), Focus("tp")) == [barely, on_the_line]


def test_the_address_chooses_a_label_column_and_a_language(workspace):
    key, _ = add_scored(workspace, [(0, 0.1, {"language": code, "extras": {"de": "1"}}) for code in ("fr", "en")])
    asked = {"version": ["given"], "labels": ["de"], "language": ["fr"]}
    study = open_study(workspace, workspace.owner, UrlState(lambda name: asked.get(name, [])).question)
    assert focus.keys_in(study, Focus("fn")) == [key] and "language fr" in study.provenance["filter"]
    assert asked.items() <= parse_qs(download_url(study, "memes.csv").partition("?")[2]).items()


@given(st.lists(st.tuples(st.booleans(), SCORES), min_size=1, max_size=120), SCORES)
def test_each_point_matches_scikit_learn_and_each_meme_is_behind_one_point(scored, threshold):
    hateful, scores = map(np.array, zip(*scored, strict=True))
    study = Study(Question(), SimpleNamespace(hateful=hateful, scores=scores), threshold)
    for name in curves.CURVES:
        points = curves.points(study, name)
        bands = [curves.in_band(study, *band) for band in zip(points["From score"], points["To score"], strict=True)]
        assert [band.sum() for band in bands] == points.Memes.tolist()
        assert (np.sum(bands, axis=0) == 1).all()
    [marked] = curves.points(study, "roc").query("`At the threshold`").itertuples()
    for found, measure in ((marked.Recall, recall_score), (marked.Precision, precision_score)):
        assert found == pytest.approx(measure(hateful, scores >= threshold, zero_division=np.nan), nan_ok=True)


@given(st.integers(0, 50), st.integers(1, 50))
def test_a_rate_has_wilsons_interval(count, others):
    found, expected = rate("x", count, count + others), binomtest(count, count + others).proportion_ci(method="wilson")
    assert (found["x low"], found["x high"]) == pytest.approx(expected, abs=1e-6)


def test_a_study_follows_decisions_and_quarantine(workspace, owner):
    relabelled, hidden, _ = add_scored(workspace, [(0, 0.9), (0, 0.8), (1, 0.7)])
    assert focus.keys_in(study_of(workspace), Focus("fp")) == [relabelled, hidden]
    deciding.decide(workspace, owner, relabelled, deciding.Verdict.HATEFUL, ruling=True)
    referrals.quarantine(workspace, owner, hidden)
    assert focus.keys_in(study_of(workspace), Focus("fp")) == []
    assert focus.keys_in(study_of(workspace, labels="imported"), Focus("fp")) == [relabelled]


def test_only_researchers_who_see_scores_may_study(workspace, owner):
    add_scored(workspace, [(0, 0.9)])
    with pytest.raises(Forbidden):
        open_study(workspace, add_person(workspace, "mo"), Question())
    with pytest.raises(UserError, match="Blind mode"):
        open_study(workspace, replace(owner, blind=True), Question())
    with pytest.raises(NotFound, match="no split 'tset'"):
        study_of(workspace, splits=("tset",))


def test_training_memes_count_out_of_fold_unless_asked_otherwise(workspace, owner, run):
    keys = [
        add_meme(
            workspace, each.meme.caption, label=each.label, picture=(at, *(BLUE, RED)[each.label][1:]), splits=["train"]
        )
        for at, each in enumerate(make_examples(14))
    ]
    new = add_meme(workspace, "something else", label=1, picture=(0, 200, 0), splits=["test"])
    run("train", "--activate", "--folds", 2, "--epochs", 1)
    memes.fix_caption(workspace, owner, keys[0], "rewritten since")
    backlog.score_all(workspace)
    folds = read_out_of_fold(versions.folder_of(workspace, versions.find(workspace)))

    fair = study_of(workspace, "v1").cases
    assert fair.keys.tolist() == [*keys[1:], new]
    assert fair.scores[:-1].tolist() == [folds[str(key)] for key in keys[1:]]
    assert study_of(workspace, "v1", training=Training.LEFT_OUT).cases.keys.tolist() == [new]
    assert "trained on 14 of these memes" in study_of(workspace, "v1", training=Training.AS_SCORED).caveats[0]
    assert [row.key for row in thresholds.evidence(workspace, owner, "v1").rows] == keys[1:]


def test_every_kind_of_column_gives_slices(workspace, owner):
    keys = add_scored(
        workspace,
        [
            (n % 2, 0.9, {"extras": {"likes": str(n), "groups": ["a", "b"][: n % 3], "votes": {"US": n % 2}}})
            for n in range(12)
        ],
    )
    tags.add(workspace, owner, keys[:2], " Dog  Whistle")
    study = study_of(workspace)
    sizes = {
        name: {value: len(at) for value, at in facet.items()} for name, facet in facets.facets(study.cases).items()
    }
    assert sizes == {
        "Source": {"test": 12},
        "Target group": {"a": 8, "b": 4},
        "Caption length": {"1–5 words": 12},
        "Tag": {"dog whistle": 2},
        "Column: likes": {"0 to 2": 3, "3 to 5": 3, "6 to 8": 3, "9 to 11": 3},
        "Column: votes.US": {"0": 6, "1": 6},
    }
    assert slices.by_facet(study, "Column: votes.US").set_index("Slice").Wrong.to_dict() == {"0": 1, "1": 0}


def test_pairs_give_slices_and_accuracy(workspace, owner):
    both = {"caption": "look how many people love you"}
    hateful, benign, _ = add_scored(workspace, [(1, 0.4, both | {"picture": RED}), (0, 0.3, both), (0, 0.1)])
    record_pair(workspace, owner, hateful, benign)
    study = study_of(workspace)
    assert focus.keys_in(study, Focus(slice=(facets.CONFOUNDER, "same-caption"))) == [hateful, benign]
    found = slices.pair_accuracy(study).set_index("Pairs").loc["same-caption"]
    assert (found["Count"], found["Hateful one scores higher"], found["Both right"]) == (1, 1, 0)


def test_a_planted_weakness_is_found_but_neither_a_harder_class_nor_a_repost(workspace):
    def some(count, label, score, word, **extras):
        return [(label, score, {"caption": f"{word} n{label}{score}{n}", "extras": extras}) for n in range(count)]

    add_scored(
        workspace,
        some(10, 0, 0.9, "mosque", site="forum")
        + some(40, 0, 0.1, "plain", site="blog")
        + some(15, 1, 0.1, "plain", site="blog", harm="yes")
        + some(15, 1, 0.9, "plain", site="blog", harm="yes")
        + [(0, 0.9, {"caption": "viral again", "picture": (n, 0, 0)}) for n in range(12)],
    )
    study = study_of(workspace)
    clear = "Evidence == 'Clear'"
    assert slices.marking_words(study).query(clear)[["Word", "Errors", "Count"]].values.tolist() == [
        ["mosque", "False positives", 10]
    ]
    assert slices.worst(study).query(clear).Slice.tolist() == ["forum"]


def test_only_confident_contradictions_are_label_errors(workspace):
    keys = add_scored(workspace, [(0, 0.97), (1, 0.05), (0, 0.55), (1, 0.45), *[(1, 0.9), (0, 0.1)] * 5])
    assert focus.likely_mislabelled(study_of(workspace)) == keys[:2]


def test_repeats_name_what_the_splits_share(workspace):
    add_meme(workspace, "one", label=1, picture=RED, splits=["train"], id="a")
    add_meme(workspace, "", label=1, picture=None, post="no caption", splits=["train"])
    add_meme(workspace, "ONE", label=0, picture=RED, splits=["test"], id="b")
    add_meme(workspace, "two", label=1, picture=RED, splits=["test"], id="c")
    add_meme(workspace, "one", label=1, picture=BLUE, splits=["val"], id="d")
    add_meme(workspace, "", label=1, picture=None, post="nor here", splits=["test"])
    add_meme(workspace, "itself", label=1, picture=(1, 2, 3), splits=["val", "test"])
    assert repeats.find(study_of(workspace, None)).iloc[:, :6].values.tolist() == [
        ["val", "train", "Caption", "test:d", "test:a", False],
        ["test", "train", "Caption and picture", "test:b", "test:a", True],
        ["test", "train", "Picture", "test:c", "test:a", False],
        ["test", "val", "Caption", "test:b", "test:d", True],
    ]


def test_a_study_of_a_column_shows_that_columns_labels_throughout(workspace):
    add_meme(workspace, "one", label=1, splits=["train"], extras={"US": 1})
    keys = add_scored(workspace, [(1, 0.9, {"caption": "one", "splits": ["test"], "extras": {"US": 0}})])
    study = study_of(workspace, labels="US")
    assert repeats.find(study)["Labels differ"].tolist() == [True]
    assert [row["label"] for row in focus.meme_rows(study, keys)] == [0]


def test_two_versions_are_compared_at_the_chosen_threshold_without_storing_it(workspace, owner):
    first, second = add_scored(workspace, [(1, 0.4), (0, 0.35)])
    add_version(workspace, {first: 0.2, second: 0.1}, "other")
    compared = side_by_side.compare(study_of(workspace, threshold=0.3), owner, "other")
    assert [[row.key for row, _ in compared.changed(each)] for each in ("fixes", "breaks")] == [[first], [second]]
    assert versions.find(workspace, "given").threshold == 0.5


def test_downloads_say_how_they_were_made_and_hold_no_formula(workspace, owner, tmp_path):
    keys = add_scored(workspace, [(1, 0.2, {"caption": "=1+1", "source": "$x$ <b>"}), (0, 0.1, {"source": "$x$ <b>"})])
    study = study_of(workspace, sources=("$x$ <b>",), threshold=0.25)
    downloads.write_memes(study, owner, keys[:1], tmp_path / "memes.csv")
    downloads.write_figures(study, owner, curves.points(study, "roc"), tmp_path / "roc.csv")
    meme, point = (
        next(csv.DictReader((tmp_path / name).read_text().splitlines())) for name in ("memes.csv", "roc.csv")
    )
    assert (meme["text"], meme["proba"], point["precision"]) == ("'=1+1", "0.2", "")
    for row in (meme, point):
        assert (row["version"], row["labels"], row["threshold"]) == ("given", "current", "0.25")
        assert row["filter"].startswith("source $x$ <b>")
    assert b"source $x$ &lt;b&gt;" in downloads.chart(study, "calibration")
