"""Jobs of one pass through the encoders, on which a person is waiting. They do not wait for other work to end."""

import time
from typing import TYPE_CHECKING

from sqlalchemy import select

from db.tables.activity import Job, JobState
from workflows.background import jobs
from workflows.workspace import Workspace

if TYPE_CHECKING:
    from torch.utils.hooks import RemovableHandle

HANDLERS = ("workflows.audit.what_if:score_job", "workflows.audit.search:meaning_job")
_LOOK_EVERY_SECONDS = 0.01
_QUEUED = select(Job.key).where(Job.state == JobState.QUEUED, Job.handler.in_(HANDLERS))


class UrgentJobs:
    """Runs them in the middle of the worker's other work, on the same thread and the same encoders."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._look_at = 0.0

    def interrupting_networks(self) -> "RemovableHandle":
        """In this `with` block, any network gives way before each layer, as one explanation takes seconds."""
        from torch.nn.modules.module import register_module_forward_pre_hook

        return register_module_forward_pre_hook(lambda _layer, _input: self.run())

    def run(self) -> None:
        if time.monotonic() < self._look_at:
            return
        self._look_at = float("inf")  # An urgent job is not itself interrupted.
        try:
            with self._workspace.read() as db:
                keys = db.scalars(_QUEUED.order_by(Job.key)).all()
            for key in keys:
                jobs.run(self._workspace, key)
        finally:
            self._look_at = time.monotonic() + _LOOK_EVERY_SECONDS
