import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file

from memeaudit.formats.captions import caption_key
from memeaudit.model.api.recipe import PRESETS, Recipe
from memeaudit.model.ensembles.folder_model import EnsembleModel
from memeaudit.model.errors import ModelError
from memeaudit.model.metrics import auroc
from memeaudit.model.storage.manifest import read_out_of_fold, read_trained_on
from memeaudit.model.training.combining import combine
from memeaudit.model.training.ensemble import train
from memeaudit.model.training.folds import plan_folds
from memeaudit.model.training.forgetting import forget_landmarks
from memeaudit.model.training.loop import MemberTask, draw_partners, warmup_cosine
from tests.standins import TINY_RECIPE, make_examples, make_meme

UNSEEN = make_examples(30, start=500)
MEMES, LABELS = [example.meme for example in UNSEEN], [example.label for example in UNSEEN]
PAIRS = [("m1", "m0"), ("m3", "m2"), ("m5", "m8")]


class Cancelled(Exception):
    pass


def flipped(examples):
    return [replace(example, label=1 - example.label) for example in examples]


def test_the_transformer_learns_without_the_neighbours(trained):
    scorer = trained(make_examples(), neighbour_share=0, epochs=12, learning_rate=0.02, dropout=0)
    assert auroc(LABELS, scorer.logits(MEMES)) > 0.95
    assert all(curve[-1]["loss"] < 0.8 * curve[0]["loss"] for curve in scorer.manifest.metrics["curves"])


def test_scores_are_calibrated_to_how_rare_hate_is(trained):
    rare = [replace(example, label=int(at % 7 == 0)) for at, example in enumerate(make_examples(70))]
    assert np.mean([score.proba for score in trained(rare).predict(MEMES)]) == pytest.approx(1 / 7, abs=0.1)


def test_the_same_data_settings_and_seed_give_the_same_version(trained):
    first, second = trained(make_examples(), "first"), trained(make_examples()[::-1], "second")
    assert first.manifest == second.manifest
    assert first.predict(MEMES) == second.predict(MEMES) != trained(make_examples(), "other", seed=1).predict(MEMES)


def test_a_stopped_run_resumes_to_the_same_version(trained, tmp_path):
    def stop_in_last_fold(progress):
        if progress.fold == 3:
            raise Cancelled

    with pytest.raises(Cancelled):
        trained(make_examples(), on_progress=stop_in_last_fold)
    first_member = (tmp_path / "version" / "member-0.safetensors").stat().st_ino
    reports = []
    resumed = trained(make_examples(), on_progress=reports.append)
    assert (tmp_path / "version" / "member-0.safetensors").stat().st_ino == first_member
    assert [(r.fold, r.epoch) for r in reports if r.loss] == [(fold, epoch) for fold in (1, 2, 3) for epoch in (1, 2)]
    assert resumed.predict(MEMES) == trained(make_examples(), "straight").predict(MEMES)


def test_folds_of_other_labels_are_not_resumed_and_a_version_is_not_overwritten(trained):
    def stop_at_the_end(progress):
        if progress.stage == "calibrating":
            raise Cancelled

    with pytest.raises(Cancelled):
        trained(flipped(make_examples()), on_progress=stop_at_the_end)
    assert trained(make_examples()).predict(MEMES) == trained(make_examples(), "straight").predict(MEMES)
    with pytest.raises(ModelError, match="another version"):
        trained(make_examples(), seed=5)


def test_out_of_fold_scores_expose_a_wrong_label(trained):
    examples = make_examples()
    examples[7:8] = flipped(examples[7:8])
    scores = read_out_of_fold(trained(examples).folder)
    assert max(examples, key=lambda example: abs(example.label - scores[example.key])).key == "m7"


def test_a_few_labels_keep_what_the_base_knows_and_the_version_outlives_it(trained, tiny_version, tmp_path):
    base = shutil.copytree(tiny_version, tmp_path / "base")
    unrelated = [
        replace(example, meme=make_meme(f"monday {i}", (40, 200, 40 + i)))
        for i, example in enumerate(make_examples(20, start=100))
    ]
    scorer = trained(unrelated, base=base)
    shutil.rmtree(base)
    assert auroc(LABELS, scorer.logits(MEMES)) > 0.95
    assert read_trained_on(scorer.folder) == {example.meme.fingerprint for example in unrelated + make_examples()}


