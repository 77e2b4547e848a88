"""DBOS queues the jobs, tries them again and recovers those of a dead worker. Only workers load it.

It is given nothing but a job's key, so it holds nothing that an erasure or a backup must reach.
"""

from collections.abc import Callable
from dataclasses import dataclass

from dbos import DBOS, SetWorkflowID, error

from memeaudit.db.engine import opened, sqlite_url
from memeaudit.workflows.background import jobs
from memeaudit.workflows.errors import message_for
from memeaudit.workflows.pipeline import claims
from memeaudit.workflows.workspace import Workspace

MOST_ATTEMPTS = 5
_STOPPED = f"It was stopped {MOST_ATTEMPTS} times, perhaps for lack of memory."


@dataclass(frozen=True)
class JobQueue:
    """A job goes to the first queue that `takes` it. Each worker runs `at_once` of them, or any number."""

    name: str
    takes: Callable[[jobs.Job], bool]
    run: Callable[[int], None]
    at_once: int | None = 1


class JobEngine:
    """A process can have one."""

    def __init__(self, workspace: Workspace, worker: str, queues: list[JobQueue]) -> None:
        self._workspace, self._queues, self._last_key = workspace, {queue.name: queue for queue in queues}, 0
        url = workspace.locations.database
        if url.get_backend_name() == "sqlite":
            url = sqlite_url(workspace.root / "tasks.db")
            with opened(url) as engine:
                engine.connect().close()  # That turns on the write-ahead log, which makes each commit quicker.

        @DBOS.step(name="attempt", retries_allowed=True, max_attempts=MOST_ATTEMPTS)
        def attempt(key: int, queue: str) -> None:
            self._queues[queue].run(key)

        @DBOS.workflow(name="job", max_recovery_attempts=MOST_ATTEMPTS - 1)
        def job(key: int, queue: str) -> str | None:
            try:
                attempt(key, queue)
            except error.DBOSMaxStepRetriesExceeded as exhausted:
                return message_for(exhausted.errors[-1])
            return None

        self._workflow = job
        DBOS(
            config={
                "name": "memeaudit",
                "system_database_url": url.render_as_string(hide_password=False),
                "application_version": "1",  # By default a release would not take up the jobs of the one before.
                "executor_id": worker,
                "use_listen_notify": False,
                "enable_otlp": False,
                "log_level": "ERROR",
            }
        )
        DBOS.launch()
        for queue in queues:
            DBOS.register_queue(queue.name, worker_concurrency=queue.at_once)

    def enqueue_new(self) -> None:
        """Every worker offers each job, and DBOS takes it once. Keys are committed in order, so none is missed."""
        for job in jobs.waiting(self._workspace, after=self._last_key):
            queue = next(name for name, queue in self._queues.items() if queue.takes(job))
            if job.key > self._last_key:
                with SetWorkflowID(str(job.key)):
                    DBOS.enqueue_workflow(queue, self._workflow, job.key, queue)
                self._last_key = job.key
            DBOS.wake_queue(queue)  # It would look by itself only once a second.

    def tidy(self) -> None:
        """Recover the jobs of dead workers, and tell people of those that DBOS has given up."""
        holders = {str(each.executor_id) for each in DBOS.list_workflows(status="PENDING")}
        if dead := [worker for worker in holders if not claims.is_alive(self._workspace, worker)]:
            DBOS.recover_workflows(dead)
        for ended in DBOS.list_workflows(status=["SUCCESS", "ERROR", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]):
            jobs.finish(self._workspace, int(ended.workflow_id), error=ended.output or _STOPPED)
            DBOS.delete_workflow(ended.workflow_id)
