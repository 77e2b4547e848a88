import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as reference

from memeaudit.model import metrics
from memeaudit.model.api.recipe import PRESETS, Recipe
from memeaudit.model.errors import ModelError
from memeaudit.model.training.calibration import calibrate, evolve_weights, weighted_logits

scored = st.lists(st.tuples(st.integers(0, 1), st.integers(1, 19).map(lambda n: n / 20)), max_size=30).map(
    lambda rows: np.array([*rows, (0, 0.3), (1, 0.6)]).T
)
quick = settings(max_examples=40, derandomize=True, deadline=None)


@quick
@given(scored)
def test_figures_match_scikit_learn(rows):
    labels, scores = rows
    summary = metrics.summarise(labels, scores, threshold=0.5, resamples=0)
    assert summary["auroc"].value == pytest.approx(reference.roc_auc_score(labels, scores))
    for name in ("accuracy", "f1", "precision", "recall"):
        assert summary[name].value == pytest.approx(getattr(reference, f"{name}_score")(labels, scores >= 0.5))


@quick
@given(scored)
def test_no_threshold_beats_the_chosen_one(rows):
    labels, scores = rows
    for rule, measure in (("accuracy", reference.accuracy_score), ("f1", reference.f1_score)):
        chosen = measure(labels, scores >= metrics.choose_threshold(labels, scores, rule=rule))
        assert chosen == pytest.approx(max(measure(labels, scores >= level) for level in {*scores, 1.0}))


def test_thresholds_for_a_wanted_precision_or_recall():
    labels, scores = [0, 1, 0, 1, 1, 1], [0.1, 0.2, 0.4, 0.6, 0.8, 0.9]
    assert metrics.choose_threshold(labels, scores, rule="precision", target=1) == pytest.approx(0.5)
    assert metrics.choose_threshold(labels, scores, rule="precision", target=0.8) == pytest.approx(0.15)
    assert metrics.choose_threshold(labels, scores, rule="recall", target=0.5) == pytest.approx(0.7)


def test_one_class_or_no_memes_give_no_auroc():
    assert metrics.auroc([1, 1], [0.2, 0.4]) is None
    assert metrics.summarise([], [], threshold=0.5)["accuracy"].value is None
    assert metrics.pair_accuracy([], []).value is None


def test_copies_in_one_group_do_not_narrow_the_interval():
    random = np.random.default_rng(0)
    labels = np.arange(60) % 2
    scores = labels + random.normal(size=60)
    once = metrics.summarise(labels, scores, threshold=0.5)["auroc"]
    copied = metrics.summarise(np.tile(labels, 9), np.tile(scores, 9), threshold=0.5, groups=[*range(60)] * 9)["auroc"]
    assert (copied.low, copied.high) == pytest.approx((once.low, once.high))


def test_the_paired_difference_sees_a_gain_that_separate_intervals_hide():
    random = np.random.default_rng(0)
    labels = np.arange(200) % 2
    old = labels + random.normal(size=200)
    assert metrics.auroc_difference(labels, old + 0.1 * labels, old).low > 0


def test_pair_accuracy_counts_a_tie_as_wrong():
    assert metrics.pair_accuracy([0.9, 0.4, 0.5, 0.2], [0.1, 0.3, 0.5, 0.8]).value == 0.5
    assert metrics.pair_accuracy([0.9, 0.4], [0.1, 0.3], threshold=0.5).value == 0.5


def test_an_absent_member_has_no_vote():
    logits = np.array([[2.0, 1.0, np.nan]])
    for _ in range(2):
        assert weighted_logits(logits, np.array([1.0, 1.0, 5.0])) == pytest.approx([1.5])
    assert weighted_logits(logits, np.array([0.0, 0.0, 1.0])) == pytest.approx([1.5])


def test_the_search_silences_a_misleading_member():
    random = np.random.default_rng(0)
    labels = np.arange(200) % 2
    logits = np.outer(labels, [2, 2, -2]) + random.normal(size=(200, 3))
    weights = evolve_weights(logits, labels, Recipe(population=33, generations=30), lambda progress: None)
    assert weights[2] < 0.05
    assert weights.sum() == pytest.approx(1)


def test_calibration_finds_the_true_slope_and_bias():
    random = np.random.default_rng(0)
    logits = random.normal(size=20_000) * 4
    labels = random.random(20_000) < 1 / (1 + np.exp(-(0.4 * logits - 1)))
    [slope], bias = calibrate([logits], labels)
    assert (slope, bias) == pytest.approx((0.4, -1), abs=0.05)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"folds": "1"}, "folds must be a whole number from 2"),
        ({"epochs": "2.5"}, "epochs must be a whole number"),
        ({"learning-rate": "nan"}, "learning_rate must be a number"),
        ({"threshold_rule": "best"}, "accuracy, f1, precision, recall"),
        ({"colour": "red"}, "no setting 'colour'"),
        ({"width": 10}, "multiple of 4"),
        ({"ensemble_weights": "evolution"}, "held-out or half"),
    ],
)
def test_a_bad_setting_is_named(change, message):
    with pytest.raises(ModelError, match=message):
        Recipe().with_settings(change)


def test_a_recipe_survives_its_manifest():
    assert Recipe(**PRESETS["paper"].as_dict()) == PRESETS["paper"]


def test_the_light_modules_import_no_torch():
    names = ("api.explanation", "api.recipe", "ensembles.folder_model", "metrics", "storage.feature_cache")
    code = f"import sys, {', '.join(f'memeaudit.model.{name}' for name in names)}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 0
