"""Fifty moderators in several processes, while an import and scoring run."""

import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.review import Decision
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.workspace import Workspace
from tests.faults.processes import FULL_SIZE, clear_a_hand, command, write_memes
from tests.forking import forks
from tests.support import add_person, rows

MEMES = 10_000 if FULL_SIZE else 150
PEOPLE, PROCESSES = 50, 5


def moderate(root, people, all_imported):
    workspace = Workspace(root)

    def work(person):
        acknowledged = {}
        last = time.monotonic()

        def note(key):
            nonlocal last
            acknowledged[key], last = time.monotonic() - last, time.monotonic()

        while True:
            ending = all_imported.exists()
            if not clear_a_hand(workspace, person, note).cards:
                if ending:
                    return acknowledged
                time.sleep(1)
                last = time.monotonic()

    with ThreadPoolExecutor(len(people)) as threads:
        return {key: seconds for each in threads.map(work, people) for key, seconds in each.items()}


def bring(root, manifest, all_imported):
    try:
        command(root, "import", manifest, "--source", "late")
    except SystemExit as end:
        return end.code
    finally:
        all_imported.touch()


def score(root, all_imported):
    workspace = Workspace(root)
    while not all_imported.exists():
        backlog.score_all(workspace)
        time.sleep(0.2)
    backlog.score_all(workspace)


@pytest.mark.slow
def test_no_decision_is_lost_or_doubled(workspace, run, tmp_path):
    run("import", write_memes(tmp_path / "early", range(MEMES // 2), pictures=False))
    late = write_memes(tmp_path / "late", range(MEMES // 2, MEMES), pictures=False)
    people = [add_person(workspace, f"moderator {number}") for number in range(PEOPLE)]
    root, all_imported = workspace.root, tmp_path / "imported"

    with ProcessPoolExecutor(PROCESSES + 2, forks) as pool:
        start = time.monotonic()
        teams = [pool.submit(moderate, root, people[first::PROCESSES], all_imported) for first in range(PROCESSES)]
        imported, scored = pool.submit(bring, root, late, all_imported), pool.submit(score, root, all_imported)
        waits = {key: seconds for team in teams for key, seconds in team.result().items()}
        median, slow, longest = np.percentile(list(waits.values()), [50, 99, 100])
        print(f"{len(waits) / (time.monotonic() - start):.0f} a second; waits {median:.2f} {slow:.2f} {longest:.2f} s")
        assert (imported.result(), scored.result()) == (0, None)

    decisions, memes = rows(workspace, Decision), rows(workspace, Meme)
    assert {each.uuid for each in decisions} == waits.keys()
    # Everybody decides all that they are dealt, so a meme that went to two people would be here twice.
    assert sorted(each.meme_key for each in decisions) == sorted(meme.key for meme in memes)
    assert len(memes) == MEMES
    assert all(meme.label == int(meme.id) % 2 and meme.score is not None for meme in memes)
    assert len({each.user_key for each in decisions}) > PROCESSES
