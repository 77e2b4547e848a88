"""The resident process that holds the encoders. It does bulk work in short slices, so that jobs get in between."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, partial

from filelock import Timeout

from memeaudit.db import settings
from memeaudit.model.storage import brief_cache
from memeaudit.workflows.alerts.sending import AlertChannel
from memeaudit.workflows.background import jobs, outbox, processes
from memeaudit.workflows.connectors import intake
from memeaudit.workflows.connectors.sending import ConnectorChannel
from memeaudit.workflows.errors import TransientError, message_for
from memeaudit.workflows.ingest.uploads import forget_uploads
from memeaudit.workflows.known_memes import matching as known_memes
from memeaudit.workflows.maintenance import erasure
from memeaudit.workflows.models import loading, versions
from memeaudit.workflows.pipeline import backlog, claims
from memeaudit.workflows.platforms.sending import WebhookChannel
from memeaudit.workflows.priority import learning
from memeaudit.workflows.rules import flags
from memeaudit.workflows.signals import matching
from memeaudit.workflows.similar import vector_store
from memeaudit.workflows.worker.external_models import JOBS_AT_ONCE, ExternalModels
from memeaudit.workflows.worker.job_engine import JobEngine, JobQueue
from memeaudit.workflows.worker.turns import Turns
from memeaudit.workflows.workspace import Workspace

CHANNELS: tuple[type[outbox.Channel], ...] = (WebhookChannel, AlertChannel, ConnectorChannel)
# One pass through the encoders, on which a person is waiting.
URGENT = ("memeaudit.workflows.audit.what_if:score_job", "memeaudit.workflows.audit.search:meaning_job")
INDEX_SLICE = 8
_RETRY_SECONDS = 30
_INDEX_FAILURE = "The search index cannot be kept up. If it is damaged, run `memeaudit disk rebuild-index`"

logger = logging.getLogger(__name__)


def _repeat(step: Callable[[], bool | None], failure: str, *, idle: float, busy: float = 0) -> None:
    """Run `step` for ever, with a pause of so many seconds that depends on whether it has more to do."""
    while True:
        try:
            time.sleep(busy if step() else idle)
        except Exception:
            logger.exception(failure)
            time.sleep(max(2, 10 * idle))


def _in_a_thread(step: Callable[[], bool | None], failure: str, **pauses: float) -> None:
    threading.Thread(target=_repeat, args=(step, failure), kwargs=pauses, daemon=True).start()


class Worker:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._name: str | None = None
        # Slices of bulk work and short jobs take turns on it.
        self._model_thread = ThreadPoolExecutor(1)
        self._external = ExternalModels(workspace)
        self._retry_at = 0.0
        self._proven = False
        self._reported: dict[str, str] | None = None

    @cached_property
    def _turns(self) -> Turns:
        return Turns(self._workspace, self._name)

    def serve(self) -> None:
        workspace = self._workspace
        queues = [
            JobQueue("long", lambda job: job.own_process, partial(processes.call, jobs.run, workspace), at_once=None),
            JobQueue("external", self._external.takes, partial(jobs.run, workspace), at_once=JOBS_AT_ONCE),
            JobQueue("urgent", lambda job: job.handler in URGENT, self._run_at_once),
            JobQueue("short", lambda job: True, self._run_in_turn),
        ]
        with claims.enrolled(workspace) as self._name:
            engine = JobEngine(workspace, self._name, queues)
            _in_a_thread(engine.enqueue_new, "The worker cannot queue jobs", idle=0.02)
            _in_a_thread(partial(self._tidy, engine), "The worker cannot tidy up", idle=2)
            _in_a_thread(self._keep_indexes_up, _INDEX_FAILURE, idle=5)
            _in_a_thread(partial(learning.step, workspace), "The queue cannot learn", idle=0.5, busy=1)
            _in_a_thread(self._look_for_copies, "Copies cannot be looked for", idle=0.5, busy=0.02)
            _in_a_thread(partial(self._external.score, self._name), "An external model cannot score", idle=0.5)
            _in_a_thread(self._external.ask_for_second_opinions, "There are no second opinions", idle=2)
            # The busy pause keeps it under the rate that platforms allow.
            _in_a_thread(partial(intake.step, workspace), "Reports cannot be fetched", idle=1, busy=0.4)
            for channel in CHANNELS:  # The busy pause lets people's writes in between.
                _in_a_thread(outbox.Dispatcher(workspace, channel).turn, "The outbox failed", idle=0.5, busy=0.1)
            _repeat(lambda: self._model_thread.submit(self.catch_up).result(), "The worker cannot go on", idle=0.5)

    def _run_in_turn(self, key: int) -> None:
        # A cancelled job must not wait for a slice of bulk work, with every later job behind it.
        if jobs.is_unfinished(self._workspace, key):
            self._model_thread.submit(jobs.run, self._workspace, key).result()

    def _run_at_once(self, key: int) -> None:
        """Beside the model's thread, once that has loaded the encoders: two threads must not load at the same time."""
        if not self._proven and self._model_thread.submit(self._prove_model).exception():
            self._run_in_turn(key)
        else:
            jobs.run(self._workspace, key)

    def _prove_model(self) -> None:
        loading.smoke_test(self._workspace, versions.find(self._workspace))
        self._proven = True

    def catch_up(self) -> bool:
        """Do one slice of bulk work. False if there was none."""
        busy = False
        try:
            backlog.recover_from_crashes(self._workspace)
            # First, and without the encoders: it finds the reposts among new memes.
            if not self._turns.cards_wait:
                busy = bool(backlog.index_slice(self._workspace, limit=INDEX_SLICE, worker=self._name))
            self._turns.cards_wait = False  # No turn may follow, as when an external model has become active.
            if time.monotonic() >= self._retry_at:
                busy |= self._work_a_slice()
        except TransientError:
            raise  # It may be over in a moment, and could not be reported.
        except Exception as error:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            if not (message := message_for(error)):
                logger.exception("The worker failed")
            self._report(problem=message or "Scoring failed unexpectedly. The server's log has the details.")
        return busy

    def _work_a_slice(self) -> bool:
        from memeaudit.model.encoders.download import watch_downloads  # It brings torch, which jobs need not wait for.

        with watch_downloads(self._report_download):
            if self._external.is_active():  # Another thread scores and explains.
                busy = backlog.embed_slice(self._workspace, worker=self._name) | matching.step(self._workspace)
                self._report(**self._external.state)
                return bool(busy)
            if not self._proven and claims.any_suspects(self._workspace):
                self._prove_model()  # If the model itself cannot run, that must not count against a meme.
            busy = self._turns.take()
        self._report()
        return busy

    def _look_for_copies(self) -> bool:
        return not self._turns.cards_wait and known_memes.step(self._workspace)

    def _keep_indexes_up(self) -> None:
        with suppress(Timeout), vector_store.lock(self._workspace).acquire(timeout=0):  # Or another process is at it.
            erasure.purge_copies(self._workspace)
            vector_store.catch_up(self._workspace)

    def _tidy(self, engine: JobEngine) -> None:
        brief_cache.drop_expired()
        engine.tidy()
        flags.follow_threshold(self._workspace)
        jobs.forget_finished(self._workspace)
        forget_uploads(self._workspace, older_than_seconds=jobs.KEPT_FOR.total_seconds())

    def _report_download(self, name: str, done: int, total: int) -> None:
        self._report(stage=f"Downloading an encoder: {done / total:.0%}" if total else "Downloading an encoder")

    def _report(self, **state: str) -> None:
        if state != self._reported:
            with self._workspace.write() as db:
                settings.put(db, "worker", state)
            self._reported = state
