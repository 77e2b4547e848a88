"""The resident process that holds the encoders. It does bulk work in short slices, so that jobs get in between."""

import logging
import os
import sys
import threading
import time
from functools import cache
from pathlib import Path

from db import settings
from db.tables.activity import Job
from workflows import explaining, scoring, versions
from workflows.alerts.sending import keep_sending
from workflows.background import claims, crashes, jobs, processes, tasks, upkeep
from workflows.background.urgent import UrgentJobs
from workflows.errors import Outage, message_for
from workflows.ingest.uploads import forget_uploads
from workflows.pairs.index import UNINDEXED, index_memes
from workflows.platforms.sending import Announcer
from workflows.serving import logs
from workflows.workspace import Workspace

SLICE = 6
INDEX_SLICE = 24
_INDEXED_AT_ONCE = 3
_POLL_SECONDS = 0.01
_IDLE_SECONDS = 0.5
_RECONNECT_SECONDS = 2
_RETRY_SECONDS = 30
_TIDY_SECONDS = 5

logger = logging.getLogger(__name__)


class Worker:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._name: str | None = None
        self._urgent = UrgentJobs(workspace)
        self._children: dict[int, processes.Child] = {}
        self._tidied_at = self._retry_at = 0.0
        self._proven = False
        self._reported: dict[str, str] | None = None

    def serve(self) -> None:
        with claims.enrolled(self._workspace) as self._name:
            Announcer(self._workspace).start()
            threading.Thread(target=keep_sending, args=(self._workspace,), name="alerts", daemon=True).start()
            upkeep.start(self._workspace)
            catch_up_at = 0.0
            while True:
                try:
                    if tasks.run_next(self._workspace):
                        continue
                    if time.monotonic() < catch_up_at:
                        time.sleep(_POLL_SECONDS)
                    elif not self.catch_up():
                        catch_up_at = time.monotonic() + _IDLE_SECONDS
                except Exception:
                    logger.exception("The worker cannot reach its database")
                    time.sleep(_RECONNECT_SECONDS)

    def start_job(self, key: int) -> None:
        with self._workspace.read() as db:
            job = db.get(Job, key)
        if job and not job.own_process:
            with self._urgent.interrupting_networks():
                jobs.run(self._workspace, key)
        elif job and key not in self._children:
            self._children[key] = processes.start_worker(self._workspace, job_key=key)

    def catch_up(self) -> bool:
        """Do one slice of bulk work. False if there was none."""
        busy = False
        try:
            self._tidy()
            # First, and without the encoders: it finds the reposts among new memes.
            busy = self._index_a_slice()
            if time.monotonic() >= self._retry_at:
                busy |= self._work_a_slice()
        except Outage:
            raise  # It may be over in a moment, and could not be reported.
        except Exception as error:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            if not (message := message_for(error)):
                logger.exception("The worker failed")
            self._report(problem=message or "Scoring failed unexpectedly. The server's log has the details.")
        return busy

    def _index_a_slice(self) -> bool:
        with claims.taken(self._workspace, self._name, claims.Work.INDEX, UNINDEXED.limit(INDEX_SLICE)) as memes:
            for start in range(0, len(memes), _INDEXED_AT_ONCE):
                index_memes(self._workspace, memes[start : start + _INDEXED_AT_ONCE])
                self._urgent.run()
        return bool(memes)

    def _work_a_slice(self) -> bool:
        from model.scoring import watch_downloads  # Here, so that a process for an import or export needs no torch.

        with watch_downloads(self._report_download), self._urgent.interrupting_networks():
            if not self._proven and crashes.any_suspects(self._workspace):
                # If the model itself cannot run, that must not count against a meme.
                scoring.try_out(self._workspace, versions.find(self._workspace))
                self._proven = True
            scored = scoring.score_slice(self._workspace, limit=SLICE, worker=self._name)
            # While there is more to score, only the cards that people hold are worth explaining.
            ahead = 0 if scored else explaining.AHEAD
            explained = explaining.explain_next(self._workspace, ahead=ahead, worker=self._name)
        self._report()
        return bool(scored or explained)

    def _tidy(self) -> None:
        if time.monotonic() - self._tidied_at < _TIDY_SECONDS:
            return
        self._tidied_at = time.monotonic()
        self._children = {key: child for key, child in self._children.items() if child.poll() is None}
        for job in jobs.waiting(self._workspace):
            self.start_job(job.key)
        claims.free_abandoned(self._workspace)
        crashes.set_aside(self._workspace)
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
    logs.configure()
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(5)  # People at the review desk come first.
    if job_key:
        jobs.run(Workspace(Path(root)), int(job_key))
    else:
        at(root).serve()