def test_many_labels_overrule_the_base(trained, tiny_version):
    scorer = trained(flipped(make_examples(200, start=100)), base=tiny_version)
    assert auroc(LABELS, scorer.logits(MEMES)) < 0.05


def test_memes_that_the_base_has_seen_are_not_judged(trained, tiny_version):
    manifest = trained(make_examples(60), base=tiny_version).manifest
    assert (manifest.data["seen_by_base"], manifest.metrics["n"]) == (40, 20)


def test_the_papers_recipe_with_the_ranking_loss(trained):
    examples = [replace(e, split="dev_seen" if i >= 40 else "train") for i, e in enumerate(make_examples(60))]
    small = {"folds": 4, "patience": 1, "width": 8, "population": 16, "generations": 5, "learning_rate": 0.02}
    scorer = trained(examples, pairs=PAIRS, **PRESETS["paper"].with_settings({**small, "ranking_weight": 1}).as_dict())
    assert (scorer.manifest.members, scorer.manifest.data["development"], scorer.manifest.data["pairs"]) == (4, 20, 3)
    assert all(len(curve) < 30 for curve in scorer.manifest.metrics["curves"])
    assert auroc(LABELS, scorer.logits(MEMES)) > 0.8


def test_the_class_weight_and_the_ranking_loss_change_the_loss(trained):
    def first_loss(name, **change):
        return trained(make_examples(), name, epochs=1, **change).manifest.metrics["curves"][0][0]["loss"]

    plain = first_loss("plain")
    assert first_loss("weighted", hateful_weight=3) == pytest.approx(2 * plain, rel=0.1)
    assert first_loss("ranked", ranking_weight=2, ranking_margin=0.25) == pytest.approx(plain + 0.5, abs=0.01)


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        ([], "at least 10 labelled memes, and has 0"),
        (make_examples(40)[::2], "0 hateful and 20 not hateful"),
        ([replace(example, group="one") for example in make_examples()], "share a caption or a picture"),
    ],
)
def test_labels_that_teach_nothing_are_refused(trained, examples, message):
    with pytest.raises(ModelError, match=message):
        trained(examples)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 39), min_size=60, max_size=60), st.sampled_from(["folds", "held-out", "half"]))
def test_groups_and_pairs_are_never_split_and_every_meme_is_held_out(groups, development):
    examples = [
        replace(example, group=f"g{group}" if i < 30 else example.key, split="val" if i % 7 == 0 else None)
        for i, (example, group) in enumerate(zip(make_examples(60), groups, strict=True))
    ]
    plan = plan_folds(examples, PAIRS, Recipe(development=development))
    for fold in plan.folds:
        inside = {example.group for example, used in zip(examples, fold.train, strict=True) if used}
        assert [example.group in inside for example in examples] == fold.train.tolist()
        assert all(fold.train[hateful] == fold.train[benign] for hateful, benign in plan.pairs)
        assert fold.train[plan.development].any() == (development == "half")
    assert not np.all([fold.train for fold in plan.folds], axis=0).any()


def test_confounders_are_repeated_and_ranked_against_each_other():
    examples = make_examples()
    plan = plan_folds(examples, [("m1", "m0"), ("m5", "m3"), ("m1", "gone")], Recipe())
    assert plan.pairs.tolist() == [[1, 0]]
    fold = next(fold for fold in plan.folds if fold.train[0])
    task = MemberTask(None, plan, fold, np.zeros(40), Recipe(confounder_repeats=3))
    assert task.repeats.tolist() == [3, 3, *fold.train[2:]]
    partners = draw_partners(task, np.random.default_rng(0))
    assert partners[:2].tolist() == [1, 0]
    assert fold.train[partners].all() and (plan.labels[partners] != plan.labels).all()


def test_the_paper_finds_confounders_by_caption_but_not_conflicts():
    examples = make_examples()
    examples[1] = replace(examples[1], meme=make_meme(examples[0].meme.caption.upper() + "!", (1, 2, 3)))
    examples[3] = replace(examples[3], meme=examples[2].meme)
    examples = [replace(example, caption_key=caption_key(example.meme.caption)) for example in examples]
    assert plan_folds(examples, [], Recipe(confounders="same-caption")).pairs.tolist() == [[1, 0]]


