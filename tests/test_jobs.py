import sys
from threading import Event

import pytest

from memeaudit.workflows.background import jobs
from memeaudit.workflows.errors import Forbidden, NotFound, UserError
from memeaudit.workflows.maintenance import erasure
from memeaudit.workflows.worker.resident import Worker
from tests.support import add_meme, add_person


@pytest.fixture(autouse=True)
def _allow_these_handlers(monkeypatch):
    monkeypatch.setattr(jobs, "HANDLER_PACKAGES", (*jobs.HANDLER_PACKAGES, __name__))


def write_file(context: jobs.JobContext, name):
    (context.folder / name).write_text("done")
    return {"file": name}


def refuse(context: jobs.JobContext):
    raise UserError("Too few labels.")


def crash(context: jobs.JobContext):
    raise KeyError("a secret caption")


def cancel_itself(context: jobs.JobContext):
    jobs.cancel(context.workspace, context.user, context.key)
    context.progress("Working", 1, 2)
    raise AssertionError("It went on.")


def finished(workspace, user, handler, **arguments):
    key = jobs.submit(workspace, user, handler, title="A job", **arguments)
    jobs.run(workspace, key)
    return jobs.get(workspace, key)


def test_a_jobs_file_is_for_the_person_who_asked(workspace, owner):
    job = finished(workspace, owner, write_file, name="out.txt")
    assert jobs.result_file(workspace, owner, job.key).read_text() == "done"
    with pytest.raises(NotFound):
        jobs.result_file(workspace, add_person(workspace, "lea", "lead"), job.key)


def test_a_failure_shows_a_refusal_but_no_internals(workspace, owner):
    assert finished(workspace, owner, refuse).error == "Too few labels."
    job = finished(workspace, owner, crash)
    assert (job.state, "secret" in job.error) == ("failed", False)


@pytest.mark.parametrize(
    "name",
    [
        "builtins:repr",
        "this:s",
        "memeaudit.workflows.background.jobs:_name",
        "memeaudit.workflows.background.jobs:time.time",
    ],
)
@pytest.mark.databases("sqlite")
def test_a_row_cannot_name_other_code_than_a_handler(workspace, owner, name):
    key = jobs.submit(workspace, owner, write_file, title="A job")
    with workspace.write() as db:
        db.get_one(jobs.Job, key).handler = name
    jobs.run(workspace, key)
    assert "no such kind of job" in jobs.get(workspace, key).error
    assert "this" not in sys.modules


def test_a_running_job_can_be_cancelled(workspace, owner):
    job = finished(workspace, owner, cancel_itself)
    assert (job.state, job.error) == ("cancelled", None)
    with pytest.raises(Forbidden):
        jobs.cancel(workspace, add_person(workspace, "ana"), job.key)


def test_a_cancelled_job_does_not_wait_for_the_models_turn(workspace, owner):
    worker, slice_ended = Worker(workspace), Event()
    jobs.cancel(workspace, owner, key := jobs.submit(workspace, owner, crash, title="A job"))
    bulk_work = worker._model_thread.submit(slice_ended.wait, 20)
    worker._run_in_turn(key)
    assert not bulk_work.done()
    slice_ended.set()


def erase_meanwhile(context: jobs.JobContext, meme):
    erasure.erase(context.workspace, context.user, keys=[meme])
    return write_file(context, "out.txt")


def test_a_file_that_was_being_written_during_an_erasure_is_not_served(workspace, owner):
    job = finished(workspace, owner, erase_meanwhile, meme=add_meme(workspace))
    with pytest.raises(NotFound, match="Make it again"):
        jobs.result_file(workspace, owner, job.key)
