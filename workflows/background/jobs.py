"""Work that a page hands to the worker: what was asked, how far it is, and what came of it.

The worker's job engine decides when and where a job runs, and runs one that was cut short again.
"""

import inspect
import logging
import pkgutil
import shutil
import time
from annotationlib import Format
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

from sqlalchemy import bindparam, select

from memeaudit.db.memes import visible
from memeaudit.db.tables.activity import Job, JobState, LogEntry
from memeaudit.db.tables.base import now
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.people import User
from memeaudit.workflows.errors import NotFound, TransientError, UserError, message_for
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.workspace import Workspace

__all__ = ["Job", "JobState"]

UNFINISHED = (JobState.QUEUED, JobState.RUNNING)
HANDLER_PACKAGES: tuple[str, ...] = ("memeaudit.workflows.",)
KEPT_FOR = timedelta(days=1)
_REPORT_EVERY_SECONDS = 0.3
_HIDING = ("meme.erased", "meme.quarantined", "meme.withdrawn", "meme.settled_on_platform", "batch.withdrawn")
# Workers ask fifty times a second, and building it takes longer than running it.
_WAITING = (
    select(Job)
    .where((Job.state == JobState.QUEUED) | (Job.state == JobState.RUNNING) & (Job.key > bindparam("after")))
    .order_by(Job.key)
)

Handler = Callable[..., dict[str, Any]]
logger = logging.getLogger(__name__)


class Cancelled(Exception):
    pass


@dataclass
class JobContext:
    """A handler's first argument, annotated as such. `folder` is the job's own, and outlasts an attempt."""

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


def _handler(name: str) -> Handler:
    """A row is only data, and may have come out of a backup. It can name nothing but a handler of ours."""
    if name.startswith(HANDLER_PACKAGES):
        function = pkgutil.resolve_name(name)
        if inspect.isfunction(function) and _name(function) == name:
            parameters = inspect.signature(function, annotation_format=Format.FORWARDREF).parameters.values()
            if [each.annotation for each in parameters][:1] == [JobContext]:
                return function
    raise UserError("This release has no such kind of job.")


def folder_of(workspace: Workspace, key: int) -> Path:
    return workspace.jobs / str(key)


def submit(
    workspace: Workspace, user: Person, handler: Handler, *, title: str, own_process: bool = False, **arguments: Any
) -> int:
    """Have `handler(context, **arguments)` run, and return the job's key. Arguments and result are JSON.

    Short work on the encoders runs in the worker, between slices of bulk work; anything long takes `own_process`.
    A result's `file`, a name inside the job's folder, can be downloaded by the person who submitted it.
    """
    with workspace.write() as db:
        job = Job(handler=_name(handler), title=title, arguments=arguments, own_process=own_process, user_key=user.key)
        db.add(job)
    return job.key


def get(workspace: Workspace, key: int) -> Job:
    with workspace.read() as db:
        if job := db.get(Job, key):
            return job
    raise NotFound("This job is gone. Start it again.")


def is_unfinished(workspace: Workspace, key: int) -> bool:
    with workspace.read() as db:
        return db.scalar(select(Job.state).where(Job.key == key)) in UNFINISHED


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
    since = select(LogEntry.key).outerjoin(Meme).where(LogEntry.action.in_(_HIDING), LogEntry.at >= job.created_at)
    with workspace.read() as db:
        if db.scalar(since.where(LogEntry.meme_key.is_(None) | ~visible()).limit(1)):
            raise NotFound("A meme was erased, quarantined or withdrawn after this file was begun. Make it again.")
    return folder_of(workspace, key) / str(job.result["file"])


def waiting(workspace: Workspace, *, after: int = 0) -> list[Job]:
    """The unfinished jobs, oldest first. Those up to the key `after` count only until they have begun."""
    with workspace.read() as db:
        return list(db.scalars(_WAITING, {"after": after}))


def run(workspace: Workspace, key: int) -> None:
    """Make one attempt here and now, unless the job has finished. After a TransientError it is still unfinished."""
    with workspace.write() as db:
        job = db.get(Job, key)
        if job is None or job.state not in UNFINISHED:
            return
        job.state, job.attempts = JobState.RUNNING, job.attempts + 1
        context = JobContext(workspace, Person.of(db.get_one(User, job.user_key)), key, folder_of(workspace, key))
    try:
        context.folder.mkdir(parents=True, exist_ok=True)
        finish(workspace, key, result=_handler(job.handler)(context, **job.arguments))
    except Cancelled:
        pass
    except TransientError:
        raise
    except Exception as error:
        if not (message := message_for(error) or (isinstance(error, OSError) and str(error))):
            logger.exception("Job %s failed", key)
        finish(workspace, key, error=message or "Something unexpected went wrong. The server's log has the details.")


def finish(workspace: Workspace, key: int, *, result: dict[str, Any] | None = None, error: str | None = None) -> None:
    """A result counts even after a cancelling that came too late."""
    with workspace.write() as db:
        if (job := db.get(Job, key)) and (job.state in UNFINISHED or result is not None):
            job.state, job.result, job.error = JobState.FAILED if error else JobState.DONE, result, error


def forget_finished(workspace: Workspace, *, older_than: timedelta = KEPT_FOR) -> None:
    """Drop finished jobs with their files, which may hold uploads and exports."""
    old = select(Job).where(Job.state.not_in(UNFINISHED), Job.created_at <= now() - older_than)
    with workspace.write() as db:
        for job in db.scalars(old):
            shutil.rmtree(folder_of(workspace, job.key), ignore_errors=True)
            db.delete(job)