def test_training_works_where_torch_has_no_foreach_kernels(trained, monkeypatch):
    for check in ("_has_foreach_support", "_device_has_foreach_support"):
        monkeypatch.setattr(torch.nn.utils.clip_grad, check, lambda *arguments: False)
    assert auroc(LABELS, trained(make_examples()).logits(MEMES)) > 0.95


def test_the_schedule_runs_its_whole_course():
    shares = [warmup_cosine(done, 500, 100) for done in range(101)]
    assert (shares[0], max(shares), shares[-1]) == pytest.approx((0.02, 1, 0))


def test_versions_combine_on_scores_that_they_did_not_learn(trained, tiny_version, tmp_path):
    wrong = trained(flipped(make_examples())).folder
    options = {"recipe": replace(TINY_RECIPE, generations=30), "cache_folder": tmp_path / "features"}
    manifest = combine([tiny_version, wrong], make_examples(70), out_folder=tmp_path / "both", **options)
    assert (manifest.data["memes"], manifest.members) == (70, 6)
    assert manifest.parts[0] > manifest.parts[1]
    assert auroc(LABELS, EnsembleModel(tmp_path / "both", tmp_path / "features").logits(MEMES)) > 0.95
    (wrong / "out-of-fold.json").unlink()
    for versions in ([tiny_version, wrong], [tiny_version]):
        with pytest.raises(ModelError, match="not trained on"):
            combine(versions, make_examples(), out_folder=tmp_path / "none", **options)


def test_one_versions_members_can_be_weighed_anew(scorer, tmp_path):
    folders = {"out_folder": tmp_path / "weighed", "cache_folder": tmp_path / "features"}
    combine([scorer.folder], UNSEEN, recipe=TINY_RECIPE, **folders)
    weighed = EnsembleModel(*folders.values())
    assert np.corrcoef(weighed.logits(MEMES), scorer.logits(MEMES))[0, 1] > 0.95
    assert len(read_trained_on(weighed.folder)) == 70


def test_landmarks_are_forgotten_where_a_version_lists_another_runs_memes(trained, tiny_version, tmp_path):
    def zeroed(folder):
        return np.flatnonzero(~load_file(folder / "neighbours.safetensors")["landmarks"].any(axis=1)).tolist()

    weighed, unlisted = tmp_path / "weighed", shutil.copytree(tiny_version, tmp_path / "unlisted")
    combine([tiny_version], UNSEEN, recipe=TINY_RECIPE, out_folder=weighed, cache_folder=tmp_path / "features")
    (unlisted / "landmarks.json").unlink()
    gone = {make_examples()[7].meme.fingerprint}
    assert forget_landmarks(weighed, gone) and forget_landmarks(unlisted, gone)
    assert len(zeroed(weighed)) == 1 and zeroed(weighed) == zeroed(unlisted)

    text_only = trained(UNSEEN, base=tiny_version, family="text-only").folder
    assert forget_landmarks(text_only, {MEMES[0].fingerprint}) and len(zeroed(text_only)) == 1
    (text_only / "landmarks.json").unlink()
    with pytest.raises(ModelError, match="landmarks are unknown"):
        forget_landmarks(text_only, {MEMES[1].fingerprint})


def test_a_lenient_source_teaches_its_ranking_but_not_its_rate(tiny_start, tmp_path):
    examples, logits = make_examples(), {}
    for name, leniency in {"plain": None, "lenient": {example.key: 2.0 for example in examples}}.items():
        folders = {"out_folder": tmp_path / name, "cache_folder": tmp_path / "features"}
        train(examples, leniency=leniency, recipe=TINY_RECIPE, base=tiny_start, **folders)
        logits[name] = EnsembleModel(*folders.values()).logits([example.meme for example in examples])
    assert logits["lenient"][1::2].min() > logits["lenient"][::2].max()
    assert (logits["plain"] - logits["lenient"]).mean() == pytest.approx(2, abs=0.7)
