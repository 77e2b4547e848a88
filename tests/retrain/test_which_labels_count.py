"""An evaluation mixes no meanings unasked, and takes any column as the truth."""

import json

import pytest
from sqlalchemy import update

import memeaudit
from memeaudit.db.tables.memes import Source
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.retrain.planning import TrainingRequest, preview
from memeaudit.workflows.review.deciding import Verdict, decide
from tests.audit.scored import add_scored, add_version, study_of


def test_labels_that_mean_different_things_are_not_mixed_unasked(workspace, owner, run):
    harm = {"source": "harm-c"}
    keys = add_scored(workspace, [(1, 0.9), (0, 0.1), (1, 0.2, harm), (0, 0.8, harm), (0, 0.7, harm)])
    add_version(workspace, dict.fromkeys(keys, 0.5), "other")
    add_version(workspace, dict.fromkeys(keys[2:], 0.5), "only-harm")
    with workspace.write() as db:
        db.execute(update(Source).where(Source.name == "harm-c").values(label_meaning="harm"))
    run("models", "activate", "given")
    for command in (["evaluate"], ["models", "compare", "other"], ["models", "rank", "other"]):
        assert "mean different things: hate (2), harm (3)" in run(*command, exits=1).stderr
        assert "the labels mean" in run(*command, "--meaning", "harm").stdout or "rank" in command
    with pytest.raises(UserError, match="mean different things"):
        study_of(workspace)
    assert study_of(workspace, meanings=("hate",)).figures["n"] == 2

    def measured(*version, **options):
        report = memeaudit.open(workspace.root).evaluate(*version, **options)
        return report["n"], report["meanings"]

    assert (measured(meaning="hate"), measured(source="harm-c")) == ((2, ["hate"]), (3, ["harm"]))
    assert (measured(meaning=["hate", "harm"]), measured("only-harm")) == ((5, ["hate", "harm"]), (3, ["harm"]))
    decide(workspace, owner, keys[3], Verdict.HATEFUL)
    assert (measured(meaning="hate"), measured(source="harm-c")) == ((3, ["hate"]), (3, ["harm"]))


def test_any_column_or_annotator_can_be_the_truth(workspace, owner, run):
    cells = [(0, 0.9, "Hateful", True), (1, 0.1, 0, False), (None, 0.8, 1.0, True), (1, 0.3, "NA", False)]
    memes = [
        (label, score, {"extras": {"label_de": german, "votes": {"José M.": vote}, "mood": "glad"}})
        for label, score, german, vote in cells
    ]
    keys = add_scored(workspace, memes)
    decide(workspace, owner, keys[0], Verdict.NOT_HATEFUL)
    for column, count in (("label_de", 3), ("José M.", 4)):
        report = json.loads(run("evaluate", "--version", "given", "--labels", column, "--json").stdout)
        assert (report["labels"], report["n"], report["auroc"]) == (column, count, 1)
    assert 'holds "glad", which is no label' in run("evaluate", "--labels", "mood", exits=1).stderr
    for unknown in ("label_fr", 'a"b', "a\\", "{a,}"):
        assert "imported, José M., label_de." in run("evaluate", "--labels", unknown, exits=1).stderr
    chosen = preview(workspace, owner, TrainingRequest(labels="label_de")).selection.memes
    assert [meme.label for meme in chosen] == [1, 0, 1]
