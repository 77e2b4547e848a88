"""The resident process that holds the encoders. It does bulk work in short slices, so that jobs get in between."""

import logging
import os
import sys
import threading
import time
from functools import cache
from pathlib import Path

from filelock import FileLock

from db import settings
from db.tables.activity import Job
from model.errors import ModelError
from workflows import explaining, scoring
from workflows.background import jobs, processes, tasks
from workflows.background.urgent import UrgentJobs
from workflows.errors import USER_ERRORS
from workflows.ingest.uploads import forget_uploads
from workflows.pairs.index import index_pictures
from workflows.platforms.sending import Announcer
from workflows.workspace import Workspace

SLICE = 6
INDEX_SLICE = 24
_INDEXED_AT_ONCE = 3
_RETRY_SECONDS = 30
_TIDY_SECONDS = 5

logger = logging.getLogger(__name__)


class Worker:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._tasks = tasks.of(workspace.root)
        self._urgent = UrgentJobs(workspace)
        self._children: dict[int, processes.Child] = {}
        self._tidied_at = self._retry_at = 0.0
        self._reported: dict[str, str] | None = None

    def serve(self) -> None:
        with FileLock(self._workspace.root / "worker.lock"):
            Announcer(self._workspace).start()
            self._tasks.huey.flush()
            self._tasks.catch_up(str(self._workspace.root))
            self._tasks.huey.create_consumer(periodic=False, initial_delay=0.01, max_delay=0.01).run()

    def start_job(self, key: int) -> None:
        with self._workspace.read() as db:
            job = db.get(Job, key)
        if job and not job.own_process:
            with self._urgent.interrupting_networks():
                jobs.run(self._workspace, key)
        elif job and key not in self._children:
            self._children[key] = processes.start_worker(self._workspace, job_key=key)

    def catch_up(self) -> None:
        busy = False
        try:
            self._tidy()
            # First, and without the encoders: it finds the reposts among new memes.
            busy = self._index_a_slice()
            if time.monotonic() >= self._retry_at:
                busy |= self._work_a_slice()
        except Exception as error:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            if not isinstance(error, USER_ERRORS):
                logger.exception("The worker failed")
                error = ModelError("Scoring failed unexpectedly. The server's log has the details.")
            self._report(problem=str(error))
        finally:
            root = str(self._workspace.root)
            if busy:
                self._tasks.catch_up(root)
            else:
                self._tasks.catch_up.schedule((root,), delay=0.5)

    def _index_a_slice(self) -> bool:
        indexed = 0
        while indexed < INDEX_SLICE and (count := index_pictures(self._workspace, limit=_INDEXED_AT_ONCE)):
            indexed += count
            self._urgent.run()
        return indexed > 0

    def _work_a_slice(self) -> bool:
        from model.scoring import watch_downloads  # Here, so that a process for an import or export needs no torch.

        with watch_downloads(self._report_download), self._urgent.interrupting_networks():
            scored = scoring.score_slice(self._workspace, limit=SLICE)
            # While there is more to score, only the cards that people hold are worth explaining.
            explained = explaining.explain_next(self._workspace, ahead=0 if scored else explaining.AHEAD)
        self._report()
        return bool(scored or explained)

    def _tidy(self) -> None:
        if time.monotonic() - self._tidied_at < _TIDY_SECONDS:
            return
        self._tidied_at = time.monotonic()
        self._children = {key: child for key, child in self._children.items() if child.poll() is None}
        for job in jobs.waiting(self._workspace):
            self.start_job(job.key)
        jobs.forget_finished(self._workspace)
        forget_uploads(self._workspace, older_than_seconds=jobs.KEPT_FOR.total_seconds())

    def _report_download(self, name: str, done: int, total: int) -> None:
        self._report(stage=f"Downloading an encoder: {done / total:.0%}" if total else "Downloading an encoder")

    def _report(self, **state: str) -> None:
        if state != self._reported:
            with self._workspace.write() as db:
                settings.put(db, "worker", state)
            self._reported = state


@cache
def at(root: str) -> Worker:
    return Worker(Workspace(Path(root)))


def _exit_with_parent() -> None:
    """The parent holds the other end of standard input, which closes even if it is killed."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def main(root: str, job_key: str | None = None) -> None:
    """Be the worker, or run just one job."""
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(5)  # People at the review desk come first.
    if job_key:
        jobs.run(Workspace(Path(root)), int(job_key))
    else:
        at(root).serve()
