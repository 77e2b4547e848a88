"""`kill -9` at a random moment of each job. Running it again must give what an undisturbed run gives."""

import random
import signal
import time
from dataclasses import dataclass

import pytest

from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.review import Decision
from memeaudit.workflows.models import loading, versions
from memeaudit.workflows.workspace import Workspace
from tests.faults.processes import FULL_SIZE, clear_a_hand, command, read_rows, write_memes
from tests.forking import forks
from tests.retrain.labelled import TINY_OPTIONS
from tests.support import rows

ROUNDS, MEMES = (12, 120) if FULL_SIZE else (1, 40)


def review(root, receipts):
    workspace = Workspace(root)
    with receipts.open("a", buffering=1) as file:
        while clear_a_hand(workspace, workspace.owner, lambda key: file.write(key + "\n")).cards:
            pass


def jobs(root, manifest):
    return {
        "import": (command, root, "import", manifest),
        "score": (command, root, "score"),
        "train": (command, root, "train", *TINY_OPTIONS),
        "review": (review, root, root.with_name("receipts")),
        "export": (command, root, "export", "memes", "-o", root.with_name("memes.jsonl")),
    }


def attempt(job, *, seconds=None):
    """Returns how long the job ran, and whether it was killed."""
    process = forks.Process(target=job[0], args=job[1:])
    process.start()
    start = time.monotonic()
    process.join(seconds)
    process.kill()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return time.monotonic() - start, process.exitcode != 0


def labels_in(file):
    return [(row["id"], row["text"], row["label"]) for row in read_rows(file)]


def scores_of(workspace):
    """The starter's as the job stored them, and the trained version's."""
    memes = rows(workspace, Meme)
    trained = loading.model_of(workspace, versions.find(workspace, "v1"))
    fresh = trained.predict([loading.model_input(workspace, meme) for meme in memes])
    return {meme.id: meme.score for meme in memes} | {f"v1 {m.id}": s.proba for m, s in zip(memes, fresh, strict=True)}


@dataclass
class Undisturbed:
    workspace: Workspace
    manifest: object
    seconds: dict


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, tiny_ensemble):
    folder = tmp_path_factory.mktemp("undisturbed")
    manifest = write_memes(folder / "forum", range(MEMES), labelled=range(MEMES // 2))
    workspace = Workspace(folder / "workspace", starter=tiny_ensemble)
    attempt((command, workspace.root, "status"))  # The first fork loads the libraries.
    return Undisturbed(
        workspace, manifest, {name: attempt(job)[0] for name, job in jobs(workspace.root, manifest).items()}
    )


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_running_again_finishes_a_killed_job(workspace, run, undisturbed, tmp_path, database, seed):
    chance = random.Random(f"{seed} {bool(database)}")
    wanted_labels = labels_in(undisturbed.workspace.root.with_name("memes.jsonl"))
    for name, job in jobs(workspace.root, undisturbed.manifest).items():
        if attempt(job, seconds=chance.uniform(0.1, 0.95) * undisturbed.seconds[name])[1]:
            print(f"killed {name}")
        run("check")
        if (tmp_path / "memes.jsonl").exists():
            assert labels_in(tmp_path / "memes.jsonl") == wanted_labels
        if name != "train" or len(versions.list_versions(workspace)) == 1:
            assert not attempt(job)[1]

    decisions = rows(workspace, Decision)
    assert set((tmp_path / "receipts").read_text().split()) <= {each.uuid for each in decisions}
    assert len(decisions) == len({each.meme_key for each in decisions}) == MEMES // 2
    assert labels_in(tmp_path / "memes.jsonl") == wanted_labels
    assert scores_of(workspace) == pytest.approx(scores_of(undisturbed.workspace), abs=1e-3)
