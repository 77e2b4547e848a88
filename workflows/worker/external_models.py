"""The worker's threads for Python functions and model servers. However long those take, nothing else waits."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress

from filelock import FileLock, Timeout

from memeaudit.db import settings
from memeaudit.workflows.background import jobs
from memeaudit.workflows.errors import NotFound, TransientError, message_for
from memeaudit.workflows.models import versions
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.second_opinion import asking, choice
from memeaudit.workflows.workspace import Workspace

SLICE = 8
JOBS_AT_ONCE = 4
RETRY_SECONDS = 30
_ON_THE_ACTIVE_VERSION = ("memeaudit.workflows.pairs.authoring:draft_job",)

logger = logging.getLogger(__name__)


class _Lane:
    """Repeats a step, and rests after a failure. `problem` then says what it was."""

    def __init__(self) -> None:
        self.problem: str | None = None
        self._retry_at = 0.0

    def run(self, step: Callable[[], bool]) -> bool:
        if time.monotonic() < self._retry_at:
            return False
        try:
            busy, self.problem = step(), None
        except TransientError:
            raise
        except Exception as error:
            self._retry_at = time.monotonic() + RETRY_SECONDS
            if not (message := message_for(error)):
                logger.exception("An external model failed")
            busy, self.problem = False, message or "The model failed unexpectedly. The server's log has the details."
        return busy


class ExternalModels:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._scoring, self._second = _Lane(), _Lane()

    @property
    def state(self) -> dict[str, str]:
        """What the worker reports while such a model is active."""
        return {"problem": self._scoring.problem} if self._scoring.problem else {}

    def is_active(self) -> bool:
        return versions.find(self._workspace).is_external

    def takes(self, job: jobs.Job) -> bool:
        """Whether a job would wait for such a model."""
        runs_a_model = "version_name" in job.arguments or job.handler in _ON_THE_ACTIVE_VERSION
        with suppress(NotFound):  # The job says so itself.
            return runs_a_model and versions.find(self._workspace, job.arguments.get("version_name")).is_external
        return False

    def score(self, worker: str) -> bool:
        """One slice for the active version. False if there was none."""
        return self._scoring.run(lambda: self._score_a_slice(worker))

    def _score_a_slice(self, worker: str) -> bool:
        if not self.is_active():
            return False
        choice.follow_policy(self._workspace)
        scored = backlog.score_slice(self._workspace, limit=SLICE, worker=worker)
        scored += backlog.read_slice(self._workspace, worker=worker)
        ahead = 0 if scored else backlog.EXPLAINED_AHEAD
        return backlog.explain_next(self._workspace, ahead=ahead, worker=worker) or bool(scored)

    def ask_for_second_opinions(self) -> bool:
        """One slice, unless another worker is at it."""
        with suppress(Timeout), FileLock(self._workspace.root / "second-opinion.lock", timeout=0):
            busy = self._second.run(self._ask_a_slice)
            if self._second.problem != choice.problem(self._workspace):
                with self._workspace.write() as db:
                    settings.put(db, choice.STATE, {"problem": self._second.problem})
            return busy
        return False

    def _ask_a_slice(self) -> bool:
        choice.follow_policy(self._workspace)
        return bool(asking.ask_slice(self._workspace))
