"""Work that a page hands to the worker. The database is the record: a job that was cut short is run again."""

import logging
import pkgutil
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import exists, select

from db.tables.activity import Job, JobState, LogEntry
from db.tables.base import now
from db.tables.people import User
from workflows.background import tasks
from workflows.errors import NotFound, Outage, message_for
from workflows.permissions import Permission, Person, require
from workflows.workspace import Workspace

__all__ = ["Job", "JobState"]

UNFINISHED = (JobState.QUEUED, JobState.RUNNING)
MOST_ATTEMPTS = 5
KEPT_FOR = timedelta(days=1)
_REPORT_EVERY_SECONDS = 0.3

Handler = Callable[..., dict[str, Any]]
logger = logging.getLogger(__name__)


class Cancelled(Exception):
    pass


@dataclass
class JobContext:
    """A handler's first argument. `folder` is the job's own, and is still there when the job runs again."""

    workspace: Workspace
    user: Person
    key: int
    folder: Path
    _reported: tuple[str, float] = field(default=("", 0.0), init=False)

    def progress(self, stage: str, done: int, total: int, detail: dict[str, Any] | None = None) -> None:
        """An `OnProgress` that shows on the page, and raises once a person has cancelled."""
        last_stage, last_time = self._reported
        if stage == last_stage and done != total and time.monotonic() - last_time < _REPORT_EVERY_SECONDS:
            return
        self._reported = (stage, time.monotonic())
        with self.workspace.write() as db:
            job = db.get(Job, self.key)
            if job is None or job.state == JobState.CANCELLED:
                raise Cancelled
            job.stage, job.done, job.total, job.detail = stage, done, total, detail or job.detail


def _name(handler: Handler) -> str:
    return f"{handler.__module__}:{handler.__name__}"


def folder_of(workspace: Workspace, key: int) -> Path:
    return workspace.jobs / str(key)


def submit(
    workspace: Workspace, user: Person, handler: Handler, *, title: str, own_process: bool = False, **arguments: Any
) -> int:
    """Have `handler(context, **arguments)` run, and return the job's key. Arguments and result are JSON.

    Short work on the encoders runs in the worker, ahead of its bulk work; anything long takes `own_process`.
    A result's `file`, a name inside the job's folder, can be downloaded by the person who submitted it.
    """
    with workspace.write() as db:
        job = Job(handler=_name(handler), title=title, arguments=arguments, own_process=own_process, user_key=user.key)
        db.add(job)
    try:
        tasks.enqueue(workspace, job.key)
    except Exception:
        logger.exception("Job %s is stored but not queued. A worker will find it within seconds", job.key)
    return job.key


def get(workspace: Workspace, key: int) -> Job:
    with workspace.read() as db:
        if job := db.get(Job, key):
            return job
    raise NotFound("This job is gone. Start it again.")


def recent(workspace: Workspace, handler: Handler, *, of: Person | None = None, limit: int = 10) -> list[Job]:
    query = select(Job).where(Job.handler == _name(handler)).order_by(Job.key.desc()).limit(limit)
    with workspace.read() as db:
        return list(db.scalars(query.where(Job.user_key == of.key) if of else query))


def cancel(workspace: Workspace, user: Person, key: int) -> None:
    with workspace.write() as db:
        if (job := db.get(Job, key)) is None:
            return
        if job.user_key != user.key:
            require(user, Permission.LEAD)
        if job.state in UNFINISHED:
            job.state = JobState.CANCELLED


def result_file(workspace: Workspace, user: Person, key: int) -> Path:
    job = get(workspace, key)
    if job.user_key != user.key or not job.result or "file" not in job.result:
        raise NotFound("There is no such file of yours.")
    require(user, Permission.EXPORT)
    with workspace.read() as db:
        if db.scalar(select(exists().where(LogEntry.action == "meme.erased", LogEntry.at >= job.created_at))):
            raise NotFound("A meme was erased after this file was begun. Make it again.")
    return folder_of(workspace, key) / str(job.result["file"])


def _lock(workspace: Workspace, key: int) -> FileLock:
    """Held while a job runs. The system frees it when the process dies."""
    folder_of(workspace, key).mkdir(parents=True, exist_ok=True)
    return FileLock(folder_of(workspace, key) / ".lock", timeout=0)


def waiting(workspace: Workspace) -> list[Job]:
    """The unfinished jobs that no process is running."""
    with workspace.read() as db:
        unfinished = db.scalars(select(Job).where(Job.state.in_(UNFINISHED)).order_by(Job.key)).all()
    free = []
    for job in unfinished:
        with suppress(Timeout), _lock(workspace, job.key):
            free.append(job)
    return free


def run(workspace: Workspace, key: int) -> None:
    """Run a job here and now, unless it has finished or is running elsewhere."""
    with suppress(Timeout), _lock(workspace, key).acquire(timeout=0.2):
        with workspace.write() as db:
            job = db.get(Job, key)
            if job is None or job.state not in UNFINISHED:
                return
            job.state, job.attempts = JobState.RUNNING, job.attempts + 1
            context = JobContext(workspace, Person.of(db.get_one(User, job.user_key)), key, folder_of(workspace, key))
        try:
            result, error = _outcome(job, context)
        except Outage:
            return  # It stays unfinished, so a worker starts it again.
        with workspace.write() as db:
            if (job := db.get(Job, key)) and (job.state == JobState.RUNNING or result is not None):
                job.state, job.result, job.error = JobState.FAILED if error else JobState.DONE, result, error


def _outcome(job: Job, context: JobContext) -> tuple[dict[str, Any] | None, str | None]:
    if job.attempts > MOST_ATTEMPTS:
        return None, f"It was stopped {MOST_ATTEMPTS} times, perhaps for lack of memory."
    try:
        return pkgutil.resolve_name(job.handler)(context, **job.arguments), None
    except Cancelled:
        return None, None
    except Exception as error:
        if isinstance(error, Outage) and job.attempts < MOST_ATTEMPTS:
            raise
        if message := message_for(error) or (isinstance(error, OSError) and str(error)):
            return None, message
        logger.exception("Job %s failed", job.key)
        return None, "Something unexpected went wrong. The server's log has the details."


def forget_finished(workspace: Workspace, *, older_than: timedelta = KEPT_FOR) -> None:
    """Drop finished jobs with their files, which may hold uploads and exports."""
    old = select(Job).where(Job.state.not_in(UNFINISHED), Job.created_at <= now() - older_than)
    with workspace.write() as db:
        for job in db.scalars(old):
            shutil.rmtree(folder_of(workspace, job.key), ignore_errors=True)
            db.delete(job)
