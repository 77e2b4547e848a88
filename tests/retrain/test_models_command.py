import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.special import expit, logit

from memeaudit.db.tables.memes import Meme
from memeaudit.workflows.background import jobs
from memeaudit.workflows.evaluation import thresholds
from memeaudit.workflows.ingest.uploads import forget_uploads
from memeaudit.workflows.models import registry, versions
from tests.model.test_model_checkpoints import authors_weights
from tests.retrain.labelled import TINY_OPTIONS, add_labelled
from tests.support import rows

PARITY = Path(__file__).parents[3] / "shared" / "data" / "uniter-parity"


def listed(run):
    return {each["name"]: each for each in json.loads(run("models", "list", "--json").stdout)}


def scores(workspace):
    return {meme.id: meme.score for meme in rows(workspace, Meme)}


def test_rolling_back_retraces_the_activations_and_restores_the_scores(workspace, run):
    add_labelled(workspace, 12)
    run("score")
    before = scores(workspace)
    run("train", "--activate", *TINY_OPTIONS)
    run("train", "--seed=1", *TINY_OPTIONS)
    run("models", "activate", "v2")
    run("score")
    assert scores(workspace) != before
    assert [name for name, each in listed(run).items() if each["active"]] == ["v2"]

    assert [run("models", "rollback").stdout for _ in range(2)] == ["v1 is active.\n", "starter is active.\n"]
    assert "nothing to roll back to" in run("models", "rollback", exits=1).stderr
    run("score")
    assert scores(workspace) == before


def test_combining_fits_weights_on_new_labels_but_never_on_test_memes(workspace, run):
    add_labelled(workspace, 12, splits=["train"])
    run("train", *TINY_OPTIONS)
    test_keys = add_labelled(workspace, 12, start=20, splits=["test"])
    add_labelled(workspace, 12, start=40, splits=["val"])
    run("models", "combine", "v1", "starter", "--name", "both", "--generations=3", "--activate")

    both = listed(run)["both"]
    assert (both["kind"], both["combined"], both["members"]) == ("combined", ["v1", "starter"], 6)
    report = json.loads(run("evaluate", "--json").stdout)
    assert (report["trained_on"], report["without_repeats"]["n"]) == (24, len(test_keys))
    assert "only once" in run("models", "combine", "v1", "v1", exits=1).stderr


def test_two_versions_of_the_same_labels_can_be_combined(workspace, run):
    add_labelled(workspace, 12, splits=["train"])
    for seed in (1, 2):
        run("train", f"--seed={seed}", *TINY_OPTIONS)
    combined = json.loads(run("models", "combine", "v1", "v2", "--generations=3", "--json").stdout)
    assert (combined["members"], combined["trained_on"]) == (6, 12)


def test_a_threshold_is_chosen_without_test_memes_and_reflags_the_queue(workspace, owner, run):
    usable = add_labelled(workspace, 12, splits=["train"])
    add_labelled(workspace, 12, start=20, splits=["test"])
    run("models", "threshold", "--for", "recall", "--target", 1)
    found = thresholds.evidence(workspace, owner, None)
    assert [row.key for row in found.rows] == usable
    assert 0 < versions.find(workspace).threshold <= min(row.proba for row in found.rows if row.label)

    run("score")
    assert rows(workspace, Meme, ~Meme.flagged)
    run("models", "threshold", "--value", 0)
    run("score")
    assert not rows(workspace, Meme, ~Meme.flagged)
    assert "between 0 and 1" in run("models", "threshold", "--value", "nan", exits=1).stderr
    assert "either --for or --value" in run("models", "threshold", exits=2).stderr


def test_a_versions_folder_imports_whole_or_not_at_all(workspace, run, tiny_ensemble, tmp_path):
    add_labelled(workspace, 4)
    run("score")
    before = scores(workspace)
    run("models", "import", tiny_ensemble, "--activate")
    run("score")
    assert scores(workspace) == pytest.approx(before)

    damaged = shutil.copytree(tiny_ensemble, tmp_path / "damaged")
    (damaged / "member-1.safetensors").unlink()
    assert "not a whole version" in run("models", "import", damaged, exits=1).stderr
    assert len(listed(run)) == len(list(workspace.ensembles.iterdir())) == 2


def test_pretrained_weights_import_but_cannot_be_activated(workspace, run, tmp_path):
    torch.save(authors_weights("uniter.", head=False), tmp_path / "uniter-base.pt")
    (tmp_path / "config.json").write_text('{"num_attention_heads": 2}')
    assert "train --base v1" in run("models", "import", tmp_path / "uniter-base.pt", "--activate", exits=1).stderr
    assert listed(run)["v1"]["start_only"]
    assert versions.find(workspace).name == "starter"

    add_labelled(workspace, 12, splits=["train"])
    assert "12 without region features" in run("train", "--base", "v1", exits=1).stderr


def test_an_upload_that_is_no_checkpoint_fails_cleanly(workspace, owner):
    key = registry.request_import(workspace, owner, {"../meme_fold_0.pt": b"not a checkpoint"})
    jobs.run(workspace, key)
    assert jobs.get(workspace, key).error.startswith("meme_fold_0.pt")
    assert not list(workspace.root.rglob("*.pt"))
    assert [folder.name for folder in workspace.ensembles.iterdir()] == ["starter"]


def test_an_upload_whose_import_never_began_is_forgotten(workspace, owner):
    jobs.cancel(workspace, owner, registry.request_import(workspace, owner, {"meme_fold_0.pt": b"large"}))
    forget_uploads(workspace)
    assert not list(workspace.root.rglob("*.pt"))


def probas(file):
    with file.open(encoding="utf-8-sig") as lines:
        return {int(row["id"]): float(row["proba"]) for row in csv.DictReader(lines)}


@pytest.mark.skipif(not PARITY.exists(), reason="needs the authors' reference outputs")
def test_the_authors_checkpoints_score_explain_and_fine_tune(workspace, run, tmp_path):
    run("import", PARITY / "dev.jsonl", "--features", PARITY / "features")
    run("models", "import", PARITY, "--name", "paper", "--activate")
    run("score")
    run("export", "predictions", "-o", tmp_path / "ours.csv")
    folds = [probas(file) for file in PARITY.glob("*_preds.csv")]
    expected = {meme_id: expit(np.mean([logit(fold[meme_id]) for fold in folds])) for meme_id in folds[0]}
    assert probas(tmp_path / "ours.csv") == pytest.approx(expected, abs=1e-5)
    assert json.loads(run("explain", "01203", "--json").stdout)["proba"] == pytest.approx(expected[1203], abs=1e-5)

    add_labelled(workspace, 2)
    assert "region features" in run("score", exits=1).stderr
    memes = [json.loads(line) for line in (PARITY / "dev.jsonl").read_text().splitlines()]
    more = [meme | {"img": None, "text": f"again {meme['id']}"} for meme in memes]
    (tmp_path / "train.jsonl").write_text("\n".join(map(json.dumps, more)))
    run("import", tmp_path / "train.jsonl", "--features", PARITY / "features")
    for _ in range(2):
        tuned = json.loads(run("train", "--folds=2", "--epochs=1", "--activate", "--json").stdout)
        assert (tuned["base"], tuned["trained_on"], tuned["needs_regions"]) == ("paper", 16, True)
    report = json.loads(run("evaluate", "--json").stdout)
    assert (report["trained_on"], report["not_scored"], report["training_data_known"]) == (16, 2, False)
