"""A real worker, whose jobs wait for each other, meet outages, and kill their processes."""

import os
import time

import pytest
from sqlalchemy import make_url

from memeaudit.workflows.background import jobs
from memeaudit.workflows.storage.locations import store_settings
from memeaudit.workflows.worker import job_engine, resident
from memeaudit.workflows.workspace import Workspace
from tests.faults.failing_job import fail_at_first, run_any
from tests.forking import forks
from tests.retrain.labelled import wait_until

MOST_ATTEMPTS = 2


def hold_the_model(context: jobs.JobContext):
    while True:
        context.progress("Holding", 0, 1)
        time.sleep(0.05)


def what_if(context: jobs.JobContext):
    return {"answer": 42}


def serve(root):
    os.environ.pop("OMP_WAIT_POLICY", None)
    job_engine.MOST_ATTEMPTS, resident.URGENT = MOST_ATTEMPTS, (f"{__name__}:what_if",)
    jobs.run = run_any
    worker = resident.Worker(Workspace(root))
    worker._proven = True
    worker.serve()


@pytest.fixture
def work_until(workspace, database):
    """Keeps one worker alive until the condition holds."""
    workers = []
    if database:  # Not every library passes on a space in the URL.
        spaced = make_url(database).update_query_dict({"options": "-c statement_timeout=0"})
        store_settings(workspace.root, database=spaced.render_as_string(hide_password=False))

    def work(condition):
        def look():
            if not (workers and workers[-1].is_alive()):
                workers.append(forks.Process(target=serve, args=(workspace.root,)))
                workers[-1].start()
            return condition()

        wait_until(look)

    yield work
    workers[-1].kill()
    workers[-1].join()


def submit(workspace, handler, **arguments):
    return jobs.submit(workspace, workspace.owner, handler, title="A job", **arguments)


def test_a_job_that_kills_the_worker_runs_again_but_not_for_ever(workspace, work_until):
    for times, state in ((1, "done"), (99, "failed")):
        key = submit(workspace, fail_at_first, times=times, how="death")
        work_until(lambda: not jobs.waiting(workspace))
        job = jobs.get(workspace, key)
        assert (job.state, job.attempts) == (state, MOST_ATTEMPTS)
    assert "lack of memory" in job.error


def test_a_job_outlasts_a_short_outage_or_its_own_process_and_names_a_long_outage(workspace, work_until):
    keys = [submit(workspace, fail_at_first, times=times, how="outage") for times in (1, 99)]
    keys.append(submit(workspace, fail_at_first, times=1, how="death", own_process=True))
    work_until(lambda: not jobs.waiting(workspace))
    short, long, killed = (jobs.get(workspace, key) for key in keys)
    assert (short.state, long.error, killed.result) == ("done", "The bucket cannot be reached.", {"waits": "PASSIVE"})


def test_an_urgent_job_passes_one_that_holds_the_model_and_others_wait(workspace, owner, work_until):
    holding = submit(workspace, hold_the_model)
    work_until(lambda: jobs.get(workspace, holding).stage)
    ordinary, urgent = submit(workspace, fail_at_first, times=0, how=None), submit(workspace, what_if)
    work_until(lambda: jobs.get(workspace, urgent).result)
    assert jobs.get(workspace, ordinary).state == "queued"
    jobs.cancel(workspace, owner, holding)
    work_until(lambda: jobs.get(workspace, ordinary).result)
    assert jobs.get(workspace, holding).state == "cancelled"
