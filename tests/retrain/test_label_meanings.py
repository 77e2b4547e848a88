import json
from importlib import import_module

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import update

from memeaudit.db.tables.memes import Meme, Source
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.ingest import import_path
from memeaudit.workflows.ingest.batches import withdraw_batch
from memeaudit.workflows.retrain.planning import TrainingRequest, preview
from memeaudit.workflows.review.deciding import Verdict, decide
from tests.data.files import lines, write
from tests.retrain.labelled import TINY_OPTIONS, add_labelled, speckled
from tests.support import add_meme, rows


@pytest.fixture
def harmeme(tmp_path):
    levels = ("not harmful", "very harmful")
    table = [{"id": f"h{n}", "image": f"{n}.png", "text": f"words {n}", "labels": [levels[n % 2]]} for n in range(14)]
    files = {"train.jsonl": lines(*table[:12]), "test.jsonl": lines(*table[12:])}
    return write(tmp_path / "harm-c", files | {f"{n}.png": speckled(500 + n) for n in range(14)})


def meanings(workspace):
    return {source.name: source.label_meaning for source in rows(workspace, Source)}


def correct_one(workspace):
    decide(workspace, workspace.owner, rows(workspace, Meme, Meme.id == "h0")[0].key, Verdict.HATEFUL)


def plan(workspace, **order):
    return preview(workspace, workspace.owner, TrainingRequest(**order))


def test_a_layout_or_a_person_says_what_the_labels_of_a_source_mean(workspace, run, harmeme):
    assert "these labels mean harm" in run("import", harmeme).stdout
    run("import", harmeme, "--source", "mine", "--label-meaning", "Sarcasm")
    add_meme(workspace, label=1, source="team")
    assert "those of the source team mean hate" in run("import", harmeme, "--source", "team", exits=1).stderr
    assert meanings(workspace) == {"harm-c": "harm", "mine": "sarcasm", "team": "hate"}
    withdraw_batch(workspace, workspace.owner, 1)
    assert meanings(workspace)["harm-c"] == "hate"


@pytest.mark.parametrize(("first", "then", "between"), [(3, 2, "offence"), (2, 3, "sarcasm")])
def test_withdrawing_an_import_takes_back_what_it_said_the_labels_mean(workspace, run, harmeme, first, then, between):
    for options in ([], ["--label-meaning", "offence"], ["--label-meaning", "sarcasm"]):
        run("import", harmeme, *options)
    for number, meaning in ((first, between), (then, "harm")):
        run("imports", "withdraw", number)
        assert meanings(workspace) == {"harm-c": meaning}


def test_one_data_set_with_corrections_needs_no_choice(workspace, owner, harmeme):
    import_path(workspace, owner, harmeme)
    correct_one(workspace)
    add_meme(workspace, label=1, source="checks", splits=["test"])
    planned = plan(workspace)
    summary = planned.selection.summary()
    assert (planned.obstacle, summary["meanings"], summary["memes"], summary["hateful"]) == (None, ["harm"], 12, 7)


def test_mixing_meanings_is_a_choice(workspace, owner, run, harmeme):
    import_path(workspace, owner, harmeme)
    correct_one(workspace)
    for number, key in enumerate(add_meme(workspace, picture=speckled(n)) for n in range(9)):
        decide(workspace, owner, key, (Verdict.HATEFUL, Verdict.NOT_HATEFUL)[number % 2])
    assert "hate (10), harm (12)" in run("train", exits=1).stderr
    assert "hate (10), harm (12)" not in (plan(workspace, labels="imported").obstacle or "")

    def used(*chosen):
        summary = json.loads(run("train", "--dry-run", "--json", *(f"--meaning={each}" for each in chosen)).stdout)
        assert summary["obstacle"] is None
        return summary["memes"] + summary["left_out"].get("held out for comparing versions", 0)

    assert (used("hate"), used("harm"), used("hate", "harm")) == (10, 12, 21)
    with pytest.raises(UserError, match="The meanings are: harm, hate"):
        plan(workspace, meanings=["hat"])


@pytest.mark.databases("sqlite")
def test_a_version_records_its_meanings_and_combining_follows_them(workspace, owner, run, harmeme):
    import_path(workspace, owner, harmeme)
    add_labelled(workspace, 12)
    assert "The labels mean: harm" in run("train", "--meaning", "harm", *TINY_OPTIONS).stdout
    assert {meme.source for meme in plan(workspace, combine=["v1"]).checked().selection.memes} == {"harm-c"}


def test_the_training_export_follows_the_rule_and_says_what_its_labels_mean(workspace, owner, run, harmeme, tmp_path):
    import_path(workspace, owner, harmeme)
    correct_one(workspace)
    add_meme(workspace, label=1, id="ours")
    assert "mean different things" in run("export", "training", "-o", tmp_path / "unasked", exits=1).stderr

    def exported(name, *options):
        run("export", "training", "-o", tmp_path / name, *options)
        listed = [json.loads(line) for file in (tmp_path / name).glob("*.jsonl") for line in file.open()]
        title = (tmp_path / name / "README.md").read_text().splitlines()[0]
        return title.removeprefix("# Memes labelled for "), sorted(row["label_meaning"] for row in listed)

    assert exported("hate", "--meaning", "hate") == ("hate", ["hate"] * 2)
    assert exported("source", "--source", "harm-c") == ("harm", ["harm"] * 14)
    assert exported("both", "--meaning", "hate", "--meaning", "harm") == ("hate or harm", ["harm"] * 14 + ["hate"])
    import_path(workspace, owner, tmp_path / "source", source="copy")
    assert meanings(workspace)["copy"] == "harm"


def test_sources_of_the_first_release_get_their_meaning_from_their_imports(workspace, owner, harmeme):
    import_path(workspace, owner, harmeme)
    withdraw_batch(workspace, owner, import_path(workspace, owner, harmeme, source="withdrawn").batch)
    with workspace.write() as db:
        db.execute(update(Source).values(label_meaning="hate"))
        with Operations.context(MigrationContext.configure(db.connection())):
            import_module("memeaudit.db.migrations.versions.0002_trusted_score")._set_label_meanings()
    assert meanings(workspace) == {"harm-c": "harm", "withdrawn": "hate"}
