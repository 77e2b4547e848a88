"""The workers' Huey queue. A task only names a job, so losing or repeating one does no harm."""

import pkgutil
from functools import cache
from pathlib import Path

from huey import Huey, PostgresHuey, SqliteHuey
from huey.api import TaskWrapper
from sqlalchemy import URL

from workflows.workspace import Workspace, opening_lock


def _huey(root: Path, database: URL) -> Huey:
    if database.get_backend_name() == "sqlite":
        return SqliteHuey(filename=str(root / "tasks.db"), results=False, fsync=False, timeout=60)
    with opening_lock(root):  # Two processes must not create its tables at once.
        dsn = database.render_as_string(hide_password=False)
        return PostgresHuey(dsn=dsn, results=False, blocking=False, connect_timeout=10)


@cache
def _starter(root: Path, database: URL) -> TaskWrapper:
    def start_job(key: int) -> None:
        # Looked up by name, so that a process that only enqueues never imports the worker.
        pkgutil.resolve_name("workflows.background.worker:at")(str(root)).start_job(key)

    return _huey(root, database).task()(start_job)


def enqueue(workspace: Workspace, job_key: int) -> None:
    _starter(workspace.root, workspace.locations.database)(job_key)


def run_next(workspace: Workspace) -> bool:
    """Take one task, which no other worker then gets. False if there is none."""
    huey = _starter(workspace.root, workspace.locations.database).huey
    if task := huey.dequeue():
        huey.execute(task)
    return task is not None
