import json
import subprocess

import pytest

from memeaudit.db.tables.memes import Meme
from memeaudit.model.storage.manifest import read_out_of_fold
from memeaudit.workflows.background import jobs
from memeaudit.workflows.errors import Forbidden
from memeaudit.workflows.evaluation import thresholds
from memeaudit.workflows.models import registry, versions
from memeaudit.workflows.retrain import runs
from memeaudit.workflows.review.deciding import Verdict, decide
from memeaudit.workflows.workspace import Workspace
from tests.browser.server import MEMEAUDIT
from tests.retrain.labelled import TINY, TINY_OPTIONS, add_labelled, wait_until
from tests.support import add_meme, add_person, rows


@pytest.fixture
def train(run):
    return lambda *options: json.loads(run("train", "--json", *TINY_OPTIONS, *options).stdout)


def folder(workspace, name):
    return versions.folder_of(workspace, versions.find(workspace, name))


def weights(workspace, name):
    return [file.read_bytes() for file in sorted(folder(workspace, name).glob("member-*"))]


def test_a_version_records_its_data_settings_and_seed(workspace, train):
    used = add_labelled(workspace, 12, splits=["train"]) + add_labelled(workspace, 4, start=20, splits=["val"])
    add_labelled(workspace, 4, start=30, splits=["test"])
    version = train("--seed", 7, "--hateful-weight", 1.8, "--name", "mine")

    assert (version["name"], version["active"], version["base"], version["seed"]) == ("mine", False, "starter", 7)
    assert version["settings"]["hateful_weight"] == 1.8
    assert [(part["split"], part["hateful"]) for part in version["data"]["parts"]] == [("train", 6), ("val", 2)]
    record = json.loads((folder(workspace, "mine") / "data.json").read_text())
    assert [meme["key"] for meme in record["memes"]] == used
    assert set(read_out_of_fold(folder(workspace, "mine"))) == set(map(str, used))


def test_the_same_data_settings_and_seed_give_the_same_version_anywhere(workspace, tiny_ensemble, tmp_path, train):
    add_labelled(workspace, 20)
    other = Workspace(tmp_path / "other", starter=tiny_ensemble)
    for number in reversed(range(20)):
        add_labelled(other, 1, start=number)
    train("--activate")
    train()
    train("--seed", 1)
    runs.train(other, other.owner, runs.TrainingRequest(TINY))
    assert weights(workspace, "v1") == weights(workspace, "v2") == weights(other, "v1") != weights(workspace, "v3")


def test_the_paper_preset_runs_with_its_settings_overridden(workspace, train):
    add_labelled(workspace, 16, splits=["train"])
    add_labelled(workspace, 8, start=20, splits=["dev_seen"])
    settings = train("--preset", "paper")["settings"]
    assert (settings["development"], settings["hateful_weight"], settings["folds"]) == ("half", 1.8, TINY["folds"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--folds", 1], "folds must be a whole number from 2"),
        (["--name", "starter"], "already a version"),
        (["--name", ""], "1 to 60"),
        (["--base", "v9"], "no version 'v9'"),
        (["--base", "starter", "--from-scratch"], "either"),
    ],
)
def test_a_bad_order_is_refused_before_any_work(workspace, run, options, message):
    add_labelled(workspace, 12)
    assert message in run("train", *options, exits=1).stderr
    assert not rows(workspace, Meme, Meme.held_out.is_not(None))


def test_too_few_labels_or_one_class_get_a_clear_message(workspace, run):
    add_labelled(workspace, 12, splits=["test"])
    refusal = run("train", exits=1).stderr
    assert "at least 10 labelled memes, and has 0" in refusal
    assert "12 in a test split" in refusal
    for _ in range(12):
        add_meme(workspace, label=0, splits=["train"])
    assert "needs both classes" in run("train", exits=1).stderr
    assert json.loads(run("train", "--dry-run", "--json").stdout)["memes"] == 12


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_very_same_version(workspace, owner):
    add_labelled(workspace, 24, splits=["train"])
    settings = TINY | {"folds": 4, "epochs": 25}
    options = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    with subprocess.Popen([*MEMEAUDIT, "train", "--workspace", workspace.root, *options]) as process:
        wait_until(lambda: any(workspace.ensembles.glob("unfinished/*/member-1.safetensors")))
        process.kill()
    assert len(versions.list_versions(workspace)) == 1
    [first_member] = workspace.ensembles.glob("unfinished/*/member-0.safetensors")
    written_at = first_member.stat().st_mtime_ns

    runs.train(workspace, owner, runs.TrainingRequest(settings, name="resumed"))
    runs.train(workspace, owner, runs.TrainingRequest(settings, name="unbroken"))
    assert (folder(workspace, "resumed") / first_member.name).stat().st_mtime_ns == written_at
    assert weights(workspace, "resumed") == weights(workspace, "unbroken")
    assert not any(workspace.ensembles.glob("unfinished/*"))


class Killed(BaseException):
    pass


def test_a_job_that_runs_again_keeps_its_first_labels_and_makes_one_version(workspace, owner, monkeypatch):
    keys = add_labelled(workspace, 20, splits=["train"])
    key = runs.request(workspace, owner, runs.TrainingRequest(TINY))
    report = jobs.JobContext.progress

    def run_until(last_stage):
        def progress(context, stage, *steps):
            report(context, stage, *steps)
            if stage.startswith(last_stage):
                raise Killed

        with monkeypatch.context() as patch, pytest.raises(Killed):
            patch.setattr(jobs.JobContext, "progress", progress)
            jobs.run(workspace, key)

    run_until("Training")
    decide(workspace, owner, keys[0], Verdict.HATEFUL)
    add_labelled(workspace, 2, start=50, splits=["train"])
    run_until("Scoring with")
    jobs.run(workspace, key)

    job = jobs.get(workspace, key)
    [made, _starter] = versions.list_versions(workspace)
    assert (job.state, job.result) == (jobs.JobState.DONE, {"version": made.name})
    assert (made.about["data"]["memes"], made.about["data"]["hateful"]) == (20, 10)
    assert len(job.detail["epochs"]) == TINY["folds"] * TINY["epochs"]


def test_a_job_that_bears_an_old_jobs_key_still_trains(workspace, owner):
    add_labelled(workspace, 12, splits=["train"])
    with workspace.write() as db:
        versions.named(db, "starter").about = {"job": 1}
    jobs.run(workspace, key := runs.request(workspace, owner, runs.TrainingRequest(TINY)))
    assert (key, jobs.get(workspace, key).result) == (1, {"version": "v1"})


def test_a_moderator_may_change_nothing(workspace, tmp_path):
    moderator = add_person(workspace, "mo")
    attempts = [
        lambda: runs.request(workspace, moderator, runs.TrainingRequest()),
        lambda: runs.train(workspace, moderator, runs.TrainingRequest()),
        lambda: versions.activate(workspace, moderator, "starter"),
        lambda: versions.roll_back(workspace, moderator),
        lambda: registry.import_version(workspace, moderator, tmp_path),
        lambda: registry.request_import(workspace, moderator, {"a.pt": b""}),
        lambda: thresholds.set_threshold(workspace, moderator, None, 0.5),
    ]
    for attempt in attempts:
        with pytest.raises(Forbidden):
            attempt()
